//! Works out which host, event and tool a payload is about.

use anyhow::{Context, Result};

use super::payload::Payload;
use crate::agents::{Host, Stage};

/// One event of one host.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub host: Host,
    pub name: &'static str,
    pub stage: Stage,
}

/// Some hosts run the hooks in another's settings, and understand only their own answers.
pub(super) fn sender(configured: Host, payload: &Payload) -> Host {
    let event = payload.text("hook_event_name").unwrap_or_default();
    let knows_event = |host: Host| host.known_events().any(|(name, _)| name == event);
    if payload.has("cursor_version") {
        Host::Cursor
    } else if knows_event(Host::Gemini) {
        Host::Gemini
    } else if payload.has("sessionId") || payload.has("timestamp") && !payload.has("transcript_path") {
        Host::Copilot
    } else if payload.has("turn_id") && payload.has("model") {
        Host::Codex
    } else if configured != Host::Codex && payload.has("permission_mode") && knows_event(Host::ClaudeCode) {
        Host::ClaudeCode
    } else {
        configured
    }
}

impl Host {
    /// A tool's name as rules know it, which for one of an MCP server begins with `mcp_`.
    pub(super) fn tool(self, name: String) -> String {
        match self {
            Self::Cursor if let Some(tool) = name.strip_prefix("MCP:") => format!("mcp__{tool}"),
            _ if name.starts_with("mcp__") => name,
            Self::Copilot if let Some((server, tool)) = name.rsplit_once('-') => {
                format!("mcp__{server}__{tool}")
            }
            _ => name,
        }
    }
}

impl Point {
    /// The event that the payload names, else the one `given`, else the one that Copilot's fields imply.
    pub(super) fn find(host: Host, given: Option<&str>, payload: &Payload) -> Result<Self> {
        let fields = [
            ("toolResult", "postToolUse"),
            ("error", "postToolUseFailure"),
            ("toolName", "preToolUse"),
            ("prompt", "userPromptSubmitted"),
        ];
        let implied = fields.into_iter().find(|(field, _)| host == Host::Copilot && payload.has(field));
        let named = payload.text("hook_event_name");
        let wanted = named.as_deref().or(given).or(implied.map(|(_, name)| name));
        let wanted = wanted.context("the payload names no event, and there is no --event")?;
        let found = host.known_events().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        let (name, stage) = found.with_context(|| {
            let known: Vec<_> = host.known_events().map(|(name, _)| name).collect();
            format!("the hook is for the events {}, and not `{wanted}`", known.join(", "))
        })?;
        Ok(Self { host, name, stage })
    }

    /// The event to answer when there is no telling which it was.
    pub(super) fn call(host: Host) -> Self {
        Self { host, name: host.agent().call_event, stage: Stage::Call }
    }

    pub(super) fn can_ask(self) -> bool {
        self.host.agent().asks_at.contains(&self.name)
    }

    /// Whether Cursor raises an event of its own for this call as well.
    pub(super) fn has_twin(self, payload: &Payload) -> bool {
        let has_own_event = |tool: String| tool == "Shell" || tool.starts_with("mcp__");
        self.host == Host::Cursor && self.name == "preToolUse" && payload.tool(self).is_ok_and(has_own_event)
    }

    pub(super) fn can_replace(self, payload: &Payload) -> bool {
        let is_mcp = || payload.tool(self).is_ok_and(|tool| tool.starts_with("mcp__"));
        self.stage == Stage::Result && (self.host != Host::Cursor || is_mcp())
    }
}
