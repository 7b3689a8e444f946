//! The store that lasts as long as the process.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ravelin_engine::state::{Label, Ledger, Reading, Transaction};

use super::{Edit, StateError, Store};

#[derive(Debug, Default)]
pub(super) struct Memory {
    ledger: Mutex<Ledger>,
    namespaces: Mutex<BTreeMap<String, Namespace>>,
}

#[derive(Debug, Default)]
struct Namespace {
    /// Each text, and when it lapses.
    records: BTreeMap<String, (String, i64)>,
    /// How many there were after the last sweep.
    swept: usize,
}

impl Namespace {
    fn live(&self, key: &str, now: i64) -> Option<&str> {
        self.records.get(key).filter(|(_, expiry)| *expiry > now).map(|(text, _)| text.as_str())
    }

    fn change(&mut self, edit: &Edit, now: i64) {
        match &edit.text {
            Some(text) => self.records.insert(edit.key.clone(), (text.clone(), edit.expiry(now))),
            None => self.records.remove(&edit.key),
        };
        if self.records.len() > 2 * self.swept {
            self.records.retain(|_, (_, expiry)| *expiry > now);
            self.swept = self.records.len();
        }
    }
}

impl Memory {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn namespaces(&self) -> MutexGuard<'_, BTreeMap<String, Namespace>> {
        self.namespaces.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store for Memory {
    fn apply(&self, transaction: &Transaction, now: i64) -> Result<Option<Vec<Reading>>, StateError> {
        Ok(self.ledger().apply(transaction, now))
    }

    fn labels(&self, session: &str, now: i64) -> Result<Vec<Label>, StateError> {
        Ok(self.ledger().labels(session, now))
    }

    fn totals(&self, now: i64) -> Result<BTreeMap<String, u64>, StateError> {
        Ok(self.ledger().totals(now))
    }

    fn reservation(&self, id: &str, now: i64) -> Result<Option<(String, i64)>, StateError> {
        Ok(self.ledger().reservation(id, now))
    }

    fn reset(&self) -> Result<(), StateError> {
        self.ledger().reset();
        Ok(())
    }

    fn clear(&self, session: Option<&str>) -> Result<(), StateError> {
        self.ledger().clear(session);
        Ok(())
    }

    fn record(&self, namespace: &str, key: &str, now: i64) -> Result<Option<String>, StateError> {
        Ok(self.namespaces().get(namespace).and_then(|namespace| namespace.live(key, now)).map(str::to_owned))
    }

    fn records(&self, namespace: &str, now: i64) -> Result<BTreeMap<String, String>, StateError> {
        let namespaces = self.namespaces();
        let records = namespaces.get(namespace).into_iter().flat_map(|namespace| &namespace.records);
        let live = records.filter(|(_, (_, expiry))| *expiry > now);
        Ok(live.map(|(key, (text, _))| (key.clone(), text.clone())).collect())
    }

    fn edit(&self, edits: &[Edit], now: i64) -> Result<bool, StateError> {
        let mut namespaces = self.namespaces();
        let is_admitted = edits.iter().all(|edit| {
            edit.admits(namespaces.get(&edit.namespace).and_then(|namespace| namespace.live(&edit.key, now)))
        });
        for edit in edits.iter().filter(|_| is_admitted) {
            namespaces.entry(edit.namespace.clone()).or_default().change(edit, now);
        }
        Ok(is_admitted)
    }
}
