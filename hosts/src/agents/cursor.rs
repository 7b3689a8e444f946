//! Cursor

use super::agent::Agent;
use super::agent::Stage::*;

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
};
