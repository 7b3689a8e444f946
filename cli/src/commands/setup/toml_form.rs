//! Lets a TOML file be edited as JSON. Only what has changed is written back, so its comments and layout stay.

use anyhow::{Context, Result};
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table, TableLike};

pub(super) struct TomlForm {
    tree: DocumentMut,
    pub json: Value,
}

impl TomlForm {
    /// No error quotes the text, which may hold a secret.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let both = text.parse().ok().zip(toml::from_str(text).ok());
        both.map(|(tree, json)| Self { tree, json }).context("it is not valid TOML")
    }

    pub(super) fn updated(&self, json: &Value) -> String {
        let mut tree = self.tree.clone();
        json.as_object().into_iter().for_each(|members| update(tree.as_table_mut(), &self.json, members));
        tree.to_string()
    }
}

fn update(table: &mut dyn TableLike, old: &Value, new: &Map<String, Value>) {
    for key in old.as_object().into_iter().flat_map(Map::keys).filter(|&key| !new.contains_key(key)) {
        table.remove(key);
    }
    for (key, value) in new.iter().filter(|&(key, value)| old[key] != *value) {
        match (table.get_mut(key), value) {
            (Some(known), Value::Object(members)) if known.is_table_like() => {
                known.as_table_like_mut().into_iter().for_each(|inner| update(inner, &old[key], members));
            }
            (Some(Item::ArrayOfTables(tables)), Value::Array(items)) => {
                let kept = |item: &Value| {
                    tables.get(old[key].as_array()?.iter().position(|it| it == item)?).cloned()
                };
                *tables =
                    items.iter().filter_map(|it| kept(it).or_else(|| item(it).into_table().ok())).collect();
            }
            _ => drop(table.insert(key, item(value))),
        }
    }
}

fn item(value: &Value) -> Item {
    match value {
        Value::Null => Item::None,
        Value::Bool(flag) => toml_edit::value(*flag),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => toml_edit::value(whole),
            None => toml_edit::value(number.as_f64().unwrap_or_default()),
        },
        Value::String(text) => toml_edit::value(text),
        Value::Array(items) if items.first().is_some_and(Value::is_object) => {
            Item::ArrayOfTables(items.iter().filter_map(|it| item(it).into_table().ok()).collect())
        }
        Value::Array(items) => toml_edit::value(toml_edit::Array::from_iter(
            items.iter().filter_map(|it| item(it).into_value().ok()),
        )),
        Value::Object(members) => {
            let mut table = Table::from_iter(members.iter().map(|(key, member)| (key, item(member))));
            table.set_implicit(true);
            Item::Table(table)
        }
    }
}
