//! Claude Code

use serde_json::json;

use super::agent::Stage::*;
use super::agent::{Agent, DEFAULT, Syntax};

pub(super) const AGENT: Agent = Agent {
    events: &[
        ("PreToolUse", Call),
        ("UserPromptSubmit", Prompt),
        ("PostToolUse", Result),
        ("PostToolUseFailure", Failure),
    ],
    asks_at: &["PreToolUse"],
    user_file: ".claude/settings.json",
    project_file: Some(".claude/settings.json"),
    variables: &[("CLAUDE_CONFIG_DIR", "settings.json")],
    project_switches: &["settings.local.json"],
    syntax: Syntax::Strict { takes_byte_order_mark: true, takes_comments: false },
    handler: |seconds| json!({"type": "command", "timeout": seconds, "onFailure": "block"}),
    ..DEFAULT
};
