//! The questions of `setup`. A flag answers each, and then it is not asked.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use clap::Args;
use dialoguer::{Confirm, Input, MultiSelect, Select};
use ravelin_hosts::agents::Host;

use super::invocation::{Choices, Invocation};
use super::services::Services;
use crate::options::Options;

#[derive(Args)]
pub(super) struct Answers {
    /// The host's events to judge, by its own names, or `all` [default: those set up already, else all]
    #[arg(long, value_name = "EVENT,...", value_delimiter = ',')]
    hooks: Vec<String>,
    #[command(flatten)]
    pub services: Services,
    /// For openclaw: give the agent the tools that scan its files and skills
    #[arg(long, value_name = "on|off", hide_possible_values = true, value_parser = clap::builder::BoolishValueParser::new())]
    tools: Option<bool>,
}

impl Answers {
    /// What no flag answers stays as it is `installed`.
    pub(super) fn choices(
        &self,
        host: Host,
        installed: Option<Choices>,
        options: &Options,
    ) -> Result<Choices> {
        ensure!(self.tools.is_none() || host == Host::Openclaw, "--tools is only for openclaw");
        let Services { telemetry, telemetry_protocol, .. } = &self.services;
        let exports = telemetry_protocol.is_some()
            || telemetry.as_ref().is_some_and(|it| !it.trim().eq_ignore_ascii_case("off"));
        ensure!(
            !(exports && host.runs_hooks()),
            "the hooks of {host} send no telemetry, since each ends before an export would; read the audit log with `ravelin log`"
        );
        let means =
            |word: &str, event: &str| ["all", event].iter().any(|it| it.eq_ignore_ascii_case(word.trim()));
        for word in &self.hooks {
            let is_known = host.events().iter().any(|event| means(word, event));
            ensure!(is_known, "{host} has no hook `{word}`; choose from {}", host.events().join(", "));
        }
        let is_chosen = |event: &&str| match &installed {
            _ if !self.hooks.is_empty() => self.hooks.iter().any(|word| means(word, event)),
            Some(installed) => installed.events.contains(event),
            None => true,
        };
        Ok(Choices {
            events: host.events().into_iter().filter(is_chosen).collect(),
            invocation: Invocation::of_this_program(installed.as_ref().map(|it| &it.invocation), options)?,
            has_tools: self.tools.or(installed.and_then(|installed| installed.has_tools)),
        })
    }

    pub(super) fn ask(&mut self, host: Host, choices: &mut Choices, options: &Options) -> Result<()> {
        if self.hooks.is_empty() {
            let events = host.events().into_iter().map(|event| (event, choices.events.contains(&event)));
            let question = MultiSelect::new().with_prompt("Hooks (space picks, enter goes on)");
            choices.events =
                question.items_checked(events).interact()?.iter().map(|&it| host.events()[it]).collect();
            ensure!(!choices.events.is_empty(), "no hook was chosen");
        }
        if options.profile.is_none() {
            ask_profile(&mut choices.invocation)?;
        }
        let Services { judge, judge_model, judge_key_variable, telemetry, telemetry_protocol } =
            &mut self.services;
        if judge.is_none() {
            *judge = ask_text("Judge: a chat endpoint's URL, `enkrypt` or `off` (empty: no change)")?;
            let judge = judge.as_deref().filter(|judge| !judge.eq_ignore_ascii_case("off"));
            if judge_model.is_none() && judge.is_some_and(is_url) {
                *judge_model = ask_text("Its model")?;
            }
            if judge_key_variable.is_none() && judge.is_some() {
                *judge_key_variable = ask_text("The name of the variable that holds its key (empty: none)")?;
            }
        }
        if telemetry.is_none() && !host.runs_hooks() {
            *telemetry = ask_text("Telemetry: an OTLP collector's URL, `on` or `off` (empty: no change)")?;
            if telemetry_protocol.is_none() && telemetry.as_deref().is_some_and(is_url) {
                let protocols = ["http/protobuf", "grpc"];
                let chosen =
                    Select::new().with_prompt("Its protocol").items(protocols).default(0).interact()?;
                *telemetry_protocol = Some(protocols[chosen].to_owned());
            }
        }
        if host == Host::Openclaw && self.tools.is_none() {
            let question = Confirm::new().with_prompt("Give the agent tools to scan its files and skills?");
            choices.has_tools = Some(question.default(choices.has_tools.unwrap_or_default()).interact()?);
        }
        Ok(())
    }
}

fn ask_profile(invocation: &mut Invocation) -> Result<()> {
    let guard = invocation.keeping(|name| name == "policy").common_options()?.open(Default::default())?;
    let names: Vec<_> = ["(the policy chooses)"].into_iter().chain(guard.policy().profiles()).collect();
    let current = names.iter().position(|&name| invocation.option("profile") == Some(name));
    match Select::new().with_prompt("Profile").items(&names).default(current.unwrap_or(0)).interact()? {
        0 => invocation.options.remove("profile"),
        chosen => invocation.options.insert("profile".to_owned(), Some(names[chosen].to_owned())),
    };
    Ok(())
}

fn ask_text(question: &str) -> Result<Option<String>> {
    let answer: String = Input::new().with_prompt(question).allow_empty(true).interact_text()?;
    Ok(Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty()))
}

fn is_url(answer: &str) -> bool {
    answer.contains("://")
}

// The flags that `setup` and `uninstall` share.
#[derive(Args)]
pub(super) struct Consent {
    /// Ask nothing, and go ahead
    #[arg(long, short)]
    yes: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl Consent {
    /// Whether to ask questions. It fails if they must be asked, and cannot be.
    pub(super) fn is_interactive(&self) -> Result<bool> {
        let has_terminal = io::stdin().is_terminal() && io::stderr().is_terminal();
        ensure!(
            has_terminal || self.yes || self.dry_run,
            "there is no terminal to ask on, so nothing was changed; add --yes, or --dry-run to see the changes"
        );
        Ok(has_terminal && !self.yes)
    }

    /// Shows `changes` first, if there is anyone to ask.
    pub(super) fn is_given(&self, changes: &str) -> Result<bool> {
        if self.dry_run || self.yes {
            return Ok(!self.dry_run);
        }
        anstream::eprint!("\n{changes}");
        Ok(Confirm::new().with_prompt("Go ahead?").default(true).interact()?)
    }
}
