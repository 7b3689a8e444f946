//! `ravelin check`

use std::io::{self, Write};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use ravelin_engine::{Event, Hook, Origin, Verdict};
use serde::Serialize;
use serde_json::Value;

use crate::Status;
use crate::input::Inputs;
use crate::options::{Options, word};
use crate::render::{self, explanation, verdict};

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
    /// Add the profile chain, each rule's source, and why its clauses held
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    inputs: Inputs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Kind {
    Inbound,
    Outbound,
    Command,
}

impl Kind {
    pub(super) fn event(self, source: Option<Origin>, text: &str) -> Event {
        match self {
            Self::Inbound => Event::inbound(source.unwrap_or(Origin::Web), text),
            Self::Outbound => Event::outbound(text),
            Self::Command => Event::command(text),
        }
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
        let mut status = Status::Proceed;
        for input in self.inputs.read() {
            let input = input?;
            let mut event = self.kind.event(self.source, &input.text);
            event.id = input.path.clone().map(Value::from);
            event.hook = self.hook;
            let judged = guard.judge(&event);
            let reasons = self.explain.then(|| guard.explain(&event));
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
        Ok(status)
    }
}
