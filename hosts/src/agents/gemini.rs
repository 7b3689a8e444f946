//! Gemini CLI

use super::agent::Stage::*;
use super::agent::{Agent, DEFAULT};

pub(super) const AGENT: Agent = Agent {
    events: &[("BeforeTool", Call), ("BeforeAgent", Prompt), ("AfterTool", Result)],
    call_event: "BeforeTool",
    ..DEFAULT
};
