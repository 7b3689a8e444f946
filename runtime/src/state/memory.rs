//! The store that lasts as long as the process.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ravelin_engine::state::{Label, Ledger, Reading, Transaction};

use super::{StateError, Store};

#[derive(Debug, Default)]
pub(super) struct Memory(Mutex<Ledger>);

impl Memory {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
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
}
