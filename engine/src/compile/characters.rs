//! Warns of characters that make a rule file read as something that it is not.

use super::Report;
use crate::views::{invisible, lookalikes};
use crate::{Code, Span};

/// More of them say nothing new.
const MOST_PER_FILE: usize = 20;

pub(super) fn check(file: usize, text: &str, report: &mut Report) {
    let span = |range: std::ops::Range<usize>| Span { file, start: range.start, end: range.end };
    for range in invisible::needless(text).take(MOST_PER_FILE) {
        let code = text[range.clone()].chars().next().map_or(0, u32::from);
        let help =
            format!("remove it, or write it as `\\u{{{code:x}}}` in a regex or as a JSON escape in a string");
        report.add(
            Code::InvisibleCharacter,
            span(range),
            format!("U+{code:04X} cannot be seen in a review"),
            help,
        );
    }
    // In a regex, `\b` may touch any word, and a class may join the end of one range to the start of another.
    let (last_close, mut scanned, mut is_open) = (text.rfind(']'), 0, false);
    let mut is_regex_syntax = |word: &std::ops::Range<usize>| {
        let (before, unread) = (&text[..word.start], &text[scanned..word.start]);
        if let Some(at) = unread.rfind(['[', ']', '\n', ' ', '"']) {
            is_open = unread[at..].starts_with('[');
        }
        scanned = word.start;
        let is_escape =
            before.ends_with('\\') && !text[word.clone()].bytes().skip(1).any(|byte| byte.is_ascii());
        let in_class = is_open && last_close.is_some_and(|close| close >= word.end);
        is_escape || in_class
    };
    for word in lookalikes::mixed_words(text).filter(|word| !is_regex_syntax(word)).take(MOST_PER_FILE) {
        let help = "write it in one script, or spell the odd letter as an escape";
        report.add(
            Code::MixedScript,
            span(word),
            "this word mixes Latin with Cyrillic or Greek letters",
            help,
        );
    }
}
