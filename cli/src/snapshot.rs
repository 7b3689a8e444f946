//! A corpus's verdicts as sorted text, one row a line. It holds ids and rules, and none of the events' text.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;
use std::{fs, iter};

use anyhow::{Context, Result, bail};
use ravelin_engine::{Effect, Finding, Verdict};
use ravelin_runtime::Mask;
use serde::Serialize;

use crate::corpus::Row;
use crate::files;
use crate::render::{counted, escape};

const HEADER: &str = "# Ravelin verdict snapshot, format 1";

#[derive(Serialize)]
pub(crate) struct Snapshot {
    /// Lines of the file that the verdicts no longer give, and the other way round.
    removed: Vec<String>,
    added: Vec<String>,
    written: bool,
}

impl Snapshot {
    /// Compares the verdicts' [lines](line) with the file at `path`. It writes them there if there is none yet, or on `update`.
    pub(crate) fn check(path: &Path, mut lines: Vec<String>, mask: Mask, update: bool) -> Result<Self> {
        lines.sort();
        let stored = read(path)?;
        let mut surplus: BTreeMap<&str, isize> = BTreeMap::new();
        lines.iter().for_each(|line| *surplus.entry(line).or_default() += 1);
        stored.iter().flatten().for_each(|line| *surplus.entry(line).or_default() -= 1);
        let with_sign = |sign| {
            surplus
                .iter()
                .filter(|(_, count)| count.signum() == sign)
                .map(|(&line, _)| mask.apply(line))
                .collect()
        };
        let mut snapshot = Self { removed: with_sign(-1), added: with_sign(1), written: false };
        if stored.is_none() || (update && snapshot.is_stale()) {
            files::replace(
                path,
                &iter::once(HEADER)
                    .chain(lines.iter().map(String::as_str))
                    .map(|line| format!("{line}\n"))
                    .collect::<String>(),
            )?;
            snapshot.written = true;
        }
        snapshot.added.retain(|_| stored.is_some());
        Ok(snapshot)
    }

    pub(crate) fn is_stale(&self) -> bool {
        !self.written && (!self.removed.is_empty() || !self.added.is_empty())
    }

    pub(crate) fn write(&self, out: &mut impl Write, path: &Path) -> io::Result<()> {
        let mut changed: Vec<_> =
            iter::repeat('-').zip(&self.removed).chain(iter::repeat('+').zip(&self.added)).collect();
        changed.sort_by_key(|(_, line)| line.split(": ").next());
        changed.iter().try_for_each(|(sign, line)| writeln!(out, "{sign} {}", escape::line(line)))?;
        let state = match (self.written, changed.len()) {
            (true, _) => "written".to_owned(),
            (false, 0) => "is current".to_owned(),
            (false, count) => format!("differs in {}; accept them with --update", counted(count, "line")),
        };
        writeln!(out, "snapshot {} {state}", escape::line(&path.display().to_string()))
    }
}

pub(crate) fn line(row: &Row, verdict: &Verdict, mask: Mask) -> String {
    // What is redacted is part of the verdict.
    let describe = |finding: &Finding| match finding.span {
        _ if finding.shadow => format!(" {}(shadow)", finding.rule),
        Some([start, end]) if finding.action == Effect::Redact => format!(" {}@{start}..{end}", finding.rule),
        _ => format!(" {}", finding.rule),
    };
    let rules: BTreeSet<_> = verdict.findings.iter().map(describe).collect();
    let fault = row.fault(verdict).map(|fault| format!(" WRONG: {fault}")).unwrap_or_default();
    format!(
        "{}: {}{}{fault}",
        escape::line(mask.apply(&row.name()).trim()),
        verdict.action,
        String::from_iter(rules)
    )
}

fn read(path: &Path) -> Result<Option<Vec<String>>> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let mut lines = text
        .trim_start_matches('\u{feff}')
        .split(['\r', '\n'])
        .map(str::trim)
        .filter(|line| !line.is_empty());
    match lines.next() {
        Some(HEADER) | None => Ok(Some(lines.map(String::from).collect())),
        // It may be another file named by mistake, which `--update` must not destroy.
        Some(_) => bail!(
            "{} is not a snapshot that this Ravelin reads: its first line is not `{HEADER}`",
            path.display()
        ),
    }
}
