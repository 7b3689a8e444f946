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
const FIRST_BYTES: usize = 8 << 20;
/// The most that a stream takes at once.
const PIECE_BYTES: usize = 512 << 10;
/// It forgets the lines that it has printed when they reach this size. A full piece is then judged only once.
const PART_BYTES: usize = PIECE_BYTES / 2;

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
            pipe.wait(FIRST_WAIT, FIRST_BYTES)?;
            if !pipe.is_closed {
                return stream(options, guard, pipe);
            }
            let text = pipe.take(usize::MAX)?.unwrap_or_default();
            return whole(options, &guard, &Input { path: None, text }, no_redact);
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

fn stream(options: &Options, guard: Guard, mut pipe: Pipe) -> Result<Status> {
    let is_terminal = io::stdout().is_terminal();
    let print = |text: String| super::print(if is_terminal { escape::lines(&text) } else { text });
    let (mut stream, mut strictest) = (ReplyStream::new(guard.into(), Event::outbound("")), None);
    let stricter =
        |old: Option<Verdict>, new: Verdict| old.filter(|old| old.action >= new.action).unwrap_or(new);
    while !stream.is_full()
        && let Some(piece) = pipe.take(PIECE_BYTES)?
    {
        let (output, verdict) = stream.push_and_forget(&piece, PART_BYTES);
        print(output)?;
        if let Some(verdict) = verdict {
            strictest = Some(stricter(strictest, verdict));
        }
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
