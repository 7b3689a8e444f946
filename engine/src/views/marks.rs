//! Compatibility forms and combining marks.

use std::iter::once;

use unicode_normalization::char::is_combining_mark;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

use super::view::{Rewriter, non_ascii};

/// The letters of the commonest scripts, which need no lookup.
fn is_plain(c: char) -> bool {
    matches!(c, '\0'..='\x7f' | 'А'..='я' | '\u{4e00}'..='\u{9fff}' | '가'..='힣')
}

pub(super) fn is_mark(c: char) -> bool {
    !is_plain(c) && is_combining_mark(c)
}

/// Whether `c` may combine with the character before it.
fn attaches(c: char) -> bool {
    !is_plain(c)
        && (is_combining_mark(c)
            || matches!(c, '\u{ff9e}' | '\u{ff9f}')
            || is_nfkc_quick(once(c)) == IsNormalized::Maybe)
}

/// NFKC, a character and its marks at a time, so that spans stay tight.
pub(super) fn fold_compatible(rewriter: &mut Rewriter) {
    let text = rewriter.source;
    let (mut done, mut folded) = (0, String::new());
    for (range, c) in non_ascii(text) {
        if range.start < done || is_plain(c) || is_nfkc_quick(once(c)) == IsNormalized::Yes {
            continue;
        }
        let base = text[done..range.start].chars().next_back().filter(|_| attaches(c));
        let start = range.start - base.map_or(0, char::len_utf8);
        done = text.len() - text[range.end..].trim_start_matches(attaches).len();
        folded.clear();
        folded.extend(text[start..done].nfkc());
        if folded != text[start..done] {
            rewriter.replace(start..done, &folded);
        }
    }
}

/// Removes the combining marks on a character after the first `kept`.
pub(crate) fn limit(rewriter: &mut Rewriter, kept: usize) {
    let (mut run, mut run_end) = (0, 0);
    for (range, _) in non_ascii(rewriter.source).filter(|&(_, c)| is_mark(c)) {
        run = if range.start == run_end { run + 1 } else { 1 };
        run_end = range.end;
        if run > kept {
            rewriter.replace(range, "");
        }
    }
}
