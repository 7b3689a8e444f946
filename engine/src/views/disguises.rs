//! Spellings that a model reads through and a pattern does not: leetspeak, spaced-out and
//! struck-through letters, rot13 and reversal.

use std::ops::Range;

use super::view::{Rewriter, View, char_at, non_ascii, positions};
use crate::limits::Refusal;

/// Three single letters in a row are common in honest text.
const FEWEST_SPACED_LETTERS: usize = 4;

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
    let leet = || leet_words(text).filter(|word| is_telling(&text[word.clone()])).map(|word| word.start);
    let mut views = view.decode_lines(leet(), |rewriter| undo_leet(rewriter, 'i'))?;
    if !views.is_empty() {
        let ones = leet_words(text)
            .map(|word| (word.start, &text[word]))
            .filter(|(_, word)| word.contains('1') && is_telling(word));
        views.extend(view.decode_lines(ones.map(|(start, _)| start), |rewriter| undo_leet(rewriter, 'l'))?);
    }
    views.extend(view.decode_lines(spaced_runs(text).map(|(start, _)| start), undo_spacing)?);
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

/// The words that have a leet sign, and otherwise only letters.
fn leet_words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'@' | b'$');
    let mut done = 0;
    positions(text, |byte| byte.is_ascii_digit() || byte == b'@' || byte == b'$').filter_map(move |at| {
        let start = (at >= done).then(|| at - bytes[..at].iter().rev().take_while(is_in_word).count())?;
        done = at + bytes[at..].iter().take_while(is_in_word).count();
        bytes[start..done]
            .iter()
            .all(|&byte| byte.is_ascii_alphabetic() || leet_letter(byte).is_some())
            .then_some(start..done)
    })
}

/// Whether a word has a sign between letters, which numbers, units and versions do not.
fn is_telling(word: &str) -> bool {
    let inner = word.trim_matches(|c: char| !c.is_ascii_alphabetic());
    word.len() >= 4 && inner.bytes().any(|byte| !byte.is_ascii_alphabetic())
}

/// `1` stands for `i` or `l`; doubled, always for `l`.
fn undo_leet(rewriter: &mut Rewriter, one: char) {
    let text = rewriter.source;
    for at in leet_words(text).flatten() {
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
    let repeats = |window: &[u8]| {
        (window[0] == window[2]) & (window[0] == window[4]) | (window[0] == window[3]) & (window[1] >= 0xc0)
    };
    let blocks =
        (0..bytes.len()).step_by(32).map(move |start| (start, &bytes[start..bytes.len().min(start + 36)]));
    let suspects =
        blocks.filter(move |(_, block)| block.windows(5).fold(false, |any, window| any | repeats(window)));
    suspects.flat_map(|(start, block)| (start..).zip(block.windows(5))).filter_map(move |(at, window)| {
        let separator = Some(window[0]).filter(|&byte| repeats(window) && is_separator(byte))?;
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
