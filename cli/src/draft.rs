//! Writes the narrowest exception that lets a stopped call through, and a test of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ravelin_engine::{Effect, Finding, Policy};
use ravelin_hosts::escape;
use ravelin_runtime::Stopped;
use serde_json::{Map, Value, json};

const FILE: &str = "exceptions.rvl";
const HEADER: &str = "pack exceptions \"1.0.0\" language 1\n";

/// `path` is that of the policy in force.
pub(crate) fn exception(stopped: &Stopped, policy: &Policy, path: Option<PathBuf>) -> Result<String> {
    let args = serde_json::from_str(&stopped.args).ok().filter(|_| !stopped.args.contains("[REDACTED]"));
    let args: Map<String, Value> = args.context(
        "the call held a secret, which is not kept; take it out of the call, or write the exception by hand",
    )?;
    let stopping = stopped.findings.iter().filter(|finding| finding.action >= Effect::Ask);
    let mut exceptions = BTreeSet::new();
    for finding in stopping {
        ensure!(
            policy.rule_named(&finding.rule).is_some(),
            "`{}` is no rule of this policy",
            escape::line(&finding.rule)
        );
        let when = condition(stopped, &args, finding).join(" and ");
        exceptions.insert(format!(
            "except {} {{\nwhen {when}\nreason \"Say why this call is safe\"\n}}\n\n",
            finding.rule
        ));
    }
    let mut event = json!({"kind": "tool_call", "tool": stopped.tool, "args": args});
    let labels = (!stopped.labels.is_empty()).then(|| ("labels", json!(stopped.labels)));
    let fields = [("cwd", &stopped.cwd), ("server", &stopped.server), ("agent", &stopped.agent)];
    let fields = fields.into_iter().filter_map(|(name, value)| Some((name, json!(value.as_ref()?))));
    fields.chain(labels).for_each(|(name, value)| event[name] = value);
    let action =
        if stopped.findings.iter().any(|finding| finding.action == Effect::Warn) { "warn" } else { "allow" };
    let name = json!(format!("the call {} is let through", stopped.code()));
    let text = format!(
        "{HEADER}\n{}test {name} {{\n{} => {action}\n}}\n",
        String::from_iter(exceptions),
        literal(&event)
    );
    let text = ravelin_engine::format(&text).ok().context("this call cannot be written as a rule")?;
    let body = text.trim_start_matches(HEADER);
    let shown = |path: &Path| escape::line(&path.display().to_string());
    Ok(match path.map(|path| if path.is_dir() { path.join(FILE) } else { path }) {
        Some(file) if file.exists() => format!("# Add this to {}\n{body}", shown(&file)),
        Some(file) => format!("# Save this as {}\n{text}", shown(&file)),
        None => {
            let folder = ravelin_runtime::default_policy().context("there is no home folder")?;
            format!("# Save this as {}\n{HEADER}\nimport std\n{body}", shown(&folder.join(FILE)))
        }
    })
}

/// Holds for this tool, in this folder, with the very argument that the finding is about.
fn condition(stopped: &Stopped, args: &Map<String, Value>, finding: &Finding) -> Vec<String> {
    let equal = |field: &str, value: &Value| format!("{field} == {}", literal(value));
    let named =
        [("tool", Some(&stopped.tool)), ("cwd", stopped.cwd.as_ref()), ("agent", stopped.agent.as_ref())];
    let mut tests =
        Vec::from_iter(named.into_iter().filter_map(|(field, value)| Some(equal(field, &json!(value?)))));
    let root = json!({"args": args});
    let argument = finding.field.as_ref().and_then(|field| {
        Some((
            field,
            root.pointer(&format!("/{}", field.replace('.', "/"))).filter(|value| value.is_string())?,
        ))
    });
    match argument {
        // `any match` sees only the finding's own item, so that its neighbours in a list are not excused with it.
        Some((field, value)) if field.matches('.').count() > 1 => {
            tests.extend([equal(field, value), format!("any match /./s in {field} (length > 0)")]);
        }
        Some((field, value)) => tests.push(equal(field, value)),
        None => leaves("args", &root["args"], &mut |field, value| tests.push(equal(field, value))),
    }
    tests
}

/// Visits each value that a condition can name.
fn leaves(field: &str, value: &Value, visit: &mut impl FnMut(&str, &Value)) {
    let is_name = |key: &&String| key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    match value {
        Value::Null => {}
        Value::Array(items) => {
            (0..).zip(items).for_each(|(at, item): (usize, _)| leaves(&format!("{field}.{at}"), item, visit))
        }
        Value::Object(members) => {
            members
                .keys()
                .filter(is_name)
                .for_each(|key| leaves(&format!("{field}.{key}"), &members[key], visit));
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
