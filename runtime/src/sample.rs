//! The least of a flagged event that an exception can be drafted from. It holds no secret, so it may be kept and shown.

use std::collections::BTreeSet;
use std::ops::Range;

use ravelin_engine::{Body, Event, Finding, Inbound, Rule, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Guard, Mask};

/// How much of a secret's start may stay, if its format is not recognised without it.
const PREFIXES: [usize; 4] = [0, 4, 8, 12];
/// The bytes before a secret that its stand-in is tried with.
const CONTEXT: usize = 80;
/// Searching every small number would be slow, and none is a secret.
const SHORTEST_SECRET_NUMBER: usize = 4;

/// An event and what was found in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// The event as JSON, without its ids. A text is cut to the lines of its findings, if they raise the same ones.
    pub event: Value,
    /// The findings that bear on the verdict.
    pub findings: Vec<Finding>,
    /// The made-up values that took the place of secrets. Each is as long as its secret.
    pub stand_ins: Vec<StandIn>,
    /// The labels of its session that those findings read.
    pub labels: Vec<String>,
}

/// A made-up value in the place of a secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StandIn {
    /// The value.
    pub text: String,
    /// Whether the secret had only ASCII letters, digits and `_+/=.-`.
    pub is_token: bool,
}

impl Sample {
    /// Of an event that `guard` has judged.
    pub fn new(guard: &Guard, event: &Event, verdict: &Verdict) -> Self {
        let flagging = |verdict: &Verdict| {
            let mut findings = Vec::from_iter(verdict.findings.iter().filter(|it| it.flags()).cloned());
            // A cleaning rule reports only its first change, and is excused for a whole text.
            let cleans = |it: &Finding| guard.policy().rule_named(&it.rule).is_some_and(Rule::cleans);
            findings.iter_mut().filter(|it| cleans(it)).for_each(|it| it.span = None);
            findings
        };
        let rules = |findings: &[Finding]| BTreeSet::from_iter(findings.iter().map(|it| it.rule.clone()));
        let (mut event, mut findings) = (event.clone(), flagging(verdict));
        (event.id, event.session, event.call, event.time) = (None, None, None, None);
        if let Some(excerpt) = excerpt(&event, &findings)
            && let found = flagging(&guard.preview(&excerpt))
            && rules(&found) == rules(&findings)
        {
            (event, findings) = (excerpt, found);
        }
        let mut sample = Self { event: Value::Null, findings, stand_ins: Vec::new(), labels: Vec::new() };
        sample.event = disguised(json!(event), "", guard.mask(), &mut sample.stand_ins);
        sample
    }

    /// The string that a finding is in.
    pub fn text_of(&self, finding: &Finding) -> Option<&str> {
        string_at(&self.event, finding)
    }
}

fn string_at<'v>(event: &'v Value, finding: &Finding) -> Option<&'v str> {
    event.pointer(&format!("/{}", finding.field.as_ref()?.replace('.', "/")))?.as_str()
}

fn excerpt(event: &Event, findings: &[Finding]) -> Option<Event> {
    let (whole, mut lines) = (json!(event), Vec::new());
    for finding in findings {
        let (text, [start, end]) = (string_at(&whole, finding)?, finding.span?);
        let first = text.get(..start)?.rfind('\n').map_or(0, |at| at + 1);
        lines.push(&text[first..text.get(end..)?.find('\n').map_or(text.len(), |at| end + at)]);
    }
    lines.dedup();
    let (mut excerpt, lines) = (event.clone(), lines.join("\n"));
    match &mut excerpt.body {
        Body::Inbound(Inbound { text, result, .. }) => (*text, *result) = (Some(lines), None),
        Body::Outbound { text, .. } | Body::File { text, .. } => *text = lines,
        _ => return None,
    }
    Some(excerpt)
}

