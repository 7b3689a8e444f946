//! Finds the plugin's config in a file, and reads it with errors that name a place and never a value.

use anyhow::{Context, Result, anyhow, bail, ensure};
use ravelin_runtime::Mask;
use serde_json::{Map, Value};

pub(super) const HIDDEN: &str = "[REDACTED]";
const ENTRY: &str = "/plugins/entries/clawpatrol";
const KEYS: [&str; 2] = ["/apiKey", "/skillScanning/openaiApiKey"];
/// `openclaw.json` has a `telemetry` of its own, so that one tells nothing.
const TELLING_KEYS: [&str; 4] = ["apiKey", "guardrails", "fileScanning", "skillScanning"];
/// Anything shorter is a stand-in, and may be part of any word.
const SHORTEST_KEY: usize = 8;

/// An object whose keys are taken out as they are read, so that what is left is unknown.
#[derive(Default)]
pub(super) struct Table {
    pub path: String,
    entries: Map<String, Value>,
}

/// The plugin's config, with every secret in it hidden.
pub(super) fn read(text: &str) -> Result<Table> {
    let text = text.trim_start_matches('\u{feff}');
    let mut file: Value = jsonc_parser::parse_to_serde_value(text, &Default::default())
        .map_err(|error| anyhow!("it is not JSON5: {error}"))?;
    let top = file.as_object().context("it is not a JSON object")?;
    let is_alone =
        TELLING_KEYS.iter().any(|key| top.contains_key(*key)) || top.keys().all(|key| key == "telemetry");
    let mut config = match file.pointer_mut(ENTRY) {
        Some(Value::Object(entry)) => entry.remove("config").unwrap_or_default(),
        None if is_alone => file,
        _ => bail!("it has no `plugins.entries.clawpatrol`, and is not that plugin's config"),
    };
    let keys = KEYS.iter().filter_map(|key| config.pointer(key)?.as_str());
    let keys = Vec::from_iter(keys.filter(|key| key.len() >= SHORTEST_KEY).map(String::from));
    hide(&mut config, &keys);
    Table::new(String::new(), config)
}

/// A key may also have been pasted into a keyword or a policy's text.
fn hide(value: &mut Value, keys: &[String]) {
    let hidden = |text: &str| {
        Mask::default().apply(&keys.iter().fold(text.to_owned(), |text, key| text.replace(key, HIDDEN)))
    };
    match value {
        Value::String(text) => *text = hidden(text),
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, keys)),
        Value::Object(object) => {
            object.values_mut().for_each(|item| hide(item, keys));
            *object = std::mem::take(object).into_iter().map(|(key, item)| (hidden(&key), item)).collect();
        }
        _ => {}
    }
}

impl Table {
    fn new(path: String, value: Value) -> Result<Self> {
        let entries = match value {
            Value::Object(entries) => entries,
            Value::Null => Map::new(),
            _ => bail!("`{}` must be an object", if path.is_empty() { "config" } else { &path }),
        };
        let table = Self { path, entries };
        let include = table.place("$include");
        ensure!(
            !table.entries.contains_key("$include"),
            "`{include}` is not followed; put its content in its place"
        );
        Ok(table)
    }

    pub(super) fn place(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    /// An absent one is empty.
    pub(super) fn table(&mut self, key: &str) -> Result<Self> {
        Self::new(self.place(key), self.entries.remove(key).unwrap_or_default())
    }

    pub(super) fn keys(&self) -> Vec<String> {
        self.entries.keys().cloned().collect()
    }

    pub(super) fn has(&mut self, key: &str) -> bool {
        self.entries.remove(key).is_some_and(|value| !value.is_null() && value != "")
    }

    pub(super) fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        self.take(key, "true or false", Value::as_bool)
    }

    pub(super) fn count(&mut self, key: &str) -> Result<Option<u32>> {
        let whole = |number: &f64| number.fract() == 0.0 && (1.0..=u32::MAX.into()).contains(number);
        self.take(key, "a whole number above 0", |value| {
            value.as_f64().filter(whole).map(|number| number as u32)
        })
    }

    /// A blank one counts as absent.
    pub(super) fn text(&mut self, key: &str) -> Result<Option<String>> {
        Ok(self.take(key, "a string", trimmed)?.filter(|text| !text.is_empty()))
    }

    pub(super) fn texts(&mut self, key: &str) -> Result<Vec<String>> {
        let texts: Option<Vec<_>> =
            self.take(key, "a list of strings", |value| value.as_array()?.iter().map(trimmed).collect())?;
        Ok(texts.into_iter().flatten().filter(|text| !text.is_empty()).collect())
    }

    fn take<T>(&mut self, key: &str, kind: &str, read: impl Fn(&Value) -> Option<T>) -> Result<Option<T>> {
        let value = self.entries.remove(key).filter(|value| !value.is_null());
        value
            .map(|value| read(&value).with_context(|| format!("`{}` must be {kind}", self.place(key))))
            .transpose()
    }
}

fn trimmed(value: &Value) -> Option<String> {
    value.as_str().map(|text| text.trim().to_owned())
}
