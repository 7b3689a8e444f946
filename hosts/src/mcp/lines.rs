//! Reads one message a line, in bounded memory however long a line is.

use std::io::{self, BufRead, BufReader, Read};

use ravelin_engine::limits;
use ravelin_runtime::RestOfLine;

use super::message::{self, Envelope, Fault, Message};

/// How far an oversize line is searched for its `id`, which the official SDKs write last.
const LONGEST_SEARCH: u64 = 8 * limits::EVENT_BYTES as u64;

pub(super) enum Line {
    /// With the bytes that it came as, line end included.
    Message(Message, Vec<u8>),
    Unreadable(Fault, Envelope),
}

/// The next line that is not blank.
pub(super) fn read(reader: &mut impl BufRead) -> io::Result<Option<Line>> {
    loop {
        let mut bytes = Vec::new();
        if reader.take(limits::EVENT_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        if bytes.len() > limits::EVENT_BYTES && !bytes.ends_with(b"\n") {
            let mut rest = RestOfLine::new(reader);
            let envelope = Envelope::read(BufReader::new(json.chain(&mut rest).take(LONGEST_SEARCH)));
            io::copy(&mut rest, &mut io::sink())?;
            return Ok(Some(Line::Unreadable(Fault::Oversize, envelope)));
        }
        match json.trim_ascii() {
            [] => {}
            json => {
                let unreadable = |fault| Line::Unreadable(fault, Envelope::read(json));
                let parsed = message::parse(json).map_err(unreadable);
                return Ok(Some(parsed.map_or_else(|line| line, |message| Line::Message(message, bytes))));
            }
        }
    }
}
