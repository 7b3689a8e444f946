//! Reads events from JSON Lines, in bounded memory however long a line is.

use std::io::{self, BufRead, BufReader, Read};

use ravelin_engine::limits::{self, Refusal};
use ravelin_engine::{Event, Kind};
use serde::Deserialize;
use serde_json::Value;

/// Enough lines of a file to keep many cores busy.
const BUFFER_BYTES: usize = 1 << 20;

/// What one line held.
#[derive(Debug)]
pub enum Line {
    /// An event to judge.
    Event(Box<Event>),
    /// An event that is past a limit.
    Refused {
        /// Its `id`.
        id: Option<Value>,
        /// The limit.
        refusal: Refusal,
    },
    /// Something that is no event.
    Invalid {
        /// Its `id`, if that much could be read.
        id: Option<Value>,
        /// What is wrong. It may quote the line, so mask it before display.
        problem: String,
    },
}

impl Line {
    /// Reads one event that is already in memory. It may span lines.
    pub fn parse(json: &[u8]) -> Self {
        let json = without_padding(json).trim_ascii_end();
        if json.len() > limits::EVENT_BYTES {
            return past_limit(serde_json::from_slice(json), Refusal::EventSize);
        }
        parse(json)
    }

    /// What to say of a trimmed line that shows its file to be UTF-16, an array or indented JSON.
    pub fn wrong_form(line: &[u8]) -> Option<&'static str> {
        match line {
            [0 | 0xfe | 0xff, ..] => Some("it is not UTF-8 text; save it as UTF-8"),
            [b'[', ..] | [b'{'] => Some("expected JSON Lines: one whole object on each line, and no array"),
            _ => None,
        }
    }
}

/// An iterator over the lines of a stream that are not blank.
#[derive(Debug)]
pub struct EventLines<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    number: usize,
}

/// The part of an event that can be read while all the rest is skipped.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object with a `kind`")]
struct Envelope {
    id: Option<Value>,
    kind: Option<Value>,
}

impl<R: Read> EventLines<R> {
    /// Reads from `reader`, which needs no buffer of its own.
    pub fn new(reader: R) -> Self {
        Self { reader: BufReader::with_capacity(BUFFER_BYTES, reader), line: Vec::new(), number: 0 }
    }

    /// The number of the last line read, from 1.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Whether the next line is already here, so that asking for it will not wait.
    pub fn is_ready(&self) -> bool {
        without_padding(self.reader.buffer()).contains(&b'\n')
    }

    fn read_line(&mut self) -> io::Result<Option<Line>> {
        loop {
            self.line.clear();
            self.number += 1;
            // Room for a byte-order mark and a line end, which are not part of the event.
            let most = limits::EVENT_BYTES + "\u{feff}\r\n".len();
            if self.reader.by_ref().take(most as u64).read_until(b'\n', &mut self.line)? == 0 {
                return Ok(None);
            }
            let is_cut = self.line.len() == most && !self.line.ends_with(b"\n");
            let json = without_padding(&self.line);
            if is_cut || json.trim_ascii_end().len() > limits::EVENT_BYTES {
                let mut rest = RestOfLine { reader: &mut self.reader, is_done: !is_cut };
                let envelope = serde_json::from_reader(BufReader::new(json.chain(&mut rest)));
                io::copy(&mut rest, &mut io::sink())?;
                return Ok(Some(past_limit(envelope, Refusal::EventSize)));
            }
            let json = json.trim_ascii_end();
            if let Some(problem) = Line::wrong_form(json) {
                return Ok(Some(Line::Invalid { id: None, problem: problem.to_owned() }));
            }
            if !json.is_empty() {
                return Ok(Some(parse(json)));
            }
        }
    }
}

impl<R: Read> Iterator for EventLines<R> {
    type Item = io::Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_line().transpose()
    }
}

fn without_padding(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_start()
}

fn parse(json: &[u8]) -> Line {
    match serde_json::from_slice(json) {
        Ok(event) => Line::Event(event),
        // The JSON reader has a depth limit of its own, above ours, and no other way to name it.
        Err(error) if error.to_string().starts_with("recursion limit") => {
            past_limit(serde_json::from_slice(json), Refusal::Nesting)
        }
        Err(error) => {
            let envelope = serde_json::from_slice::<Envelope>(json).ok().filter(|_| json.starts_with(b"{"));
            Line::Invalid { id: envelope.and_then(|envelope| envelope.id), problem: describe(&error) }
        }
    }
}

fn past_limit(envelope: serde_json::Result<Envelope>, refusal: Refusal) -> Line {
    match envelope {
        Ok(Envelope { id, kind: Some(kind) }) if Kind::deserialize(&kind).is_ok() => {
            Line::Refused { id, refusal }
        }
        Ok(Envelope { id, .. }) => {
            Line::Invalid { id, problem: format!("{refusal}, and has no known `kind`") }
        }
        Err(error) => {
            Line::Invalid { id: None, problem: format!("{refusal}, and is malformed: {}", describe(&error)) }
        }
    }
}

/// The reader's message, without a line number that is always 1 and without the strings it quotes.
fn describe(error: &serde_json::Error) -> String {
    let message = error.to_string().replace(" at line 1 column ", " at column ");
    if let Some((unknown, _)) =
        message.rsplit_once("`, expected").filter(|_| message.starts_with("unknown field"))
    {
        // The reader's own list leaves out the fields that every kind has.
        return format!("{unknown}`; `ravelin schema event` lists the fields");
    }
    match (message.split_once("string \""), message.rsplit_once("\", expected")) {
        (Some((before, _)), Some((_, after))) => format!("{before}a string, expected{after}"),
        _ => message,
    }
}

/// Reads up to the next line end and no further, so that a line too long to hold can still be searched.
#[derive(Debug)]
pub struct RestOfLine<'r, R> {
    reader: &'r mut R,
    is_done: bool,
}

impl<'r, R> RestOfLine<'r, R> {
    /// Starts where `reader` is.
    pub fn new(reader: &'r mut R) -> Self {
        Self { reader, is_done: false }
    }
}

impl<R: BufRead> Read for RestOfLine<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_done {
            return Ok(0);
        }
        let mut part = Vec::new();
        self.reader.take(buffer.len() as u64).read_until(b'\n', &mut part)?;
        self.is_done = part.ends_with(b"\n");
        part.as_slice().read(buffer)
    }
}
