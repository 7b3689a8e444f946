//! Faults in rule files and skills, and changes to a policy, as GitHub shows them: SARIF for code scanning, and annotations for Actions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ravelin_runtime::{Effect, ScanFinding, Severity, SkillReport};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::diagnostics::{Described, Location};
use super::escape;

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
/// What GitHub accepts, in characters.
const LONGEST_DESCRIPTION: usize = 1024;

pub(crate) fn sarif(faults: &[Described]) -> Value {
    let kinds: BTreeMap<_, _> = faults.iter().map(|fault| (&fault.code, fault.severity)).collect();
    let rule = |(code, severity): (&&String, &&str)| {
        let words = code.trim_start_matches("ravelin::").replace('_', " ");
        json!({
            "id": code,
            "shortDescription": {"text": format!("Rule file: {words}")},
            "fullDescription": {"text": format!("`ravelin lint` gives the {severity} {code} for a rule file.")},
            "help": {"text": "The message says how to fix it. Ravelin's docs/language.md explains each code."},
            "defaultConfiguration": {"level": severity},
            "properties": {"security-severity": if *severity == "error" { "7.0" } else { "4.0" }},
        })
    };
    log(kinds.iter().map(rule).collect(), faults, in_repository)
}

/// A declaration that is gone has no line in the new files, so it is shown at their `start`.
#[cfg(feature = "authoring")]
pub(crate) fn changes_sarif(report: &super::changes::Report, start: &Location) -> Value {
    use ravelin_engine::Shift;

    use super::changes::{Placed, outcome, quoted, witnesses};

    let level = |effect| if effect < Shift::Tightens { "error" } else { "note" };
    let rule = |effect: Shift| {
        let description = json!({"text": format!("Policy change: {effect}")});
        json!({
            "id": format!("ravelin::{effect}"),
            "shortDescription": description,
            "fullDescription": description,
            "help": {"text": "`ravelin diff` shows the change in full. Ravelin's docs/review.md explains each effect."},
            "defaultConfiguration": {"level": level(effect)},
            "properties": {"security-severity": if effect < Shift::Tightens { "7.0" } else { "0.1" }},
        })
    };
    let fault = |Placed { change, at }: &Placed| {
        let shown =
            witnesses(change).map(|(label, it)| format!("; {label} {} ({})", quoted(it), outcome(it)));
        Described {
            code: format!("ravelin::{}", change.effect),
            severity: level(change.effect),
            message: format!("{} {}", change.effect, change.rule),
            help: change.summary.clone() + &String::from_iter(shown),
            location: if change.is_removed { start } else { at }.clone(),
        }
    };
    let effects = std::collections::BTreeSet::from_iter(report.changes.iter().map(|it| it.change.effect));
    log(
        effects.into_iter().map(rule).collect(),
        &Vec::from_iter(report.changes.iter().map(fault)),
        in_repository,
    )
}

pub(crate) fn skills_sarif(skills: &[SkillReport]) -> Value {
    let level = |finding: &ScanFinding| match finding.action {
        Effect::Note => "note",
        Effect::Warn | Effect::Redact | Effect::Ask => "warning",
        Effect::Block => "error",
    };
    let rule = |finding: &ScanFinding| {
        let score = match finding.severity {
            Severity::Info => "0.1",
            Severity::Low => "2.0",
            Severity::Medium => "4.0",
            Severity::High => "7.0",
            Severity::Critical => "9.5",
        };
        let description =
            json!({"text": String::from_iter(finding.message.chars().take(LONGEST_DESCRIPTION))});
        json!({
            "id": finding.rule,
            "shortDescription": description,
            "fullDescription": description,
            "help": {"text": finding.remediation},
            "defaultConfiguration": {"level": level(finding)},
            "properties": {"security-severity": score, "tags": ["security", finding.category]},
        })
    };
    let fault = |(skill, finding): (&SkillReport, &ScanFinding)| {
        // A finding about a link points at the link, and not at where it leads.
        let (file, line) = (real(&skill.path).join(&finding.file).display().to_string(), finding.line);
        Described {
            code: finding.rule.clone(),
            severity: level(finding),
            message: finding.message.clone(),
            help: finding.remediation.clone(),
            location: Location { file, line, column: 1, end_line: line + 1, end_column: 1, span: [0; 2] },
        }
    };
    let findings = skills.iter().flat_map(|skill| skill.findings.iter().map(move |finding| (skill, finding)));
    let kinds: BTreeMap<_, _> = findings.clone().map(|(_, finding)| (&finding.rule, finding)).collect();
    log(kinds.into_values().map(rule).collect(), &Vec::from_iter(findings.map(fault)), |file| {
        from_top(file.as_ref())
    })
}

fn log(rules: Vec<Value>, faults: &[Described], place: fn(&str) -> String) -> Value {
    let mut seen: BTreeMap<String, usize> = BTreeMap::new();
    let result = |Described { code, severity, message, help, location: at }: &Described| {
        // It stays the same when lines are added above.
        let hash: String = Sha256::digest(format!("{code} {message}"))
            .iter()
            .take(8)
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let number = seen.entry(format!("{hash} {}", at.file)).and_modify(|number| *number += 1).or_insert(1);
        json!({
            "ruleId": code,
            "level": severity,
            "message": {"text": escape::line(&format!("{message}: {help}")).replace('[', "\\[").replace(']', "\\]")},
            "locations": [{"physicalLocation": {
                "artifactLocation": {"uri": utf8_percent_encode(&place(&at.file), IN_PATH).to_string()},
                "region": {"startLine": at.line, "startColumn": at.column, "endLine": at.end_line, "endColumn": at.end_column},
            }}],
            "partialFingerprints": {"primaryLocationLineHash": format!("{hash}:{number}")},
        })
    };
    let driver = json!({"name": "Ravelin", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": Vec::from_iter(faults.iter().map(result))}],
    })
}

pub(crate) fn annotation(Described { code, severity, message, help, location: at }: &Described) -> String {
    let data = |text: &str| escape::line(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"));
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    // GitHub takes columns only within one line.
    let columns = if at.line == at.end_line {
        format!(",col={},endColumn={}", at.column, at.end_column)
    } else {
        String::new()
    };
    let (file, title, text) =
        (property(&in_repository(&at.file)), property(code), data(&format!("{message}\n{help}")));
    format!(
        "::{severity} file={file},line={},endLine={}{columns},title={title}::{text}",
        at.line, at.end_line
    )
}

fn in_repository(file: &str) -> String {
    from_top(&real(file))
}

fn real(path: &str) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| PathBuf::from(path))
}

/// The path from the top of its repository, or else from the working directory.
fn from_top(real: &Path) -> String {
    let top = real.ancestors().skip(1).find(|folder| folder.join(".git").exists()).map(Path::to_owned);
    let base = top.or_else(|| env::current_dir().and_then(fs::canonicalize).ok()).unwrap_or_default();
    real.strip_prefix(base).unwrap_or(real).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
