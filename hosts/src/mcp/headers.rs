//! The headers of Streamable HTTP. Since 2026 they repeat parts of a request, so that a router need not read its body.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::HeaderMap;
use hyper::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use serde_json::Value;

use crate::http::reply::JSON;

pub(super) const SESSION: &str = "mcp-session-id";
pub(super) const VERSION: &str = "mcp-protocol-version";
pub(super) const LAST_EVENT: &str = "last-event-id";

/// The headers that every POST needs.
pub(super) fn of_post() -> HeaderMap {
    let headers = [(ACCEPT, "application/json, text/event-stream"), (CONTENT_TYPE, JSON)];
    headers.into_iter().map(|(name, value)| (name, HeaderValue::from_static(value))).collect()
}

/// The revision that a request names, which only those since 2026 do.
pub(super) fn own_version(message: &Value) -> Option<&str> {
    message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str()
}

/// The headers that repeat a message. `schema` is that of the input of the tool that it calls.
pub(super) fn repeating(message: &Value, schema: Option<&Value>) -> HeaderMap {
    let (mut headers, params) = (HeaderMap::new(), &message["params"]);
    add(&mut headers, "mcp-method", &message["method"]);
    let named = ["name", "uri", "taskId"].into_iter().map(|key| &params[key]).find(|name| name.is_string());
    named.into_iter().for_each(|name| add(&mut headers, "mcp-name", name));
    schema.into_iter().for_each(|schema| add_arguments(&mut headers, schema, &params["arguments"]));
    headers
}

fn add_arguments(headers: &mut HeaderMap, schema: &Value, value: &Value) {
    if let Some(name) = schema["x-mcp-header"].as_str() {
        add(headers, &format!("mcp-param-{name}"), value);
    }
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        add_arguments(headers, property, &value[key]);
    }
}

fn add(headers: &mut HeaderMap, name: &str, value: &Value) {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => return,
    };
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    let text = if is_plain { text } else { format!("=?base64?{}?=", STANDARD.encode(text)) };
    headers.extend(HeaderName::try_from(name).ok().zip(HeaderValue::try_from(text).ok()));
}
