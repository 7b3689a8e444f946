//! JSON-RPC messages. One is handed on as the bytes that it came as, so it must mean the same to every parser.

use std::collections::BTreeSet;
use std::fmt;
use std::io::Read;

use serde::de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

pub(super) type Message = Map<String, Value>;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
pub(super) const INVALID_PARAMS: i32 = -32602;
pub(super) const INTERNAL_ERROR: i32 = -32603;

/// The keys that decide what is judged.
const ENVELOPE_KEYS: &[&str] = &["id", "method", "params", "result", "error"];
const CALL_KEYS: &[&str] = &["name", "arguments"];
const RESULT_KEYS: &[&str] = &["content", "structuredContent", "toolResult", "tools", "result", "error"];

/// Why a line is not handed on.
#[derive(Clone, Copy, strum::Display)]
pub(super) enum Fault {
    #[strum(to_string = "it is not JSON, or is nested deeper than 128 levels")]
    Syntax,
    #[strum(to_string = "it is over the size limit of 16 MiB")]
    Oversize,
    #[strum(to_string = "it is not one JSON-RPC message, and MCP has no batches")]
    Shape,
    #[strum(to_string = "it has a key twice, or in another letter case")]
    Key,
    #[strum(to_string = "it has a carriage return, where some readers would end it")]
    CarriageReturn,
}

impl Fault {
    pub(super) fn code(self) -> i32 {
        if matches!(self, Self::Syntax) { PARSE_ERROR } else { INVALID_REQUEST }
    }
}

/// What can be told of a line that is not handed on, so that nobody waits for it.
#[derive(Default, Deserialize)]
pub(super) struct Envelope {
    pub id: Option<Value>,
    pub method: Option<IgnoredAny>,
}

impl Envelope {
    pub(super) fn read(json: impl Read) -> Self {
        let envelope: Self = serde_json::from_reader(json).unwrap_or_default();
        Self { id: envelope.id.filter(|id| id.is_string() || id.is_number()), ..envelope }
    }
}

pub(super) fn parse(json: &[u8]) -> Result<Message, Fault> {
    let fault = |error: serde_json::Error| if error.is_data() { Fault::Key } else { Fault::Syntax };
    let Unique(Value::Object(message)) = serde_json::from_slice(json).map_err(fault)? else {
        return Err(Fault::Shape);
    };
    if json.contains(&b'\r') {
        Err(Fault::CarriageReturn)
    } else if message.get("method").is_some_and(|method| !method.is_string()) {
        Err(Fault::Shape)
    } else if depends_on_case(&message) {
        Err(Fault::Key)
    } else {
        Ok(message)
    }
}

pub(super) fn is_call(message: &Message) -> bool {
    let method = message.get("method").and_then(Value::as_str);
    method.is_some_and(|method| method.trim().eq_ignore_ascii_case("tools/call"))
}

/// Go's JSON reader takes `Method` for `method`, and the last of `path` and `PATH`.
fn depends_on_case(message: &Message) -> bool {
    let fold = |key: &str| key.to_lowercase().to_uppercase();
    let misspells = |object: &Message, known: &[&str]| {
        let folded = Vec::from_iter(known.iter().map(|key| fold(key)));
        object.keys().any(|key| !known.contains(&key.as_str()) && folded.contains(&fold(key)))
    };
    let repeats =
        |object: &Message| BTreeSet::from_iter(object.keys().map(|key| fold(key))).len() < object.len();
    let call = message.get("params").and_then(Value::as_object).filter(|_| is_call(message));
    misspells(message, ENVELOPE_KEYS)
        || message
            .get("result")
            .and_then(Value::as_object)
            .is_some_and(|result| misspells(result, RESULT_KEYS))
        || call.is_some_and(|call| misspells(call, CALL_KEYS))
        || call.and_then(|call| call.get("arguments")?.as_object()).is_some_and(repeats)
}

pub(super) fn error(id: Option<&Value>, code: i32, text: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text}})
}

/// A tool's result that tells the model why it has no other. Clients of 2026 need `resultType`, and older ones ignore it.
pub(super) fn failure(text: &str) -> Value {
    json!({"resultType": "complete", "isError": true, "content": [text_block(text)]})
}

pub(super) fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// JSON in which no object has a key twice.
struct Unique(Value);

impl<'de> Deserialize<'de> for Unique {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(UniqueVisitor).map(Self)
    }
}

struct UniqueVisitor;

impl<'de> Visitor<'de> for UniqueVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .map(|item| item.map(|Unique(item)| item))
            .collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some((key, Unique(value))) = entries.next_entry()? {
            if object.insert(key, value).is_some() {
                return Err(de::Error::custom("a key is given twice"));
            }
        }
        Ok(object.into())
    }
}
