//! How much of each file of a journal a collector has taken.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::journal::Journal;
use crate::{digest, regular};

const FORMAT: u32 = 1;
const EXTENSION: &str = "shipped";
/// Every line is longer than this, and has a time or an id within it.
const HEAD_BYTES: usize = 96;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Cursor {
    format: u32,
    /// By the hash of each file's start, since rotation changes its name.
    pub offsets: BTreeMap<String, u64>,
}

impl Default for Cursor {
    fn default() -> Self {
        Self { format: FORMAT, offsets: BTreeMap::new() }
    }
}

impl Cursor {
    /// `None` if the journal has never been shipped.
    pub(super) fn of(journal: &Journal) -> io::Result<Option<Self>> {
        let path = journal.beside(EXTENSION);
        let file = match regular::open(&path, File::options().read(true)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let cursor =
            serde_json::from_reader(BufReader::new(file)).ok().filter(|it: &Self| it.format == FORMAT);
        let problem = || {
            format!("{} is damaged or not of format 1; delete it to ship everything again", path.display())
        };
        cursor.map(Some).ok_or_else(|| io::Error::other(problem()))
    }

    pub(super) fn save(&self, journal: &Journal) -> io::Result<()> {
        let path = journal.beside(EXTENSION);
        let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        file.write_all(&serde_json::to_vec(self)?).and_then(|()| file.as_file().sync_all())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    }

    /// Whether all of the file has been shipped.
    pub(super) fn is_past(&self, path: &Path) -> bool {
        let Ok(file) = regular::open(path, File::options().read(true)) else { return false };
        let shipped = identity(&file).and_then(|key| self.offsets.get(&key).copied());
        file.metadata().is_ok_and(|file| shipped.is_some_and(|shipped| shipped >= file.len()))
    }
}

/// Of a file that has just been opened. `None` until it has a whole line.
pub(super) fn identity(mut file: &File) -> Option<String> {
    let mut head = [0; HEAD_BYTES];
    file.read_exact(&mut head).ok().map(|()| digest::sha256(head))
}
