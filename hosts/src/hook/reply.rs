//! A ruling in a host's own words. Codex discards an answer that has a key of another host's.

use serde_json::{Value, json};

use super::output;
use super::payload::Payload;
use super::point::Point;
use super::ruling::Ruling;
use crate::agents::{Host, Stage};

pub(super) struct Reply {
    /// For standard output.
    pub json: Option<Value>,
    /// For standard error.
    pub complaint: Option<String>,
    /// Whether to exit 2.
    pub is_failure: bool,
}

impl Reply {
    pub(super) fn new(point: Point, ruling: Ruling, payload: &Payload) -> Self {
        let json = match ruling {
            Ruling::Pass => pass(point),
            Ruling::Warn(notice) => context(point, &notice),
            Ruling::Rewrite { text, notice } => {
                Some(replacement(point, payload, Some(&text), notice.as_deref()))
            }
            Ruling::Ask(reason) => Some(permission(point, "ask", &reason)),
            Ruling::Deny(reason) => return Self::denial(point, payload, reason),
        };
        Self { json, complaint: None, is_failure: false }
    }

    /// A denial is said in JSON, in text and by the exit status, since no one of them stops every host.
    fn denial(point: Point, payload: &Payload, reason: String) -> Self {
        let json = match (point.stage, point.host) {
            (Stage::Call, _) => Some(permission(point, "deny", &reason)),
            (Stage::Prompt, Host::Cursor) => Some(json!({"continue": false, "user_message": reason})),
            (Stage::Prompt, _) => Some(json!({"decision": "block", "reason": reason})),
            _ if point.can_replace(payload) => Some(replacement(point, payload, None, Some(&reason))),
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
fn pass(point: Point) -> Option<Value> {
    (point.host == Host::Cursor).then(|| match point.stage {
        Stage::Call => json!({"permission": "allow"}),
        Stage::Prompt => json!({"continue": true}),
        Stage::Result | Stage::Failure => json!({}),
    })
}

fn permission(point: Point, decision: &str, reason: &str) -> Value {
    let fields = json!({"permissionDecision": decision, "permissionDecisionReason": reason});
    match point.host {
        Host::Copilot => fields,
        Host::Gemini => json!({"decision": decision, "reason": reason}),
        Host::Cursor => json!({"permission": decision, "user_message": reason, "agent_message": reason}),
        _ => specific(point, fields),
    }
}

/// Shows the model `notice` beside a prompt or an output.
fn context(point: Point, notice: &str) -> Option<Value> {
    let fields = json!({"additionalContext": notice});
    match point.host {
        Host::Copilot => Some(fields),
        Host::Cursor if point.stage == Stage::Prompt => pass(point),
        Host::Cursor => Some(json!({"additional_context": notice})),
        _ => Some(specific(point, fields)),
    }
}

/// Gives the model `text` in place of a tool's output or, with no text, withholds it.
fn replacement(point: Point, payload: &Payload, text: Option<&str>, notice: Option<&str>) -> Value {
    let plain = || {
        let heading = notice.unwrap_or("Ravelin cleaned this output.");
        text.map_or_else(|| heading.to_owned(), |text| format!("{heading}\n\n{text}"))
    };
    let shaped = |output_key: &str, notice_key: &str| {
        let output = match (payload.output(point), text) {
            (Ok(output), Some(text)) => output.rewritten(text),
            (Ok(output), None) => output.withheld(),
            (Err(_), _) => output::WITHHELD.into(),
        };
        let notice = notice.map(|notice| (notice_key, notice.into()));
        Value::from_iter(notice.into_iter().chain([(output_key, output)]))
    };
    match point.host {
        Host::Cursor => shaped("updated_mcp_tool_output", "additional_context"),
        Host::Codex | Host::Gemini => json!({"decision": "block", "reason": plain()}),
        Host::Copilot => json!({"modifiedResult": {"resultType": "success", "textResultForLlm": plain()}}),
        _ => specific(point, shaped("updatedToolOutput", "additionalContext")),
    }
}

fn specific(point: Point, mut fields: Value) -> Value {
    fields["hookEventName"] = point.name.into();
    json!({"hookSpecificOutput": fields})
}
