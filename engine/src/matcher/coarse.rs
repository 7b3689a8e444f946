//! A small alphabet for questions that may err towards yes: ASCII as it is, and a few symbols for all else.
//!
//! A pattern only matches more in this alphabet, and on ASCII it matches exactly the same.

/// The two cases of most letters are a multiple of this apart, and so share a symbol.
const BUCKETS: u8 = 16;
const FIRST_BUCKET: u8 = 0x80;
/// Kept apart, or `\s` would match every letter.
pub(super) const WHITE_SPACE: u8 = FIRST_BUCKET + BUCKETS;

pub(super) fn symbol(c: char) -> u8 {
    match c {
        _ if c.is_ascii() => c as u8,
        _ if c.is_whitespace() => WHITE_SPACE,
        _ => FIRST_BUCKET + c as u8 % BUCKETS,
    }
}

/// Runs of symbols, in order, that hold the symbol of every character in `ranges`.
pub(super) fn symbols(ranges: impl Iterator<Item = (char, char)>) -> Vec<(u8, u8)> {
    let mut is_held = [false; WHITE_SPACE as usize + 1];
    for (first, last) in ranges {
        let is_long = (first.max('\u{80}')..=last).nth(2 * usize::from(BUCKETS)).is_some();
        if is_long {
            is_held[(first as usize).min(FIRST_BUCKET.into())..].fill(true);
        } else {
            (first..=last).for_each(|c| is_held[usize::from(symbol(c))] = true);
        }
    }
    let held: Vec<_> = (0..=WHITE_SPACE).filter(|&symbol| is_held[usize::from(symbol)]).collect();
    held.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect()
}
