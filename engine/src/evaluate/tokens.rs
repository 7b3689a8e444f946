//! Estimates how many tokens a text costs, without a tokenizer's vocabulary.

/// In hundredths of a token.
fn cost(previous: char, c: char) -> usize {
    match c {
        'a'..='z' if previous.is_ascii_alphabetic() => 5,
        'a'..='z' | 'A'..='Z' => 85,
        '0'..='9' => 60,
        ' ' => 5,
        '\0'..='\x7f' => 55,
        '\u{400}'..='\u{52f}' => 30,
        '\u{80}'..='\u{7ff}' => 50,
        '\u{3000}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{ff00}'..='\u{ffef}' => 85,
        _ => 100,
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
