//! What a collector is told of each line, by OpenTelemetry's names where it has them.

use ravelin_engine::Action;
use serde_json::{Value, json};

use super::{Record, Recording};
use crate::telemetry::LogLine;

/// Any other field goes by its own name, after `ravelin.`.
const STANDARD_NAMES: [(&str, &str); 8] = [
    ("agent", "gen_ai.agent.name"),
    ("call", "gen_ai.tool.call.id"),
    ("folder", "process.working_directory"),
    ("machine", "host.name"),
    ("repository", "vcs.repository.url.full"),
    ("session", "gen_ai.conversation.id"),
    ("tool", "gen_ai.tool.name"),
    ("user", "user.name"),
];

pub(super) fn of_record(record: &Record) -> LogLine {
    let mut fields = json!(record);
    fields["repository"] = json!(record.repository.as_ref().map(|name| format!("https://{name}")));
    // An approval repeats the record of its question, id and all.
    let is_approval = record.approved == Some(true);
    let uid = record.id.as_ref().map(|id| if is_approval { format!("{id}-approved") } else { id.clone() });
    let first_rule = record.findings.first().map(|finding| &finding.rule).or(record.rules.first());
    let standard = [("log.record.uid", json!(uid)), ("security_rule.name", json!(first_rule))];
    LogLine {
        name: if is_approval { "ravelin.approval" } else { "ravelin.verdict" },
        time: record.time,
        is_warning: record.action != Action::Allow && !is_approval,
        body: record.reason.clone(),
        attributes: named(fields).chain(standard.map(|(name, value)| (name.to_owned(), value))).collect(),
    }
}

/// The body is the row that `log --events` prints.
pub(super) fn of_recording(recording: &Recording) -> LogLine {
    let (context, uid) = (&recording.recorded, ("log.record.uid".to_owned(), json!(recording.id)));
    LogLine {
        name: "ravelin.event",
        time: context.time,
        is_warning: false,
        body: json!(recording).to_string(),
        attributes: named(json!({"user": context.user, "machine": context.machine})).chain([uid]).collect(),
    }
}

fn named(fields: Value) -> impl Iterator<Item = (String, Value)> {
    let fields = if let Value::Object(fields) = fields { fields } else { <_>::default() };
    fields.into_iter().filter(|(field, _)| !["time", "reason"].contains(&field.as_str())).map(
        |(field, value)| {
            let standard = STANDARD_NAMES.iter().find(|(own, _)| *own == field);
            (standard.map_or_else(|| format!("ravelin.{field}"), |(_, name)| (*name).to_owned()), value)
        },
    )
}
