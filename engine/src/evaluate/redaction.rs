//! Takes spans out of a text.

use std::ops::Range;

use crate::json::Edit;
use crate::{Event, Rule};

const REDACTED: &str = "[REDACTED]";

/// Replaces each span of `text` by `[REDACTED]`. Spans that overlap or touch share one.
pub fn redact(text: &str, spans: impl IntoIterator<Item = Range<usize>>) -> String {
    splice(text, &merged(text, spans.into_iter().map(|span| (span, REDACTED.to_owned())).collect()))
}

/// An agent may write a result back to its file. So a secret's marker there is one that a rule can tell from other
/// text, and it has no character that would end a quoted string around it.
pub(super) fn marker(rule: &Rule, event: &Event) -> String {
    if !(event.is_result() && rule.is_secret()) {
        return REDACTED.to_owned();
    }
    let words = rule.message.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    format!("[REDACTED by Ravelin: {}]", Vec::from_iter(words).join(" "))
}

/// Sorts cuts. Where they overlap or touch, the longest replacement stands for them all.
pub(super) fn merged(text: &str, mut cuts: Vec<Edit>) -> Vec<Edit> {
    for (span, _) in &mut cuts {
        *span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
    }
    cuts.sort_by_key(|(span, _)| span.start);
    cuts.dedup_by(|(next, offered), (kept, replacement)| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
            if offered.len() > replacement.len() {
                std::mem::swap(offered, replacement);
            }
        }
        touches
    });
    cuts
}

/// The edits are in order and apart.
pub(super) fn splice(text: &str, edits: &[Edit]) -> String {
    let (mut output, mut copied) = (String::with_capacity(text.len()), 0);
    for (span, replacement) in edits {
        output.extend([&text[copied..span.start], replacement]);
        copied = span.end;
    }
    output + &text[copied..]
}
