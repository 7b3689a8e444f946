//! A corpus: events, each with the verdict that it should get.

mod reading;
mod replay;

use std::rc::Rc;

use ravelin_engine::{Action, Event, Facts, Json, Verdict};
use ravelin_runtime::Recorded;
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::reading::each;
pub(crate) use self::replay::Replay;

/// Recorded rows have no end, so a report lists only this many of them, and counts the rest.
pub(crate) const RECORDED_ROWS_LISTED: usize = 1000;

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
    /// Only for a row of `log --events`. Another row may use this key for something else.
    #[serde(default, deserialize_with = "if_recorded")]
    pub recorded: Option<Recorded>,
    #[serde(skip)]
    pub file: Rc<str>,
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
            recorded: None,
            file: Rc::default(),
            line: 0,
            facts: Some(facts),
        }
    }

    pub(crate) fn name(&self) -> String {
        self.id.as_str().map_or_else(|| self.id.to_string(), String::from)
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

fn if_recorded<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<Recorded>, D::Error> {
    let value = Value::deserialize(input)?;
    value.get("format").map(|_| Recorded::deserialize(&value).map_err(serde::de::Error::custom)).transpose()
}
