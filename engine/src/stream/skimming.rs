//! Chooses which lines of a large window are skimmed. Judging text costs a tenth of scanning it, so they are simply taken
//! for one long match, and judged at the next break.

use super::breaks::{line_end, line_start};

/// Fewer bytes are scanned in less time than the skimmer takes to start.
pub(super) const LEAST_SKIMMED: usize = 8 << 10;
/// The lines that hold the last bytes are scanned, to find a break among them.
const LEAST_SCANNED: usize = 256;
/// A last line of this size is skimmed too, though it must then wait for the next.
const LONG_LINE: usize = 32 << 10;

/// Where the skimmed lines end, or 0.
pub(super) fn skimmed(window: &str) -> usize {
    let (start, reached) = last_line(window);
    let newline = line_end(window, reached);
    let end = if reached - start >= LONG_LINE && newline < window.len() { newline + 1 } else { start };
    if end < LEAST_SKIMMED { 0 } else { end }
}

/// If the last line is long, a place a little way into it. A survey that ends there can find the break before that line.
pub(super) fn in_long_line(window: &str) -> Option<usize> {
    let (start, reached) = last_line(window);
    (reached - start >= LONG_LINE).then(|| window.floor_char_boundary(start + LEAST_SCANNED))
}

/// The line in which the last bytes begin: its start, and theirs.
fn last_line(window: &str) -> (usize, usize) {
    let reached = window.len().saturating_sub(LEAST_SCANNED);
    (line_start(window, reached), reached)
}
