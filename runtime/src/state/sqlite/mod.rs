//! The store in a file, which the processes of one machine share.

mod connection;
mod file;

use std::collections::BTreeMap;
use std::path::Path;

use ravelin_engine::state::{
    Charge, Intent, Label, Mark, RESERVATION_LIFETIME, Reading, Settlement, Transaction,
};
use rusqlite::{Connection, OptionalExtension, Params, Result, TransactionBehavior, params};

use self::connection::Shared;
use super::{Edit, StateError, Store};

/// A clock that is ahead for less than this erases nothing.
const SWEEP_INTERVAL: u64 = 15 * 60_000;

/// It leaves room to add any amount.
const LARGEST_TOTAL: i64 = 1 << 62;

#[derive(Debug)]
pub(super) struct Sqlite(Shared);

impl Sqlite {
    pub(super) fn new(folder: &Path) -> Self {
        Self(Shared::new(folder.join("state.db")))
    }
}

impl Store for Sqlite {
    fn apply(&self, transaction: &Transaction, now: i64) -> Result<Option<Vec<Reading>>, StateError> {
        let may_write = transaction.intent != Intent::Check;
        let applied = self.0.with(may_write, |connection| {
            let behaviour =
                if may_write { TransactionBehavior::Immediate } else { TransactionBehavior::Deferred };
            let open = connection.transaction_with_behavior(behaviour)?;
            let readings = Tables { connection: &open, now }.apply(transaction)?;
            open.commit().map(|()| readings)
        })?;
        let alone = |charge: &Charge| Reading { total: charge.amount, retry_after: None };
        Ok(applied.unwrap_or_else(|| Some(transaction.charges.iter().map(alone).collect())))
    }

    fn labels(&self, session: &str, now: i64) -> Result<Vec<Label>, StateError> {
        let read = |connection: &mut Connection| {
            let mut query = connection.prepare_cached("SELECT name, cause, expiry - ?2 FROM labels WHERE session = ?1 AND expiry > ?2 ORDER BY name")?;
            query
                .query_map(params![session, now], |row| {
                    Ok(Label { name: row.get(0)?, cause: row.get(1)?, lifetime: unsigned(row.get(2)?) })
                })?
                .collect()
        };
        self.0.with(false, read).map(Option::unwrap_or_default)
    }

    fn totals(&self, now: i64) -> Result<BTreeMap<String, u64>, StateError> {
        let read = |connection: &mut Connection| {
            let mut query = connection.prepare(&format!(
                "SELECT * FROM (SELECT name, {HELD} AS held FROM counters WHERE expiry > ?1) WHERE held > 0"
            ))?;
            query.query_map([now], |row| Ok((row.get(0)?, unsigned(row.get(1)?))))?.collect()
        };
        self.0.with(false, read).map(Option::unwrap_or_default)
    }

    fn reservation(&self, id: &str, now: i64) -> Result<Option<(String, i64)>, StateError> {
        let query = "SELECT text, made FROM reservations WHERE id = ?1 AND made > ?2";
        let oldest = now.saturating_sub_unsigned(RESERVATION_LIFETIME);
        let read = |connection: &mut Connection| {
            connection.query_row(query, params![id, oldest], |row| row.try_into()).optional()
        };
        self.0.with(false, read).map(Option::flatten)
    }

    fn reset(&self) -> Result<(), StateError> {
        self.0
            .with(false, |connection| {
                let open = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
                open.execute_batch("DELETE FROM counters; DELETE FROM entries; DELETE FROM reservations")?;
                open.commit()
            })
            .map(drop)
    }

    fn clear(&self, session: Option<&str>) -> Result<(), StateError> {
        self.0
            .with(false, |connection| {
                connection.execute("DELETE FROM labels WHERE ?1 IS NULL OR session = ?1", [session])
            })
            .map(drop)
    }

    fn record(&self, namespace: &str, key: &str, now: i64) -> Result<Option<String>, StateError> {
        self.0
            .with(false, |connection| Tables { connection, now }.record(namespace, key))
            .map(Option::flatten)
    }

    fn records(&self, namespace: &str, now: i64) -> Result<BTreeMap<String, String>, StateError> {
        let read = |connection: &mut Connection| {
            let mut query = connection
                .prepare_cached("SELECT key, text FROM records WHERE shelf = ?1 AND expiry > ?2")?;
            query.query_map(params![namespace, now], |row| row.try_into())?.collect()
        };
        self.0.with(false, read).map(Option::unwrap_or_default)
    }

    fn edit(&self, edits: &[Edit], now: i64) -> Result<bool, StateError> {
        if edits.is_empty() {
            return Ok(true);
        }
        self.0
            .with(true, |connection| {
                let open = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
                let is_admitted = Tables { connection: &open, now }.edit(edits)?;
                open.commit().map(|()| is_admitted)
            })
            .map(Option::unwrap_or_default)
    }
}

/// A counter's total at the time `?1`.
const HELD: &str =
    "total - (SELECT coalesce(sum(amount), 0) FROM entries WHERE counter = name AND entries.expiry <= ?1)";

/// The database, inside one transaction.
struct Tables<'c> {
    connection: &'c Connection,
    now: i64,
}

