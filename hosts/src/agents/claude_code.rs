//! Claude Code

use serde_json::json;

use super::agent::Stage::*;
use super::agent::{Agent, DEFAULT, OnWindows, Syntax};

pub(super) const AGENT: Agent = Agent {
    events: &[
        ("PreToolUse", Call),
        ("UserPromptSubmit", Prompt),
        ("PostToolUse", Result),
        ("PostToolUseFailure", Failure),
        ("PreSkillShellCommand", Call),
    ],
    companions: &[("PreSkillShellCommand", "PreToolUse")],
    asks_at: &["PreToolUse"],
    attaches_files: true,
    user_file: ".claude/settings.json",
    project_file: Some(".claude/settings.json"),
    managed_files: Some([
        "/etc/claude-code/managed-settings.json",
        "/Library/Application Support/ClaudeCode/managed-settings.json",
        r"C:\Program Files\ClaudeCode\managed-settings.json",
    ]),
    // The first would put a program of the user's choice before each hook's command.
    managed_settings: |_| json!({"env": {"CLAUDE_CODE_SHELL_PREFIX": "", "CLAUDE_CODE_SIMPLE": "0", "CLAUDE_CODE_SAFE_MODE": "0"}}),
    variables: &[("CLAUDE_CONFIG_DIR", "settings.json")],
    project_switches: &[".claude/settings.local.json"],
    system_switches: &[
        "/etc/claude-code/managed-settings.json",
        "/etc/claude-code/managed-settings.d",
        "/Library/Application Support/ClaudeCode/managed-settings.json",
        "/Library/Application Support/ClaudeCode/managed-settings.d",
    ],
    off_variables: &["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"],
    syntax: Syntax::Strict { takes_byte_order_mark: true, takes_comments: false },
    on_windows: OnWindows::Directly,
    handler: |seconds| json!({"type": "command", "timeout": seconds, "onFailure": "block"}),
    ..DEFAULT
};
