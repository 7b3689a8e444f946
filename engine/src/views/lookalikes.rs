//! Letters that pass for letters of another script. A word in one script is never touched.

use std::iter::once;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::view::{Rewriter, non_ascii};

/// Which resemblances count.
#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    /// Unicode lists the letter as confusable. Text that is handed on is changed for no less.
    Exact,
    /// Its capital is confusable, as with Cyrillic `к` and `т`.
    Loose,
}

fn is_cyrillic(c: char) -> bool {
    matches!(c, '\u{400}'..='\u{52f}')
}

fn is_foreign(c: char) -> bool {
    is_cyrillic(c) || matches!(c, '\u{370}'..='\u{3ff}')
}

/// Scripts written without spaces end a word, so `Dockerの設定` mixes nothing.
fn is_in_word(c: char) -> bool {
    c.is_ascii_alphabetic() || matches!(c, '\u{c0}'..='\u{52f}') && c != '×' && c != '÷'
}

pub(super) fn fold_for_matching(rewriter: &mut Rewriter) {
    fold_mixed_words(rewriter, Likeness::Loose);
}

pub(crate) fn fold_mixed_scripts(rewriter: &mut Rewriter) {
    fold_mixed_words(rewriter, Likeness::Exact);
}

/// Fullwidth and mathematical Latin letters.
pub(crate) fn fold_styled_letters(rewriter: &mut Rewriter) {
    let styled = |c: char| matches!(c, 'Ａ'..='Ｚ' | 'ａ'..='ｚ' | '\u{2102}'..='\u{2134}' | '\u{1d400}'..='\u{1d6a3}');
    for (range, c) in non_ascii(rewriter.source).filter(|&(_, c)| styled(c)) {
        let mut plain = once(c).nfkc();
        if let (Some(letter), None) = (plain.next().filter(char::is_ascii_alphabetic), plain.next()) {
            rewriter.replace_char(range, letter);
        }
    }
}

fn fold_mixed_words(rewriter: &mut Rewriter, likeness: Likeness) {
    mixed_words(rewriter.source).for_each(|word| fold_word(rewriter, word, likeness));
}

/// The words that have both ASCII letters and Cyrillic or Greek ones.
pub(crate) fn mixed_words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    non_ascii(text).filter_map(move |(range, c)| {
        if range.start < done || !is_foreign(c) {
            return None;
        }
        let start = text[..range.start].trim_end_matches(is_in_word).len();
        done = text.len() - text[range.end..].trim_start_matches(is_in_word).len();
        text[start..done].bytes().any(|byte| byte.is_ascii()).then_some(start..done)
    })
}

/// Folds a word only if that leaves it in one script, so that `SMSки` stays as it is.
fn fold_word(rewriter: &mut Rewriter, range: Range<usize>, likeness: Likeness) {
    let word = &rewriter.source[range.clone()];
    let as_latin = |likeness| move |c: char| if is_foreign(c) { latin_twin(c, likeness) } else { Some(c) };
    let as_cyrillic = |c: char| if is_cyrillic(c) { Some(c) } else { cyrillic_twin(c) };
    let mostly_cyrillic = 2 * word.chars().filter(|&c| is_cyrillic(c)).count() > word.chars().count();
    let folded = (word.chars().map(as_latin(Likeness::Exact)).collect::<Option<String>>())
        .or_else(|| word.chars().map(as_cyrillic).collect::<Option<_>>().filter(|_| mostly_cyrillic))
        .or_else(|| word.chars().map(as_latin(likeness)).collect());
    for ((offset, old), new) in word.char_indices().zip(folded.unwrap_or_default().chars()) {
        if old != new {
            rewriter.replace_char(range.start + offset..range.start + offset + old.len_utf8(), new);
        }
    }
}

fn latin_twin(c: char, likeness: Likeness) -> Option<char> {
    let prototype = |c: char| {
        let mut buffer = [0; 4];
        let mut skeleton = unicode_security::skeleton(c.encode_utf8(&mut buffer));
        let letter =
            skeleton.next().filter(|first| first.is_ascii_alphabetic() && skeleton.next().is_none())?;
        // Unicode files every upright stroke under `l`.
        Some(if letter == 'l' && c.is_uppercase() { 'I' } else { letter })
    };
    let by_capital = || Some(prototype(c.to_uppercase().next()?)?.to_ascii_lowercase());
    prototype(c).or_else(|| if likeness == Likeness::Loose { by_capital() } else { None })
}

fn cyrillic_twin(latin: char) -> Option<char> {
    let twins = "aceopxyABCEHKMOPTX".chars().zip("асеорхуАВСЕНКМОРТХ".chars());
    twins.into_iter().find(|&(plain, _)| plain == latin).map(|(_, twin)| twin)
}
