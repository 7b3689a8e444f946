//! The audit log: JSON Lines in a few files, of which the oldest gives way.
//!
//! A writer never waits. It adds its line with one appending write, which needs no lock. `audit.lock` only keeps a
//! rotation from overlapping another, or a reader that is opening the files.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use super::Record;
use crate::{private, regular, settings};

/// A rotation is only a few renames. Whoever holds the lock for longer is not rotating.
const READERS_WAIT: Duration = Duration::from_secs(1);

/// The audit log in one folder.
#[derive(Clone, Debug)]
pub struct AuditLog {
    folder: PathBuf,
}

impl AuditLog {
    /// The log in `folder`, which may not exist yet.
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned() }
    }

    /// The newest is number 0.
    pub(super) fn path(&self, number: u8) -> PathBuf {
        self.folder.join(if number == 0 { "audit.jsonl".to_owned() } else { format!("audit.{number}.jsonl") })
    }

    /// The log's paths, the newest first. One that a pipe or the like has taken is skipped, so no record goes into it.
    fn usable_paths(&self) -> impl Iterator<Item = PathBuf> {
        (0..=u8::MAX).map(|number| self.path(number)).filter(|path| !regular::is_special(path))
    }

    /// `None` if someone else holds the lock.
    fn try_lock(&self) -> io::Result<Option<File>> {
        let lock = regular::open(&self.folder.join("audit.lock"), &mut private::appending())?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Moves each file up if the newest is full. While the lock is held, that is left to a later writer.
    pub(super) fn rotate(&self, settings: &settings::Audit) -> io::Result<()> {
        let is_full = || {
            let newest = self.usable_paths().next().and_then(|path| path.metadata().ok());
            newest.is_some_and(|file| file.len() >= settings.max_bytes.max(1))
        };
        if !is_full() {
            return Ok(());
        }
        // Another writer may have rotated since the first look.
        let Some(_lock) = self.try_lock()?.filter(|_| is_full()) else { return Ok(()) };
        let paths = Vec::from_iter(self.usable_paths().take(settings.files.max(2).into()));
        let mut moves = paths.array_windows().rev().filter(|[from, _]| from.exists());
        moves.try_for_each(|[from, to]| fs::rename(from, to))
    }

    pub(super) fn append(&self, record: &Record) -> io::Result<()> {
        private::create_folder(&self.folder)?;
        let newest = self.usable_paths().next().unwrap_or_else(|| self.path(0));
        let mut file = regular::open(&newest, &mut private::appending())?;
        let (mut line, mut last) = (serde_json::to_string(record)? + "\n", [b'\n']);
        // A full disk may have cut the last line short, and this one must not be lost with it.
        if file.seek(SeekFrom::End(-1)).is_ok() && file.read_exact(&mut last).is_ok() && last != *b"\n" {
            line.insert(0, '\n');
        }
        file.write_all(line.as_bytes())
    }

    /// Every record, the oldest first. A line that is no record, or a path that is no regular file, gives an
    /// [`InvalidData`](io::ErrorKind::InvalidData) error that names it, and the rest follow.
    pub fn records(&self) -> io::Result<impl Iterator<Item = io::Result<Record>> + use<>> {
        let _lock = self.usable_paths().any(|path| path.exists()).then(|| self.lock_for_reading());
        let paths = (0..=u8::MAX).rev().map(|number| self.path(number)).filter(|path| path.exists());
        let (mut files, mut faults) = (Vec::new(), Vec::new());
        for path in paths {
            match regular::open(&path, File::options().read(true)) {
                Ok(file) => files.push((file, path)),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => faults.push(Err(error)),
                Err(error) => return Err(error),
            }
        }
        Ok(faults.into_iter().chain(files.into_iter().flat_map(|(file, path)| records_in(file, path))))
    }

    fn lock_for_reading(&self) -> Option<File> {
        let start = Instant::now();
        loop {
            match self.try_lock() {
                Ok(None) if start.elapsed() < READERS_WAIT => thread::sleep(Duration::from_millis(5)),
                outcome => return outcome.ok().flatten(),
            }
        }
    }
}

fn records_in(file: File, path: PathBuf) -> impl Iterator<Item = io::Result<Record>> {
    let lines = (1..)
        .zip(BufReader::new(file).split(b'\n'))
        .filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()));
    lines.map(move |(number, line): (usize, _)| {
        let line = line?;
        let record = serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line))
            .ok()
            .filter(Record::is_readable);
        let problem = || format!("{}:{number} is not a record of format 1", path.display());
        record.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, problem()))
    })
}
