//! `ravelin eval`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use ravelin_hosts::rejection::{Rejection, answer};
use ravelin_hosts::telemetry;
use ravelin_runtime::{EventLines, Guard, GuardOptions, Line, Verdict};

use crate::options::Options;
use crate::{Status, input, render};

/// The lines that are judged together, on all cores. They are already in the reader's buffer.
const LARGEST_BATCH: usize = 1024;

#[derive(Args)]
pub(crate) struct Eval {
    /// A file of events, one JSON object a line
    #[arg(default_value = "-")]
    file: PathBuf,
}

impl Eval {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let guard = options.guard(GuardOptions { replay: true, ..<_>::default() })?;
        telemetry::during(&options.settings()?, |telemetry| {
            self.answer(&guard.with_telemetry(telemetry), options)
        })
    }

    fn answer(&self, guard: &Guard, options: &Options) -> Result<Status> {
        let mut lines = EventLines::new(input::open(&self.file)?);
        let mut out = BufWriter::new(io::stdout().lock());
        let mut status = Status::Proceed;
        let mut batch = Vec::new();
        while let Some(line) = lines.next() {
            batch.push((
                lines.number(),
                line.with_context(|| format!("cannot read {}", input::describe(&self.file)))?,
            ));
            // A co-process waits for this verdict before it sends the next event. A judge is slow enough to show each.
            if lines.is_ready() && batch.len() < LARGEST_BATCH && !guard.has_judge() {
                continue;
            }
            for verdict in answer_all(guard, std::mem::take(&mut batch)) {
                match &verdict {
                    Ok(verdict) => render::json_line(&mut out, verdict)?,
                    Err(rejection) => render::json_line(&mut out, rejection)?,
                }
                status = status.max(verdict.map_or(Status::Failed, |verdict| options.status(verdict.action)));
            }
            out.flush()?;
        }
        Ok(status)
    }
}

/// Each line comes with its number.
fn answer_all(guard: &Guard, lines: Vec<(usize, Line)>) -> impl Iterator<Item = Result<Verdict, Rejection>> {
    let events = lines
        .iter()
        .filter_map(|(_, line)| if let Line::Event(event) = line { Some(&**event) } else { None });
    let mut verdicts = guard.judge_all(events).into_iter();
    lines.into_iter().filter_map(move |(number, line)| match line {
        Line::Event(_) => verdicts.next().map(Ok),
        other => Some(answer(guard, other).map_err(|rejection| rejection.at("line", number))),
    })
}
