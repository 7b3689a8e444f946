//! Gemini CLI

use serde_json::json;

use super::agent::Stage::*;
use super::agent::{Agent, DEFAULT, Syntax, tool_call};

pub(super) const AGENT: Agent = Agent {
    events: &[("BeforeTool", Call), ("BeforeAgent", Prompt), ("AfterTool", Result)],
    call_event: "BeforeTool",
    user_file: ".gemini/settings.json",
    project_file: Some(".gemini/settings.json"),
    variables: &[("GEMINI_CLI_HOME", ".gemini/settings.json")],
    syntax: Syntax::Strict { takes_byte_order_mark: false, takes_comments: true },
    handler: |seconds| json!({"type": "command", "timeout": 1000 * seconds}),
    shell_call: |session, cwd, command| tool_call("BeforeTool", "run_shell_command", session, cwd, command),
    decision: ["/decision", "/reason"],
    ..DEFAULT
};
