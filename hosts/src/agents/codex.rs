//! Codex

use super::agent::Stage::*;
use super::agent::{Agent, DEFAULT};

pub(super) const AGENT: Agent = Agent {
    events: &[("PreToolUse", Call), ("UserPromptSubmit", Prompt), ("PostToolUse", Result)],
    ..DEFAULT
};
