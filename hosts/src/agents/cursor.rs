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
        ("beforeReadFile", File),
    ],
    // After a read, `postToolUse` has only the file's length.
    companions: &[("beforeReadFile", "postToolUse")],
    call_event: "preToolUse",
    asks_at: &["beforeShellExecution"],
    has_open_input: true,
    user_file: ".cursor/hooks.json",
    project_file: Some(".cursor/hooks.json"),
    managed_files: Some([
        "/etc/cursor/hooks.json",
        "/Library/Application Support/Cursor/hooks.json",
        r"C:\ProgramData\Cursor\hooks.json",
    ]),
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