impl Tables<'_> {
    fn run(&self, statement: &str, values: impl Params) -> Result<usize> {
        self.connection.prepare_cached(statement)?.execute(values)
    }

    fn apply(&self, transaction: &Transaction) -> Result<Option<Vec<Reading>>> {
        if transaction.closes.as_ref().map(|settlement| self.settle(settlement)).transpose()? == Some(false) {
            return Ok(None);
        }
        let readings =
            transaction.charges.iter().map(|charge| self.read(charge)).collect::<Result<Vec<_>>>()?;
        if !transaction.is_admitted(&readings) {
            return Ok(Some(readings));
        }
        transaction
            .charges
            .iter()
            .filter(|charge| charge.amount > 0)
            .try_for_each(|charge| self.add(charge))?;
        for Mark { session, label } in &transaction.marks {
            let values =
                params![session, label.name, label.cause, self.now.saturating_add_unsigned(label.lifetime)];
            self.run("INSERT INTO labels VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET cause = ?3, expiry = max(expiry, ?4)", values)?;
        }
        if let Some((id, text)) = &transaction.opens {
            self.run("INSERT INTO reservations VALUES (?1, ?2, ?3)", params![id, text, self.now])?;
        }
        self.sweep().map(|()| Some(readings))
    }

    fn read(&self, charge: &Charge) -> Result<Reading> {
        let values = params![self.now, charge.counter];
        let mut total = self
            .connection
            .prepare_cached(&format!("SELECT {HELD} FROM counters WHERE name = ?2 AND expiry > ?1"))?;
        let held = total.query_row(values, |row| row.get(0)).optional()?.map_or(0, unsigned);
        let mut entries = self.connection.prepare_cached(
            "SELECT expiry, amount FROM entries WHERE counter = ?2 AND expiry > ?1 ORDER BY expiry",
        )?;
        charge.read(
            held,
            self.now,
            entries.query_map(values, |row| Ok((row.get(0)?, unsigned(row.get(1)?))))?,
        )
    }

    fn add(&self, charge: &Charge) -> Result<()> {
        let (name, expiry) = (&charge.counter, charge.expiry(self.now));
        if charge.window.is_none() {
            self.run("DELETE FROM counters WHERE name = ?1 AND expiry <= ?2", params![name, self.now])?;
        }
        self.run(
            "INSERT INTO counters VALUES (?1, ?3, ?2) ON CONFLICT DO UPDATE SET total = min(total + ?3, ?4), expiry = max(expiry, ?2)",
            params![name, expiry, charge.amount as i64, LARGEST_TOTAL],
        )?;
        if charge.window.is_some() {
            self.run(
                "INSERT INTO entries VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET amount = amount + ?3",
                params![name, expiry, charge.amount as i64],
            )?;
        }
        Ok(())
    }

    /// Returns whether the reservation was still there.
    fn settle(&self, Settlement { id, made, refunds }: &Settlement) -> Result<bool> {
        let is_open = self.run("DELETE FROM reservations WHERE id = ?1", [id])? > 0;
        for refund in refunds.iter().filter(|_| is_open) {
            let (name, amount) = (&refund.counter, refund.amount as i64);
            let take =
                "UPDATE entries SET amount = amount - ?3 WHERE counter = ?1 AND expiry = ?2 AND amount >= ?3";
            if refund.window.is_none() || self.run(take, params![name, refund.expiry(*made), amount])? > 0 {
                self.run(
                    "UPDATE counters SET total = max(total - ?2, 0) WHERE name = ?1",
                    params![name, amount],
                )?;
            }
        }
        Ok(is_open)
    }

    fn record(&self, namespace: &str, key: &str) -> Result<Option<String>> {
        let mut query = self
            .connection
            .prepare_cached("SELECT text FROM records WHERE shelf = ?1 AND key = ?2 AND expiry > ?3")?;
        query.query_row(params![namespace, key, self.now], |row| row.get(0)).optional()
    }

    fn edit(&self, edits: &[Edit]) -> Result<bool> {
        for edit in edits.iter().filter(|edit| edit.expected.is_some()) {
            if !edit.admits(self.record(&edit.namespace, &edit.key)?.as_deref()) {
                return Ok(false);
            }
        }
        for edit @ Edit { namespace, key, .. } in edits {
            match &edit.text {
                Some(text) => self.run(
                    "REPLACE INTO records VALUES (?1, ?2, ?3, ?4)",
                    params![namespace, key, text, edit.expiry(self.now)],
                )?,
                None => self.run("DELETE FROM records WHERE shelf = ?1 AND key = ?2", [namespace, key])?,
            };
        }
        self.sweep().map(|()| true)
    }

    /// Deletes only what had lapsed by the sweep before, since the clock may be wrong now.
    fn sweep(&self) -> Result<()> {
        let last: i64 =
            self.connection.prepare_cached("SELECT done FROM sweep")?.query_row([], |row| row.get(0))?;
        if self.now.abs_diff(last) < SWEEP_INTERVAL {
            return Ok(());
        }
        let lapsed = last.min(self.now);
        self.run(&format!("UPDATE counters SET total = {HELD} WHERE name IN (SELECT counter FROM entries WHERE expiry <= ?1)"), [lapsed])?;
        for table in ["entries", "counters", "labels", "records"] {
            self.run(&format!("DELETE FROM {table} WHERE expiry <= ?1"), [lapsed])?;
        }
        self.run(
            "DELETE FROM reservations WHERE made <= ?1",
            [lapsed.saturating_sub_unsigned(RESERVATION_LIFETIME)],
        )?;
        self.run("UPDATE sweep SET done = ?1", [self.now]).map(drop)
    }
}

fn unsigned(number: i64) -> u64 {
    number.max(0).unsigned_abs()
}
