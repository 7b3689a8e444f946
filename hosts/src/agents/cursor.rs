//! Cursor

use serde_json::json;

use super::agent::Stage::*;
use super::agent::{Agent, DEFAULT};

pub(super) const AGENT: Agent = Agent {
    events: &[
        ("beforeShellExecution", Call),
        ("preToolUse", Call),
        ("beforeMCPExecution", Call),
        ("beforeSubmitPrompt", Prompt),
        ("postToolUse", Result),
    ],
    other_events: &[("beforeReadFile", Call)],
    call_event: "preToolUse",
    asks_at: &["beforeShellExecution", "beforeMCPExecution"],
    user_file: ".cursor/hooks.json",
    project_file: Some(".cursor/hooks.json"),
    has_groups: false,
    handler: |seconds| json!({"timeout": seconds, "failClosed": true}),
    shell_call: |session, cwd, command| {
        json!({
            "hook_event_name": "beforeShellExecution", "conversation_id": session, "cursor_version": "0",
            "workspace_roots": [cwd], "cwd": cwd, "command": command,
        })
    },
    decision: ["/permission", "/agent_message"],
    ..DEFAULT
};
