//! Accents on the letters of a key or token. A reader takes them off again, and a pattern does not.

use std::ops::Range;

use unicode_normalization::char::decompose_canonical;

use super::lookalikes::letter_under_marks;
use super::marks::is_mark;
use super::view::{View, non_ascii, words_with};
use crate::limits::Refusal;

/// Tokens are at least this long, and few words are.
const SHORTEST_TOKEN: usize = 16;

/// The lines that hold an accented token, with its accents taken off. Accented prose gives none.
pub(super) fn removed(view: &View) -> Result<Vec<View>, Refusal> {
    view.decode_lines(tokens(&view.text).map(|token| token.start), |rewriter| {
        let text = rewriter.source;
        for token in tokens(text) {
            for (range, c) in non_ascii(&text[token.clone()]) {
                let range = token.start + range.start..token.start + range.end;
                match plain_letter(c) {
                    Some(letter) => rewriter.replace_char(range, letter),
                    None => rewriter.replace(range, ""),
                }
            }
        }
    })
}

/// The long words that have an accent, and more digits or capitals than a word of prose has.
fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_accented = |c: char| is_mark(c) || plain_letter(c).is_some();
    let is_in_token = move |c: char| c.is_ascii_alphanumeric() || "_-+/=.:~".contains(c) || is_accented(c);
    words_with(text, is_accented, is_in_token).filter(|word| {
        let letters = || text[word.clone()].chars().filter(|&c| !is_mark(c));
        letters().count() >= SHORTEST_TOKEN
            && letters().filter(|c| c.is_ascii_digit() || c.is_uppercase()).count() > 2
    })
}

/// The ASCII letter under an accent or a stroke, as in `é`, `ø` or the Cyrillic `ё`.
fn plain_letter(c: char) -> Option<char> {
    if !matches!(c, 'À'..='\u{40f}' | '\u{450}'..='\u{52f}' | '\u{1e00}'..='\u{1fff}') || !c.is_alphabetic()
    {
        return None;
    }
    let mut base = None;
    decompose_canonical(c, |part| base = base.or(Some(part)));
    base.filter(char::is_ascii).or_else(|| letter_under_marks(c))
}
