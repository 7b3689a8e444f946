//! `ravelin gate`

use anyhow::Result;
use clap::Args;
use ravelin_engine::{Action, Event};

use super::filter;
use crate::Status;
use crate::input::Inputs;
use crate::options::Options;

#[derive(Args)]
pub(crate) struct Gate {
    /// Leave the text unchanged, and exit 1 if redaction was due
    #[arg(long)]
    no_redact: bool,
    #[command(flatten)]
    inputs: Inputs,
}

impl Gate {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let guard = options.guard(Default::default())?;
        let mut status = Status::Proceed;
        for input in self.inputs.read() {
            let input = input?;
            let verdict = guard.judge(&Event::outbound(&input.text));
            let is_left_unredacted = self.no_redact && verdict.action == Action::Redact;
            let text = if is_left_unredacted { &input.text } else { filter::outgoing(&verdict, &input) };
            filter::print(options, &verdict, &input, text, ("clean", verdict.action == Action::Allow))?;
            status = status.max(options.status(verdict.action)).max(Status::stopped_if(is_left_unredacted));
        }
        Ok(status)
    }
}
