//! Faults in rule files as GitHub shows them: SARIF for code scanning, and annotations for Actions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::diagnostics::Described;
use super::escape;

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(crate) fn sarif(faults: &[Described]) -> Value {
    let kinds: BTreeMap<_, _> = faults.iter().map(|fault| (&fault.code, fault.severity)).collect();
    let rule = |(code, severity): (&&String, &&str)| {
        let words = code.trim_start_matches("ravelin::").replace('_', " ");
        json!({
            "id": code,
            "shortDescription": {"text": format!("Rule file: {words}")},
            "fullDescription": {"text": format!("`ravelin lint` gives the {severity} {code} for a rule file.")},
            "help": {"text": "The message says how to mend it. Ravelin's docs/language.md explains each code."},
            "defaultConfiguration": {"level": severity},
            "properties": {"security-severity": if *severity == "error" { "7.0" } else { "4.0" }},
        })
    };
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
                "artifactLocation": {"uri": utf8_percent_encode(&in_repository(&at.file), IN_PATH).to_string()},
                "region": {"startLine": at.line, "startColumn": at.column, "endLine": at.end_line, "endColumn": at.end_column},
            }}],
            "partialFingerprints": {"primaryLocationLineHash": format!("{hash}:{number}")},
        })
    };
    let driver = json!({"name": "Ravelin", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(kinds.iter().map(rule))});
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

/// The file's real path from the top of its repository, or else from the working directory.
fn in_repository(file: &str) -> String {
    let real = fs::canonicalize(file).unwrap_or_else(|_| PathBuf::from(file));
    let top = real.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned);
    let base = top.or_else(|| env::current_dir().and_then(fs::canonicalize).ok()).unwrap_or_default();
    real.strip_prefix(base).unwrap_or(&real).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
