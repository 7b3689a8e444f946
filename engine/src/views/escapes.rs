//! Percent escapes, and the backslash escapes of JSON and source code.

use super::view::{Rewriter, View};
use crate::limits::Refusal;

pub(super) fn payloads(view: &View) -> Result<Vec<View>, Refusal> {
    // Lines with escapes are decoded together, and a line that is only partly in view may have one.
    let last = view.text.len().checked_sub(1).filter(|_| view.is_partial);
    let escapes = memchr::memchr2_iter(b'\\', b'%', view.text.as_bytes());
    view.decode_lines(last.map(|_| 0).into_iter().chain(escapes).chain(last), decode)
}

fn decode(rewriter: &mut Rewriter) {
    let text = rewriter.source;
    let mut done = 0;
    for start in memchr::memchr2_iter(b'\\', b'%', text.as_bytes()) {
        // A run of backslashes is read once, from its first.
        if start < done || (start > done && text.as_bytes()[start - 1..=start] == *b"\\\\") {
            continue;
        }
        if let Some((c, rest)) = escaped_bytes(&text[start..]).or_else(|| escaped_char(&text[start..])) {
            done = text.len() - rest.len();
            rewriter.replace_char(start..done, c);
        }
    }
}

/// What follows a run of backslashes. JSON inside JSON doubles them, and counts as one encoding.
fn after_backslashes(text: &str) -> Option<&str> {
    Some(text.strip_prefix('\\')?.trim_start_matches('\\'))
}

fn hex(text: &str, digits: usize) -> Option<(u32, &str)> {
    let (number, rest) = text.split_at_checked(digits).filter(|(number, _)| !number.starts_with('+'))?;
    Some((u32::from_str_radix(number, 16).ok()?, rest))
}

/// `%41` or `\x41`. An escaped percent sign, as in `%2541`, counts as one encoding.
fn escaped_byte(text: &str) -> Option<(u32, &str)> {
    match text.strip_prefix('%') {
        Some(digits) => hex(digits.trim_start_matches("25"), 2).or_else(|| hex(digits, 2)),
        None => hex(after_backslashes(text)?.strip_prefix('x')?, 2),
    }
}

/// One character, written as its UTF-8 bytes.
fn escaped_bytes(mut text: &str) -> Option<(char, &str)> {
    let mut bytes = [0; 4];
    for length in 1..=4 {
        let (byte, rest) = escaped_byte(text)?;
        (bytes[length - 1], text) = (byte as u8, rest);
        if let Ok(decoded) = str::from_utf8(&bytes[..length]) {
            return Some((decoded.chars().next()?, text));
        }
    }
    None
}

fn escaped_char(text: &str) -> Option<(char, &str)> {
    let (letter, rest) = after_backslashes(text)?.split_at_checked(1)?;
    let (code, rest) = match letter {
        "n" => return Some(('\n', rest)),
        "r" => return Some(('\r', rest)),
        "t" => return Some(('\t', rest)),
        "\"" | "'" | "/" => return Some((letter.chars().next()?, rest)),
        "U" => hex(rest, 8)?,
        "u" if let Some(braced) = rest.strip_prefix('{') => {
            let (code, rest) = hex(braced, braced.bytes().take(7).position(|byte| byte == b'}')?)?;
            (code, rest.strip_prefix('}')?)
        }
        "u" => hex(rest, 4)?,
        _ => return None,
    };
    if let Some(c) = char::from_u32(code) {
        return Some((c, rest));
    }
    let (low, rest) = hex(after_backslashes(rest)?.strip_prefix('u')?, 4)?;
    Some((char::decode_utf16([code.try_into().ok()?, low as u16]).next()?.ok()?, rest))
}
