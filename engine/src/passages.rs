//! The strings of an event, each with the name that findings give it.

use std::rc::Rc;

use serde_json::{Map, Value};

/// Keys are the agent's own text, so a long or odd one is not repeated in findings.
const LONGEST_KEY: usize = 24;
const LONGEST_FIELD_NAME: usize = 128;

/// One string of an event, or of a match.
#[derive(Clone)]
pub(crate) struct Passage {
    pub field: Rc<str>,
    pub text: Rc<str>,
}

/// The values that `keys` lead to, or all arguments if there are none. A name reaches through an array to each item.
pub(crate) fn arguments<'e>(args: &'e Map<String, Value>, keys: &[String]) -> Vec<(Rc<str>, &'e Value)> {
    let mut found = Vec::new();
    match keys {
        [] => found.extend(args.iter().map(|(key, value)| (child("args", key), value))),
        [first, rest @ ..] if let Some(value) = args.get(first) => {
            descend(child("args", first), value, rest, &mut found)
        }
        _ => {}
    }
    found
}

fn descend<'e>(field: Rc<str>, value: &'e Value, keys: &[String], found: &mut Vec<(Rc<str>, &'e Value)>) {
    let [key, rest @ ..] = keys else { return found.push((field, value)) };
    match (value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?)), value) {
        (Some(inner), _) => descend(child(&field, key), inner, rest, found),
        (None, Value::Array(items)) if key.parse::<usize>().is_err() => {
            for (index, item) in items.iter().enumerate() {
                descend(child(&field, &index.to_string()), item, keys, found);
            }
        }
        _ => {}
    }
}

/// Every string in `values`, however deep.
pub(crate) fn strings<'e>(values: impl IntoIterator<Item = (Rc<str>, &'e Value)>) -> Vec<Passage> {
    let mut passages = Vec::new();
    values.into_iter().for_each(|(field, value)| collect(field, value, &mut passages));
    passages
}

fn collect(field: Rc<str>, value: &Value, passages: &mut Vec<Passage>) {
    match value {
        Value::String(text) if !text.is_empty() => {
            passages.push(Passage { field, text: text.as_str().into() })
        }
        Value::Array(items) => (0..)
            .zip(items)
            .for_each(|(index, item): (usize, _)| collect(child(&field, &index.to_string()), item, passages)),
        Value::Object(members) => {
            members.iter().for_each(|(key, member)| collect(child(&field, key), member, passages))
        }
        _ => {}
    }
}

fn child(parent: &str, key: &str) -> Rc<str> {
    let is_name =
        key.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') || key.parse::<usize>().is_ok();
    match parent.len() {
        LONGEST_FIELD_NAME.. => parent.into(),
        _ if is_name && key.len() <= LONGEST_KEY => format!("{parent}.{key}").into(),
        _ => format!("{parent}.*").into(),
    }
}
