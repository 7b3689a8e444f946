//! The one connection that a process's threads share, and how long they wait when the database is locked.
//!
//! SQLite's own busy timeout would sleep with the connection held, so every other thread would wait too, even one that
//! only reads. Here an attempt on a locked database fails at once, and the thread lets go before it tries again.

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode};

use super::file;
use crate::state::{StateError, local_error};

/// Long enough for a hundred processes to take turns, and well within the time that a host gives a hook.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(super) struct Shared {
    path: PathBuf,
    connection: Mutex<Option<Connection>>,
    /// When a thread last gave up on a lock, unless a write has succeeded since.
    gave_up: Mutex<Option<Instant>>,
}

impl Shared {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, connection: Mutex::default(), gave_up: Mutex::default() }
    }

    /// Runs `work`, again if it meets a lock, so it must be one transaction. Only a write may create the database;
    /// otherwise, if there is none, the result is `None`.
    pub(super) fn with<T>(
        &self,
        may_create: bool,
        mut work: impl FnMut(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, StateError> {
        let start = Instant::now();
        loop {
            let left =
                if self.is_stuck() { Duration::ZERO } else { LONGEST_WAIT.saturating_sub(start.elapsed()) };
            let attempt = self.connection.try_lock_for(left.max(LONGEST_PAUSE)).map(|mut connection| {
                if connection.is_none() {
                    *connection = file::open(&self.path, may_create)?;
                }
                Ok(connection.as_mut().map(&mut work).transpose()?)
            });
            if let Some(outcome) = attempt.filter(|outcome| !outcome.as_ref().is_err_and(is_locked)) {
                // A read succeeds even while another process holds the write lock, so it proves nothing.
                if may_create && outcome.is_ok() {
                    *self.gave_up.lock() = None;
                }
                return outcome.map_err(|error| local_error(&self.path, error));
            }
            // Once one thread has given up, no other waits. Queued requests would otherwise add up a timeout each.
            let is_stuck = self.is_stuck();
            if is_stuck || start.elapsed() >= LONGEST_WAIT {
                *self.gave_up.lock() = Some(Instant::now());
                let lock = if is_stuck {
                    "it is still locked".to_owned()
                } else {
                    format!("it stayed locked for {} seconds", LONGEST_WAIT.as_secs())
                };
                return Err(local_error(&self.path, format!("{lock}; close the program that is using it")));
            }
            // The pause is random, so that racing processes do not collide again.
            let longest = LONGEST_PAUSE.min(Duration::from_millis(1) + start.elapsed());
            thread::sleep(longest.mul_f32(fastrand::f32()));
        }
    }

    /// Whether a thread gave up lately. After a quiet spell, a lock may be a new one, and is worth waiting for.
    fn is_stuck(&self) -> bool {
        self.gave_up.lock().is_some_and(|when| when.elapsed() < LONGEST_WAIT)
    }
}

fn is_locked(error: &file::Error) -> bool {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed))
}
