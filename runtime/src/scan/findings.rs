//! A finding as the scanners report it: with its file, its line and a masked excerpt.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use ravelin_engine::{Effect, Finding, Lines, PolicyLayer, Severity};
use serde::{Deserialize, Serialize};

use crate::Scanner;
use crate::judging::JUDGE_UNAVAILABLE;

const EVIDENCE_BYTES: usize = 160;
const BYTES_BEFORE_FINDING: usize = 60;
const MOST_FOR_A_RULE: usize = 10;
const MOST_FINDINGS: usize = 200;
const LONGEST_PATH: usize = 1024;

/// One place in a file where a rule fired. `file` and `evidence` are an attacker's text, with secrets masked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScanFinding {
    /// The rule's id; `scan.NAME` or `limit.NAME` for what could not be judged in full.
    pub rule: String,
    /// The rule's first tag, else its pack.
    pub category: String,
    /// The rule's severity.
    pub severity: Severity,
    /// What the rule asks for. A rule in shadow only notes.
    pub action: Effect,
    /// What it would have asked for, but for its trial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would: Option<Effect>,
    /// Whose policy has the rule, if there is an organisation's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layer: Option<PolicyLayer>,
    /// The rule's message.
    pub message: String,
    /// From the top of the skill or the workspace.
    pub file: String,
    /// From 1. A finding about a whole file has 1.
    pub line: usize,
    /// The text at that place.
    pub evidence: String,
    /// What to do about it.
    pub remediation: String,
}

/// Text that was judged, and where it stands.
#[derive(Clone, Copy)]
pub(super) struct Passage<'t> {
    pub file: &'t str,
    pub text: &'t str,
    pub first_line: usize,
}

impl Scanner<'_> {
    pub(super) fn locate(&self, findings: &[Finding], passage: Passage) -> Vec<ScanFinding> {
        let (Passage { text, .. }, mask) = (passage, self.guard.mask());
        let span = |finding: &Finding| {
            let is_in_text = matches!(finding.field.as_deref(), Some("text" | "args.command"));
            finding.span.filter(|_| is_in_text).map(|[start, end]| start..end)
        };
        let (lines, file) = (
            LazyCell::new(|| Lines::new(text)),
            LazyCell::new(|| mask.shortened(passage.file, LONGEST_PATH)),
        );
        // All of the text is masked before it is cut, as half a secret would not be seen.
        let hidden = LazyCell::new(|| {
            let redacted = findings.iter().filter(|finding| mask.hides(finding)).filter_map(span);
            Vec::from_iter(mask.spans(text).into_iter().chain(redacted))
        });
        // A rule that tests the path as well as the text is shown at the text alone.
        let placed: HashSet<_> =
            findings.iter().filter(|finding| span(finding).is_some()).map(|finding| &finding.rule).collect();
        let shown =
            findings.iter().filter(|finding| span(finding).is_some() || !placed.contains(&finding.rule));
        let mut counts = HashMap::new();
        let kept = shown.filter(|finding| {
            *counts.entry(&finding.rule).and_modify(|count| *count += 1).or_insert(1) <= MOST_FOR_A_RULE
        });
        let located = |finding: &Finding| {
            let span = span(finding).unwrap_or(0..0);
            let skipped = text.get(span.clone()).map_or(0, |found| found.len() - found.trim_start().len());
            let span = (span.start + skipped).min(span.end.saturating_sub(1)).max(span.start)..span.end;
            let tag = self.guard.policy().rule_named(&finding.rule).and_then(|rule| rule.tags.first());
            let pack = finding.rule.split('.').next().unwrap_or_default();
            ScanFinding {
                rule: finding.rule.clone(),
                category: tag.map_or(pack, String::as_str).to_owned(),
                severity: finding.severity,
                action: match finding.action {
                    _ if finding.shadow => Effect::Note,
                    // A refusal or a failure to judge is no evidence of malice.
                    action if matches!(pack, "limit" | "judge") => action.min(Effect::Ask),
                    action => action,
                },
                would: finding.shadow.then_some(finding.action),
                layer: finding.layer,
                message: mask.apply(&finding.message),
                file: file.clone(),
                line: passage.first_line + lines.number(span.start) - 1,
                evidence: evidence(text, span, &hidden),
                remediation: finding
                    .fix
                    .clone()
                    .unwrap_or_else(|| "Read it, and remove it unless you trust it".to_owned()),
            }
        };
        kept.map(located).collect()
    }
}

/// The lines of `span`, as far as they are short.
fn evidence(text: &str, span: Range<usize>, hidden: &[Range<usize>]) -> String {
    let (from, to) = (text.floor_char_boundary(span.start), text.floor_char_boundary(span.end));
    let earliest = text.floor_char_boundary(from.saturating_sub(BYTES_BEFORE_FINDING));
    let start = text[earliest..from].rfind('\n').map_or(earliest, |at| earliest + at + 1);
    let latest = text.floor_char_boundary(start + EVIDENCE_BYTES);
    let last = text.floor_char_boundary(to.saturating_sub(1)).clamp(from, latest);
    let end = text[last..latest].find('\n').map_or(latest, |at| last + at);
    let inside = hidden.iter().filter(|span| span.start < end && start < span.end);
    let inside = inside.map(|span| span.start.max(start) - start..span.end.min(end) - start);
    let shown = ravelin_engine::redact(&text[start..end], inside.collect::<Vec<_>>());
    shown.trim().replace("\r\n", "\n")
}

/// Puts the strictest first, so that what is cut off never decides anything.
pub(super) fn arrange(findings: &mut Vec<ScanFinding>) {
    let order = |finding: &ScanFinding| {
        (
            Reverse((finding.action, finding.severity)),
            finding.file.clone(),
            finding.line,
            finding.rule.clone(),
        )
    };
    findings.sort_by_cached_key(order);
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert((finding.rule.clone(), finding.file.clone(), finding.line)));
    findings.truncate(MOST_FINDINGS);
}

/// Whether every judge that was asked gave an answer.
pub(super) fn is_final(findings: &[ScanFinding]) -> bool {
    findings.iter().all(|finding| finding.rule != JUDGE_UNAVAILABLE)
}
