//! Reads the rows of a corpus one at a time: from JSON Lines of rows, or from the files that a collector writes.

use std::collections::{HashSet, VecDeque};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use ravelin_engine::limits;
use ravelin_runtime::{Line, Mask};
use serde_json::Value;
use walkdir::WalkDir;

use super::Row;
use crate::input;

/// A row holds its event, and may repeat the text in `keeps`.
const ROW_BYTES: usize = 3 * limits::EVENT_BYTES;
const LONGEST_PROBLEM: usize = 300;
const ROWS_BETWEEN_PROGRESS: usize = 500;
/// A batch is shipped again if its answer was lost, and the copy comes within this many rows.
const IDS_KEPT: usize = 1 << 15;

/// Visits every row in order, or fails with the place of the first that cannot be read. A folder stands for its files in
/// order of name. `agent` is for events that name none.
pub(crate) fn each(
    paths: &[PathBuf],
    agent: Option<&String>,
    mut visit: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let (progress, mut count) = (ProgressBar::new_spinner(), 0);
    let (mut seen, mut order) = (HashSet::new(), VecDeque::new());
    for path in paths {
        let before = count;
        for file in files(path)? {
            rows_in(&file, &mut |mut row| {
                count += 1;
                if count % ROWS_BETWEEN_PROGRESS == 0 {
                    progress.set_message(format!("{count} rows"));
                }
                if row.recorded.is_some() {
                    if !seen.insert(row.name()) {
                        return Ok(());
                    }
                    order.push_back(row.name());
                    if let Some(oldest) = (order.len() > IDS_KEPT).then(|| order.pop_front()).flatten() {
                        seen.remove(&oldest);
                    }
                }
                row.event.agent = row.event.agent.or(agent.cloned());
                visit(row)
            })?;
        }
        ensure!(count > before, "{} has no rows", input::describe(path));
    }
    progress.finish_and_clear();
    Ok(())
}

fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let entries =
        WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown);
    let entries = entries.collect::<Result<Vec<_>, _>>()?.into_iter();
    Ok(entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect())
}

fn rows_in(path: &Path, visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
    let (mut reader, mut bytes) = (BufReader::new(input::open(path)?), Vec::new());
    let file: Rc<str> = input::describe(path).into();
    for line in 1.. {
        bytes.clear();
        let place = || format!("{file}:{line}");
        if reader.by_ref().take(ROW_BYTES as u64 + 1).read_until(b'\n', &mut bytes).with_context(place)? == 0
        {
            break;
        }
        ensure!(bytes.len() <= ROW_BYTES, "{}: the row is over the limit of 48 MiB", place());
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        if let Some(problem) = Line::wrong_form(json) {
            bail!("{}: {problem}", place());
        }
        let unreadable = |error| anyhow!("{}: {}", place(), problem(&error));
        let mut take = |json: &[u8]| {
            let mut row: Row = serde_json::from_slice(json).map_err(unreadable)?;
            let is_known = row.recorded.as_ref().is_none_or(|recorded| recorded.is_of_this_format());
            ensure!(is_known, "{}: it was recorded in a format that this Ravelin does not read", place());
            row.id = if row.id.is_null() { format!("line {line}").into() } else { row.id };
            visit(Row { file: file.clone(), line, ..row })
        };
        if is_export(json) {
            shipped_rows(&serde_json::from_slice(json).map_err(unreadable)?)
                .try_for_each(|row| take(row.as_bytes()))?;
        } else if !json.is_empty() {
            take(json)?;
        }
    }
    Ok(())
}

/// Whether the line is an OTLP request in JSON.
fn is_export(json: &[u8]) -> bool {
    let first_key = json.get(1..).unwrap_or_default().trim_ascii_start();
    ["\"resourceLogs\"", "\"resourceSpans\"", "\"resourceMetrics\""]
        .iter()
        .any(|key| first_key.starts_with(key.as_bytes()))
}

/// A collector's file holds other log records too.
fn shipped_rows(export: &Value) -> impl Iterator<Item = &str> {
    fn items<'v>(value: &'v Value, key: &str) -> impl Iterator<Item = &'v Value> + use<'v> {
        value[key].as_array().into_iter().flatten()
    }
    let records = items(export, "resourceLogs")
        .flat_map(|it| items(it, "scopeLogs"))
        .flat_map(|it| items(it, "logRecords"));
    let bodies = records.filter_map(|record| record["body"]["stringValue"].as_str());
    bodies.filter(|body| {
        body.starts_with('{') && ["\"event\":", "\"recorded\":"].iter().all(|key| body.contains(key))
    })
}

fn problem(error: &serde_json::Error) -> String {
    let message = Mask::default().apply(&error.to_string().replace(" at line 1 column ", " at column "));
    message[..message.floor_char_boundary(LONGEST_PROBLEM)].to_owned()
}
