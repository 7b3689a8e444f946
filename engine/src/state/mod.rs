//! What the engine asks of a store, as data: the counters to read and add to, and the labels to set.
//!
//! Times are milliseconds since 1970, and durations are milliseconds.

mod ledger;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::ledger::Ledger;
pub use crate::units::{dollars, duration};

/// How long a counter with no window outlives its last use.
pub const IDLE_LIFETIME: u64 = 30 * 24 * 3_600_000;
/// How long a reservation can be settled for.
pub const RESERVATION_LIFETIME: u64 = 24 * 3_600_000;

/// Changes that a store makes all together, or not at all.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Transaction {
    /// When it is carried out.
    pub intent: Intent,
    /// Each for another counter.
    pub charges: Vec<Charge>,
    /// The labels to set.
    pub marks: Vec<Mark>,
    /// A reservation to keep: its id, and a text to give back with it.
    pub opens: Option<(String, String)>,
    /// A reservation to settle. If it is gone, nothing is done.
    pub closes: Option<Settlement>,
}

words! {
    /// When a transaction is carried out.
    #[derive(Default)]
    pub enum Intent {
        /// Never: it only reads.
        Check,
        /// Unless a total would pass its ceiling.
        #[default]
        Reserve,
        /// Always, as what it counts has already happened.
        Record,
    }
}

/// An amount to add to a counter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    /// The counter's name. It holds none of an event's text.
    pub counter: String,
    /// Calls, tokens, or billionths of a dollar.
    pub amount: u64,
    /// How long the amount counts for. Without this, it counts while the counter is in use.
    pub window: Option<u64>,
    /// The largest total that is admitted.
    pub ceiling: Option<u64>,
}

/// The end of a reservation.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Settlement {
    /// The reservation.
    pub id: String,
    /// When it was made, on the store's clock.
    pub made: i64,
    /// What was reserved and not used.
    pub refunds: Vec<Charge>,
}

/// A label to put on a session.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Mark {
    /// From [`session_key`].
    pub session: String,
    /// The label.
    pub label: Label,
}

/// Something that an earlier event of a session did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Label {
    /// Its name.
    pub name: String,
    /// The rule and the kind of event that set it. It holds none of the event's text.
    pub cause: String,
    /// How long it has left.
    pub lifetime: u64,
}

/// A store's answer for one charge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    /// The counter's total, with the charge.
    pub total: u64,
    /// If that is past the ceiling: how long until enough has lapsed for the charge to fit, if it ever does.
    pub retry_after: Option<u64>,
}

impl Transaction {
    /// Whether there is nothing to read or write.
    pub fn is_empty(&self) -> bool {
        self.charges.is_empty() && self.marks.is_empty() && self.opens.is_none() && self.closes.is_none()
    }

    /// Whether a store carries it out, given the reading for each charge.
    pub fn is_admitted(&self, readings: &[Reading]) -> bool {
        let fits =
            || self.charges.iter().zip(readings).all(|(charge, reading)| charge.excess(reading.total) == 0);
        self.intent == Intent::Record || (self.intent == Intent::Reserve && fits())
    }
}

impl Charge {
    /// Amounts that lapse within this long of each other share an entry, which bounds a counter's size.
    pub fn grain(&self) -> u64 {
        10u64.pow((self.window.unwrap_or(0) / 600).clamp(1, 1000).ilog10())
    }

    /// When it lapses, if it is added at `now`. It is rounded up, so never early.
    pub fn expiry(&self, now: i64) -> i64 {
        let (end, grain) =
            (now.saturating_add_unsigned(self.window.unwrap_or(IDLE_LIFETIME)), self.grain() as i64);
        end + (-end).rem_euclid(grain)
    }

    /// How far `total` is past the ceiling.
    fn excess(&self, total: u64) -> u64 {
        total.saturating_sub(self.ceiling.unwrap_or(u64::MAX))
    }

    /// The reading of a counter that holds `held`. `entries` gives what lapses when, in order, and is read only as
    /// far as is needed.
    pub fn read<E>(
        &self,
        held: u64,
        now: i64,
        entries: impl IntoIterator<Item = Result<(i64, u64), E>>,
    ) -> Result<Reading, E> {
        let total = held.saturating_add(self.amount);
        let mut excess = self.excess(total);
        let can_fit = excess > 0 && excess <= held && self.window.is_some();
        for entry in can_fit.then_some(entries).into_iter().flatten() {
            let (expiry, amount) = entry?;
            excess = excess.saturating_sub(amount);
            if excess == 0 {
                return Ok(Reading { total, retry_after: Some(expiry.abs_diff(now)) });
            }
        }
        Ok(Reading { total, retry_after: None })
    }
}

/// What a store calls a session, whose own name may be a secret.
pub fn session_key(session: &str) -> String {
    fingerprint(session)
}

/// Half of a SHA-256.
pub(crate) fn fingerprint(text: &str) -> String {
    format!("{:032x}", Sha256::digest(text).first_chunk().copied().map_or(0, u128::from_be_bytes))
}
