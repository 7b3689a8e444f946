//! The strings of an event, each with the name that findings give it.

use std::ops::Range;
use std::rc::Rc;

use serde_json::{Map, Value};

use crate::Json;

/// Keys are the agent's own text, so a long or odd one is not repeated in findings.
const LONGEST_KEY: usize = 24;
const LONGEST_FIELD_NAME: usize = 128;
/// A value that is longer than this holds its own context.
const LONGEST_LABELLED: usize = 512;
/// What findings call a result as a whole.
pub(crate) const RESULT: &str = "result";

/// The short strings of a JSON value, each beside its key as JSON would spell them. A password is known by its name.
#[derive(Default)]
pub(crate) struct Labelled {
    pub text: String,
    /// Where each value is in the text, with its field and its offset there.
    values: Vec<(Range<usize>, Rc<str>, usize)>,
}

impl Labelled {
    pub(crate) fn of<'p>(passages: impl IntoIterator<Item = &'p Passage>) -> Self {
        let mut labelled = Self::default();
        for Passage { field, key, text } in passages {
            key.iter().for_each(|key| labelled.add(key, text, field.clone(), 0));
        }
        labelled
    }

    pub(crate) fn of_result(result: &Json) -> Self {
        let (mut labelled, field) = (Self::default(), Rc::<str>::from("text"));
        for (key, span) in result.values() {
            let value = &result.text()[span.clone()];
            // Tools often give their JSON as a text.
            let json = value.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            if let Some(Ok(inner)) = json.starts_with(['{', '[']).then(|| Json::parse(json)) {
                for (key, raw) in inner.keyed_values() {
                    labelled.add(
                        key,
                        &inner.as_str()[raw.clone()],
                        field.clone(),
                        span.end - json.len() + raw.start,
                    );
                }
            }
            key.into_iter().for_each(|key| labelled.add(key, value, field.clone(), span.start));
        }
        labelled
    }

    fn add(&mut self, key: &str, value: &str, field: Rc<str>, offset: usize) {
        if value.len() > LONGEST_LABELLED || value.contains('\n') {
            return;
        }
        // A long key above many strings would multiply the text.
        self.text.extend(["\"", &key[key.ceil_char_boundary(key.len().saturating_sub(64))..], "\": \""]);
        self.values.push((self.text.len()..self.text.len() + value.len(), field, offset));
        self.text.extend([value, "\",\n"]);
    }

    /// Where `focus` is in the event, if it lies in one value and the `whole` match starts before that value. Any
    /// other match is of a key alone, or is found without the key.
    pub(crate) fn place(
        &self,
        whole: &Range<usize>,
        focus: &Range<usize>,
    ) -> Option<(Rc<str>, Range<usize>)> {
        let (value, field, offset) =
            self.values.get(self.values.partition_point(|it| it.0.end < focus.end))?;
        let moved = |at: usize| at - value.start + offset;
        (whole.start < value.start && value.start <= focus.start)
            .then(|| (field.clone(), moved(focus.start)..moved(focus.end)))
    }
}

/// One string of an event, or of a match.
#[derive(Clone)]
pub(crate) struct Passage {
    pub field: Rc<str>,
    /// The nearest key above it, if it is among a call's arguments.
    key: Option<Rc<str>>,
    pub text: Rc<str>,
}

impl Passage {
    pub(crate) fn new(field: impl Into<Rc<str>>, text: impl Into<Rc<str>>) -> Self {
        Self { field: field.into(), key: None, text: text.into() }
    }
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

pub(crate) fn descend<'e>(
    field: Rc<str>,
    value: &'e Value,
    keys: &[String],
    found: &mut Vec<(Rc<str>, &'e Value)>,
) {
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
    values.into_iter().for_each(|(field, value)| collect(field, None, value, &mut passages));
    passages
}

/// Every string among a call's arguments.
pub(crate) fn all(args: &Map<String, Value>) -> Vec<Passage> {
    let mut passages = Vec::new();
    collect_members("args", args, &mut passages);
    passages
}

fn collect_members(field: &str, members: &Map<String, Value>, passages: &mut Vec<Passage>) {
    members
        .iter()
        .for_each(|(key, value)| collect(child(field, key), Some(&key.as_str().into()), value, passages));
}

fn collect(field: Rc<str>, key: Option<&Rc<str>>, value: &Value, passages: &mut Vec<Passage>) {
    match value {
        Value::String(text) if !text.is_empty() => {
            passages.push(Passage { field, key: key.cloned(), text: text.as_str().into() })
        }
        Value::Array(items) => (0..).zip(items).for_each(|(index, item): (usize, _)| {
            collect(child(&field, &index.to_string()), key, item, passages)
        }),
        Value::Object(members) => collect_members(&field, members, passages),
        _ => {}
    }
}

pub(crate) fn child(parent: &str, key: &str) -> Rc<str> {
    let is_name =
        key.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') || key.parse::<usize>().is_ok();
    match parent.len() {
        LONGEST_FIELD_NAME.. => parent.into(),
        _ if is_name && key.len() <= LONGEST_KEY => format!("{parent}.{key}").into(),
        _ => format!("{parent}.*").into(),
    }
}
