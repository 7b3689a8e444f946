//! How well a policy does on a corpus.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use ravelin_engine::{Action, Verdict};
use ravelin_runtime::Mask;
use serde::Serialize;

use crate::corpus::{RECORDED_ROWS_LISTED, Row};
use crate::render::{counted, escape};

const NOISIEST: usize = 10;
const WRONG_ROWS_SHOWN: usize = 20;

#[derive(Default, Serialize)]
pub(crate) struct Scores {
    rows: usize,
    attacks: usize,
    caught: usize,
    honest: usize,
    false_positives: usize,
    /// From 0 to 1, or null with no rows of that kind.
    recall: Option<f64>,
    false_positive_rate: Option<f64>,
    noisiest: Vec<Noise>,
    pub wrong: Vec<Wrong>,
    #[serde(skip)]
    wrong_rows: usize,
    #[serde(skip)]
    noise: BTreeMap<String, usize>,
}

#[derive(Serialize)]
struct Noise {
    rule: String,
    false_positives: usize,
}

#[derive(Serialize)]
pub(crate) struct Wrong {
    id: String,
    file: String,
    line: usize,
    action: Action,
    problem: String,
}

impl Scores {
    pub(crate) fn add(&mut self, row: &Row, verdict: &Verdict, mask: Mask) {
        let fault = row.fault(verdict);
        self.rows += 1;
        match row.expect {
            Some(expect) if expect.is_attack() => {
                self.attacks += 1;
                self.caught += usize::from(fault.is_none());
            }
            Some(expect) => {
                self.honest += 1;
                self.false_positives += usize::from(fault.is_some());
                // A redaction lets the row proceed, and may still be what spoils it.
                let line = if verdict.action < expect.line() { Action::Redact } else { expect.line() };
                let loud = verdict
                    .findings
                    .iter()
                    .filter(|it| fault.is_some() && !it.shadow && Action::from(it.action) >= line);
                for rule in BTreeSet::from_iter(loud.map(|finding| &finding.rule)) {
                    *self.noise.entry(rule.clone()).or_default() += 1;
                }
            }
            None => {}
        }
        let Some(problem) = fault else { return };
        self.wrong_rows += 1;
        if row.recorded.is_none() || self.wrong.len() < RECORDED_ROWS_LISTED {
            let (id, file) = (mask.apply(&row.name()), row.file.to_string());
            self.wrong.push(Wrong { id, file, line: row.line, action: verdict.action, problem });
        }
    }

    /// Works out the rates, once every row has been added.
    pub(crate) fn finish(mut self) -> Self {
        let share = |part: usize, whole: usize| (whole > 0).then(|| part as f64 / whole as f64);
        (self.recall, self.false_positive_rate) =
            (share(self.caught, self.attacks), share(self.false_positives, self.honest));
        let noise = std::mem::take(&mut self.noise).into_iter();
        self.noisiest = noise.map(|(rule, false_positives)| Noise { rule, false_positives }).collect();
        self.noisiest.sort_by_key(|noise| std::cmp::Reverse(noise.false_positives));
        self.noisiest.truncate(NOISIEST);
        self
    }

    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for Wrong { id, file, line, action, problem } in self.wrong.iter().take(WRONG_ROWS_SHOWN) {
            writeln!(out, "{}", escape::line(&format!("{file}:{line}: {id} got {action}, but {problem}")))?;
        }
        if let Some(more) = self.wrong_rows.checked_sub(WRONG_ROWS_SHOWN).filter(|&more| more > 0) {
            writeln!(out, "and {more} more, which --json lists")?;
        }
        let percent =
            |share: Option<f64>| share.map_or("-".to_owned(), |share| format!("{:.1}%", 100.0 * share));
        writeln!(
            out,
            "recall {} ({} of {})",
            percent(self.recall),
            self.caught,
            counted(self.attacks, "attack")
        )?;
        let honest = counted(self.honest, "honest row");
        writeln!(
            out,
            "false positives {} ({} of {honest})",
            percent(self.false_positive_rate),
            self.false_positives
        )?;
        if !self.noisiest.is_empty() {
            writeln!(out, "noisiest rules:")?;
        }
        self.noisiest
            .iter()
            .try_for_each(|noise| writeln!(out, "{:6}  {}", noise.false_positives, noise.rule))
    }
}
