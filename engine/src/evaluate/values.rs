//! Reads an event's fields.

use std::borrow::Cow;

use serde_json::Value as Json;

use crate::passages::{self, Passage};
use crate::policy::field::{EventField, Field};
use crate::policy::program::Operator;
use crate::{Body, Event, Inbound};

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

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

/// A list with no items is absent.
impl<'e, T: Into<Value<'e>>> FromIterator<T> for Value<'e> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut items = items.into_iter().map(Into::into).peekable();
        match items.next() {
            None => Self::Absent,
            Some(only) if items.peek().is_none() => only,
            Some(first) => Self::Many(std::iter::once(first).chain(items).collect()),
        }
    }
}

impl<'e> Value<'e> {
    pub(super) fn texts(texts: &'e [String]) -> Self {
        texts.iter().map(String::as_str).collect()
    }

    /// The text, or each text in the list.
    pub(super) fn into_texts(self) -> Vec<Cow<'e, str>> {
        match self {
            Self::Text(text) => vec![text],
            Self::Many(items) => items.into_iter().flat_map(Self::into_texts).collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn to_json(&self) -> Json {
        match self {
            Self::Absent => Json::Null,
            Self::Text(text) => text.as_ref().into(),
            Self::Number(number) => (*number).into(),
            Self::Boolean(value) => (*value).into(),
            Self::Many(items) => items.iter().map(Self::to_json).collect(),
        }
    }

    /// What it costs to compare.
    pub(super) fn work(&self) -> usize {
        if let Self::Many(items) = self { items.len() } else { 0 }
    }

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

    /// Servers take `"9000"` for a number, so a rule has to as well.
    pub(super) fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) => text.trim().parse().ok().filter(|number: &f64| !number.is_nan()),
            _ => None,
        }
    }

    fn equals(&self, other: &Value) -> bool {
        match (self, other) {
            (Self::Number(_), _) | (_, Value::Number(_)) => self.number() == other.number(),
            (Self::Boolean(value), Value::Text(text)) | (Self::Text(text), Value::Boolean(value)) => {
                text.trim().eq_ignore_ascii_case(&value.to_string())
            }
            _ => self == other,
        }
    }

    /// `doubt` is the answer if an order is asked of something that is present and is no number.
    pub(super) fn compare(&self, operator: Operator, other: &Value, doubt: bool) -> bool {
        let is_ordered: fn(&f64, &f64) -> bool = match operator {
            Operator::Equal | Operator::NotEqual => {
                return self.any(&|left| other.any(&|right| left.equals(right)))
                    == (operator == Operator::Equal);
            }
            Operator::Less => f64::lt,
            Operator::AtMost => f64::le,
            Operator::Greater => f64::gt,
            Operator::AtLeast => f64::ge,
        };
        let is_hollow = |value: &Value| matches!(value, Value::Many(_)) && !value.any(&|_| true);
        if is_hollow(self) || is_hollow(other) {
            return doubt;
        }
        self.any(&|left| {
            other.any(&|right| left.number().zip(right.number()).map_or(doubt, |(a, b)| is_ordered(&a, &b)))
        })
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
        (F::OpenInput, _) => Value::Boolean(event.open_input),
        (F::Result, _) => Value::Boolean(event.is_result()),
        (F::To, Body::Outbound { to, .. } | Body::Inbound(Inbound { to, .. })) => optional(to),
        (F::Tool, _) => event.tool().map_or(Value::Absent, Value::from),
        (F::McpServer, _) => event.mcp().and_then(|(server, _)| server).map_or(Value::Absent, Value::from),
        (F::McpTool, _) => event.mcp().map_or(Value::Absent, |(_, own)| own.into()),
        (F::Words, _) => {
            let own = event.mcp().map(|(_, own)| own).or(event.tool());
            own.map_or(Value::Absent, |tool| crate::call::deeds::words(tool).into())
        }
        (F::Cwd, Body::ToolCall { cwd, .. } | Body::Inbound(Inbound { cwd, .. })) => optional(cwd),
        (F::Model, Body::ModelCall { model, .. }) => model.as_str().into(),
        (F::Caller, Body::ModelCall { caller, .. }) => caller.as_str().into(),
        (F::InputTokens, Body::ModelCall { input_tokens, .. }) => count(Some(*input_tokens)),
        (F::OutputTokens, Body::ModelCall { output_tokens, .. }) => count(*output_tokens),
        (F::CachedTokens, Body::ModelCall { cached_tokens, .. }) => count(*cached_tokens),
        (F::Tokens, Body::ModelCall { .. }) => {
            count(Some(event.tokens().into_iter().fold(0, u64::saturating_add)))
        }
        (F::Prompt, Body::ModelCall { prompt, .. }) => optional(prompt),
        (F::Run, Body::ModelCall { run, .. }) => optional(run),
        (F::Path, Body::File { path, .. }) => path.as_str().into(),
        (F::Role, Body::File { role, .. }) => <&str>::from(role).into(),
        _ => Value::Absent,
    }
}

/// The strings that a search of `field` reads.
pub(super) fn passages(event: &Event, field: &Field) -> Vec<Passage> {
    match (field, &event.body) {
        (Field::Event(EventField::Text), Body::ToolCall { args, .. }) => passages::all(args),
        (Field::Event(EventField::Text), _) if let Some(result) = event.result() => {
            let parts = [("text", result.text()), (passages::RESULT, result.names())];
            parts.map(|(field, text)| Passage::new(field, text)).into()
        }
        (Field::Argument(keys), _) if let Some(args) = event.args() => {
            passages::strings(passages::arguments(args, keys))
        }
        (Field::Event(EventField::Tool), _) => event
            .tool()
            .map(String::from)
            .into_iter()
            .chain(event.full_tool_name())
            .map(|it| Passage::new("tool", it))
            .collect(),
        (Field::Event(field), _) if let Value::Text(text) = read(event, *field) => {
            vec![Passage::new(field.to_string(), text)]
        }
        _ => Vec::new(),
    }
}
