//! JSON Lines in a few files, of which the oldest gives way.
//!
//! A writer never waits. It adds its line with one appending write, which needs no lock. The lock only keeps a rotation
//! from overlapping another, or a reader that is opening the files.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cursor::Cursor;
use crate::{private, regular};

/// A rotation is only a few renames. Whoever holds the lock for longer is not rotating.
const READERS_WAIT: Duration = Duration::from_secs(1);

/// A file of a journal, or why it cannot be read.
type Opened = io::Result<(File, PathBuf)>;

#[derive(Clone, Debug)]
pub(super) struct Journal {
    folder: PathBuf,
    name: &'static str,
}

impl Journal {
    pub(super) fn new(folder: &Path, name: &'static str) -> Self {
        Self { folder: folder.to_owned(), name }
    }

    pub(super) fn beside(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.name))
    }

    /// The newest is number 0.
    pub(super) fn path(&self, number: u8) -> PathBuf {
        self.beside(&if number == 0 { "jsonl".to_owned() } else { format!("{number}.jsonl") })
    }

    /// Its paths, the newest first. One that a pipe or the like has taken is skipped, so no line goes into it.
    fn usable_paths(&self) -> impl Iterator<Item = PathBuf> {
        (0..=u8::MAX).map(|number| self.path(number)).filter(|path| !regular::is_special(path))
    }

    /// `None` if someone else holds the lock.
    pub(super) fn try_lock(&self, extension: &str) -> io::Result<Option<File>> {
        let lock = regular::open(&self.beside(extension), &mut private::appending())?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Moves each file up if the newest is full. While the lock is held, that is left to a later writer.
    pub(super) fn rotate(&self, file_bytes: u64, files: u8) -> io::Result<()> {
        let is_full = || {
            let newest = self.usable_paths().next().and_then(|path| path.metadata().ok());
            newest.is_some_and(|file| file.len() >= file_bytes.max(1))
        };
        if !is_full() {
            return Ok(());
        }
        // Another writer may have rotated since the first look.
        let Some(_lock) = self.try_lock("lock")?.filter(|_| is_full()) else { return Ok(()) };
        let (mut paths, cursor) =
            (Vec::from_iter(self.usable_paths()), Cursor::of(self).unwrap_or(Some(Cursor::default())));
        // The last of the paths is written over, so it must not hold what has yet to be shipped.
        let is_spare =
            |path: &PathBuf| cursor.as_ref().is_none_or(|cursor| !path.exists() || cursor.is_past(path));
        let least = usize::from(files.max(2));
        paths.truncate(
            paths.iter().skip(least - 1).position(is_spare).map_or(usize::MAX, |more| least + more),
        );
        let mut moves = paths.array_windows().rev().filter(|[from, _]| from.exists());
        moves.try_for_each(|[from, to]| fs::rename(from, to))
    }

    /// Deletes the files that were kept only until they were shipped.
    pub(super) fn prune(&self, files: u8, cursor: &Cursor) -> io::Result<()> {
        let Some(_lock) = self.try_lock("lock")? else { return Ok(()) };
        self.usable_paths()
            .skip(files.max(2).into())
            .filter(|path| cursor.is_past(path))
            .try_for_each(fs::remove_file)
    }

    pub(super) fn append(&self, entry: &impl Serialize) -> io::Result<()> {
        private::create_folder(&self.folder)?;
        let newest = self.usable_paths().next().unwrap_or_else(|| self.path(0));
        let mut file = regular::open(&newest, &mut private::appending())?;
        let (mut line, mut last) = (serde_json::to_string(entry)? + "\n", [b'\n']);
        // A full disk may have cut the last line short, and this one must not be lost with it.
        if file.seek(SeekFrom::End(-1)).is_ok() && file.read_exact(&mut last).is_ok() && last != *b"\n" {
            line.insert(0, '\n');
        }
        file.write_all(line.as_bytes())
    }

    /// Opens every file, the oldest first.
    pub(super) fn files(&self) -> Vec<Opened> {
        let _lock = self.usable_paths().any(|path| path.exists()).then(|| self.lock_for_reading());
        let paths = (0..=u8::MAX).rev().map(|number| self.path(number)).filter(|path| path.exists());
        paths.map(|path| Ok((regular::open(&path, File::options().read(true))?, path))).collect()
    }

    pub(super) fn entries<T: Entry>(&self) -> impl Iterator<Item = io::Result<T>> + use<T> {
        self.files().into_iter().flat_map(|opened| {
            let (opened, fault) = opened.map_or_else(|error| (None, Some(Err(error))), |it| (Some(it), None));
            fault.into_iter().chain(opened.into_iter().flat_map(|(file, path)| entries_in(file, path)))
        })
    }

    fn lock_for_reading(&self) -> Option<File> {
        let start = Instant::now();
        loop {
            match self.try_lock("lock") {
                Ok(None) if start.elapsed() < READERS_WAIT => thread::sleep(Duration::from_millis(5)),
                outcome => return outcome.ok().flatten(),
            }
        }
    }
}

/// What one line holds.
pub(super) trait Entry: DeserializeOwned {
    fn is_of_this_format(&self) -> bool;

    fn parse(line: &[u8]) -> Option<Self> {
        let json = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        serde_json::from_slice(json).ok().filter(Self::is_of_this_format)
    }
}

fn entries_in<T: Entry>(file: File, path: PathBuf) -> impl Iterator<Item = io::Result<T>> {
    let lines = (1..)
        .zip(BufReader::new(file).split(b'\n'))
        .filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()));
    lines.map(move |(number, line): (usize, _)| {
        let problem = || format!("{}:{number} is not a record of format 1", path.display());
        T::parse(&line?).ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, problem()))
    })
}
