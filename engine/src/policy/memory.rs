//! The rules that remember: limits, which count, and marks, which label a session.

use serde::{Deserialize, Serialize};

use super::field::{EventField, Field};
use crate::units::{dollars, duration};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Memory {
    Limit(Limit),
    Mark {
        label: String,
        /// The label is set for each value of this field.
        per: Option<Field>,
        lifetime: u64,
    },
}

/// What a `limit` counts, and how far it lets that go. Money is in billionths of a dollar.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    /// What the names of its counters start with. The rest of a name stands for the values of its `per` fields.
    pub counters: String,
    /// In milliseconds.
    pub window: Option<u64>,
    /// The largest total that does not warn.
    pub warn: Option<u64>,
    /// The largest total that does not ask.
    pub ask: Option<u64>,
    /// The largest total that does not block.
    pub block: Option<u64>,
    /// Each with its name. Without a sum, it counts events.
    pub(crate) sum: Option<(String, Field)>,
    pub(crate) per: Vec<(String, Field)>,
}

impl Limit {
    /// Whether it sums `cost`.
    pub fn is_money(&self) -> bool {
        matches!(self.sum, Some((_, Field::Event(EventField::Cost))))
    }

    /// Its highest threshold.
    pub fn highest(&self) -> u64 {
        self.block.or(self.ask).or(self.warn).unwrap_or(u64::MAX)
    }

    /// An amount, as a rule file would write it.
    pub fn show(&self, amount: u64) -> String {
        if self.is_money() { dollars(amount) } else { amount.to_string() }
    }

    /// "a count of 11 in 1m for this agent and room".
    pub(crate) fn describe(&self, total: u64) -> String {
        let measure = self.sum.as_ref().map_or("count", |(name, _)| name);
        let window = self.window.map(|window| format!(" in {}", duration(window))).unwrap_or_default();
        let names: Vec<_> = self.per.iter().map(|(name, _)| name.as_str()).collect();
        let group =
            if names.is_empty() { String::new() } else { format!(" for this {}", names.join(" and ")) };
        format!("{measure} {}{window}{group}", self.show(total))
    }
}
