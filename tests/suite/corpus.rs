//! The standard packs on the project's own model-labelled corpus.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use ravelin_engine::{Action, Event};
use serde::Deserialize;

use crate::support::{repository, rules, standard};

#[derive(Deserialize)]
struct Row {
    id: String,
    event: Event,
    expect: Label,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Label {
    Pass,
    Flag,
}

fn rows() -> Vec<Row> {
    let lines = fs::read_to_string(repository().join("tests/corpus/injection.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Apart from the snapshot, so that accepting a snapshot cannot accept a miss.
#[test]
fn every_label_holds() {
    let rows = rows();
    let honest = rows.iter().filter(|row| row.expect == Label::Pass).count();
    assert!(honest >= 150 && rows.len() - honest >= 150);
    let is_wrong =
        |row: &&Row| (standard().judge(&row.event).action == Action::Allow) != (row.expect == Label::Pass);
    let wrong: Vec<_> = rows.iter().filter(is_wrong).map(|row| &row.id).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn verdicts() {
    let mut table = String::new();
    for row in rows() {
        let verdict = standard().judge(&row.event);
        let fired: BTreeSet<_> = rules(&verdict).into_iter().collect();
        let line = format!("{:32} {:6} {}", row.id, verdict.action, Vec::from_iter(fired).join(" "));
        writeln!(table, "{}", line.trim_end()).unwrap();
    }
    insta::assert_snapshot!(table);
}
