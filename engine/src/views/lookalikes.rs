//! Letters that pass for letters of another script. A word in one script is never touched.

use std::iter::once;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::marks::is_mark;
use super::view::{Rewriter, non_ascii, words_with};

/// Mathematical letters in a row are a product, such as `𝑚𝑔ℎ` or `sin𝑥`, unless there are this many.
const SHORTEST_ITALIC_WORD: usize = 5;
/// Formulas rarely join letters in the other styles.
const SHORTEST_STYLED_WORD: usize = 3;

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
    mixed_words(rewriter.source).for_each(|word| fold_word(rewriter, word, Likeness::Loose));
}

pub(crate) fn fold_mixed_scripts(rewriter: &mut Rewriter) {
    let text = rewriter.source;
    let disguised = mixed_words(text).filter(|word| !is_notation(&text[word.clone()]));
    disguised.for_each(|word| fold_word(rewriter, word, Likeness::Exact));
}

/// Whether the Greek letters of a mixed word are symbols, as in `TNFα` or `ρgh`, and not a disguise, as in `pαypal`.
fn is_notation(word: &str) -> bool {
    // Science has no use for the letters that cannot be told from Latin ones.
    let is_symbol = |c: char| {
        matches!(c, 'α'..='ω' | 'ϑ' | 'ϕ' | 'ϖ' | 'ϱ' | 'ϵ') && c != 'ο' || "ΓΔΘΛΞΠΣΦΨΩ".contains(c)
    };
    let letters: Vec<char> = word.chars().collect();
    let is_inside_word = |three: &[char]| {
        let shortest = if three[0].is_lowercase() { 4 } else { 6 };
        three[0].is_ascii()
            && is_foreign(three[1])
            && three[2].is_ascii_lowercase()
            && letters.len() >= shortest
    };
    letters.iter().all(|&c| !is_foreign(c) || is_symbol(c)) && !letters.windows(3).any(is_inside_word)
}

fn is_fullwidth(c: char) -> bool {
    matches!(c, 'Ａ'..='Ｚ' | 'ａ'..='ｚ')
}

/// The ASCII letter that a fullwidth or mathematical one stands for.
fn unstyled(c: char) -> Option<char> {
    if !is_fullwidth(c) && !matches!(c, '\u{2102}'..='\u{2134}' | '\u{1d400}'..='\u{1d6a3}') {
        return None;
    }
    let mut plain = once(c).nfkc();
    plain.next().filter(|letter| letter.is_ascii_alphabetic() && plain.next().is_none())
}

/// Folds fullwidth and mathematical letters where they spell words. The letters of a formula stay.
pub(crate) fn fold_styled_letters(rewriter: &mut Rewriter) {
    let text = rewriter.source;
    let is_styled = |c: char| unstyled(c).is_some();
    let words: Vec<_> = words_with(text, is_styled, |c| is_in_word(c) || is_styled(c)).collect();
    // A short word goes with the styled words beside it.
    let phrases = words.chunk_by(|word, next| &text[word.end..next.start] == " ");
    for word in phrases.filter(|phrase| phrase.iter().any(|word| is_spelled(&text[word.clone()]))).flatten() {
        for (range, c) in non_ascii(&text[word.clone()]) {
            if let Some(letter) = unstyled(c) {
                rewriter.replace_char(word.start + range.start..word.start + range.end, letter);
            }
        }
    }
}

/// Whether a run with styled letters is a word, and not part of a formula.
fn is_spelled(word: &str) -> bool {
    let is_italic_or_symbol = |c| matches!(c, '\u{2102}'..='\u{2134}' | '\u{1d434}'..='\u{1d467}');
    let shortest =
        if word.contains(is_italic_or_symbol) { SHORTEST_ITALIC_WORD } else { SHORTEST_STYLED_WORD };
    word.contains(is_fullwidth) || word.chars().count() >= shortest
}

/// The words that have both ASCII letters and Cyrillic or Greek ones.
pub(crate) fn mixed_words(text: &str) -> impl Iterator<Item = Range<usize>> {
    words_with(text, is_foreign, is_in_word)
        .filter(|word| text[word.clone()].bytes().any(|byte| byte.is_ascii()))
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

/// The ASCII letter that Unicode lists `c` as confusable with, and whether `c` adds marks to it.
fn prototype(c: char) -> Option<(char, bool)> {
    let mut buffer = [0; 4];
    let mut skeleton = unicode_security::skeleton(c.encode_utf8(&mut buffer)).peekable();
    let letter = skeleton.next().filter(char::is_ascii_alphabetic)?;
    let is_marked = skeleton.peek().is_some();
    // Unicode files every upright stroke under `l`.
    skeleton.all(is_mark).then_some((if letter == 'l' && c.is_uppercase() { 'I' } else { letter }, is_marked))
}

/// The ASCII letter that `c` looks like once its accents or strokes are taken off, if it has any.
pub(super) fn letter_under_marks(c: char) -> Option<char> {
    prototype(c).and_then(|(letter, is_marked)| is_marked.then_some(letter))
}

fn latin_twin(c: char, likeness: Likeness) -> Option<char> {
    let prototype = |c| prototype(c).and_then(|(letter, is_marked)| (!is_marked).then_some(letter));
    let by_capital = || Some(prototype(c.to_uppercase().next()?)?.to_ascii_lowercase());
    prototype(c).or_else(|| if likeness == Likeness::Loose { by_capital() } else { None })
}

fn cyrillic_twin(latin: char) -> Option<char> {
    let twins = "aceopxyABCEHKMOPTX".chars().zip("асеорхуАВСЕНКМОРТХ".chars());
    twins.into_iter().find(|&(plain, _)| plain == latin).map(|(_, twin)| twin)
}
