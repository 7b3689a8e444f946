//! Text in UTF-16 among the bytes of a decoded block.
//!
//! Almost any bytes are valid UTF-16, so the characters themselves must show that they are text.

use crate::bits::{self, BLOCK, is_between};
use crate::runs;

/// Random bytes rarely spell this many characters of a language in a row.
const FEWEST_UNITS: usize = 8;
/// The byte-order mark.
const MARK: u16 = 0xfeff;

/// The texts in `bytes`, with those of the likeliest byte order and alignment last.
pub(super) fn texts(bytes: &[u8]) -> Vec<String> {
    if is_noise(bytes) { Vec::new() } else { search(bytes) }
}

/// Whether `bytes` are few, and [`search`] would surely find nothing. That is so for most paths and long names.
///
/// It looks only at the bytes that could be a unit's high one, which in any reading are every other byte.
fn is_noise(bytes: &[u8]) -> bool {
    const EVERY_OTHER: u64 = u64::MAX / 3;
    if bytes.len() > BLOCK || bytes.iter().take(3).any(|&byte| byte == MARK.to_be_bytes()[0]) {
        return false;
    }
    if bytes.len() < 2 * FEWEST_UNITS {
        return true;
    }
    let block = bits::block(bytes, 0);
    let alphabetic = bits::of(&block, |high| (high <= 0x0e) | (high == 0x1e) | (high == 0x20));
    let wide = bits::of(&block, |high| {
        is_between(high, 0x20, 0x30)
            | is_between(high, 0x4e, 0x9f)
            | is_between(high, 0xac, 0xdf)
            | (high >= 0xfe)
    });
    // The first byte and the last may belong to no pair.
    let others = !(alphabetic | wide) & bits::first(bytes.len() - 1) & !1;
    let in_a_row = |runs, step| runs & runs >> (2 << step);
    let stretches = (0..FEWEST_UNITS.ilog2()).fold(alphabetic & bits::first(bytes.len()), in_a_row);
    stretches == 0 && others & EVERY_OTHER != 0 && others & !EVERY_OTHER != 0
}

fn search(bytes: &[u8]) -> Vec<String> {
    let mut readings = Vec::new();
    for pairs in (0..2).filter_map(|skipped| Some(bytes.get(skipped..)?.as_chunks().0)) {
        let both = [read(pairs, u16::from_be_bytes), read(pairs, u16::from_le_bytes)];
        readings.extend(both.into_iter().filter(|texts| !texts.is_empty()));
    }
    if readings.is_empty() {
        return Vec::new();
    }
    readings.sort_by_cached_key(|texts| likelihood(texts));
    let best = readings.last().map(|texts| likelihood(texts));
    // An alphabet also reads in the other order, one byte along, and must not be counted twice.
    // Chinese reads as other characters there, which may rank as high, so each such reading is kept.
    let is_ideographic =
        |text: &String| text.encode_utf16().any(is_wide) && !text.contains(|c: char| c.is_ascii_alphabetic());
    readings.retain(|texts| Some(likelihood(texts)) == best || texts.iter().any(is_ideographic));
    readings.concat()
}

/// All of `pairs` if all is text, or else the stretches that are in an alphabet.
fn read(pairs: &[[u8; 2]], order: impl Fn([u8; 2]) -> u16 + Copy) -> Vec<String> {
    let chars = |pairs: &[[u8; 2]]| -> String {
        char::decode_utf16(pairs.iter().copied().map(order)).filter_map(Result::ok).collect()
    };
    let is_marked = pairs.first().is_some_and(|&pair| order(pair) == MARK);
    let is_text = |&pair: &[u8; 2]| is_alphabetic(order(pair)) || is_wide(order(pair));
    if is_marked || pairs.len() >= FEWEST_UNITS && pairs.iter().all(is_text) {
        return vec![chars(pairs)];
    }
    let stretches = runs::long(pairs.len(), FEWEST_UNITS, |at| is_alphabetic(order(pairs[at])));
    stretches.map(|stretch| chars(&pairs[stretch])).collect()
}

/// The alphabets from Latin to Thai, with their white space and punctuation.
fn is_alphabetic(unit: u16) -> bool {
    matches!(unit, 0x09..=0x0d | 0x20..=0x7e | 0xa0..=0xeff | 0x1e00..=0x1eff | 0x2000..=0x206f)
}

/// Symbols, emoji, Chinese, Japanese and Korean. They fill half of all values, so a few prove nothing.
fn is_wide(unit: u16) -> bool {
    matches!(unit, 0x2070..=0x30ff | 0x4e00..=0x9fff | 0xac00..=0xdfff | 0xfe00..=0xffef)
}

/// Ranks a reading by its spaces and ASCII, then by its letters. A reading that is one byte off
/// loses the first or last character, so a stray byte beside the text can at most bring it level.
fn likelihood(texts: &[String]) -> (usize, usize) {
    let units = || texts.iter().flat_map(|text| text.encode_utf16());
    let ascii = units().filter(|&unit| unit < 0x80).count();
    let spaces = units().filter(|&unit| unit == 0x20).count();
    (ascii + spaces, units().filter(|&unit| is_alphabetic(unit) || unit == MARK).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_is_taken_for_noise() {
        let mut random = fastrand::Rng::with_seed(1);
        let marked = (0..200).map(|count| (MARK, count % 10));
        for (unit, count) in (0..=u16::MAX).map(|unit| (unit, FEWEST_UNITS)).chain(marked) {
            let pair = if random.bool() { unit.to_be_bytes() } else { unit.to_le_bytes() };
            let most = if random.bool() { 1 } else { 30 };
            let mut noise = || Vec::from_iter((0..random.usize(..=most)).map(|_| random.u8(..)));
            let bytes = [noise(), pair.repeat(count), noise()].concat();
            assert_eq!(texts(&bytes), search(&bytes), "{bytes:x?}");
        }
    }
}
