//! An outcome in a host's own words. Codex discards an answer that has a key of another host's.

use ravelin_engine::Json;
use serde_json::{Value, json};

use super::payload::Payload;
use super::point::Point;
use super::result::ToolResult;
use crate::agents::{Host, Stage};
use crate::fit::Outcome;
use crate::raw::Object;

pub(super) struct Reply {
    /// For standard output.
    pub json: Option<String>,
    /// For standard error.
    pub complaint: Option<String>,
    /// Whether to exit 2.
    pub is_failure: bool,
}

impl Reply {
    pub(super) fn new(point: Point, outcome: Outcome, payload: &Payload) -> Self {
        let json = match outcome {
            Outcome::Pass => pass(point),
            Outcome::Tell(notice) => context(point, &notice),
            Outcome::Rewrite { content, notice } => {
                Some(replacement(point, payload, Some(&content), &notice))
            }
            Outcome::Ask(reason) => Some(permission(point, "ask", &reason)),
            Outcome::Deny(reason) => return Self::denial(point, payload, reason),
        };
        Self { json, complaint: None, is_failure: false }
    }

    /// A denial is said in JSON, in text and by the exit status, since no one of them stops every host.
    fn denial(point: Point, payload: &Payload, reason: String) -> Self {
        let json = match (point.stage, point.host) {
            (Stage::Call | Stage::File, _) => Some(permission(point, "deny", &reason)),
            (Stage::Prompt, Host::Cursor) => {
                Some(json!({"continue": false, "user_message": reason}).to_string())
            }
            (Stage::Prompt, _) => Some(json!({"decision": "block", "reason": reason}).to_string()),
            _ if point.can_replace(payload) => Some(replacement(point, payload, None, &reason)),
            _ => context(point, &format!("{reason} It could not be withheld: do not use it.")),
        };
        // These take a failing hook to have nothing to say about an output, and would show it as it was.
        let must_succeed = matches!(
            (point.host, point.stage),
            (Host::Cursor | Host::Copilot, Stage::Result | Stage::Failure)
        );
        Self { json, complaint: Some(reason), is_failure: !must_succeed }
    }
}

/// An outright allow would skip the user's own permission check. Only Cursor takes silence for a failure.
fn pass(point: Point) -> Option<String> {
    let json = match point.stage {
        Stage::Call | Stage::File => json!({"permission": "allow"}),
        Stage::Prompt => json!({"continue": true}),
        Stage::Result | Stage::Failure => json!({}),
    };
    (point.host == Host::Cursor).then(|| json.to_string())
}

fn permission(point: Point, decision: &str, reason: &str) -> String {
    let fields = json!({"permissionDecision": decision, "permissionDecisionReason": reason});
    match point.host {
        Host::Copilot => fields.to_string(),
        Host::Gemini => json!({"decision": decision, "reason": reason}).to_string(),
        Host::Cursor => {
            json!({"permission": decision, "user_message": reason, "agent_message": reason}).to_string()
        }
        _ => specific(point, &fields.to_string()),
    }
}

/// Shows the model `notice` beside a prompt or an output.
fn context(point: Point, notice: &str) -> Option<String> {
    let fields = json!({"additionalContext": notice});
    match point.host {
        Host::Copilot => Some(fields.to_string()),
        Host::Cursor if point.stage != Stage::Result => pass(point),
        Host::Cursor => Some(json!({"additional_context": notice}).to_string()),
        _ => Some(specific(point, &fields.to_string())),
    }
}

/// Gives the model `content` in place of a tool's result or, with no content, withholds it.
fn replacement(point: Point, payload: &Payload, content: Option<&Json>, notice: &str) -> String {
    let plain =
        || content.map_or_else(|| notice.to_owned(), |content| format!("{notice}\n\n{}", content.text()));
    let shaped = |result_key: &str, notice_key: &str| {
        let result = match (ToolResult::of(point, payload), content) {
            (Ok(result), Some(content)) => result.with(content),
            (result, _) => ToolResult::withheld(result.ok()),
        };
        format!(r#"{{"{notice_key}":{},"{result_key}":{result}}}"#, Value::from(notice))
    };
    match point.host {
        Host::ClaudeCode => specific(point, &shaped("updatedToolOutput", "additionalContext")),
        Host::Cursor => shaped("updated_mcp_tool_output", "additional_context"),
        Host::Codex | Host::Gemini | Host::Openclaw => {
            json!({"decision": "block", "reason": plain()}).to_string()
        }
        Host::Copilot => {
            json!({"modifiedResult": {"resultType": "success", "textResultForLlm": plain()}}).to_string()
        }
    }
}

fn specific(point: Point, fields: &str) -> String {
    let named = Object::new(fields).and_then(|mut fields| {
        fields.set("hookEventName", Value::from(point.name).to_string());
        fields.changed()
    });
    format!(r#"{{"hookSpecificOutput":{}}}"#, named.unwrap_or_default())
}
