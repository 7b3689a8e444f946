//! What more text could still change about the views of a text, for a stream.

use super::{blocks, marks};

/// Where the last word starts, which is the text's length if it ends a word.
pub(crate) fn last_word(text: &str) -> usize {
    // Thai, Chinese and Japanese have no spaces. No view joins their letters, except to a mark that follows.
    let is_unspaced = |c: char| {
        matches!(c, '\u{e00}'..='\u{eff}' | '\u{3001}'..='\u{30ff}' | '\u{4e00}'..='\u{9fff}')
            && !marks::is_mark(c)
    };
    // Compact JSON has no spaces either.
    let is_gap = |c: char| c.is_whitespace() || matches!(c, '"' | ',');
    match text.char_indices().rfind(|&(_, c)| is_gap(c) || is_unspaced(c)) {
        Some((at, c)) if is_gap(c) => at + c.len_utf8(),
        found => found.map_or(0, |(at, _)| at),
    }
}

/// Where the part of a view begins that may yet grow into an encoded block.
pub(crate) fn unfinished(view: &str) -> usize {
    blocks::unfinished(&view[..last_word(view)])
}
