//! Reads one message a line, in bounded memory however long a line is.

use std::io::{self, BufRead, BufReader, Read};

use ravelin_engine::limits;
use ravelin_runtime::RestOfLine;

use super::envelope::{self, Envelope};
use super::message::{self, Fault, Message};
use crate::raw;

/// How far an oversize line is searched for its `id`, which the official SDKs write last.
const LONGEST_SEARCH: u64 = 8 * limits::EVENT_BYTES as u64;

pub(super) enum Line {
    /// With the text that is handed on, line end included.
    Message(Message, String),
    Unreadable(Fault, Vec<Envelope>),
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
            let envelopes = envelope::read(BufReader::new(json.chain(&mut rest).take(LONGEST_SEARCH)));
            io::copy(&mut rest, &mut io::sink())?;
            return Ok(Some(Line::Unreadable(Fault::Oversize, envelopes)));
        }
        if !json.trim_ascii().is_empty() {
            return Ok(Some(parse(&bytes)));
        }
    }
}

/// A message that came over HTTP, as a line. Line breaks are only white space there.
pub(super) fn of_body(body: &[u8]) -> Line {
    let flat = body.trim_ascii().iter().map(|&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte });
    parse(&Vec::from_iter(flat.chain(*b"\n")))
}

fn parse(bytes: &[u8]) -> Line {
    let text = str::from_utf8(bytes).map(raw::without_lone_surrogates).or(Err(Fault::Syntax));
    let line = text.and_then(|text| Ok(Line::Message(message::parse(&text)?, text)));
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    line.unwrap_or_else(|fault| Line::Unreadable(fault, envelope::read(json)))
}
