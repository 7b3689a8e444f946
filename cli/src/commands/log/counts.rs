//! `ravelin log --by`

use std::collections::BTreeMap;
use std::io::{self, Write};

use ravelin_engine::Action;
use ravelin_runtime::{FindingStatus, Record};
use serde::Serialize;
use serde_json::json;

use crate::render::{self, escape};

/// The fields of a record that have one value, and `rule`.
pub(super) const FIELDS: [&str; 16] = [
    "rule",
    "action",
    "would",
    "severity",
    "kind",
    "source",
    "tool",
    "agent",
    "session",
    "hook",
    "user",
    "machine",
    "folder",
    "repository",
    "policy",
    "layer",
];

#[derive(Default, Serialize)]
struct Count {
    count: usize,
    blocked: usize,
    asked: usize,
    approved: usize,
    /// Those that would have acted, but for a trial or `report_only`.
    observed: usize,
    excused: usize,
}

impl Count {
    fn add(&mut self, status: FindingStatus, action: Action, record: &Record) {
        let is = |wanted| usize::from(status == FindingStatus::Enforced && action == wanted);
        // Where another rule blocked the call, nobody was asked.
        let asked = if record.action == Action::Ask { is(Action::Ask) } else { 0 };
        self.count += 1;
        self.blocked += is(Action::Block);
        self.asked += asked;
        self.approved += if record.approved == Some(true) { asked } else { 0 };
        self.observed += usize::from(matches!(status, FindingStatus::Shadow | FindingStatus::ReportOnly));
        self.excused += usize::from(status == FindingStatus::Excused);
    }

    fn approval_rate(&self) -> Option<f64> {
        (self.asked > 0).then(|| self.approved as f64 / self.asked as f64)
    }
}

/// The most frequent value first.
pub(super) fn write(out: &mut impl Write, records: &[Record], field: &str, as_json: bool) -> io::Result<()> {
    let mut counts: BTreeMap<Option<String>, Count> = BTreeMap::new();
    for record in records {
        let first = record.findings.first();
        if field == "rule" {
            for rule in &record.rules {
                let noted = record.findings.iter().find(|noted| noted.rule == *rule);
                let (status, action) = noted
                    .map_or((FindingStatus::Enforced, record.action), |it| (it.status, it.action.into()));
                counts.entry(Some(rule.clone())).or_default().add(status, action, record);
            }
        } else {
            let value = if field == "layer" {
                json!(first.map(|noted| noted.layer))
            } else {
                json!(record)[field].take()
            };
            let status = first.map_or(FindingStatus::Enforced, |noted| noted.status);
            counts.entry(value.as_str().map(String::from)).or_default().add(status, record.action, record);
        }
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(count.count));
    if !as_json {
        writeln!(out, "  count  blocked    asked  approved  observed  excused  {field}")?;
    }
    for (value, count) in counts {
        if as_json {
            let mut line = json!(count);
            (line[field], line["approval_rate"]) = (json!(value), json!(count.approval_rate()));
            render::json_line(out, &line)?;
            continue;
        }
        let rate = count.approval_rate().map_or("-".to_owned(), |rate| format!("{:.0}%", 100.0 * rate));
        let (Count { count, blocked, asked, observed, excused, .. }, value) =
            (count, value.unwrap_or("-".to_owned()));
        writeln!(
            out,
            "{count:7}  {blocked:7}  {asked:7}  {rate:>8}  {observed:8}  {excused:7}  {}",
            escape::line(&value)
        )?;
    }
    Ok(())
}
