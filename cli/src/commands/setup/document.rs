//! Edits a JSON or TOML file, and keeps its comments, order and layout.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use ravelin_hosts::agents::{Host, Syntax};
use serde_json::Value;

use super::toml_form::TomlForm;

pub(super) struct Document {
    toml: Option<TomlForm>,
    mark: &'static str,
    tree: CstRootNode,
    pub root: CstObject,
}

impl Document {
    /// An empty text stands for `{}`. No error quotes the text, which may hold a secret.
    pub(super) fn parse(file: &Path, text: &str, host: Host) -> Result<Self> {
        let is_json5 = host.agent().syntax == Syntax::Json5;
        let options = ParseOptions {
            allow_missing_commas: false,
            allow_loose_object_property_names: is_json5,
            allow_single_quoted_strings: is_json5,
            ..ParseOptions::default()
        };
        let (mark, text) = split_mark(text);
        let toml = is_toml(file).then(|| TomlForm::parse(text)).transpose()?;
        let json = toml.as_ref().map(|toml| toml.json.to_string());
        let tree =
            CstRootNode::parse(json.as_deref().unwrap_or(text), &options).context("it is not valid JSON")?;
        let root = tree.object_value_or_create().context("it is not a JSON object")?;
        Ok(Self { toml, mark, tree, root })
    }

    pub(super) fn value(&self) -> Value {
        self.root.to_serde_value().unwrap_or_default()
    }

    /// The object at `path`, which is made if need be.
    pub(super) fn object(&self, path: &[&str]) -> Result<CstObject> {
        path.iter().try_fold(self.root.clone(), |parent, name| {
            ensure_single(&parent, name)?;
            parent.object_value_or_create(name).with_context(|| format!("`{name}` is not an object"))
        })
    }

    /// Sets each value in `settings`, which is below `path`, and leaves its neighbours alone.
    pub(super) fn merge(&self, path: &[&str], settings: &Value) -> Result<()> {
        settings.as_object().into_iter().flatten().try_for_each(|(name, value)| match value {
            Value::Object(_) => self.merge(&[path, &[name]].concat(), value),
            _ => set(&self.object(path)?, name, value),
        })
    }

    pub(super) fn find(&self, path: &[&str]) -> Option<CstObjectProp> {
        let (name, parents) = path.split_last()?;
        parents.iter().try_fold(self.root.clone(), |parent, name| parent.object_value(name))?.get(name)
    }

    /// Removes what is at `path` if it is empty, and so on towards the root.
    pub(super) fn prune(&self, path: &[&str]) {
        for length in (1..=path.len()).rev() {
            if let Some(member) = self.find(&path[..length])
                && member.value().is_some_and(|value| is_bare(&value))
            {
                member.remove();
            }
        }
    }
}

impl fmt::Display for Document {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let text =
            self.toml.as_ref().map_or_else(|| self.tree.to_string(), |toml| toml.updated(&self.value()));
        write!(out, "{}{text}", self.mark)
    }
}

fn is_toml(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "toml")
}

/// Why `host` cannot read a `text` that parses here, and so runs none of its hooks.
pub(super) fn unreadable(file: &Path, text: &str, host: Host) -> Option<String> {
    if is_toml(file) {
        return None;
    }
    let Syntax::Strict { takes_byte_order_mark, takes_comments } = host.agent().syntax else { return None };
    let (mark, text) = split_mark(text);
    let options = ParseOptions {
        allow_comments: takes_comments,
        allow_trailing_commas: false,
        ..ParseOptions::default()
    };
    let fault = match jsonc_parser::parse_to_value(text, &options) {
        Err(error) => error.to_string(),
        Ok(_) if takes_byte_order_mark || mark.is_empty() => return None,
        Ok(_) => "It starts with a byte-order mark".to_owned(),
    };
    Some(format!("{host} cannot read its file, and runs no hook until you mend this: {fault}."))
}

/// The byte-order mark, if there is one, and the rest.
pub(super) fn split_mark(text: &str) -> (&'static str, &str) {
    text.strip_prefix('\u{feff}').map_or(("", text), |rest| ("\u{feff}", rest))
}

/// The list called `name`, which is made if need be.
pub(super) fn list(parent: &CstObject, name: &str) -> Result<CstArray> {
    ensure_single(parent, name)?;
    parent.array_value_or_create(name).with_context(|| format!("`{name}` is not a list"))
}

/// Leaves an equal value as the user laid it out.
pub(super) fn set(parent: &CstObject, name: &str, value: &Value) -> Result<()> {
    ensure_single(parent, name)?;
    match parent.get(name) {
        Some(member) if member.to_serde_value().as_ref() == Some(value) => {}
        Some(member) => member.set_value(input(value)),
        None => drop(parent.append(name, input(value))),
    }
    Ok(())
}

pub(super) fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(name, value)| (name.clone(), input(value))).collect())
        }
    }
}

/// An object or a list with nothing in it, not even a comment.
pub(super) fn is_bare(node: &CstNode) -> bool {
    matches!(node, CstNode::Container(_))
        && node.children().iter().all(|child| child.is_token() || child.is_whitespace() || child.is_newline())
}

/// The host would read the last, and never see what was added to the first.
fn ensure_single(parent: &CstObject, name: &str) -> Result<()> {
    let copies =
        parent.properties().into_iter().filter(|member| member.decoded_name().as_deref() == Some(name));
    ensure!(copies.count() <= 1, "it has `{name}` twice; merge the two");
    Ok(())
}
