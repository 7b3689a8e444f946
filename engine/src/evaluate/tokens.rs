//! Estimates how many tokens a text costs, without a tokenizer's vocabulary.

/// In hundredths of a token. The weights sit between two common tokenizers; docs/figures.md has the errors.
fn cost(previous: char, c: char) -> usize {
    match c {
        'a'..='z' if previous.is_ascii_alphabetic() => 10,
        'a'..='z' | 'A'..='Z' => 66,
        '0'..='9' => 80,
        ' ' if previous.is_ascii_whitespace() => 3,
        ' ' => 10,
        _ if c.is_ascii_punctuation() && previous.is_ascii_punctuation() => 20,
        '\0'..='\x7f' => 60,
        '\u{400}'..='\u{52f}' => 37,
        '\u{80}'..='\u{7ff}' => 55,
        _ => 90,
    }
}

/// The running cost after each character, with the offset at which it starts.
fn totals(text: &str) -> impl Iterator<Item = (usize, usize)> {
    text.char_indices().scan((' ', 0), |(previous, total), (at, c)| {
        *total += cost(std::mem::replace(previous, c), c);
        Some((at, *total))
    })
}

pub(super) fn estimate(text: &str) -> usize {
    totals(text).last().map_or(0, |(_, total)| total.div_ceil(100))
}

/// The length of the longest start of `text` that costs at most `tokens`.
pub(super) fn fitting(text: &str, tokens: usize) -> usize {
    totals(text).find(|&(_, total)| total > tokens.saturating_mul(100)).map_or(text.len(), |(at, _)| at)
}
