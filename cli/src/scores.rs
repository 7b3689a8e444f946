//! How well a policy does on a corpus.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use ravelin_engine::{Action, Verdict};
use ravelin_runtime::Mask;
use serde::Serialize;

use crate::corpus::Row;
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
}

#[derive(Serialize)]
struct Noise {
    rule: String,
    false_positives: usize,
}

#[derive(Serialize)]
pub(crate) struct Wrong {
    id: String,
    line: usize,
    action: Action,
    problem: String,
}

impl Scores {
    pub(crate) fn new(judged: &[(&Row, Verdict)], mask: Mask) -> Self {
        let (mut scores, mut noise) = (Self { rows: judged.len(), ..Self::default() }, BTreeMap::new());
        for (row, verdict) in judged {
            let fault = row.fault(verdict);
            match row.expect {
                Some(expect) if expect.is_attack() => {
                    scores.attacks += 1;
                    scores.caught += usize::from(fault.is_none());
                }
                Some(expect) => {
                    scores.honest += 1;
                    scores.false_positives += usize::from(fault.is_some());
                    // A redaction lets the row proceed, and may still be what spoils it.
                    let line = if verdict.action < expect.line() { Action::Redact } else { expect.line() };
                    let loud = verdict
                        .findings
                        .iter()
                        .filter(|each| fault.is_some() && !each.shadow && Action::from(each.action) >= line);
                    BTreeSet::from_iter(loud.map(|finding| &finding.rule))
                        .into_iter()
                        .for_each(|rule| *noise.entry(rule).or_insert(0) += 1);
                }
                None => {}
            }
            let wrong = |problem| Wrong {
                id: mask.apply(&row.name()),
                line: row.line,
                action: verdict.action,
                problem,
            };
            scores.wrong.extend(fault.map(wrong));
        }
        let share = |part: usize, whole: usize| (whole > 0).then(|| part as f64 / whole as f64);
        (scores.recall, scores.false_positive_rate) =
            (share(scores.caught, scores.attacks), share(scores.false_positives, scores.honest));
        scores.noisiest = noise
            .into_iter()
            .map(|(rule, false_positives)| Noise { rule: rule.clone(), false_positives })
            .collect();
        scores.noisiest.sort_by_key(|noise| std::cmp::Reverse(noise.false_positives));
        scores.noisiest.truncate(NOISIEST);
        scores
    }

    pub(crate) fn write(&self, out: &mut impl Write, file: &str) -> io::Result<()> {
        for Wrong { id, line, action, problem } in self.wrong.iter().take(WRONG_ROWS_SHOWN) {
            writeln!(out, "{}", escape::line(&format!("{file}:{line}: {id} got {action}, but {problem}")))?;
        }
        if let Some(more) = self.wrong.len().checked_sub(WRONG_ROWS_SHOWN).filter(|&more| more > 0) {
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
