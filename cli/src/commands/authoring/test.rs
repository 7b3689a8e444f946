//! `ravelin test`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use ravelin_engine::{Compilation, Context, Gap, Policy, TestOutcome, Untested};
use ravelin_runtime::Mask;
use serde_json::{Value, json};

use crate::Status;
use crate::corpus::{self, Replay, Row};
use crate::options::Options;
use crate::render::{self, Diagnostics, counted, escape};
use crate::scores::Scores;
use crate::snapshot::{self, Snapshot};

#[derive(Args)]
pub(crate) struct Test {
    /// A rule file or a folder of them [default: the policy in force]
    path: Option<PathBuf>,
    /// Score the policy on these JSON Lines of labelled or recorded events, or on a folder of them
    #[arg(long, value_name = "PATH")]
    corpus: Vec<PathBuf>,
    /// Compare the verdicts on the corpus, or else on the examples, with this file
    #[arg(long, value_name = "FILE")]
    snapshot: Option<PathBuf>,
    /// Accept the changes to the snapshot
    #[arg(long, requires = "snapshot")]
    update: bool,
    /// Try each `hit` example in disguise
    #[arg(long)]
    evade: bool,
    /// Name the rules, list entries and regex alternatives that no example exercises
    #[arg(long)]
    coverage: bool,
}

struct Report {
    examples: Vec<TestOutcome>,
    disguises: Option<Vec<TestOutcome>>,
    untested: Option<Vec<Untested>>,
    scores: Option<Scores>,
    snapshot: Option<Snapshot>,
}

impl Test {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let compilation = options.compile_soundly(self.path.as_deref())?;
        let Some(policy) = &compilation.policy else { return Ok(Status::Failed) };
        let context = options.context(policy)?;
        let (scores, snapshot) = self.replay(&compilation, policy, &context, options)?;
        let report = Report {
            examples: compilation.run_tests(&context),
            disguises: self.evade.then(|| compilation.run_disguises(&context)),
            untested: self.coverage.then(|| compilation.untested(&context)),
            scores,
            snapshot,
        };
        let diagnostics = Diagnostics::new(&compilation);
        if options.json {
            render::json_line(
                &mut io::stdout().lock(),
                &render::masked(&report.describe(&diagnostics), Mask::new(Some(policy)))?,
            )?;
        } else {
            self.write(&mut anstream::stdout().lock(), &report, &diagnostics, Mask::new(Some(policy)))?;
        }
        Ok(Status::stopped_if(report.has_fault()))
    }

    fn replay(
        &self,
        compilation: &Compilation,
        policy: &Policy,
        context: &Context,
        options: &Options,
    ) -> Result<(Option<Scores>, Option<Snapshot>)> {
        let (mut replay, mask) = (Replay::new(policy, context.clone()), Mask::new(Some(policy)));
        let (mut scores, mut lines) = (Scores::default(), Vec::new());
        let mut take = |row: Row| {
            ensure!(
                row.expect.is_some() || self.snapshot.is_some(),
                "{}:{}: missing field `expect`",
                row.file,
                row.line
            );
            let verdict = replay.judge(&row);
            scores.add(&row, &verdict, mask);
            lines.extend(self.snapshot.as_ref().map(|_| snapshot::line(&row, &verdict, mask)));
            Ok(())
        };
        if self.corpus.is_empty() && self.snapshot.is_some() {
            let mut examples = compilation.example_events();
            examples
                .try_for_each(|(name, event, facts)| take(Row::new(name, event.clone(), facts.clone())))?;
        }
        corpus::each(&self.corpus, options.agent.as_ref(), take)?;
        let snapshot =
            self.snapshot.as_ref().map(|path| Snapshot::check(path, lines, mask, self.update)).transpose()?;
        Ok(((!self.corpus.is_empty()).then(|| scores.finish()), snapshot))
    }

    fn write(
        &self,
        out: &mut impl Write,
        report: &Report,
        diagnostics: &Diagnostics,
        mask: Mask,
    ) -> io::Result<()> {
        for (outcome, failure) in
            failures(&report.examples).chain(report.disguises.iter().flat_map(|all| failures(all)))
        {
            diagnostics.write_failure(out, &outcome.name, failure, outcome.span)?;
        }
        for Untested { gap, span, text, .. } in report.untested.iter().flatten() {
            let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            writeln!(
                out,
                "{}",
                escape::line(&format!("{}: untested {gap} {}", diagnostics.locate(*span), mask.apply(&text)))
            )?;
        }
        let failed = failures(&report.examples).count();
        writeln!(out, "{} passed, {failed} failed", report.examples.len() - failed)?;
        if let Some(disguises) = &report.disguises {
            writeln!(
                out,
                "{} tried, {} slipped through",
                counted(disguises.len(), "disguise"),
                failures(disguises).count()
            )?;
        }
        if let Some(untested) = &report.untested {
            let count = |gap, noun| counted(untested.iter().filter(|each| each.gap == gap).count(), noun);
            writeln!(
                out,
                "untested: {}, {}, {}",
                count(Gap::Rule, "rule"),
                count(Gap::Entry, "list entry"),
                count(Gap::Alternative, "alternative")
            )?;
        }
        report.scores.iter().try_for_each(|scores| scores.write(out))?;
        report
            .snapshot
            .as_ref()
            .zip(self.snapshot.as_ref())
            .map_or(Ok(()), |(snapshot, path)| snapshot.write(out, path))
    }
}

impl Report {
    /// A snapshot records the rows that are known to be wrong, so with one only a change is a fault.
    fn has_fault(&self) -> bool {
        failures(&self.examples).chain(self.disguises.iter().flat_map(|all| failures(all))).next().is_some()
            || self.untested.iter().flatten().any(|untested| untested.gap == Gap::Rule)
            || self.snapshot.as_ref().map_or(
                self.scores.as_ref().is_some_and(|scores| !scores.wrong.is_empty()),
                Snapshot::is_stale,
            )
    }

    fn describe(&self, diagnostics: &Diagnostics) -> Value {
        let tally = |outcomes: &[TestOutcome]| {
            let describe = |(outcome, failure): (&TestOutcome, _)| json!({"name": outcome.name, "message": failure, "at": diagnostics.locate(outcome.span)});
            let failures: Vec<_> = failures(outcomes).map(describe).collect();
            json!({"passed": outcomes.len() - failures.len(), "failed": failures.len(), "failures": failures})
        };
        let gap = |each: &Untested| json!({"kind": each.gap, "text": each.text, "at": diagnostics.locate(each.span)});
        let parts = [
            ("evade", self.disguises.as_deref().map(tally)),
            ("untested", self.untested.as_ref().map(|all| all.iter().map(gap).collect())),
            ("corpus", self.scores.as_ref().map(|scores| json!(scores))),
            ("snapshot", self.snapshot.as_ref().map(|snapshot| json!(snapshot))),
        ];
        let mut report = tally(&self.examples);
        parts
            .into_iter()
            .filter_map(|(key, part)| Some((key, part?)))
            .for_each(|(key, part)| report[key] = part);
        report
    }
}

fn failures(outcomes: &[TestOutcome]) -> impl Iterator<Item = (&TestOutcome, &String)> {
    outcomes.iter().filter_map(|outcome| Some((outcome, outcome.failure.as_ref()?)))
}
