//! Where counters, labels and records are kept: in memory, in SQLite, or in Valkey.

mod edit;
mod memory;
mod sqlite;
#[cfg(feature = "valkey")]
mod valkey;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use etcetera::BaseStrategy;
use ravelin_engine::state::{Label, Reading, Transaction};

pub use self::edit::Edit;

/// Why the state could not be read or written. A store that gives one has changed nothing that it knows of.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the state in {place}: {problem}")]
#[non_exhaustive]
pub struct StateError {
    /// The file or the server, without any password.
    pub place: String,
    /// What went wrong.
    pub problem: String,
    /// Whether a server could not be reached, as opposed to a store being full, damaged or of another format.
    pub is_outage: bool,
}

/// Keeps counters, labels, reservations and text records. `now` is in milliseconds since 1970; a server uses its own clock.
pub trait Store: Debug + Send + Sync {
    /// Reads each charge's counter and, if the transaction is admitted, carries it out, all in one step. `None` if
    /// the reservation that it settles is gone.
    fn apply(&self, transaction: &Transaction, now: i64) -> Result<Option<Vec<Reading>>, StateError>;
    /// The labels of a session, in order of name.
    fn labels(&self, session: &str, now: i64) -> Result<Vec<Label>, StateError>;
    /// Each counter that holds anything.
    fn totals(&self, now: i64) -> Result<BTreeMap<String, u64>, StateError>;
    /// A reservation's text, and when it was made.
    fn reservation(&self, id: &str, now: i64) -> Result<Option<(String, i64)>, StateError>;
    /// Drops every counter and reservation.
    fn reset(&self) -> Result<(), StateError>;
    /// Drops the labels of one session, or of all.
    fn clear(&self, session: Option<&str>) -> Result<(), StateError>;
    /// One record's text.
    fn record(&self, namespace: &str, key: &str, now: i64) -> Result<Option<String>, StateError>;
    /// Every record in a namespace, by key.
    fn records(&self, namespace: &str, now: i64) -> Result<BTreeMap<String, String>, StateError>;
    /// Carries out all the edits in one step or, if any expects something other than what was there before the first,
    /// none. Returns whether it did.
    fn edit(&self, edits: &[Edit], now: i64) -> Result<bool, StateError>;
}

/// A store, which is opened when it is first needed.
#[derive(Clone, Debug)]
pub struct State {
    store: Arc<dyn Store>,
    folder: Option<PathBuf>,
    is_in_memory: bool,
}

impl State {
    /// State that lasts as long as this value and its clones.
    pub fn in_memory() -> Self {
        Self { store: Arc::new(memory::Memory::default()), folder: None, is_in_memory: true }
    }

    /// SQLite in a folder, or the server at a `redis://`, `rediss://`, `valkey://` or `valkeys://` URL.
    pub fn at(place: impl AsRef<OsStr>) -> Result<Self, StateError> {
        let place = place.as_ref();
        if let Some(url) = place.to_str().filter(|place| place.contains("://")) {
            return Ok(Self { store: server(url)?, folder: None, is_in_memory: false });
        }
        let folder = std::path::absolute(place).map_err(|error| local_error(place.as_ref(), error))?;
        Ok(Self { store: Arc::new(sqlite::Sqlite::new(&folder)), folder: Some(folder), is_in_memory: false })
    }

    /// `RAVELIN_STATE`, else `ravelin` in the user's state folder.
    pub fn configured() -> Result<Self, StateError> {
        let named = std::env::var_os("RAVELIN_STATE").filter(|place| !place.is_empty());
        Self::at(named.map_or_else(|| default_folder().map(PathBuf::into_os_string), Ok)?)
    }

    /// The store itself.
    pub fn store(&self) -> &dyn Store {
        &*self.store
    }

    /// Where the audit log goes: beside SQLite, or else in the user's state folder.
    pub fn folder(&self) -> Result<PathBuf, StateError> {
        self.folder.clone().map_or_else(default_folder, Ok)
    }

    pub(crate) fn own_folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    pub(crate) fn is_in_memory(&self) -> bool {
        self.is_in_memory
    }
}

#[cfg(feature = "valkey")]
fn server(url: &str) -> Result<Arc<dyn Store>, StateError> {
    Ok(Arc::new(valkey::Valkey::new(url)?))
}

/// The URL may hold a password, so the error does not repeat it.
#[cfg(not(feature = "valkey"))]
fn server(_: &str) -> Result<Arc<dyn Store>, StateError> {
    Err(local_error(Path::new("a server"), "this Ravelin was built without the feature `valkey`"))
}

fn default_folder() -> Result<PathBuf, StateError> {
    let base =
        etcetera::choose_base_strategy().map_err(|error| local_error(Path::new("the home folder"), error))?;
    Ok(base.state_dir().unwrap_or_else(|| base.data_dir()).join("ravelin"))
}

fn local_error(path: &Path, problem: impl ToString) -> StateError {
    StateError { place: path.display().to_string(), problem: problem.to_string(), is_outage: false }
}

fn other_format(found: impl std::fmt::Display, known: u32) -> String {
    format!("it has format {found}, and this Ravelin reads format {known}; it was left as it is")
}
