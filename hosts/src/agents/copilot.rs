//! GitHub Copilot

use super::agent::Agent;
use super::agent::Stage::*;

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
};
