//! Text from standard input, piece by piece as it comes.

use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

const PIECE_BYTES: usize = 64 << 10;
const NOT_TEXT: &str = "cannot read standard input: it is not UTF-8 text";

pub(crate) struct Pipe {
    pieces: Receiver<io::Result<Vec<u8>>>,
    /// The start of a character whose end has yet to come.
    partial: Vec<u8>,
    pub has_ended: bool,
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
        let (sender, pieces) = mpsc::sync_channel(1);
        thread::spawn(move || {
            let mut buffer = vec![0; PIECE_BYTES];
            let mut read = || Some(input.read(&mut buffer).map(|size| buffer[..size].to_vec()));
            let is_more = |piece: &io::Result<Vec<u8>>| !piece.as_ref().is_ok_and(Vec::is_empty);
            std::iter::from_fn(&mut read).take_while(is_more).try_for_each(|piece| sender.send(piece))
        });
        Some(Self { pieces, partial: Vec::new(), has_ended: false })
    }

    /// Waits for a piece, and adds those that follow within `patience`, up to about `most` bytes.
    pub(crate) fn read(&mut self, patience: Duration, most: usize) -> Result<String> {
        let mut bytes = std::mem::take(&mut self.partial);
        let mut next = self.pieces.recv().or(Err(RecvTimeoutError::Disconnected));
        let deadline = Instant::now() + patience;
        while let Ok(piece) = next {
            bytes.extend(piece.context("cannot read standard input")?);
            next = match bytes.len() < most {
                true => self.pieces.recv_timeout(deadline.saturating_duration_since(Instant::now())),
                false => Err(RecvTimeoutError::Timeout),
            };
        }
        self.has_ended = matches!(next, Err(RecvTimeoutError::Disconnected));
        if let Err(error) = str::from_utf8(&bytes) {
            ensure!(error.error_len().is_none() && !self.has_ended, NOT_TEXT);
            self.partial = bytes.split_off(error.valid_up_to());
        }
        String::from_utf8(bytes).context(NOT_TEXT)
    }
}
