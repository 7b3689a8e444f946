//! Counters, labels and reservations in memory.

use std::collections::BTreeMap;
use std::convert::Infallible;

use super::{Charge, Label, RESERVATION_LIFETIME, Reading, Transaction};
use crate::{Facts, Need, World};

/// State in memory, on whatever clock it is given. Scenarios run on one.
#[derive(Debug, Default)]
pub struct Ledger {
    counters: BTreeMap<String, Counter>,
    /// The cause and the expiry of each label of each session.
    sessions: BTreeMap<String, BTreeMap<String, (String, i64)>>,
    /// The text of each, and when it was made.
    reservations: BTreeMap<String, (String, i64)>,
    writes_before_sweep: usize,
}

#[derive(Debug, Default)]
struct Counter {
    total: u64,
    /// Amounts by when they lapse.
    entries: BTreeMap<i64, u64>,
}

impl Counter {
    fn held(&self, now: i64) -> u64 {
        self.entries.range(..=now).fold(self.total, |total, (_, amount)| total.saturating_sub(*amount))
    }

    fn add(&mut self, charge: &Charge, now: i64) {
        self.total = self.held(now).saturating_add(charge.amount);
        self.entries = self.entries.split_off(&(now + 1));
        if charge.window.is_some() {
            let entry = self.entries.entry(charge.expiry(now)).or_default();
            *entry = entry.saturating_add(charge.amount);
        } else {
            self.entries = [(charge.expiry(now), self.total)].into();
        }
    }

    fn refund(&mut self, refund: &Charge, made: i64) {
        let entry = if refund.window.is_some() {
            self.entries.get_mut(&refund.expiry(made))
        } else {
            self.entries.values_mut().next()
        };
        if let Some(entry) = entry {
            self.total -= refund.amount.min(*entry).min(self.total);
            *entry -= refund.amount.min(*entry);
        }
    }
}

impl Ledger {
    /// The reading for each charge, or `None` if the reservation to settle is gone.
    pub fn apply(&mut self, transaction: &Transaction, now: i64) -> Option<Vec<Reading>> {
        if let Some(settlement) = &transaction.closes {
            self.reservation(&settlement.id, now)?;
            self.reservations.remove(&settlement.id);
            for refund in &settlement.refunds {
                self.counters
                    .get_mut(&refund.counter)
                    .into_iter()
                    .for_each(|counter| counter.refund(refund, settlement.made));
            }
        }
        let read = |charge: &Charge| {
            let counter = self.counters.get(&charge.counter);
            let entries = counter.into_iter().flat_map(|counter| counter.entries.range(now + 1..));
            let entries = entries.map(|(&expiry, &amount)| Ok::<_, Infallible>((expiry, amount)));
            let Ok(reading) = charge.read(counter.map_or(0, |counter| counter.held(now)), now, entries);
            reading
        };
        let readings: Vec<_> = transaction.charges.iter().map(read).collect();
        if transaction.is_admitted(&readings) {
            self.write(transaction, now);
        }
        Some(readings)
    }

    fn write(&mut self, transaction: &Transaction, now: i64) {
        for charge in transaction.charges.iter().filter(|charge| charge.amount > 0) {
            self.counters.entry(charge.counter.clone()).or_default().add(charge, now);
        }
        for super::Mark { session, label } in &transaction.marks {
            let known =
                self.sessions.entry(session.clone()).or_default().entry(label.name.clone()).or_default();
            *known = (label.cause.clone(), known.1.max(now.saturating_add_unsigned(label.lifetime)));
        }
        self.reservations.extend(transaction.opens.clone().map(|(id, text)| (id, (text, now))));
        self.writes_before_sweep = self.writes_before_sweep.checked_sub(1).unwrap_or_else(|| self.sweep(now));
    }

    /// Drops what has lapsed, and returns how much is left.
    fn sweep(&mut self, now: i64) -> usize {
        self.counters.retain(|_, counter| counter.entries.range(now + 1..).next().is_some());
        self.reservations.retain(|_, (_, made)| now < made.saturating_add_unsigned(RESERVATION_LIFETIME));
        self.sessions.retain(|_, labels| {
            labels.retain(|_, (_, expiry)| now < *expiry);
            !labels.is_empty()
        });
        self.counters.len()
            + self.reservations.len()
            + self.sessions.values().map(BTreeMap::len).sum::<usize>()
    }

    /// The labels of a session, in order of name.
    pub fn labels(&self, session: &str, now: i64) -> Vec<Label> {
        let live = self.sessions.get(session).into_iter().flatten().filter(|(_, (_, expiry))| now < *expiry);
        live.map(|(name, (cause, expiry))| Label {
            name: name.clone(),
            cause: cause.clone(),
            lifetime: expiry.abs_diff(now),
        })
        .collect()
    }

    /// A world that knows these labels, and nothing else.
    pub fn world(&self, now: i64) -> impl World {
        move |needs: Vec<Need>, facts: &mut Facts| {
            for need in needs {
                if let Need::Labels(session) = need {
                    facts.labels.extend(self.labels(&session, now));
                    facts.labels.sort_by(|a, b| a.name.cmp(&b.name));
                }
            }
            Ok(())
        }
    }

    /// Each counter that holds anything.
    pub fn totals(&self, now: i64) -> BTreeMap<String, u64> {
        self.counters
            .iter()
            .map(|(name, counter)| (name.clone(), counter.held(now)))
            .filter(|(_, held)| *held > 0)
            .collect()
    }

    /// A reservation's text, and when it was made.
    pub fn reservation(&self, id: &str, now: i64) -> Option<(String, i64)> {
        self.reservations
            .get(id)
            .filter(|(_, made)| now < made.saturating_add_unsigned(RESERVATION_LIFETIME))
            .cloned()
    }

    /// Drops every counter and reservation.
    pub fn reset(&mut self) {
        (self.counters, self.reservations) = Default::default();
    }

    /// Drops the labels of one session, or of all.
    pub fn clear(&mut self, session: Option<&str>) {
        self.sessions.retain(|known, _| session.is_some_and(|session| session != known));
    }
}
