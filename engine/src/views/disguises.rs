//! Spellings that a model reads through and a pattern does not: leetspeak, spaced-out and
//! struck-through letters, rot13 and reversal.

use std::ops::Range;

use super::view::{Rewriter, View, char_at, non_ascii};
use crate::bits::{self, is_digit, is_letter};
use crate::limits::Refusal;

/// Three single letters in a row are common in honest text.
const FEWEST_SPACED_LETTERS: usize = 4;

/// How many bytes of a line are undisguised on each side of a telling word. A minified file is all one line.
pub(crate) const REACH: usize = 2048;

pub(crate) fn rot13(byte: u8) -> u8 {
    match byte.to_ascii_lowercase() {
        b'a'..=b'm' => byte + 13,
        b'n'..=b'z' => byte - 13,
        _ => byte,
    }
}

pub(crate) fn rotated(view: &View, part: Range<usize>) -> View {
    view.substituted(part, |c| if c.is_ascii() { rot13(c as u8).into() } else { c })
}

pub(crate) fn reversed(view: &View, part: Range<usize>) -> View {
    view.mirrored(part)
}

/// The lines that hold a respelled word, with the respelling undone.
pub(crate) fn respelled(view: &View) -> Result<Vec<View>, Refusal> {
    let text = &*view.text;
    let telling = Vec::from_iter(telling_words(text));
    let mut views =
        view.decode_near(telling.iter().map(|word| word.start), REACH, |it| undo_leet(it, 'i'))?;
    let ones = telling.into_iter().filter(|word| text[word.clone()].contains('1'));
    views.extend(view.decode_near(ones.map(|word| word.start), REACH, |it| undo_leet(it, 'l'))?);
    views.extend(view.decode_near(spaced_runs(text).map(|(start, _)| start), REACH, undo_spacing)?);
    views.extend(view.decode_lines(overlays(text).map(|mark| mark.start), |rewriter| {
        overlays(rewriter.source).for_each(|mark| rewriter.replace(mark, ""));
    })?);
    Ok(views)
}

fn leet_letter(byte: u8) -> Option<char> {
    Some(match byte {
        b'0' => 'o',
        b'1' => 'i',
        b'3' => 'e',
        b'4' | b'@' => 'a',
        b'5' | b'$' => 's',
        b'7' => 't',
        _ => return None,
    })
}

fn could_be_sign(byte: u8) -> bool {
    is_digit(byte) | (byte == b'@') | (byte == b'$')
}

/// The words at `places` that have a leet sign, and otherwise only letters.
fn leet_words(text: &str, places: impl Iterator<Item = usize>) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut done) = (text.as_bytes(), 0);
    let is_in_word = |&&byte: &&u8| is_letter(byte) || could_be_sign(byte);
    places.filter_map(move |at| {
        let start = (at >= done).then(|| at - bytes[..at].iter().rev().take_while(is_in_word).count())?;
        done = at + bytes[at..].iter().take_while(is_in_word).count();
        bytes[start..done]
            .iter()
            .all(|&byte| is_letter(byte) || leet_letter(byte).is_some())
            .then_some(start..done)
    })
}

/// The words that have a sign between letters, which numbers, units and versions do not.
fn telling_words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let before_letters = bits::offsets(text.len(), |start| {
        let [signs, next] = [start, start + 1].map(|at| bits::block(text.as_bytes(), at));
        bits::of_offsets(|at| could_be_sign(signs[at]) & is_letter(next[at]))
    });
    leet_words(text, before_letters).filter(|word| {
        let inner = text[word.clone()].trim_matches(|c: char| !c.is_ascii_alphabetic());
        word.len() >= 4 && !inner.bytes().all(is_letter)
    })
}

/// `1` stands for `i` or `l`; doubled, always for `l`.
fn undo_leet(rewriter: &mut Rewriter, one: char) {
    let text = rewriter.source;
    for at in leet_words(text, bits::positions(text, could_be_sign)).flatten() {
        let letter = match text.as_bytes()[at] {
            b'1' if text[..at].ends_with('1') || text[at + 1..].starts_with('1') => Some('l'),
            b'1' => Some(one),
            byte => leet_letter(byte),
        };
        if let Some(letter) = letter {
            rewriter.replace_char(at..at + 1, letter);
        }
    }
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b' ' | b'.' | b'-' | b'_' | b'*' | b'/' | b'|' | b',' | b'+' | b'~')
}

/// The letter at `at`, if no letter or digit touches it.
fn lone_letter(text: &str, at: usize) -> Option<Range<usize>> {
    let (range, _) = char_at(text, at).filter(|&(_, c)| c.is_lowercase() || c.is_uppercase())?;
    let touches =
        text[range.end..].starts_with(char::is_alphanumeric) || text[..at].ends_with(char::is_alphanumeric);
    (!touches).then_some(range)
}

/// Where each run of single letters starts, and the separator between them.
fn spaced_runs(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let bytes = text.as_bytes();
    let next_letter = move |letter: &Range<usize>, separator| {
        (bytes.get(letter.end) == Some(&separator)).then(|| lone_letter(text, letter.end + 1))?
    };
    // The same byte twice, a letter's width apart, is rare enough to look for before anything else.
    let suspects = bits::offsets(bytes.len().saturating_sub(4), |start| {
        let [this, next, third, fourth, fifth] =
            [0, 1, 2, 3, 4].map(|ahead| bits::block(bytes, start + ahead));
        bits::of_offsets(|at| {
            is_letter(next[at]) & (this[at] == third[at]) & (this[at] == fifth[at])
                | (next[at] >= 0xc0) & (this[at] == fourth[at])
        })
    });
    suspects.filter_map(move |at| {
        let separator = Some(bytes[at]).filter(|&byte| is_separator(byte))?;
        let letters =
            std::iter::successors(lone_letter(text, at + 1), |letter| next_letter(letter, separator));
        (letters.take(FEWEST_SPACED_LETTERS - 1).count() == FEWEST_SPACED_LETTERS - 1)
            .then_some((at, separator))
    })
}

/// Joins single letters across the line's separator. Any wider or other gap is left to part the words.
fn undo_spacing(rewriter: &mut Rewriter) {
    let text = rewriter.source;
    let Some((_, separator)) = spaced_runs(text).next() else { return };
    for at in memchr::memchr_iter(separator, text.as_bytes()) {
        let follows_letter = at > 0 && lone_letter(text, text.floor_char_boundary(at - 1)).is_some();
        if follows_letter && lone_letter(text, at + 1).is_some() {
            rewriter.replace(at..at + 1, "");
        }
    }
}

/// The general combining marks that normalisation found no letter for, as in struck-through text.
fn overlays(text: &str) -> impl Iterator<Item = Range<usize>> {
    non_ascii(text).filter(|(_, c)| matches!(c, '\u{300}'..='\u{36f}')).map(|(range, _)| range)
}
