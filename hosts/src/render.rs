//! The pieces of an answer that several adapters share.

use std::io::{self, Write};

use serde::Serialize;

/// `value` as one line of JSON.
pub fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// An error may quote its input, which can be as long as an event.
pub fn shortened(mut error: String) -> String {
    const LONGEST: usize = 400;
    error.truncate(error.floor_char_boundary(LONGEST));
    error
}