/// `value` with a stand-in for each secret. It stands under `key`.
pub(crate) fn disguised(value: Value, key: &str, mask: Mask, stand_ins: &mut Vec<StandIn>) -> Value {
    match value {
        Value::Array(items) => {
            // In a program's arguments, a password is known by the words before it.
            let words: Option<Vec<_>> = items.iter().map(Value::as_str).collect();
            let line = words.filter(|words| words.len() > 1).unwrap_or_default().join(" ");
            let (mut in_line, mut start) = (mask.spans(&line), 0);
            in_line.sort_by_key(|span| span.start);
            let item = |item: Value| match item {
                Value::String(text) => {
                    let (from, to) = (start, start + text.len());
                    start = to + 1;
                    let later = &in_line[in_line.partition_point(|span| span.end <= from)..];
                    let own = later.iter().take_while(|span| span.start < to);
                    let own =
                        own.map(|span| span.start.saturating_sub(from)..span.end.clamp(from, to) - from);
                    disguised_text(&text, key, own.collect(), mask, stand_ins).into()
                }
                other => disguised(other, key, mask, stand_ins),
            };
            items.into_iter().map(item).collect()
        }
        Value::Object(members) => members
            .into_iter()
            .map(|(key, member)| (mask.apply(&key), disguised(member, &key, mask, stand_ins)))
            .collect(),
        Value::String(text) => disguised_text(&text, key, Vec::new(), mask, stand_ins).into(),
        Value::Number(number) if number.to_string().len() >= SHORTEST_SECRET_NUMBER => {
            let text = disguised_text(&number.to_string(), key, Vec::new(), mask, stand_ins);
            if text == number.to_string() { number.into() } else { text.into() }
        }
        other => other,
    }
}

/// `known` are the secrets in the text that only its neighbours show.
fn disguised_text(
    text: &str,
    key: &str,
    known: Vec<Range<usize>>,
    mask: Mask,
    stand_ins: &mut Vec<StandIn>,
) -> String {
    // A password may be known only by its key.
    let label = format!("\"{key}\": \"");
    let mut labelled = format!("{label}{text}\"");
    let inside = label.len()..label.len() + text.len();
    let alone =
        mask.spans(text).into_iter().chain(known).map(|it| it.start + inside.start..it.end + inside.start);
    let mut spans = Vec::from_iter(alone.chain(mask.spans(&labelled)));
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| (next.start < kept.end).then(|| kept.end = kept.end.max(next.end)).is_some());
    for span in spans {
        let span = span.start.max(inside.start)..span.end.min(inside.end);
        if let Some(stand_in) = stand_in(&labelled, span.clone(), mask) {
            labelled.replace_range(span, &stand_in.text);
            stand_ins.push(stand_in);
        }
    }
    labelled[inside].to_owned()
}

fn stand_in(text: &str, span: Range<usize>, mask: Mask) -> Option<StandIn> {
    let secret = text.get(span.clone()).filter(|secret| !secret.is_empty())?;
    let is_token = secret.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_+/=.-".contains(&byte));
    let made_up = |kept: usize| {
        let mut random = fastrand::Rng::with_seed(span.start as u64);
        let respell = |(at, byte): (usize, u8)| match byte {
            _ if is_token && (at < kept || byte.is_ascii_punctuation()) => char::from(byte),
            b'0'..=b'9' => random.digit(10),
            b'A'..=b'Z' => random.uppercase(),
            _ => random.lowercase(),
        };
        String::from_iter(secret.bytes().enumerate().map(respell))
    };
    let before = &text[text.floor_char_boundary(span.start.saturating_sub(CONTEXT))..span.start];
    let is_found = |made_up: &String| {
        mask.spans(&format!("{before}{made_up}\"")).iter().any(|found| found.end > before.len())
    };
    let found = PREFIXES.into_iter().filter(|kept| 3 * kept <= secret.len()).map(made_up).find(is_found);
    Some(StandIn { text: found.unwrap_or_else(|| made_up(0)), is_token })
}
