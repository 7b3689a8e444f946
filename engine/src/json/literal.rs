//! The inside of a JSON string literal. The JSON is known to be valid.

use std::ops::Range;

/// The bytes between the quotes of the literal that opens at `quote`.
pub(super) fn inside(json: &str, quote: usize) -> Range<usize> {
    let (bytes, mut end) = (json.as_bytes(), quote + 1);
    while let Some(found) = bytes.get(end..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        end += found;
        if bytes[end] == b'"' {
            break;
        }
        end += 2;
    }
    quote + 1..end.min(json.len())
}

pub(super) fn decode(mut inside: &str, text: &mut String) {
    while let Some(at) = memchr::memchr(b'\\', inside.as_bytes()) {
        let (length, c) = first_char(&inside[at..]);
        text.push_str(&inside[..at]);
        text.push(c);
        inside = inside.get(at + length..).unwrap_or_default();
    }
    text.push_str(inside);
}

/// The first character, and the bytes that spell it. JavaScript writes half a character where it cuts a text short,
/// and Rust has no such string, so that reads as U+FFFD.
fn first_char(inside: &str) -> (usize, char) {
    const ESCAPE: usize = r"\u0000".len();
    let unit = |at: usize| u16::from_str_radix(inside.get(at..at + ESCAPE)?.strip_prefix(r"\u")?, 16).ok();
    match inside.as_bytes() {
        [b'\\', b'u', ..] => match char::decode_utf16([unit(0), unit(ESCAPE)].into_iter().flatten()).next() {
            Some(Ok(c)) => (ESCAPE * c.len_utf16(), c),
            _ => (ESCAPE, char::REPLACEMENT_CHARACTER),
        },
        [b'\\', b'b', ..] => (2, '\x08'),
        [b'\\', b'f', ..] => (2, '\x0c'),
        [b'\\', b'n', ..] => (2, '\n'),
        [b'\\', b'r', ..] => (2, '\r'),
        [b'\\', b't', ..] => (2, '\t'),
        [b'\\', other, ..] => (2, char::from(*other)),
        _ => inside.chars().next().map_or((1, '\0'), |c| (c.len_utf8(), c)),
    }
}

/// Finds offsets of decoded text in the JSON. It only moves forward, so many edits of one string stay linear.
#[derive(Default)]
pub(super) struct Cursor {
    raw: usize,
    decoded: usize,
}

impl Cursor {
    pub(super) fn seek(&mut self, json: &str, literal: &Range<usize>, decoded: usize) -> usize {
        if self.raw < literal.start {
            *self = Self { raw: literal.start, decoded: 0 };
        }
        while self.decoded < decoded && self.raw < literal.end {
            let (length, c) = first_char(&json[self.raw..literal.end]);
            (self.raw, self.decoded) = (self.raw + length, self.decoded + c.len_utf8());
        }
        self.raw
    }
}
