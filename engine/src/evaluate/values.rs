//! Reads an event's fields.

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::Value as Json;

use super::target::Passage;
use crate::policy::field::{EventField, Field};
use crate::syntax::ast::Operator;
use crate::{Body, Event};

/// Keys are the agent's own text, so a long or odd one is not repeated in findings.
const LONGEST_KEY: usize = 24;
const LONGEST_FIELD_NAME: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value<'e> {
    Absent,
    Text(Cow<'e, str>),
    Number(f64),
    Boolean(bool),
    Many(Vec<Value<'e>>),
}

impl<'e> From<&'e str> for Value<'e> {
    fn from(text: &'e str) -> Self {
        Self::Text(text.into())
    }
}

impl<'e> From<&'e Json> for Value<'e> {
    fn from(json: &'e Json) -> Self {
        match json {
            Json::Null => Self::Absent,
            Json::Bool(value) => Self::Boolean(*value),
            Json::Number(number) => number.as_f64().map_or(Self::Absent, Self::Number),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::Many(items.iter().map(Self::from).collect()),
            Json::Object(members) => Self::Many(members.values().map(Self::from).collect()),
        }
    }
}

impl Value<'_> {
    /// Whether `test` holds for this value or, if it is a list, for any of its items.
    pub(super) fn any(&self, test: &impl Fn(&Value) -> bool) -> bool {
        match self {
            Self::Absent => false,
            Self::Many(items) => items.iter().any(|item| item.any(test)),
            single => test(single),
        }
    }

    pub(super) fn any_text(&self, test: impl Fn(&str) -> bool) -> bool {
        self.any(&|value| matches!(value, Value::Text(text) if test(text)))
    }

    pub(super) fn compare(&self, operator: Operator, other: &Value) -> bool {
        let holds = |left: &Value, right: &Value| match (operator, left, right) {
            (Operator::Equal | Operator::NotEqual, ..) => left == right,
            (Operator::Less, Value::Number(left), Value::Number(right)) => left < right,
            (Operator::AtMost, Value::Number(left), Value::Number(right)) => left <= right,
            (Operator::Greater, Value::Number(left), Value::Number(right)) => left > right,
            (Operator::AtLeast, Value::Number(left), Value::Number(right)) => left >= right,
            _ => false,
        };
        self.any(&|left| other.any(&|right| holds(left, right))) != (operator == Operator::NotEqual)
    }
}

pub(super) fn read(event: &Event, field: EventField) -> Value<'_> {
    use EventField as F;
    fn optional(text: &Option<String>) -> Value<'_> {
        text.as_deref().map_or(Value::Absent, Value::from)
    }
    let count = |tokens: Option<u64>| tokens.map_or(Value::Absent, |tokens| Value::Number(tokens as f64));
    match (field, &event.body) {
        (F::Kind, _) => <&str>::from(event.kind()).into(),
        (F::Id, _) => event.id.as_ref().and_then(Json::as_str).map_or(Value::Absent, Value::from),
        (F::Hook, _) => event.hook.map_or(Value::Absent, |hook| <&str>::from(hook).into()),
        (F::Agent, _) => optional(&event.agent),
        (F::Session, _) => optional(&event.session),
        (F::Room, _) => optional(&event.room),
        (F::Sender, _) => optional(&event.sender),
        (F::Owner, _) => event.owner.map_or(Value::Absent, Value::Boolean),
        (F::Text | F::Raw, Body::ToolCall { args, .. }) => {
            Value::Many(args.values().map(Value::from).collect())
        }
        (F::Text | F::Raw, _) => event.text().map_or(Value::Absent, Value::from),
        (F::Source, Body::Inbound { source, .. }) => <&str>::from(source).into(),
        (F::To, Body::Outbound { to, .. }) => optional(to),
        (F::Tool, Body::ToolCall { tool, .. }) => tool.as_str().into(),
        (F::Cwd, Body::ToolCall { cwd, .. }) => optional(cwd),
        (F::Model, Body::ModelCall { model, .. }) => model.as_str().into(),
        (F::Caller, Body::ModelCall { caller, .. }) => caller.as_str().into(),
        (F::InputTokens, Body::ModelCall { input_tokens, .. }) => count(Some(*input_tokens)),
        (F::OutputTokens, Body::ModelCall { output_tokens, .. }) => count(*output_tokens),
        (F::CachedTokens, Body::ModelCall { cached_tokens, .. }) => count(*cached_tokens),
        (F::Prompt, Body::ModelCall { prompt, .. }) => optional(prompt),
        (F::Run, Body::ModelCall { run, .. }) => optional(run),
        (F::Path, Body::File { path, .. }) => path.as_str().into(),
        (F::Role, Body::File { role, .. }) => <&str>::from(role).into(),
        _ => Value::Absent,
    }
}

pub(super) fn argument<'e>(event: &'e Event, keys: &[String]) -> Option<&'e Json> {
    let (Body::ToolCall { args, .. }, [first, rest @ ..]) = (&event.body, keys) else { return None };
    rest.iter().try_fold(args.get(first)?, |value, key| {
        value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?))
    })
}

/// The strings that a search of `field` reads.
pub(super) fn passages(event: &Event, field: &Field) -> Vec<Passage> {
    let mut passages = Vec::new();
    match (field, &event.body) {
        (Field::Event(EventField::Text), Body::ToolCall { args, .. }) => {
            args.iter().for_each(|(key, value)| collect(child("args", key), value, &mut passages));
        }
        (Field::Argument(keys), _) if let Some(value) = argument(event, keys) => {
            collect(keys.iter().fold("args".into(), |name, key| child(&name, key)), value, &mut passages);
        }
        (Field::Event(field), _) if let Value::Text(text) = read(event, *field) => {
            passages.push(Passage { field: field.to_string().into(), text: text.into() });
        }
        _ => {}
    }
    passages
}

fn collect(field: Rc<str>, value: &Json, passages: &mut Vec<Passage>) {
    match value {
        Json::String(text) if !text.is_empty() => {
            passages.push(Passage { field, text: text.as_str().into() })
        }
        Json::Array(items) => (0..)
            .zip(items)
            .for_each(|(index, item): (usize, _)| collect(child(&field, &index.to_string()), item, passages)),
        Json::Object(members) => {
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

/// Whether `path` is `folder` or inside it, by whole components, with `.` and `..` taken as written.
pub(super) fn is_under(path: &str, folder: &str) -> bool {
    fn components(path: &str) -> Vec<&str> {
        let mut kept = Vec::new();
        for component in path.split('/') {
            match component {
                "" | "." => {}
                ".." if kept.last().is_some_and(|last| *last != "..") => drop(kept.pop()),
                ".." if path.starts_with('/') => {}
                _ => kept.push(component),
            }
        }
        kept
    }
    path.starts_with('/') == folder.starts_with('/') && components(path).starts_with(&components(folder))
}
