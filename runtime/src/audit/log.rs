//! The audit log: JSON Lines in a few files, of which the oldest gives way.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::Record;
use crate::{private, settings};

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

    /// Held while a line is added or the files move up.
    fn lock(&self) -> io::Result<File> {
        let lock = private::appending().open(self.folder.join("audit.lock"))?;
        lock.lock().map(|()| lock)
    }

    pub(super) fn append(&self, record: &Record, settings: &settings::Audit) -> io::Result<()> {
        private::create_folder(&self.folder)?;
        let (mut line, _lock) = (serde_json::to_string(record)? + "\n", self.lock()?);
        let size = fs::metadata(self.path(0)).map_or(0, |file| file.len());
        if size > 0 && size + line.len() as u64 > settings.max_bytes {
            let mut present =
                (1..settings.files.max(2)).rev().filter(|&number| self.path(number - 1).exists());
            present.try_for_each(|number| fs::rename(self.path(number - 1), self.path(number)))?;
        }
        let (mut file, mut last) = (private::appending().open(self.path(0))?, [b'\n']);
        // A full disk may have cut the last line short, and this one must not be lost with it.
        if file.seek(SeekFrom::End(-1)).is_ok() && file.read_exact(&mut last).is_ok() && last != *b"\n" {
            line.insert(0, '\n');
        }
        file.write_all(line.as_bytes())
    }

    /// Every record, the oldest first. A line that is none gives an error that names it, and the rest follow.
    pub fn records(&self) -> io::Result<impl Iterator<Item = io::Result<Record>> + use<>> {
        let _lock = self.path(0).exists().then(|| self.lock().ok());
        let paths = (0..=u8::MAX).rev().map(|number| self.path(number)).filter(|path| path.exists());
        let files = paths
            .map(|path| Ok((BufReader::new(File::open(&path)?), path)))
            .collect::<io::Result<Vec<_>>>()?;
        Ok(files.into_iter().flat_map(|(file, path)| {
            let lines = (1..)
                .zip(file.split(b'\n'))
                .filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()));
            lines.map(move |(number, line): (usize, _)| {
                let line = line?;
                let record =
                    serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line))
                        .ok()
                        .filter(Record::is_readable);
                let problem = || format!("{}:{number} is not a record of format 1", path.display());
                record.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, problem()))
            })
        }))
    }
}
