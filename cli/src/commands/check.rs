//! `ravelin check`

use std::io::{self, Write};

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use ravelin_engine::{Event, Hook, Origin, Verdict};
use ravelin_runtime::{Line, Sample};
use serde::Serialize;
use serde_json::Value;

use crate::input::Inputs;
use crate::options::{Options, word};
use crate::render::{self, explanation, verdict};
use crate::{Status, draft};

#[derive(Args)]
pub(crate) struct Check {
    /// What the text is
    #[arg(long = "as", value_name = "KIND", default_value = "inbound", ignore_case = true)]
    kind: Kind,
    /// Where inbound text came from [default: web]
    #[arg(long, ignore_case = true, value_parser = word::<Origin>(Origin::WORDS))]
    source: Option<Origin>,
    /// The hook at which to judge it
    #[arg(long, ignore_case = true, value_parser = word::<Hook>(Hook::WORDS))]
    hook: Option<Hook>,
    /// Add the profile chain, how a call was parsed, each rule's source, and why its clauses held
    #[arg(long)]
    explain: bool,
    /// Also say why this rule did not fire
    #[arg(long = "rule", value_name = "ID", requires = "explain")]
    rules: Vec<String>,
    /// Print the narrowest exceptions for the findings, with their tests
    #[arg(long, conflicts_with = "explain")]
    draft: bool,
    #[command(flatten)]
    inputs: Inputs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Kind {
    Inbound,
    Outbound,
    Command,
    /// A whole event, as JSON
    Event,
}

impl Kind {
    pub(super) fn event(self, source: Option<Origin>, text: &str) -> Result<Event> {
        Ok(match self {
            Self::Inbound => Event::inbound(source.unwrap_or(Origin::Web), text),
            Self::Outbound => Event::outbound(text),
            Self::Command => Event::command(text),
            Self::Event => match Line::parse(text.as_bytes()) {
                Line::Event(event) => *event,
                Line::Refused { refusal, .. } => bail!(refusal),
                Line::Invalid { problem, .. } => bail!("this is no event: {problem}"),
            },
        })
    }
}

#[derive(Serialize)]
struct Explained<'v> {
    #[serde(flatten)]
    verdict: &'v Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<Value>,
}

impl Check {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        ensure!(self.source.is_none() || self.kind == Kind::Inbound, "--source applies only to inbound text");
        let guard = options.stateful_guard()?;
        if let Some(id) = self.rules.iter().find(|id| guard.policy().rule_named(id).is_none()) {
            bail!("the policy has no rule `{}`; `ravelin rules` lists them", render::escape::line(id));
        }
        let (mut status, mut samples) = (Status::Proceed, Vec::new());
        for input in self.inputs.read() {
            let mut input = input?;
            let mut event = self.kind.event(self.source, &input.text)?;
            event.id = event.id.or(input.path.clone().map(Value::from));
            event.hook = self.hook.or(event.hook);
            if self.kind == Kind::Event {
                input.text = verdict::shown_text(&event).to_owned();
            }
            let judged = guard.judge(&event);
            if self.draft {
                samples.push(Sample::new(&guard, &event, &judged));
                continue;
            }
            let reasons = self.explain.then(|| guard.explain_rules(&event, &self.rules));
            if options.json {
                let explanation =
                    reasons.map(|reasons| render::masked(&reasons, guard.mask())).transpose()?;
                render::json_line(&mut io::stdout().lock(), &Explained { verdict: &judged, explanation })?;
            } else {
                let mut out = anstream::stdout().lock();
                verdict::write_findings(&mut out, &judged, &input, guard.mask())?;
                reasons.map_or(Ok(()), |reasons| explanation::write(&mut out, &reasons, guard.mask()))?;
                verdict::write_summary(&mut out, &judged, &input)?;
                out.flush()?;
            }
            status = status.max(options.status(judged.action));
        }
        if self.draft {
            return super::print(draft::exceptions(&samples, &guard, options.policy())?);
        }
        Ok(status)
    }
}
