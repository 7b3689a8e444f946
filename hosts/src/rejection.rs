//! The answer to input that is no event, from `eval` and the server.

use ravelin_runtime::{Action, Finding, Guard, Line, Verdict};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::render;

/// The answer to a line that is no event.
#[derive(Serialize, JsonSchema)]
pub struct Rejection {
    /// The line's `id`, if that much could be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Value>,
    #[schemars(extend("const" = "block"))]
    action: Action,
    /// The line's number, and what is wrong with it.
    error: String,
    findings: [Finding; 0],
}

impl Rejection {
    pub(crate) fn new(id: Option<Value>, error: String) -> Self {
        Self { id, action: Action::Block, error: render::shortened(error), findings: [] }
    }

    /// Says which of several inputs it is about.
    pub fn at(self, unit: &str, number: usize) -> Self {
        Self::new(self.id, format!("{unit} {number}: {}", self.error))
    }
}

/// The verdict on a line, unless it is no event.
pub fn answer(guard: &Guard, line: Line) -> Result<Verdict, Rejection> {
    match line {
        Line::Event(event) => Ok(guard.judge(&event)),
        Line::Refused { id, refusal } => Ok(guard.policy().refuse(id, refusal)),
        Line::Invalid { id, problem } => Err(Rejection::new(id, guard.mask().apply(&problem))),
    }
}
