//! `ravelin gate`

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ravelin_engine::{Action, Event, Verdict};
use ravelin_runtime::{Guard, ReplyStream};

use super::filter;
use crate::Status;
use crate::input::{Input, Inputs};
use crate::options::Options;
use crate::pipe::Pipe;
use crate::render::{escape, verdict};

/// Input that ends within this time and size is judged whole, which is less work.
const FIRST_WAIT: Duration = Duration::from_millis(50);
/// A stream also forgets what it has printed, each time that reaches this size.
const PART_BYTES: usize = 1 << 20;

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
        let (guard, no_redact) = (options.guard(Default::default())?, self.no_redact);
        let may_stream = self.inputs.is_standard_input() && !no_redact && !options.json;
        if let Some(mut pipe) = may_stream.then(Pipe::open).flatten() {
            let text = pipe.read(FIRST_WAIT, PART_BYTES)?;
            if pipe.has_ended {
                return whole(options, &guard, &Input { path: None, text }, no_redact);
            }
            return stream(options, guard, text, pipe);
        }
        let mut inputs = self.inputs.read();
        inputs.try_fold(Status::Proceed, |status, input| {
            Ok(status.max(whole(options, &guard, &input?, no_redact)?))
        })
    }
}

fn whole(options: &Options, guard: &Guard, input: &Input, no_redact: bool) -> Result<Status> {
    let verdict = guard.judge(&Event::outbound(&input.text));
    let is_left_unredacted = no_redact && verdict.action == Action::Redact;
    let text = if is_left_unredacted { &input.text } else { filter::outgoing(&verdict, input) };
    filter::print(options, &verdict, input, text, ("clean", verdict.action == Action::Allow))?;
    Ok(options.status(verdict.action).max(Status::stopped_if(is_left_unredacted)))
}

fn stream(options: &Options, guard: Guard, mut piece: String, mut pipe: Pipe) -> Result<Status> {
    let is_terminal = io::stdout().is_terminal();
    let print = |text: String| super::print(if is_terminal { escape::lines(&text) } else { text });
    let (mut stream, mut strictest) = (ReplyStream::new(guard.into(), Event::outbound("")), None);
    let stricter =
        |old: Option<Verdict>, new: Verdict| old.filter(|old| old.action >= new.action).unwrap_or(new);
    loop {
        print(stream.push(&piece))?;
        if let Some(verdict) = stream.forget_sent(PART_BYTES) {
            strictest = Some(stricter(strictest, verdict));
        }
        if pipe.has_ended || stream.is_full() {
            break;
        }
        piece = pipe.read(Duration::ZERO, PART_BYTES)?;
    }
    let (rest, last) = stream.finish();
    print(rest)?;
    let strictest = stricter(strictest, last);
    if strictest.action > Action::Allow {
        verdict::write_summary(
            &mut anstream::stderr(),
            &strictest,
            &Input { path: None, text: String::new() },
        )?;
    }
    Ok(options.status(strictest.action))
}
