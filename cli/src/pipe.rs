//! Text from standard input, piece by piece as it comes.

use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

const PIECE_BYTES: usize = 64 << 10;
/// Text that comes faster than it is judged gathers here, as it is judged faster in bulk.
const PIECES_AHEAD: usize = 16;
const NOT_TEXT: &str = "cannot read standard input: it is not UTF-8 text";

pub(crate) struct Pipe {
    pieces: Receiver<io::Result<Vec<u8>>>,
    /// What has come, and has not been taken.
    bytes: Vec<u8>,
    pub is_closed: bool,
}

impl Pipe {
    /// `None` if standard input is a file, which has nothing to wait for.
    pub(crate) fn open() -> Option<Self> {
        #[cfg(unix)]
        let handle = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
        #[cfg(windows)]
        let handle = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
        let mut input = std::fs::File::from(handle.ok()?);
        if input.metadata().is_ok_and(|metadata| metadata.is_file()) {
            return None;
        }
        let (sender, pieces) = mpsc::sync_channel(PIECES_AHEAD);
        thread::spawn(move || {
            let mut buffer = vec![0; PIECE_BYTES];
            let mut read = || Some(input.read(&mut buffer).map(|size| buffer[..size].to_vec()));
            let is_more = |piece: &io::Result<Vec<u8>>| !piece.as_ref().is_ok_and(Vec::is_empty);
            std::iter::from_fn(&mut read).take_while(is_more).try_for_each(|piece| sender.send(piece))
        });
        Some(Self { pieces, bytes: Vec::new(), is_closed: false })
    }

    /// Waits for a piece, and for those that follow within `patience`, while they fit in `most` bytes.
    pub(crate) fn wait(&mut self, patience: Duration, most: usize) -> Result<()> {
        let mut next = self.pieces.recv().or(Err(RecvTimeoutError::Disconnected));
        let deadline = Instant::now() + patience;
        while let Ok(piece) = next {
            self.bytes.extend(piece.context("cannot read standard input")?);
            next = match self.bytes.len() + PIECE_BYTES <= most {
                true => self.pieces.recv_timeout(deadline.saturating_duration_since(Instant::now())),
                false => Err(RecvTimeoutError::Timeout),
            };
        }
        self.is_closed = matches!(next, Err(RecvTimeoutError::Disconnected));
        Ok(())
    }

    /// Up to `most` bytes of text, as soon as there is a whole character. `None` at the end.
    pub(crate) fn take(&mut self, most: usize) -> Result<Option<String>> {
        loop {
            let first = &self.bytes[..most.min(self.bytes.len())];
            let error = str::from_utf8(first).err();
            let may_go_on = !self.is_closed || first.len() < self.bytes.len();
            ensure!(error.is_none_or(|error| error.error_len().is_none() && may_go_on), NOT_TEXT);
            let length = error.map_or(first.len(), |error| error.valid_up_to());
            if length > 0 {
                let rest = self.bytes.split_off(length);
                return Ok(Some(String::from_utf8(std::mem::replace(&mut self.bytes, rest))?));
            }
            if self.is_closed {
                return Ok(None);
            }
            self.wait(Duration::ZERO, most)?;
        }
    }
}
