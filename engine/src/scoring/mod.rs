//! A linear model on words and pairs of words, as a `scorer` declares one.
//!
//! Text is cut into tokens. Each token brings up to three terms: itself, its pair with the token before, and its
//! pair with the one before that. A window's score is the sum of its terms' weights, scaled for its length, plus a bias.
//! A text scores as its best window does. What is public here is what a trainer needs to agree with the engine.

mod table;
mod tokens;

use std::ops::Range;

pub(crate) use self::table::Scorer;
pub(crate) use self::tokens::is_unspaced;

/// Tokens in a window.
pub const WINDOW: usize = 24;
/// Stands for the token that a pair skips.
const SKIPPED: &str = "_";

/// What the sum of a window of so many tokens is divided by. A short text has less chance to add up by accident.
pub fn scale(tokens: usize) -> f64 {
    (tokens as f64 + 4.0).sqrt()
}

/// The tokens of a text, as terms spell them.
pub fn tokens(text: &str) -> Vec<String> {
    let (text, mut all) =
        (String::from_iter(unicode_normalization::UnicodeNormalization::nfkc(text)), Vec::new());
    tokens::each(&text, |batch| {
        all.extend(batch.iter().map(|it| tokens::spelling(&text[it.start as usize..it.end as usize])))
    });
    all
}

/// The terms that end with the last of `tokens`.
pub fn terms(tokens: &[impl AsRef<str>]) -> impl Iterator<Item = String> {
    let mut back = tokens.iter().rev().map(AsRef::as_ref);
    let (this, last, earlier) = (back.next(), back.next(), back.next());
    let pair = |first: Option<&str>, between: &str| Some(format!("{}{between}{}", first?, this?));
    [this.map(String::from), pair(last, " "), pair(earlier, &format!(" {SKIPPED} "))].into_iter().flatten()
}

/// A term as [`terms`] would spell it, if it is one. The empty term is the bias.
pub(crate) fn canonical(term: &str) -> Option<String> {
    let one = |word: &str| <[String; 1]>::try_from(tokens(word)).ok().map(|[token]| token);
    Some(match Vec::from_iter(term.split_whitespace())[..] {
        [] => String::new(),
        [word] => one(word)?,
        [first, second] => format!("{} {}", one(first)?, one(second)?),
        [first, SKIPPED, second] => format!("{} {SKIPPED} {}", one(first)?, one(second)?),
        _ => return None,
    })
}

pub(crate) fn in_hundredths(weight: f64) -> Option<i16> {
    (weight.abs() <= 300.0).then(|| (weight * 100.0).round() as i16)
}

/// The best window of a text.
pub(crate) struct Window {
    pub score: f64,
    pub span: Range<usize>,
}
