//! The pieces of an answer that several adapters share.

use std::io::{self, Write};

use ravelin_engine::Verdict;
use serde::Serialize;

use crate::escape;

/// `value` as one line of JSON.
pub fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// An error may quote its input, which can be as long as an event.
pub fn shortened(mut error: String) -> String {
    const LONGEST: usize = 400;
    error.truncate(error.floor_char_boundary(LONGEST));
    error
}

/// For a model: the message, rule and advice of the finding that decided the verdict, and none of the event's text.
pub(crate) fn cause(verdict: &Verdict) -> String {
    let findings = verdict.findings.iter().filter(|finding| finding.flags());
    let Some(finding) = findings.rev().max_by_key(|finding| (finding.action, finding.severity)) else {
        return String::new();
    };
    let advice = finding.fix.as_ref().map(|fix| format!(" {}.", fix.trim_end_matches('.')));
    escape::line(&format!("{} ({}).{}", finding.message, finding.rule, advice.unwrap_or_default()))
}
