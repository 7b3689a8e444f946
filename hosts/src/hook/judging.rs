//! Turns a payload into an event, and has it judged.

use anyhow::Result;
use ravelin_engine::{Action, Body, Event, Hook, Origin};
use ravelin_runtime::Guard;

use super::payload::Payload;
use super::point::Point;
use super::result::ToolResult;
use crate::agents::Stage;
use crate::fit::{self, Abilities, Outcome, Subject};

pub(super) fn judge(point: Point, payload: &Payload, guard: &Guard, is_paired: bool) -> Result<Outcome> {
    let (mut event, hook, subject) = match point.stage {
        Stage::Prompt => {
            (Event::inbound(Origin::User, payload.prompt()?), Hook::BeforePromptBuild, Subject::Prompt)
        }
        Stage::Call => (payload.call(point)?.into(), Hook::BeforeToolCall, Subject::Call),
        Stage::Result | Stage::Failure => {
            // The call has run, so its result is judged even if its arguments cannot be read.
            let bare = Body::ToolCall { tool: payload.tool(point)?, args: <_>::default(), cwd: None };
            let call = payload.call(point).unwrap_or(bare).into();
            (
                Event::result_of(&call, ToolResult::of(point, payload)?.json),
                Hook::AfterToolCall,
                Subject::Result,
            )
        }
    };
    (event.hook, event.session, event.call) = (Some(hook), payload.session(), payload.text("tool_use_id"));
    // The twin event counts the call, and can ask. A plain block need not rely on it.
    if is_paired && point.has_twin(payload) && guard.preview(&event).action != Action::Block {
        return Ok(Outcome::Pass);
    }
    let abilities = Abilities { ask: point.can_ask(), rewrite: point.can_replace(payload) };
    Ok(fit::fit(guard.judge(&event), subject, abilities))
}
