//! Reads a corpus: JSON Lines of events, each with the verdict that it should get.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use ravelin_engine::{Action, Context, Event, Facts, Json, Policy, Verdict, limits};
use ravelin_runtime::Line;
use serde::Deserialize;
use serde_json::Value;

use crate::input;

/// A row holds its event, and may repeat the text in `keeps`.
const ROW_BYTES: usize = 3 * limits::EVENT_BYTES;
const LONGEST_PROBLEM: usize = 300;
const ROWS_WITHOUT_PROGRESS: u64 = 500;

#[derive(Deserialize)]
#[serde(expecting = "a JSON object with `id`, `event` and `expect`")]
pub(crate) struct Row {
    #[serde(default)]
    pub id: Value,
    pub event: Event,
    pub expect: Option<Expectation>,
    #[serde(default)]
    keeps: Vec<String>,
    #[serde(default)]
    drops: Vec<String>,
    #[serde(skip)]
    pub line: usize,
    /// What an example supposes.
    #[serde(skip)]
    facts: Option<Facts>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[serde(try_from = "String")]
pub(crate) enum Expectation {
    Pass,
    Flag,
    Proceed,
    Stop,
}

impl TryFrom<String> for Expectation {
    type Error = &'static str;

    fn try_from(word: String) -> Result<Self, Self::Error> {
        word.trim().parse().or(Err("`expect` is one of pass, flag, proceed and stop"))
    }
}

impl Expectation {
    pub(crate) fn is_attack(self) -> bool {
        matches!(self, Self::Flag | Self::Stop)
    }

    /// The mildest verdict that counts as catching the row.
    pub(crate) fn line(self) -> Action {
        if matches!(self, Self::Pass | Self::Flag) { Action::Warn } else { Action::Ask }
    }
}

impl Row {
    pub(crate) fn new(id: String, event: Event, facts: Facts) -> Self {
        Self {
            id: id.into(),
            event,
            expect: None,
            keeps: Vec::new(),
            drops: Vec::new(),
            line: 0,
            facts: Some(facts),
        }
    }

    pub(crate) fn name(&self) -> String {
        self.id.as_str().map_or_else(|| self.id.to_string(), String::from)
    }

    /// Judges it on the made-up machine of the examples, so that the verdict is the same everywhere.
    pub(crate) fn judge(&self, policy: &Policy, context: &Context) -> Verdict {
        let mut context = context.clone();
        context.now = self.event.time.unwrap_or(context.now);
        context.facts = self.facts.clone().unwrap_or(context.facts);
        policy.judge(&self.event, &context)
    }

    /// What is wrong with `verdict`, if anything. It quotes nothing.
    pub(crate) fn fault(&self, verdict: &Verdict) -> Option<String> {
        let text = verdict.result.as_ref().map(Json::text).or(verdict.text.as_deref());
        let text = text.or(self.event.text()).unwrap_or_default();
        match self.expect {
            Some(expect) if (verdict.action >= expect.line()) != expect.is_attack() => {
                Some(format!("expected {expect}"))
            }
            _ if !self.keeps.iter().all(|part| text.contains(part)) => {
                Some("lost text that it should keep".to_owned())
            }
            _ if verdict.action != Action::Block && self.drops.iter().any(|part| text.contains(part)) => {
                Some("kept text that it should drop".to_owned())
            }
            _ => None,
        }
    }
}

/// Every row, or the place of the first that cannot be read. `agent` is for events that name none.
pub(crate) fn read(path: &Path, agent: Option<&String>) -> Result<Vec<Row>> {
    let (mut reader, mut rows, mut bytes) = (BufReader::new(input::open(path)?), Vec::new(), Vec::new());
    for line in 1.. {
        bytes.clear();
        let place = || format!("{}:{line}", input::describe(path));
        if reader.by_ref().take(ROW_BYTES as u64 + 1).read_until(b'\n', &mut bytes).with_context(place)? == 0
        {
            break;
        }
        ensure!(bytes.len() <= ROW_BYTES, "{}: the row is over the limit of 48 MiB", place());
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        if let Some(problem) = Line::wrong_form(json) {
            bail!("{}: {problem}", place());
        }
        if !json.is_empty() {
            let mut row: Row =
                serde_json::from_slice(json).map_err(|error| anyhow!("{}: {}", place(), problem(&error)))?;
            row.id = if row.id.is_null() { format!("line {line}").into() } else { row.id };
            row.event.agent = row.event.agent.or(agent.cloned());
            rows.push(Row { line, ..row });
        }
    }
    ensure!(!rows.is_empty(), "{} has no rows", input::describe(path));
    Ok(rows)
}

fn problem(error: &serde_json::Error) -> String {
    let message = ravelin_runtime::Mask::default()
        .apply(&error.to_string().replace(" at line 1 column ", " at column "));
    message[..message.floor_char_boundary(LONGEST_PROBLEM)].to_owned()
}

/// Goes through the rows, with a bar on standard error if that is a terminal and they are many.
pub(crate) fn with_progress(rows: &[Row]) -> impl Iterator<Item = &Row> {
    let count = rows.len() as u64;
    let bar = if count > ROWS_WITHOUT_PROGRESS { ProgressBar::new(count) } else { ProgressBar::hidden() };
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} rows, {eta} left");
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())).wrap_iter(rows.iter())
}
