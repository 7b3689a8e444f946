//! `ravelin diff`

use std::io::{self, Write};
use std::path::PathBuf;
use std::thread;

use anyhow::{Context as _, Result, anyhow};
use clap::{Args, ValueEnum};
use ravelin_engine::{Compilation, Timestamp};
use ravelin_runtime::Mask;

use crate::options::{Options, sound};
use crate::render::changes::{Flip, Report};
use crate::{Status, corpus, render, revision};

#[derive(Args)]
pub(crate) struct Diff {
    /// The policy before: a path, or REVISION:PATH in git
    old: PathBuf,
    /// The policy after
    new: PathBuf,
    /// Also list the rows of this corpus whose verdicts flip
    #[arg(long, value_name = "FILE")]
    corpus: Option<PathBuf>,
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
        if let (Some(path), Some(before), Some(after)) = (&self.corpus, &old.policy, &new.policy) {
            let (rows, contexts) = (
                corpus::read(path, options.agent.as_ref())?,
                [options.context(before)?, options.context(after)?],
            );
            for row in corpus::with_progress(&rows) {
                let [first, second] = [row.judge(before, &contexts[0]), row.judge(after, &contexts[1])];
                if first.action != second.action {
                    let id = render::masked(
                        &render::masked(&row.id, Mask::new(Some(before)))?,
                        Mask::new(Some(after)),
                    )?;
                    report.flipped.push(Flip { id, before: first.action, after: second.action });
                }
            }
        }
        match if options.json { Format::Json } else { self.format } {
            Format::Human => report.write(&mut anstream::stdout().lock())?,
            Format::Json => render::json_line(&mut io::stdout().lock(), &report)?,
            Format::Markdown => {
                io::stdout().lock().write_all(render::markdown::comment(&report).as_bytes())?
            }
        }
        Ok(Status::stopped_if(report.diff.may_loosen() && !self.accept_loosening))
    }
}

/// The changes from `old` to `new`, with the secrets in their words masked.
pub(super) fn compare(old: &Compilation, new: &Compilation) -> Result<Report> {
    let secrets = |text: &str| [old, new].map(|side| Mask::new(side.policy.as_ref()).spans(text)).concat();
    let mut diff =
        ravelin_engine::diff(old, new, Timestamp::now(), &secrets).context("the policy has errors")?;
    for change in &mut diff.changes {
        change.summary = ravelin_engine::redact(&change.summary, secrets(&change.summary));
    }
    Ok(Report { diff, flipped: Vec::new() })
}
