//! One line of the audit log.

use std::collections::BTreeSet;

use ravelin_engine::{
    Action, Body, Effect, Event, Finding, Hook, Kind, Origin, Severity, Timestamp, Verdict,
};
use serde::{Deserialize, Serialize};

use crate::Mask;

const FORMAT: u32 = 1;
const EXCERPT_BYTES: usize = 240;
const BYTES_BEFORE_FINDING: usize = 60;
const LONGEST_NAME: usize = 128;

/// A verdict other than allow, with its secrets masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "docs/audit.md describes each field")]
pub struct Record {
    pub format: u32,
    pub time: Timestamp,
    pub action: Action,
    pub severity: Severity,
    pub reason: String,
    pub rules: BTreeSet<String>,
    pub kind: Kind,
    pub source: Option<Origin>,
    pub tool: Option<String>,
    pub agent: Option<String>,
    pub session: Option<String>,
    pub hook: Option<Hook>,
    pub policy: String,
    pub excerpt: String,
}

impl Record {
    pub(super) fn new(event: &Event, verdict: &Verdict, mask: Mask) -> Self {
        let name = |name: &String| mask.shortened(name, LONGEST_NAME);
        let flagging = verdict.findings.iter().filter(|finding| finding.flags());
        Self {
            format: FORMAT,
            time: Timestamp::now(),
            action: verdict.action,
            severity: flagging.clone().map(|finding| finding.severity).max().unwrap_or(Severity::Info),
            reason: mask.apply(verdict.reason.as_deref().unwrap_or_default()),
            rules: flagging.map(|finding| finding.rule.clone()).collect(),
            kind: event.kind(),
            source: verdict.source_of(event),
            tool: event.tool().map(|tool| mask.shortened(tool, LONGEST_NAME)),
            agent: event.agent.as_ref().map(name),
            session: event.session.as_ref().map(name),
            hook: event.hook,
            policy: verdict.policy.clone(),
            excerpt: excerpt(event, verdict, mask),
        }
    }

    pub(super) fn is_readable(&self) -> bool {
        self.format == FORMAT
    }
}

/// The text around the first finding. All of it is masked before it is cut, as half a secret would not be seen.
fn excerpt(event: &Event, verdict: &Verdict, mask: Mask) -> String {
    let text = match &event.body {
        Body::ToolCall { args, .. }
            if let (1, Some(only)) = (args.len(), args.get("command").and_then(|only| only.as_str())) =>
        {
            only.to_owned()
        }
        Body::ToolCall { args, .. } => serde_json::to_string(args).unwrap_or_default(),
        Body::ModelCall { model, caller, input_tokens, .. } => {
            format!("{caller}: {model}, {input_tokens} tokens in")
        }
        // What the policy redacts is already gone from the verdict's result, and the keys help the mask.
        _ if let Some(result) = verdict.result.as_ref().or(event.result()) => result.as_str().to_owned(),
        _ => event.text().unwrap_or_default().to_owned(),
    };
    let in_text = verdict
        .findings
        .iter()
        .filter(|finding| finding.field.as_deref() == Some("text") && finding.action > Effect::Note);
    let in_result = |Finding { field, span, .. }: &Finding| {
        Some(verdict.result.as_ref().or(event.result())?.position(field.as_ref()?)? + (*span)?[0])
    };
    let first = in_text.clone().find_map(|finding| Some(finding.span?[0]));
    let first = first.or_else(|| in_result(verdict.decisive()?)).unwrap_or(0);
    let start = text.floor_char_boundary(first.saturating_sub(BYTES_BEFORE_FINDING));
    let end = text.floor_char_boundary(start + EXCERPT_BYTES);
    // What the policy redacts stays hidden too, also where a profile made its rule block.
    let redacted = in_text
        .filter(|finding| mask.hides(finding))
        .filter_map(|finding| finding.span)
        .map(|[from, to]| from..to);
    let hidden =
        mask.spans(&text).into_iter().chain(redacted).filter(|span| span.start < end && start < span.end);
    ravelin_engine::redact(
        &text[start..end],
        hidden.map(|span| span.start.max(start) - start..span.end.min(end) - start).collect::<Vec<_>>(),
    )
}
