//! JSON-RPC messages. One is handed on as the bytes that it came as, so it must mean the same to every parser.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::raw::Object;
use crate::unique::Unique;

pub(super) type Message = Map<String, Value>;
/// The key of a reply's `result` or `error`, and its JSON.
pub(super) type Answer = (&'static str, String);

pub(super) const TOOL_CALL: &str = "tools/call";

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
pub(super) const INVALID_PARAMS: i64 = -32602;
pub(super) const INTERNAL_ERROR: i64 = -32603;

/// The keys that decide what is judged.
const ENVELOPE_KEYS: &[&str] = &["id", "method", "params", "result", "error"];
pub(super) const CALL_KEYS: &[&str] = &["name", "arguments", "uri"];
/// The members that hold a tool's result.
pub(super) const OF_A_TOOL: &[&str] = &["content", "structuredContent", "toolResult"];
/// The members of resources, prompts, tasks and requests to the client that are read as a result is.
pub(super) const READ: &[&str] =
    &["contents", "messages", "description", "systemPrompt", "message", "requestedSchema", "statusMessage"];
/// The lists whose items stand in a prompt as a tool's description does.
pub(super) const LISTS: &[&str] = &["tools", "prompts", "resources", "resourceTemplates"];
/// The other members that are judged, or that hold such members.
pub(super) const HOLDERS: &[&str] = &["instructions", "inputRequests", "params", "result", "error"];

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
    pub(super) fn code(self) -> i64 {
        if matches!(self, Self::Syntax) { PARSE_ERROR } else { INVALID_REQUEST }
    }
}

pub(super) fn parse(line: &str) -> Result<Message, Fault> {
    let json = line.trim_start_matches('\u{feff}').trim_ascii();
    let fault = |error: serde_json::Error| if error.is_data() { Fault::Key } else { Fault::Syntax };
    let Unique(Value::Object(message)) = serde_json::from_str(json).map_err(fault)? else {
        return Err(Fault::Shape);
    };
    if json.contains('\r') {
        Err(Fault::CarriageReturn)
    } else if message.get("method").is_some_and(|method| !method.is_string()) {
        Err(Fault::Shape)
    } else if depends_on_case(&message) {
        Err(Fault::Key)
    } else {
        Ok(message)
    }
}

/// The method, if it is one whose request is judged as a call.
pub(super) fn judged_method(message: &Message) -> Option<&'static str> {
    let method = message.get("method")?.as_str()?.trim();
    [TOOL_CALL, "resources/read", "prompts/get"].into_iter().find(|known| known.eq_ignore_ascii_case(method))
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
    let call = message.get("params").and_then(Value::as_object).filter(|_| judged_method(message).is_some());
    let mut bodies = ["result", "params"].into_iter().filter_map(|key| message.get(key)?.as_object());
    misspells(message, ENVELOPE_KEYS)
        || bodies.any(|body| misspells(body, &[OF_A_TOOL, READ, LISTS, HOLDERS].concat()))
        || call.is_some_and(|call| misspells(call, CALL_KEYS))
        || call.and_then(|call| call.get("arguments")?.as_object()).is_some_and(repeats)
}

/// A whole line. `id` is JSON, and is left out if it is not known.
pub(super) fn reply(id: Option<&str>, (key, json): Answer) -> String {
    let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
    format!("{{\"jsonrpc\":\"2.0\",{id}\"{key}\":{json}}}\n")
}

/// As it was written, since a long number has no other exact form.
pub(super) fn id_of(line: &str) -> Option<&str> {
    Object::new(line)?.get("id")
}

/// The line that answers a request that may not go on. A notification gets none.
pub(super) fn refusal(request: &str, reason: &str) -> String {
    let is_for_a_tool = parse(request).is_ok_and(|request| judged_method(&request) == Some(TOOL_CALL));
    let answer = if is_for_a_tool { ("result", failure(reason)) } else { error(INTERNAL_ERROR, reason) };
    id_of(request).map(|id| reply(Some(id), answer)).unwrap_or_default()
}

/// The line that answers a request in place of a server over HTTP.
pub(super) fn no_answer(id: Option<&str>, why: &str) -> String {
    reply(id, error(INTERNAL_ERROR, &format!("Ravelin got no answer from the server: {why}")))
}

pub(super) fn error(code: i64, text: &str) -> Answer {
    ("error", json!({"code": code, "message": text}).to_string())
}

/// A tool's result that tells the model why it has no other. Clients of 2026 need `resultType`, and older ones ignore it.
pub(super) fn failure(text: &str) -> String {
    json!({"resultType": "complete", "isError": true, "content": [{"type": "text", "text": text}]})
        .to_string()
}
