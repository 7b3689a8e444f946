//! The part of a tool's result that the model reads, and a changed one in the shape that the host takes back.

use anyhow::{Context, Result};
use ravelin_engine::Json;
use serde_json::{Map, Value};

use super::payload::Payload;
use super::point::Point;
use crate::agents::{Host, Stage};
use crate::raw::Object;

const WITHHELD: &str = "[withheld by Ravelin]";
/// With one of these fields, Claude Code gives a hook the whole file or list that was changed, and the model only word
/// that it worked.
const REPORTS: [&str; 4] = ["oldTodos", "originalFile", "original_file", "structuredPatch"];
/// Fields whose one word says what shape the rest has. Claude Code ignores a replacement of another shape.
const TAGS: [&str; 13] = [
    "action",
    "kind",
    "mediaType",
    "media_type",
    "method",
    "mimeType",
    "mode",
    "notText",
    "outcome",
    "role",
    "service_tier",
    "status",
    "type",
];
const LONGEST_WORD: usize = 32;

pub(super) struct ToolResult {
    pub json: Json,
    /// The fields that only repeat an argument, and so are the model's own words. They are `null` in `json`.
    echoes: Vec<(String, String)>,
}

impl ToolResult {
    pub(super) fn of(point: Point, payload: &Payload) -> Result<Self> {
        let part = |result: &[&str], names: &[&str]| payload.field::<Payload>(result)?.field(names);
        let json: Json = match point.host {
            _ if point.stage == Stage::Failure => payload.field(&["error"])?,
            _ if point.stage == Stage::File => payload.field(&["content"])?,
            Host::ClaudeCode | Host::Codex | Host::Openclaw => payload.field(&["tool_response"])?,
            Host::Gemini => part(&["tool_response"], &["llmContent"])?,
            Host::Cursor => payload.decoded(&["tool_output"])?,
            Host::Copilot => {
                part(&["toolResult", "tool_result"], &["textResultForLlm", "text_result_for_llm"])?
            }
        };
        // An MCP server chooses its own fields, so none of them can be trusted to go unread.
        let is_claudes_own = point.host == Host::ClaudeCode && !payload.tool(point)?.starts_with("mcp_");
        let Some(mut fields) = Object::new(json.as_str()).filter(|_| is_claudes_own) else {
            return Ok(Self { json, echoes: Vec::new() });
        };
        if fields.keys().any(|key| REPORTS.contains(&key)) {
            return Ok(Self { json: Json::from(&Value::Null), echoes: Vec::new() });
        }
        let args: Map<String, Value> = payload.field(&["tool_input"]).unwrap_or_default();
        let echo = |(name, arg): (String, Value)| {
            let json = fields.get(&name)?;
            serde_json::from_str(json).is_ok_and(|value: Value| value == arg).then(|| (name, json.to_owned()))
        };
        let echoes = Vec::from_iter(args.into_iter().filter_map(echo));
        echoes.iter().for_each(|(name, _)| fields.set(name, "null"));
        let shown = fields.changed().map(Json::parse).transpose().context("cannot read the result")?;
        Ok(Self { json: shown.unwrap_or(json), echoes })
    }

    /// The whole result, with `changed` in place of what was judged.
    pub(super) fn with(&self, changed: &Json) -> String {
        let whole = Object::new(changed.as_str()).and_then(|mut fields| {
            self.echoes.iter().for_each(|(name, json)| fields.set(name, json));
            fields.changed()
        });
        whole.unwrap_or_else(|| changed.as_str().to_owned())
    }

    /// The shape of the result, if there is one, with nothing left of its text.
    pub(super) fn withheld(result: Option<Self>) -> String {
        let is_word = |text: &str| {
            text.len() <= LONGEST_WORD
                && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-/".contains(&byte))
        };
        let gives_shape = |key: &str, text: &str| is_word(text) && (key == text || TAGS.contains(&key));
        let blanked =
            result.and_then(|result| Some(result.with(&result.json.blanked(WITHHELD, gives_shape)?)));
        blanked.unwrap_or_else(|| Value::from(WITHHELD).to_string())
    }
}
