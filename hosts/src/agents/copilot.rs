//! GitHub Copilot

use serde_json::json;

use super::agent::Stage::*;
use super::agent::{Agent, DEFAULT, OnWindows};

pub(super) const AGENT: Agent = Agent {
    events: &[
        ("preToolUse", Call),
        ("userPromptSubmitted", Prompt),
        ("postToolUse", Result),
        ("postToolUseFailure", Failure),
    ],
    // Its name for the prompt's event when it runs Claude Code's hooks.
    other_events: &[("UserPromptSubmit", Prompt)],
    call_event: "preToolUse",
    asks_at: &["preToolUse"],
    user_file: ".copilot/hooks/ravelin.json",
    project_file: Some(".github/hooks/ravelin.json"),
    managed_files: Some([
        "/etc/github-copilot/policy.d/ravelin.json",
        "/etc/github-copilot/policy.d/ravelin.json",
        r"C:\ProgramData\GitHub\Copilot\policy.d\ravelin.json",
    ]),
    variables: &[("COPILOT_HOME", "hooks/ravelin.json")],
    switches: &["config.json", "settings.json"],
    // It reads a project's settings for Claude Code as well.
    project_switches: &[
        ".github/copilot/settings.json",
        ".github/copilot/settings.local.json",
        ".claude/settings.json",
        ".claude/settings.local.json",
    ],
    system_switches: &["/etc/github-copilot/policy.d", "/etc/github-copilot/managed-settings.json"],
    has_groups: false,
    command_key: "bash",
    on_windows: OnWindows::PowerShell("powershell"),
    handler: |seconds| json!({"type": "command", "timeoutSec": seconds}),
    shell_call: |session, cwd, command| json!({"sessionId": session, "cwd": cwd, "toolName": "bash", "toolArgs": {"command": command}}),
    decision: ["/permissionDecision", "/permissionDecisionReason"],
    ..DEFAULT
};
