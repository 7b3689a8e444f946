//! OpenClaw, which loads a plugin where the others run a command for each event.

use super::agent::{Agent, DEFAULT};

pub(super) const AGENT: Agent = Agent { call_event: "before_tool_call", ..DEFAULT };
