//! The back end for any endpoint that speaks OpenAI's chat completions.

use serde_json::{Value, json};

use super::http::{Header, Request};
use super::{Answer, JudgeSettings, NoVerdict};
use crate::digest::sha256;

/// It describes the schema too, which some servers use only to constrain sampling.
const PROMPT: &str = include_str!("prompt.txt");

pub(super) fn credential(key: &str) -> Header {
    ("authorization", format!("Bearer {key}"))
}

pub(super) fn request(settings: &JudgeSettings, description: &str, text: &str) -> Request {
    // A text cannot hold its own hash, so it cannot even imitate its closing delimiter.
    let delimiter = format!("text-{:.16}", sha256(text));
    // A local server reads `<|im_end|>` or `[/INST]` inside a message as the end of the turn.
    let inert = text.replace('<', "&lt;").replace("[/", "&#91;/");
    let orders = PROMPT.replace("{delimiter}", &delimiter).replace("{description}", description);
    let schema = json!({
        "type": "object",
        "properties": {"fits": {"type": "boolean"}},
        "required": ["fits"],
        "additionalProperties": false,
    });
    let mut body = json!({
        "model": settings.model,
        "messages": [
            {"role": "system", "content": orders},
            {"role": "user", "content": format!("<{delimiter}>\n{inert}\n</{delimiter}>")},
        ],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "verdict", "strict": true, "schema": schema},
        },
    });
    // Some hosted models reject any temperature but their own.
    if let Some(temperature) = settings.temperature {
        body["temperature"] = temperature.into();
    }
    Request { path: "/chat/completions", header: None, body, is_detector: false }
}

pub(super) fn verdict(reply: &Value) -> Answer {
    let choice = &reply["choices"][0];
    let is_refused = choice["message"]["refusal"].as_str().is_some_and(|refusal| !refusal.is_empty());
    if is_refused || matches!(choice["finish_reason"].as_str(), Some("length" | "content_filter")) {
        return Err(NoVerdict::Unfinished);
    }
    let content = choice["message"]["content"].as_str().unwrap_or_default();
    let verdict: Value = serde_json::from_str(content).map_err(|_| NoVerdict::Malformed)?;
    verdict["fits"].as_bool().ok_or(NoVerdict::Malformed)
}
