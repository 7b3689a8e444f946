//! Takes stretches out of a text.

use std::ops::Range;

pub(super) const REDACTED: &str = "[REDACTED]";

/// Replaces each span of `text` by `[REDACTED]`. Spans that overlap or touch share one.
pub fn redact(text: &str, spans: impl IntoIterator<Item = Range<usize>>) -> String {
    splice(text, spans.into_iter().map(|span| (span, REDACTED)).collect())
}

/// Where cuts overlap or touch, the first replacement that is not empty stands for them all.
pub(super) fn splice(text: &str, mut cuts: Vec<(Range<usize>, &str)>) -> String {
    cuts.sort_by_key(|(span, _)| span.start);
    let (mut output, mut done, mut is_marked) = (String::with_capacity(text.len()), 0, false);
    for (span, replacement) in cuts {
        let start = text.floor_char_boundary(span.start);
        if start > done {
            output.push_str(&text[done..start]);
            is_marked = false;
        }
        if !is_marked && !replacement.is_empty() {
            output.push_str(replacement);
            is_marked = true;
        }
        done = done.max(text.ceil_char_boundary(span.end));
    }
    output + &text[done..]
}
