//! OpenClaw, which loads a plugin where the others run a command for each event.

use super::agent::{Agent, DEFAULT, Syntax};

/// The events that the plugin can judge. The first comes before a shell command runs.
pub const HOOKS: &[&str] = &[
    "before_tool_call",
    "before_prompt_build",
    "before_agent_run",
    "after_tool_call",
    "llm_output",
    "message_received",
    "message_sending",
];

pub(super) const AGENT: Agent = Agent {
    call_event: "before_tool_call",
    user_file: ".openclaw/openclaw.json",
    variables: &[
        ("OPENCLAW_CONFIG_PATH", ""),
        ("OPENCLAW_STATE_DIR", "openclaw.json"),
        ("OPENCLAW_HOME", ".openclaw/openclaw.json"),
    ],
    syntax: Syntax::Json5,
    last_step: "Restart the gateway.",
    ..DEFAULT
};
