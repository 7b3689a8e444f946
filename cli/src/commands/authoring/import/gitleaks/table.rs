//! A TOML table as gitleaks reads it: keys in any case, and one value where a list may stand.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use toml::Value;

/// Each key is taken out as it is read, so that what is left is unknown.
pub(super) struct Table(BTreeMap<String, (String, Value)>);

impl Table {
    pub(super) fn new(value: Value) -> Result<Self> {
        let Value::Table(members) = value else { bail!("it is not a table") };
        let mut table = BTreeMap::new();
        for (key, value) in members {
            ensure!(
                table.insert(key.to_lowercase(), (key.clone(), value)).is_none(),
                "`{key}` is given twice"
            );
        }
        Ok(Self(table))
    }

    pub(super) fn take(&mut self, key: &str) -> Option<Value> {
        self.0.remove(&key.to_lowercase()).map(|(_, value)| value)
    }

    pub(super) fn items(&mut self, key: &str) -> Vec<Value> {
        match self.take(key) {
            Some(Value::Array(items)) => items,
            one => one.into_iter().collect(),
        }
    }

    /// Empty if absent.
    pub(super) fn text(&mut self, key: &str) -> Result<String> {
        self.take(key).map_or(Ok(String::new()), |value| text(key, value))
    }

    pub(super) fn texts(&mut self, key: &str) -> Result<Vec<String>> {
        self.items(key).into_iter().map(|item| text(key, item)).collect()
    }

    /// 0 if absent.
    pub(super) fn number(&mut self, key: &str) -> Result<f64> {
        let number = match self.take(key) {
            None => Some(0.0),
            Some(Value::Integer(number)) => Some(number as f64),
            Some(Value::Float(number)) => Some(number),
            Some(Value::String(digits)) => digits.parse().ok(),
            Some(_) => None,
        };
        let number = number.filter(|number| number.is_finite() && *number >= 0.0);
        number.with_context(|| format!("`{key}` is not a number from 0 up"))
    }

    pub(super) fn unread(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(|(key, _)| key.as_str())
    }
}

fn text(key: &str, value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Integer(number) => Ok(number.to_string()),
        other => bail!("`{key}` holds a value of type {}, not text", other.type_str()),
    }
}
