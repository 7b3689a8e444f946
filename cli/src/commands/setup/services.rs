//! The judge and telemetry, in Ravelin's own `config.toml`, which all hosts share.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use ravelin_runtime::Settings;
use toml_edit::{DocumentMut, Item, TableLike, Value};

use super::disk::digest;
use super::document::split_mark;

const TABLES: [&str; 2] = ["judge", "telemetry"];

// What is not given stays as it is.
#[derive(Args)]
pub(super) struct Services {
    /// The judge: the base URL of a chat endpoint, `enkrypt` or `off`
    #[arg(long, value_name = "URL|enkrypt|off")]
    pub judge: Option<String>,
    /// The chat endpoint's model
    #[arg(long, value_name = "NAME")]
    pub judge_model: Option<String>,
    /// The name of the environment variable that holds the judge's key
    #[arg(long, value_name = "NAME")]
    pub judge_key_variable: Option<String>,
    /// OpenTelemetry: a collector's URL, `on` or `off`
    #[arg(long, value_name = "URL|on|off")]
    pub telemetry: Option<String>,
    /// How to talk to the collector
    #[arg(long, value_name = "PROTOCOL", value_parser = ["http/protobuf", "grpc"])]
    pub telemetry_protocol: Option<String>,
}

impl Services {
    pub(super) fn apply(&self, text: &str) -> Result<String> {
        let mut file = parse(text)?;
        match self.judge.as_deref().map(str::trim) {
            None => {}
            Some(off) if off.eq_ignore_ascii_case("off") => drop(file.remove("judge")),
            Some(judge) => {
                let (is_enkrypt, old) = (judge.eq_ignore_ascii_case("enkrypt"), table(&mut file, "judge")?);
                // One service's key must not be sent to another.
                if is_enkrypt != (old.get("backend").and_then(Item::as_str) == Some("enkrypt"))
                    || !is_enkrypt && old.get("endpoint").and_then(Item::as_str) != Some(judge)
                {
                    ["backend", "endpoint", "key_variable"].into_iter().for_each(|key| drop(old.remove(key)));
                }
                set(
                    old,
                    if is_enkrypt { "backend" } else { "endpoint" },
                    if is_enkrypt { "enkrypt" } else { judge },
                );
            }
        }
        match self.telemetry.as_deref().map(str::trim) {
            None => {}
            Some(off) if off.eq_ignore_ascii_case("off") => {
                let old = file.get_mut("telemetry").and_then(Item::as_table_like_mut);
                old.into_iter().for_each(|old| set(old, "enabled", false));
            }
            Some(on) if on.eq_ignore_ascii_case("on") => set(table(&mut file, "telemetry")?, "enabled", true),
            Some(collector) => {
                let is_web =
                    url::Url::parse(collector).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
                ensure!(is_web, "--telemetry takes `on`, `off`, or an http:// or https:// URL");
                set(table(&mut file, "telemetry")?, "enabled", true);
                set(table(&mut file, "telemetry")?, "endpoint", collector);
            }
        }
        for (name, key, value) in [
            ("judge", "model", &self.judge_model),
            ("judge", "key_variable", &self.judge_key_variable),
            ("telemetry", "protocol", &self.telemetry_protocol),
        ] {
            if let Some(value) = value {
                set(table(&mut file, name)?, key, value.trim());
            }
        }
        laid_out_as(text, &file)
    }
}

/// The parser's own message would quote the line, which may hold a token.
pub(super) fn parse(text: &str) -> Result<DocumentMut> {
    let text = split_mark(text).1;
    text.parse().map_err(|error: toml_edit::TomlError| {
        let line = error.span().map_or(1, |span| ravelin_engine::Lines::new(text).number(span.start));
        anyhow!("it is not valid TOML: line {line}: {}", error.message())
    })
}

pub(super) fn settings(text: &str) -> Result<Settings> {
    toml::from_str(split_mark(text).1).map_err(|error| anyhow!("{}", error.message()))
}

pub(super) fn key_variable(text: &str) -> Option<String> {
    parse(text).ok()?.get("judge")?.get("key_variable")?.as_str().map(String::from)
}

/// A digest of each table that setup may write, by which to tell later whether the user has changed it.
pub(super) fn fingerprints(text: &str) -> Result<BTreeMap<String, String>> {
    let file = parse(text)?;
    let fingerprint = |name| digest(file.get(name).map(Item::to_string).unwrap_or_default().trim());
    Ok(TABLES.into_iter().map(|name| (name.to_owned(), fingerprint(name))).collect())
}

/// Puts back from `original` each table that is still as it was `written`.
pub(super) fn restore(text: &str, original: &str, written: &BTreeMap<String, String>) -> Result<String> {
    let (mut file, mut old) = (parse(text)?, parse(original)?);
    let (now, then) = (fingerprints(text)?, fingerprints(original)?);
    for name in TABLES {
        if now.get(name) == written.get(name) && now.get(name) != then.get(name) {
            match old.remove(name) {
                Some(table) => file.insert(name, table),
                None => file.remove(name),
            };
        }
    }
    laid_out_as(text, &file)
}

fn table<'f>(file: &'f mut DocumentMut, name: &str) -> Result<&'f mut dyn TableLike> {
    let item = file.entry(name).or_insert_with(toml_edit::table);
    item.as_table_like_mut().with_context(|| format!("`{name}` is not a table"))
}

/// Keeps the comments around an old value.
fn set(table: &mut dyn TableLike, key: &str, value: impl Into<Value>) {
    let mut value = value.into();
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            value.decor_mut().clone_from(old.decor());
            *old = value;
        }
        None => drop(table.insert(key, Item::Value(value))),
    }
}

/// `toml_edit` keeps neither a byte-order mark nor CRLF.
fn laid_out_as(old: &str, file: &DocumentMut) -> Result<String> {
    let text = file.to_string();
    if text == parse(old)?.to_string() {
        return Ok(old.to_owned());
    }
    let text = if old.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text };
    Ok([split_mark(old).0, &text].concat())
}
