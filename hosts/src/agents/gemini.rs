//! Gemini CLI

use serde_json::json;

use super::agent::Stage::*;
use super::agent::{Agent, DEFAULT, Syntax, tool_call};

pub(super) const AGENT: Agent = Agent {
    events: &[("BeforeTool", Call), ("BeforeAgent", Prompt), ("AfterTool", Result)],
    call_event: "BeforeTool",
    // It takes `ask`, but that overrides a denial in its own policy.
    asks_at: &[],
    attaches_files: true,
    user_file: ".gemini/settings.json",
    project_file: Some(".gemini/settings.json"),
    managed_files: Some([
        "/etc/gemini-cli/settings.json",
        "/Library/Application Support/GeminiCli/settings.json",
        r"C:\ProgramData\gemini-cli\settings.json",
    ]),
    managed_settings: |_| json!({"hooksConfig": {"enabled": true}}),
    managed_gap: Some(
        "a user can still turn the hooks off, with GEMINI_CLI_SYSTEM_SETTINGS_PATH or `hooksConfig.disabled`",
    ),
    variables: &[("GEMINI_CLI_HOME", ".gemini/settings.json")],
    system_switches: &[
        "/etc/gemini-cli/settings.json",
        "/etc/gemini-cli/system-defaults.json",
        "/Library/Application Support/GeminiCli/settings.json",
        "/Library/Application Support/GeminiCli/system-defaults.json",
    ],
    syntax: Syntax::Strict { takes_byte_order_mark: false, takes_comments: true },
    handler: |seconds| json!({"type": "command", "timeout": 1000 * seconds}),
    shell_call: |session, cwd, command| tool_call("BeforeTool", "run_shell_command", session, cwd, command),
    decision: ["/decision", "/reason"],
    ..DEFAULT
};
