//! `ravelin install-gate`, the command of OpenClaw's `security.installPolicy`.

use std::io::{self, Read};
use std::path::PathBuf;
use std::{fs, iter};

use anyhow::{Context, Result, ensure};
use ravelin_runtime::{Effect, Error, Guard, Mask, ScanFinding, Scanner, SkillReport, SkillVerdict, State};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::escape;

const PROTOCOL: u32 = 1;
const LONGEST_REQUEST: u64 = 1 << 20;
/// The host lets nobody approve a warning that takes over 4,000 characters to show.
const MOST_FINDINGS: usize = 8;
const LONGEST_FILE_NAME: usize = 120;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    protocol_version: u32,
    source_path: PathBuf,
}

/// Answers the request on standard input, with the guard that `open` gives. Any failure blocks the install.
pub fn answer(open: impl FnOnce() -> Result<Guard, Error>) -> Value {
    let mut answer = scan(open).map(|report| decide(&report)).unwrap_or_else(|error| {
        let reason = Mask::default().apply(&format!("Ravelin could not scan it: {error:#}"));
        json!({"decision": "block", "reason": escape::line(&reason)})
    });
    answer["protocolVersion"] = PROTOCOL.into();
    answer
}

fn scan(open: impl FnOnce() -> Result<Guard, Error>) -> Result<SkillReport> {
    let Request { protocol_version, source_path } =
        serde_json::from_reader(io::stdin().lock().take(LONGEST_REQUEST))
            .context("the request is not a JSON object of at most 1 MiB in the host's form")?;
    ensure!(
        protocol_version == PROTOCOL,
        "the request is of protocol {protocol_version}, and not {PROTOCOL}"
    );
    // What is not installed yet must leave no lasting alert.
    let guard = open()?.with_state(State::in_memory());
    let Some(name) = source_path.file_name().filter(|_| source_path.is_file()) else {
        return Ok(Scanner::new(&guard).scan_skill(&source_path)?);
    };
    // A plugin may be one file, whose neighbours are no part of it.
    let folder = tempfile::tempdir()?;
    fs::copy(&source_path, folder.path().join(name))?;
    Ok(Scanner::new(&guard).scan_skill(folder.path())?)
}

fn decide(SkillReport { verdict, findings, .. }: &SkillReport) -> Value {
    let decision = match verdict {
        SkillVerdict::Safe => return json!({"decision": "allow"}),
        SkillVerdict::Suspicious => "warn",
        SkillVerdict::Malicious => "block",
    };
    let strictest = findings.first().map(|finding| format!("{} ({})", finding.message, finding.rule));
    let reason =
        Vec::from_iter(iter::once(format!("Ravelin finds it {verdict}")).chain(strictest)).join(": ");
    let flags = findings.iter().filter(|finding| finding.action > Effect::Note).take(MOST_FINDINGS);
    json!({"decision": decision, "reason": reason, "findings": Value::from_iter(flags.map(shown))})
}

/// Without the evidence, since it may be the agent that is installing.
fn shown(ScanFinding { rule, action, message, file, line, .. }: &ScanFinding) -> Value {
    let severity = if *action == Effect::Block { "critical" } else { "warn" };
    let file = escape::line(&file[..file.floor_char_boundary(LONGEST_FILE_NAME)]);
    json!({"ruleId": rule, "severity": severity, "message": message, "file": file, "line": line})
}
