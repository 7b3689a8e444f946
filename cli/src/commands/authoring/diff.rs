//! `ravelin diff`

use std::io::{self, Write};
use std::path::PathBuf;
use std::thread;

use anyhow::{Context as _, Result, anyhow};
use clap::{Args, ValueEnum};
use ravelin_engine::{Change, Compilation, Timestamp};
use ravelin_runtime::Mask;

use crate::corpus::{self, RECORDED_ROWS_LISTED, Replay};
use crate::options::{Options, sound};
use crate::render::changes::{Flip, Placed, Report};
use crate::render::traffic::Traffic;
use crate::render::{self, Diagnostics};
use crate::{Status, revision};

#[derive(Args)]
pub(crate) struct Diff {
    /// The policy before: a path, or REVISION:PATH in git
    old: PathBuf,
    /// The policy after
    new: PathBuf,
    /// Also list the rows of this corpus, or folder of them, whose verdicts flip
    #[arg(long, value_name = "PATH")]
    corpus: Vec<PathBuf>,
    /// How to print the changes
    #[arg(long, default_value = "human", ignore_case = true)]
    format: Format,
    /// Exit 0 even if the policy loosens, or may
    #[arg(long)]
    accept_loosening: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Human,
    Json,
    Markdown,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

impl Diff {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let (old, new) = thread::scope(|scope| {
            let old = scope.spawn(|| revision::compile(&self.old));
            let new = revision::compile(&self.new);
            (old.join().unwrap_or_else(|_| Err(anyhow!("cannot compile {}", self.old.display()))), new)
        });
        let (old, new) = (sound(old?)?, sound(new?)?);
        let mut report = compare(&old, &new)?;
        if let (false, Some(before), Some(after)) = (self.corpus.is_empty(), &old.policy, &new.policy) {
            let mut replays =
                [Replay::new(before, options.context(before)?), Replay::new(after, options.context(after)?)];
            let mut traffic = Traffic::default();
            corpus::each(&self.corpus, options.agent.as_ref(), |row| {
                let [first, second] = replays.each_mut().map(|replay| replay.judge(&row));
                traffic.add(&first, &second);
                if first.action != second.action
                    && (row.recorded.is_none() || report.flipped.len() < RECORDED_ROWS_LISTED)
                {
                    let id = render::masked(
                        &render::masked(&row.id, Mask::new(Some(before)))?,
                        Mask::new(Some(after)),
                    )?;
                    report.flipped.push(Flip { id, before: first.action, after: second.action });
                }
                Ok(())
            })?;
            report.corpus = Some(traffic);
        }
        match if options.json { Format::Json } else { self.format } {
            Format::Human => report.write(&mut anstream::stdout().lock())?,
            Format::Json => render::json_line(&mut io::stdout().lock(), &report)?,
            Format::Sarif => {
                let start = Diagnostics::new(&new).locate(<_>::default());
                writeln!(io::stdout().lock(), "{:#}", render::code_scanning::changes_sarif(&report, &start))?
            }
            Format::Markdown => {
                io::stdout().lock().write_all(render::markdown::comment(&report).as_bytes())?
            }
        }
        Ok(Status::stopped_if(report.may_loosen && !self.accept_loosening))
    }
}

/// The changes from `old` to `new`, with the secrets in their words masked.
pub(super) fn compare(old: &Compilation, new: &Compilation) -> Result<Report> {
    let secrets = |text: &str| [old, new].map(|side| Mask::new(side.policy.as_ref()).spans(text)).concat();
    let diff = ravelin_engine::diff(old, new, Timestamp::now(), &secrets).context("the policy has errors")?;
    let (may_loosen, files) = (diff.may_loosen(), [new, old].map(Diagnostics::new));
    let place = |mut change: Change| {
        change.summary = ravelin_engine::redact(&change.summary, secrets(&change.summary));
        Placed { at: files[usize::from(change.is_removed)].locate(change.span), change }
    };
    let changes = diff.changes.into_iter().map(place).collect();
    Ok(Report { changes, notes: diff.notes, may_loosen, flipped: Vec::new(), corpus: None })
}
