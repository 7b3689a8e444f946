//! One line of the audit log.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ravelin_engine::{
    Action, Body, Effect, Event, Finding, Hook, Kind, Origin, PolicyLayer, Severity, Timestamp, Verdict,
};
use serde::{Deserialize, Serialize};

use super::journal::Entry;
use super::place::Place;
use crate::{Mask, sample};

const FORMAT: u32 = 1;
const EXCERPT_BYTES: usize = 240;
const BYTES_BEFORE_FINDING: usize = 60;
const LONGEST_NAME: usize = 128;
const LONGEST_FOLDER: usize = 1024;

/// A verdict with a finding above a note, with its secrets masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "docs/audit.md describes each field")]
pub struct Record {
    pub format: u32,
    pub time: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would: Option<Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved: Option<bool>,
    pub severity: Severity,
    pub reason: String,
    pub rules: BTreeSet<String>,
    pub kind: Kind,
    pub source: Option<Origin>,
    pub tool: Option<String>,
    pub agent: Option<String>,
    pub session: Option<String>,
    pub hook: Option<Hook>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    pub policy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_policy: Option<String>,
    pub excerpt: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Noted>,
}

/// One rule's part in a verdict.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Noted {
    /// Whether it acted.
    pub status: FindingStatus,
    /// What it did, or would have done.
    pub action: Effect,
    /// Its id.
    pub rule: String,
    /// Whose policy has it, if there is an organisation's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layer: Option<PolicyLayer>,
}

/// Whether a finding acted, or why not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[allow(missing_docs, reason = "each is the language's own word")]
pub enum FindingStatus {
    Enforced,
    ReportOnly,
    Shadow,
    Excused,
}

/// The findings above a note, those that weigh most first.
pub(super) fn notable(verdict: &Verdict) -> Vec<(Noted, &Finding)> {
    let status = |finding: &Finding| match (finding.shadow, finding.would) {
        (true, _) => FindingStatus::Shadow,
        (_, Some(_)) => FindingStatus::ReportOnly,
        _ => FindingStatus::Enforced,
    };
    let found = verdict.findings.iter().map(|finding| (status(finding), finding));
    let all = found.chain(verdict.excused.iter().map(|finding| (FindingStatus::Excused, finding)));
    let mut all = Vec::from_iter(all.filter(|(_, it)| it.action > Effect::Note).map(|(status, it)| {
        (Noted { status, action: it.would.unwrap_or(it.action), rule: it.rule.clone(), layer: it.layer }, it)
    }));
    all.sort_by_cached_key(|(noted, it)| (noted.status, Reverse((noted.action, it.severity)), noted.clone()));
    all.dedup_by(|(next, _), (kept, _)| next == kept);
    all
}

impl Record {
    pub(super) fn new(event: &Event, verdict: &Verdict, place: &Place, mask: Mask) -> Self {
        let name = |name: &String| mask.shortened(name, LONGEST_NAME);
        let flagging = verdict.findings.iter().filter(|finding| finding.flags());
        let (findings, all): (Vec<_>, Vec<_>) = notable(verdict).into_iter().unzip();
        let would = findings.iter().map(|noted| Action::from(noted.action)).max();
        let severity = flagging.map(|finding| finding.severity).max().or(all.first().map(|it| it.severity));
        let reason = verdict.reason.as_ref().or(all.first().map(|finding| &finding.message));
        Self {
            id: Some(place.id.clone()),
            would: would.filter(|&would| would > verdict.action),
            approved: (verdict.action == Action::Ask && event.kind() == Kind::ToolCall).then_some(false),
            call: event.call.as_ref().map(name),
            user: place.user.clone(),
            machine: place.machine.clone(),
            folder: place.folder.as_ref().map(|folder| mask.shortened(folder, LONGEST_FOLDER)),
            repository: place.repository().as_ref().map(name),
            local_policy: verdict.local_policy.clone(),
            format: FORMAT,
            time: Timestamp::now(),
            action: verdict.action,
            severity: severity.unwrap_or(Severity::Info),
            reason: mask.apply(reason.map_or("", String::as_str)),
            rules: findings.iter().map(|noted| noted.rule.clone()).collect(),
            findings,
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
}

impl Entry for Record {
    fn is_of_this_format(&self) -> bool {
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
        Body::ToolCall { args, .. } => {
            let mut stand_ins = Vec::new();
            let json = sample::disguised(args.clone().into(), "", mask, &mut stand_ins).to_string();
            // Only the start is shown.
            let early = stand_ins.iter().take(EXCERPT_BYTES).flat_map(|it| json.match_indices(&it.text));
            ravelin_engine::redact(&json, Vec::from_iter(early.map(|(at, found)| at..at + found.len())))
        }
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
        .chain(&verdict.excused)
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
    // A redaction that was not made has left its match in the result, so none of that is shown.
    let mut unmade = verdict.findings.iter().filter(|finding| finding.shadow).chain(&verdict.excused);
    let left =
        (event.result().is_some() && unmade.any(|finding| mask.hides(finding))).then_some(0..text.len());
    let hidden = mask
        .spans(&text)
        .into_iter()
        .chain(redacted)
        .chain(left)
        .filter(|span| span.start < end && start < span.end);
    ravelin_engine::redact(
        &text[start..end],
        hidden.map(|span| span.start.max(start) - start..span.end.min(end) - start).collect::<Vec<_>>(),
    )
}
