//! Writes the narrowest exceptions that let flagged events through, and a test of each event.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ravelin_engine::state::session_key;
use ravelin_engine::{Effect, Event, Finding, PolicyLayer};
use ravelin_hosts::escape;
use ravelin_runtime::{Guard, Sample};
use serde_json::{Value, json};

const FILE: &str = "exceptions.rvl";
const HEADER: &str = "pack exceptions \"1.0.0\" language 1\n";
/// The fields that say whose event it is.
const SETTING: [&str; 8] = ["tool", "cwd", "agent", "source", "to", "path", "model", "caller"];
/// The characters on each side of a match that must be the same.
const SURROUNDINGS: usize = 32;

/// `path` is that of the policy in force.
pub(crate) fn exceptions(samples: &[Sample], guard: &Guard, path: Option<PathBuf>) -> Result<String> {
    let (mut exceptions, mut tests) = (BTreeSet::new(), BTreeSet::new());
    for sample in samples.iter().filter(|sample| !sample.findings.is_empty()) {
        let stays = stays_in_folder(sample, guard);
        // A warning beside a stop is no obstacle, so it stays.
        let is_stopped = sample.findings.iter().any(|finding| finding.action >= Effect::Ask);
        let (excused, left): (Vec<_>, Vec<_>) =
            sample.findings.iter().partition(|finding| !is_stopped || finding.action >= Effect::Ask);
        for finding in excused {
            let rule = escape::line(&finding.rule);
            ensure!(
                guard.policy().rule_named(&rule).is_some(),
                "`{rule}` is no rule, so nothing can excuse it"
            );
            let when = condition(sample, finding, stays).join(" and ");
            exceptions
                .insert(format!("except {rule} {{\nwhen {when}\nreason \"Say why this is safe\"\n}}\n\n"));
        }
        let mut event = sample.event.clone();
        if !sample.labels.is_empty() {
            event["labels"] = json!(sample.labels);
        }
        let action = left.iter().map(|it| it.action).max().map_or("allow".into(), |it| it.to_string());
        let (event, kind) = (literal(&event), event["kind"].as_str().unwrap_or_default());
        let name = format!("the {} {} is let through", kind.replace('_', " "), &session_key(&event)[..8]);
        let note = if sample.stand_ins.is_empty() { "" } else { "# Its secrets are made up.\n" };
        tests.insert(format!("{note}test \"{name}\" {{\n{event} => {action}\n}}\n\n"));
    }
    ensure!(!exceptions.is_empty(), "nothing was flagged, so there is nothing to excuse");
    let text = format!("{HEADER}\n{}{}", String::from_iter(exceptions), String::from_iter(tests));
    let text = ravelin_engine::format(&text).ok().context("this event cannot be written as a rule")?;
    let body = text.trim_start_matches(HEADER);
    let shown = |path: &Path| escape::line(&path.display().to_string());
    if samples
        .iter()
        .flat_map(|sample| &sample.findings)
        .any(|it| it.layer == Some(PolicyLayer::Organisation))
    {
        return Ok(format!(
            "# Only the organisation's policy can excuse this. Ask its owners to add:\n{body}"
        ));
    }
    Ok(match path.map(|path| if path.is_dir() { path.join(FILE) } else { path }) {
        Some(file) if file.exists() => format!("# Add this to {}\n{body}", shown(&file)),
        Some(file) => format!("# Save this as {}\n{text}", shown(&file)),
        None => {
            let folder = ravelin_runtime::default_policy().context("there is no home folder")?;
            format!("# Save this as {}\n{HEADER}\nimport std\n{body}", shown(&folder.join(FILE)))
        }
    })
}

fn parsed(sample: &Sample) -> Option<Event> {
    serde_json::from_str(&sample.event.to_string()).ok()
}

/// An exception's `cwd` does not hold for a command that leaves it.
fn stays_in_folder(sample: &Sample, guard: &Guard) -> bool {
    let parts = parsed(sample).map(|event| guard.explain(&event).parts).unwrap_or_default();
    let folders = parts.iter().flat_map(|part| &part.fields).filter(|(name, _)| name == "folder");
    let cwd = sample.event["cwd"].as_str().unwrap_or_default();
    folders
        .filter_map(|(_, it)| it.as_str().or(it[0].as_str()))
        .all(|folder| Path::new(folder).starts_with(cwd))
}

