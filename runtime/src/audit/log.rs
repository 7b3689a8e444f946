//! The two journals in a state folder: the records of verdicts, and the recordings of whole events.

use std::io;
use std::path::Path;

use super::journal::Journal;
use super::{Record, Recording};

/// The audit log in one folder.
#[derive(Clone, Debug)]
pub struct AuditLog {
    pub(super) records: Journal,
    pub(super) recordings: Journal,
}

impl AuditLog {
    /// The log in `folder`, which may not exist yet.
    pub fn new(folder: &Path) -> Self {
        Self { records: Journal::new(folder, "audit"), recordings: Journal::new(folder, "events") }
    }

    /// Every record, the oldest first. A line that is no record, or a path that is no regular file, gives an
    /// [`InvalidData`](io::ErrorKind::InvalidData) error that names it, and the rest follow.
    pub fn records(&self) -> impl Iterator<Item = io::Result<Record>> + use<> {
        self.records.entries()
    }

    /// Likewise the events that `audit.record` has kept.
    pub fn recordings(&self) -> impl Iterator<Item = io::Result<Recording>> + use<> {
        self.recordings.entries()
    }
}
