//! Turns a payload into an event, and has it judged.

use anyhow::Result;
use ravelin_engine::{Action, Body, Event, Hook, Origin};
use ravelin_runtime::{Approvals, Guard};

use super::attachments;
use super::payload::Payload;
use super::point::Point;
use super::result::ToolResult;
use crate::agents::Stage;
use crate::client;
use crate::fit::{self, Abilities, Outcome};

pub(super) fn judge(point: Point, payload: &Payload, guard: &Guard, is_paired: bool) -> Result<Outcome> {
    let (mut event, hook) = match point.stage {
        Stage::Prompt => (Event::inbound(Origin::User, payload.prompt()?), Hook::BeforePromptBuild),
        Stage::Call | Stage::File => (payload.call(point)?.into(), Hook::BeforeToolCall),
        Stage::Result | Stage::Failure => {
            // The call has run, so its result is judged even if its arguments cannot be read.
            let bare = Body::ToolCall { tool: payload.tool(point)?, args: <_>::default(), cwd: None };
            let call = payload.call(point).unwrap_or(bare).into();
            (Event::result_of(&call, ToolResult::of(point, payload)?.json), Hook::AfterToolCall)
        }
    };
    (event.hook, event.session, event.call) = (Some(hook), payload.session(), payload.call_id(point));
    // Gemini joins a server's name and a tool's with a mark that either may hold.
    event.server = payload.field::<Payload>(&["mcp_context"]).ok().and_then(|it| it.text("server_name"));
    if point.stage == Stage::File {
        let read = if is_paired { Outcome::Pass } else { attachments::read(guard, &event) };
        return Ok(match read {
            Outcome::Pass => attachments::content(guard, &event, ToolResult::of(point, payload)?.json),
            stopped => stopped,
        });
    }
    event.open_input = point.stage == Stage::Call && point.host.agent().has_open_input;
    // The twin event counts the call, and can ask. A plain block need not rely on it.
    if is_paired && point.has_twin(payload) && guard.preview(&event).action != Action::Block {
        return Ok(Outcome::Pass);
    }
    let abilities = Abilities { ask: point.can_ask(), rewrite: point.can_replace(payload) };
    let may_reach_a_proxy =
        point.stage == Stage::Call && event.tool().is_some_and(|tool| tool.starts_with("mcp_"));
    if may_reach_a_proxy || point.stage == Stage::Prompt {
        share_session(guard, &event);
    }
    let verdict = guard.judge(&event);
    let asked = (may_reach_a_proxy && verdict.action == Action::Ask).then(|| verdict.clone());
    let outcome = fit::fit(guard, &event, verdict, abilities);
    if let Some(verdict) = asked.filter(|_| matches!(outcome, Outcome::Pass | Outcome::Ask(_))) {
        Approvals::new(guard).hand_over(&event, &verdict).ok();
    }
    if point.stage != Stage::Prompt
        || !point.host.agent().attaches_files
        || matches!(outcome, Outcome::Deny(_))
    {
        return Ok(outcome);
    }
    Ok(match attachments::in_prompt(guard, &event, payload.text("cwd"))? {
        Outcome::Pass => outcome,
        other => other,
    })
}

/// Has the client's MCP proxies join this session. If that fails, they keep their own, and the verdict reports the store.
fn share_session(guard: &Guard, event: &Event) {
    if let Some((client, session)) = client::name().zip(event.session.as_deref()) {
        guard.state().set_session_of(&client, &guard.mask().apply(session)).ok();
    }
}
