//! Sends what is new in the log to a collector. A line counts as shipped only once the collector has taken it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};

use super::cursor::{self, Cursor};
use super::journal::{Entry, Journal};
use super::{AuditLog, Record, Recording, attributes};
use crate::telemetry::{LogLine, LogSender};
use crate::{Error, Settings, private};

/// With one more line of the largest size, a request stays under the 4 MiB that a gRPC server takes by default.
const BATCH_BYTES: usize = 512 << 10;

/// How many lines went to the collector.
#[derive(Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Shipped {
    /// Records of verdicts.
    pub records: usize,
    /// Recordings of whole events.
    pub events: usize,
    /// Lines that were neither, and were passed over.
    pub unreadable: usize,
}

impl AuditLog {
    /// Sends the records, and the recordings if `with_events`, to the collector that `settings` or the environment
    /// name. From the first call on, rotation drops no file that has yet to be sent.
    pub fn ship(&self, settings: &Settings, with_events: bool) -> Result<Shipped, Error> {
        let (mut shipped, audit) = (Shipped::default(), &settings.audit);
        let sender = LogSender::new(&settings.telemetry).map_err(Error::Telemetry)?;
        let mut ship = || -> io::Result<()> {
            // Both are marked first, so that a failure of one does not leave the other to be rotated away.
            let records = Shipment::begin(&self.records, &sender)?;
            let events = with_events.then(|| Shipment::begin(&self.recordings, &sender)).transpose()?;
            [shipped.records, shipped.unreadable] =
                records.send::<Record>(attributes::of_record, audit.files)?;
            if let Some(events) = events {
                let [sent, unreadable] =
                    events.send::<Recording>(attributes::of_recording, super::RECORDING_FILES)?;
                (shipped.events, shipped.unreadable) = (sent, shipped.unreadable + unreadable);
            }
            Ok(())
        };
        ship().map_err(Error::Shipping).map(|()| shipped)
    }
}

struct Shipment<'s> {
    journal: &'s Journal,
    sender: &'s LogSender,
    cursor: Cursor,
    _lock: File,
}

impl<'s> Shipment<'s> {
    fn begin(journal: &'s Journal, sender: &'s LogSender) -> io::Result<Self> {
        private::create_folder(&journal.path(0).with_file_name(""))?;
        let lock = journal
            .try_lock("shipping")?
            .ok_or_else(|| io::Error::other("another process is shipping it"))?;
        let cursor = Cursor::of(journal)?.unwrap_or_default();
        cursor.save(journal).map(|()| Self { journal, sender, cursor, _lock: lock })
    }

    /// Returns how many lines were sent, and how many could not be read.
    fn send<T: Entry>(mut self, describe: fn(&T) -> LogLine, files_kept: u8) -> io::Result<[usize; 2]> {
        let files = self.journal.files().into_iter().flatten();
        let files = Vec::from_iter(files.filter_map(|(file, _)| Some((cursor::identity(&file)?, file))));
        let (mut sent, mut unreadable) = (0, 0);
        for (number, (key, file)) in files.iter().enumerate() {
            let (mut reader, mut offset) =
                (BufReader::new(file), self.cursor.offsets.get(key).copied().unwrap_or(0));
            reader.seek(SeekFrom::Start(offset))?;
            let (mut batch, mut batch_bytes, mut line) = (Vec::new(), 0, Vec::new());
            loop {
                line.clear();
                reader.read_until(b'\n', &mut line)?;
                // The last line of the newest file may still be under way.
                let is_at_end = line.is_empty() || !line.ends_with(b"\n") && number + 1 == files.len();
                if !is_at_end {
                    let entry = T::parse(&line);
                    unreadable += usize::from(entry.is_none() && !line.trim_ascii().is_empty());
                    batch.extend(entry.as_ref().map(describe));
                    batch_bytes += line.len();
                }
                if batch_bytes >= BATCH_BYTES || is_at_end && batch_bytes > 0 {
                    sent += batch.len();
                    self.sender.send(std::mem::take(&mut batch)).map_err(io::Error::other)?;
                    offset += std::mem::take(&mut batch_bytes) as u64;
                    self.cursor.offsets.insert(key.clone(), offset);
                    self.cursor.save(self.journal)?;
                }
                if is_at_end {
                    break;
                }
            }
        }
        self.journal.prune(files_kept, &self.cursor)?;
        self.cursor.offsets.retain(|known, _| files.iter().any(|(key, _)| key == known));
        self.cursor.save(self.journal).map(|()| [sent, unreadable])
    }
}
