//! Codex

use serde_json::json;

use super::agent::Stage::*;
use super::agent::{Agent, DEFAULT, OnWindows, Syntax};

pub(super) const AGENT: Agent = Agent {
    events: &[("PreToolUse", Call), ("UserPromptSubmit", Prompt), ("PostToolUse", Result)],
    has_open_input: true,
    user_file: ".codex/hooks.json",
    project_file: Some(".codex/hooks.json"),
    managed_files: Some([
        "/etc/codex/requirements.toml",
        "/etc/codex/requirements.toml",
        r"C:\ProgramData\OpenAI\Codex\requirements.toml",
    ]),
    managed_settings: |folder| {
        let key = if cfg!(windows) { "windows_managed_dir" } else { "managed_dir" };
        json!({"features": {"hooks": true}, "hooks": {key: folder}})
    },
    managed_gap: Some(
        "hooks run through the user's shell, so BASH_ENV or a .zshenv can still end one before it starts",
    ),
    variables: &[("CODEX_HOME", "hooks.json")],
    switches: &["config.toml"],
    project_switches: &[".codex/config.toml"],
    system_switches: &[
        "/etc/codex/config.toml",
        "/etc/codex/managed_config.toml",
        "/etc/codex/requirements.toml",
    ],
    on_windows: OnWindows::Cmd("commandWindows"),
    handler: |seconds| json!({"type": "command", "timeout": seconds, "onFailure": "block"}),
    syntax: Syntax::Strict { takes_byte_order_mark: false, takes_comments: false },
    last_step: "Start Codex and trust the hooks in /hooks: it skips them until then.",
    ..DEFAULT
};
