//! `ravelin allow`

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use clap::Args;
use dialoguer::Confirm;
use ravelin_engine::state::duration;
use ravelin_hosts::escape;
use ravelin_runtime::{APPROVAL_LIFETIME, Approvals, Sample};

use crate::options::Options;
use crate::{Status, draft};

#[derive(Args)]
pub(crate) struct Allow {
    /// The code in the denial
    code: String,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Approve nothing, and print an exception for what was stopped, with its test
    #[arg(long, conflicts_with = "yes")]
    draft: bool,
}

impl Allow {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let guard = options.stateful_guard()?;
        let approvals = Approvals::new(&guard);
        let stopped = approvals.find(&self.code)?.context(
            "no stopped call has this code; a code lasts a day, and needs the same --state as the agent's guard",
        )?;
        if self.draft {
            return super::print(draft::exceptions(&[stopped.sample], &guard, options.policy())?);
        }
        super::print(describe(&stopped.sample))?;
        ensure!(stopped.is_question, "only an exception can let this through; add --draft to print one");
        if !self.yes && !confirm()? {
            super::print("Not allowed.\n")?;
            return Ok(Status::stopped_if(true));
        }
        approvals.approve(&stopped)?;
        super::print(format!(
            "Allowed once, within {}. Tell the agent to try again.\n",
            duration(APPROVAL_LIFETIME)
        ))
    }
}

fn describe(Sample { event, findings, .. }: &Sample) -> String {
    let fields =
        [("tool", "tool"), ("server", "server"), ("folder", "cwd"), ("args", "args"), ("text", "text")];
    let fields = fields.into_iter().filter_map(|(name, key)| {
        let value = event.get(key)?;
        Some((name.to_owned(), value.as_str().map_or_else(|| value.to_string(), String::from)))
    });
    let reasons = findings.iter().map(|it| (it.action.to_string(), format!("{} ({})", it.message, it.rule)));
    fields.chain(reasons).map(|(name, value)| format!("{name:8}{}\n", escape::line(&value))).collect()
}

fn confirm() -> Result<bool> {
    ensure!(io::stdin().is_terminal(), "there is no terminal to ask on, so nothing was allowed; add --yes");
    Ok(Confirm::new().with_prompt("Let this call through once?").default(false).interact()?)
}
