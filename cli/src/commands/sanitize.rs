//! `ravelin sanitize`

use std::io::Write;
use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Args;
use ravelin_engine::{Action, Event, Mode, Origin};
use ravelin_runtime::GuardOptions;

use super::filter;
use crate::Status;
use crate::input::Inputs;
use crate::options::{Options, word};

#[derive(Args)]
pub(crate) struct Sanitize {
    /// What to do about what is found [default: clean, unless the profile says otherwise for `web`]
    #[arg(long, ignore_case = true, value_parser = word::<Mode>(&["clean", "warn", "strip", "reject"]))]
    mode: Option<Mode>,
    /// Cut the text at about this many tokens, after judging all of it [default: the profile's `tokens`, else 8000]
    #[arg(long, value_name = "N")]
    max_tokens: Option<NonZeroUsize>,
    #[command(flatten)]
    inputs: Inputs,
}

impl Sanitize {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let (mode, max_tokens) = (self.mode, self.max_tokens.map(usize::from));
        let guard = options.guard(GuardOptions { mode, truncate: true, max_tokens, ..<_>::default() })?;
        let mut status = Status::Proceed;
        for input in self.inputs.read() {
            let input = input?;
            let verdict = guard.judge(&Event::inbound(Origin::Web, &input.text));
            let is_blocked = verdict.action >= Action::Ask;
            filter::print(
                options,
                &verdict,
                &input,
                filter::outgoing(&verdict, &input),
                ("blocked", is_blocked),
            )?;
            if let Some(characters) = verdict.stats.get("truncated").filter(|_| !options.json && !is_blocked)
            {
                writeln!(
                    anstream::stderr(),
                    "cut the last {characters} characters; --max-tokens keeps more"
                )?;
            }
            status = status.max(options.status(verdict.action));
        }
        Ok(status)
    }
}
