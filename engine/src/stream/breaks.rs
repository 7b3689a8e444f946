//! Finds where a stream can be cut: at the start of a line that no match crosses.

use crate::matcher::partial::Candidate;

/// The last break at or before `line`, which is the start of a line.
pub(super) fn last_break(text: &str, mut line: usize, candidates: &mut [Candidate]) -> usize {
    candidates.sort_by_key(|candidate| candidate.whole.start);
    // Redactions that touch share a marker, so a match that ends at a break crosses it too.
    for Candidate { whole, .. } in candidates.iter().rev() {
        if whole.start < line && line <= whole.end {
            line = line_start(text, whole.start);
        }
    }
    line
}

pub(super) fn line_start(text: &str, at: usize) -> usize {
    memchr::memrchr(b'\n', &text.as_bytes()[..at]).map_or(0, |newline| newline + 1)
}

pub(super) fn line_end(text: &str, at: usize) -> usize {
    let rest = text.as_bytes().get(at..).unwrap_or_default();
    memchr::memchr(b'\n', rest).map_or(text.len(), |newline| at + newline)
}