/// Holds in this setting, for the very argument or stretch of text that the finding is about.
fn condition(sample: &Sample, finding: &Finding, stays: bool) -> Vec<String> {
    let event = &sample.event;
    let equal = |field: &str, value: &Value| equal(sample, field, value);
    let mut tests = Vec::from_iter(
        SETTING
            .iter()
            .filter(|&&field| stays || field != "cwd")
            .filter_map(|field| Some(equal(field, event.get(field)?))),
    );
    let field = finding.field.as_deref().unwrap_or_default();
    if let Some(text) = sample.text_of(finding).filter(|_| field.starts_with("args.")) {
        tests.push(equal(field, &json!(text)));
        // `any match` sees only the finding's own item, so that its neighbours in a list are not excused with it.
        tests.extend((field.matches('.').count() > 1).then(|| format!("any match /./s in {field} (true)")));
        return tests;
    }
    leaves("args", &event["args"], &mut |field, value| tests.push(equal(field, value)));
    let whole = || Some(equal("raw", &json!(parsed(sample)?.text()?)));
    tests.extend(stretch(sample, finding).or_else(whole));
    tests
}

/// A test of the finding's own match, and of what stands beside it.
fn stretch(sample: &Sample, finding: &Finding) -> Option<String> {
    let (text, [start, end]) = (sample.text_of(finding)?, finding.span?);
    let (mut before, mut after) = (text.get(..start)?, text.get(end..)?);
    for end in sample.stand_ins.iter().map(|it| it.text.as_str()).chain(["\n", "\r"]) {
        (before, after) = (before.rsplit(end).next()?, after.split(end).next()?);
    }
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(SURROUNDINGS))..];
    let sides = [("before", before), ("after", &after[..after.floor_char_boundary(SURROUNDINGS)])];
    let sides = sides.into_iter().filter(|(_, side)| !side.trim().is_empty());
    let sides = sides.map(|(name, side)| format!(" and {name} contains {}", literal(&json!(side))));
    let field = if finding.field.as_deref() == Some("prompt") { " in prompt" } else { "" };
    let value = equal(sample, "value", &json!(text.get(start..end)?));
    Some(format!("any match /^.+/s{field} ({value}{})", String::from_iter(sides)))
}

/// Where the value holds a secret, any text of that length and alphabet fits.
fn equal(sample: &Sample, field: &str, value: &Value) -> String {
    let hides = |text: &&str| sample.stand_ins.iter().any(|it| text.contains(&it.text));
    let Some(text) = value.as_str().filter(hides) else { return format!("{field} == {}", literal(value)) };
    let regex = sample.stand_ins.iter().fold(escaped(text), |regex, it| {
        let any = if it.is_token { r"[\w+\/=.-]{" } else { ".{1," };
        regex.replace(&escaped(&it.text), &format!("{any}{}}}", it.text.len()))
    });
    format!("{field} matches /^{regex}$/s")
}

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        _ if r"\.+*?()|[]{}^$/".contains(c) => format!("\\{c}"),
        ' '..='~' => c.to_string(),
        _ => c.escape_unicode().to_string(),
    };
    text.chars().map(escape).collect()
}

/// Visits each value, with the name that a condition gives it.
fn leaves(field: &str, value: &Value, visit: &mut impl FnMut(&str, &Value)) {
    let is_name = |key: &str| {
        !key.is_empty()
            && key != "length"
            && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    match value {
        Value::Null => {}
        Value::Array(items) => {
            (0..).zip(items).for_each(|(at, item): (usize, _)| leaves(&format!("{field}.{at}"), item, visit))
        }
        Value::Object(members) => {
            for (key, member) in members {
                leaves(
                    &format!("{field}.{}", if is_name(key) { key.clone() } else { literal(&json!(key)) }),
                    member,
                    visit,
                );
            }
        }
        _ => visit(field, value),
    }
}

/// JSON in ASCII, so that a reviewer sees every character.
fn literal(value: &Value) -> String {
    let escaped = |c: char| match c {
        ' '..='~' => c.to_string(),
        _ => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
    };
    value.to_string().chars().map(escaped).collect()
}
