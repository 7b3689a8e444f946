//! LiteLLM's generic guardrail API.

use std::collections::HashMap;

use hyper::StatusCode;
use ravelin_engine::{Hook, Inbound, limits};
use ravelin_runtime::{Body, Event, Guard, Origin, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::check::check_count;
use super::metrics::Metrics;
use crate::fit::{Abilities, Outcome, fit};
use crate::http::reply::{self, Refusal, Reply};

/// `additional_provider_specific_params` is left unread, because LiteLLM's own callers can set it.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object with an `input_type`")]
struct Request {
    input_type: Direction,
    texts: Option<Vec<String>>,
    structured_messages: Option<Vec<Message>>,
    tool_calls: Option<Vec<ToolCall>>,
    litellm_trace_id: Option<String>,
    request_data: Option<Caller>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Direction {
    Request,
    Response,
}

#[derive(Deserialize)]
struct Message {
    role: Option<String>,
    #[serde(default)]
    content: Value,
}

#[derive(Deserialize)]
struct ToolCall {
    #[serde(alias = "custom")]
    function: Option<Function>,
}

#[derive(Deserialize)]
struct Function {
    name: Option<String>,
    #[serde(alias = "input")]
    arguments: Option<String>,
}

#[derive(Deserialize)]
struct Caller {
    user_api_key_end_user_id: Option<String>,
    user_api_key_user_id: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "action", rename_all = "SCREAMING_SNAKE_CASE")]
enum Answer {
    None { stream_holdback_chars: Vec<usize> },
    Blocked { blocked_reason: String },
    GuardrailIntervened { texts: Vec<String>, stream_holdback_chars: Vec<usize> },
}

pub(super) fn respond(body: &[u8], guard: &Guard, metrics: &Metrics) -> Result<Reply, Refusal> {
    respond_to(body, guard, metrics, true)
}

/// LiteLLM hands on a buffered stream as it came, whatever a guardrail made of it, and does not say which replies are
/// streams. So here a reply that would be changed is blocked.
pub(super) fn respond_buffered(body: &[u8], guard: &Guard, metrics: &Metrics) -> Result<Reply, Refusal> {
    respond_to(body, guard, metrics, false)
}

fn respond_to(
    body: &[u8],
    guard: &Guard,
    metrics: &Metrics,
    rewrites_replies: bool,
) -> Result<Reply, Refusal> {
    let request: Request = serde_json::from_slice(body).map_err(|error| {
        let error = guard.mask().apply(&format!("this is no guardrail request: {error}"));
        Refusal::new(StatusCode::BAD_REQUEST, error)
    })?;
    check_count(
        request.texts.as_ref().map_or(0, Vec::len) + request.tool_calls.as_ref().map_or(0, Vec::len),
    )?;
    let answer = request.answer(guard, rewrites_replies, |event| {
        let verdict = guard.judge(event);
        metrics.count(&verdict);
        verdict
    });
    Ok(reply::json(
        StatusCode::OK,
        &answer.unwrap_or_else(|blocked_reason| Answer::Blocked { blocked_reason }),
    ))
}

impl Request {
    /// An error is the reason to block.
    fn answer(
        self,
        guard: &Guard,
        rewrites_replies: bool,
        judge: impl Fn(&Event) -> Verdict,
    ) -> Result<Answer, String> {
        let sender = (self.request_data)
            .and_then(|caller| caller.user_api_key_end_user_id.or(caller.user_api_key_user_id));
        // Each text gets a copy of both, even at a hook that the policy does not judge.
        if self.litellm_trace_id.iter().chain(&sender).any(|name| name.len() > limits::NAME_BYTES) {
            return Err(format!("Ravelin blocked this request: {}", limits::Refusal::NameSize));
        }
        let rewrite = rewrites_replies || self.input_type == Direction::Request;
        let pass = |mut event: Event, hook| {
            // A caller runs the model's calls on its own machine, so it is nobody's guest.
            event.owner = sender.as_ref().map(|_| true);
            (event.hook, event.session, event.sender) =
                (Some(hook), self.litellm_trace_id.clone(), sender.clone());
            match fit(guard, &event, judge(&event), Abilities { ask: false, rewrite }) {
                Outcome::Pass | Outcome::Tell(_) => Ok(None),
                Outcome::Rewrite { content, .. } => Ok(Some(content.text().to_owned())),
                Outcome::Ask(reason) | Outcome::Deny(reason) => Err(reason),
            }
        };
        let origins = origins(self.structured_messages.as_deref().unwrap_or_default());
        let (mut texts, mut is_changed) = (self.texts.unwrap_or_default(), false);
        for text in &mut texts {
            let changed = match (self.input_type, origins.get(text.as_str()).copied().unwrap_or(Origin::Web))
            {
                (Direction::Response, _) => pass(Event::outbound(&*text), Hook::MessageSending),
                (_, Origin::Tool) => {
                    let result = Some((&Value::from(text.as_str())).into());
                    let event = Body::Inbound(Inbound { result, ..Inbound::default() }).into();
                    pass(event, Hook::AfterToolCall)
                }
                (_, origin) => pass(Event::inbound(origin, &*text), Hook::BeforePromptBuild),
            };
            if let Some(changed) = changed? {
                (*text, is_changed) = (changed, true);
            }
        }
        // The calls in a request are history: they were judged when the model made them.
        for call in self.tool_calls.filter(|_| self.input_type == Direction::Response).into_iter().flatten() {
            let unreadable =
                "Ravelin cannot judge a tool call without a name, or with broken JSON for its arguments";
            pass(call.event().ok_or(unreadable)?, Hook::BeforeToolCall)?;
        }
        // In a stream that LiteLLM rewrites as it goes, later text may yet complete a match anywhere in this.
        let stream_holdback_chars = texts.iter().map(|text| text.chars().count()).collect();
        Ok(if is_changed {
            Answer::GuardrailIntervened { texts, stream_holdback_chars }
        } else {
            Answer::None { stream_holdback_chars }
        })
    }
}

impl ToolCall {
    fn event(self) -> Option<Event> {
        let Function { name, arguments } = self.function?;
        let args = match arguments.unwrap_or_default() {
            blank if blank.trim().is_empty() => Map::new(),
            json if json.trim_start().starts_with('{') => serde_json::from_str(&json).ok()?,
            // LiteLLM sends a call with free text as a function's.
            text => Map::from_iter([("input".to_owned(), text.into())]),
        };
        Some(Body::ToolCall { tool: name?, args, cwd: None }.into())
    }
}

/// Where each text came from. `texts` has no roles, and does not line up with the messages.
fn origins(messages: &[Message]) -> HashMap<&str, Origin> {
    let mut origins = HashMap::new();
    for Message { role, content } in messages {
        let is_tool = |role: &str| ["tool", "function"].iter().any(|tool| role.eq_ignore_ascii_case(tool));
        let parts = content.as_array().into_iter().flatten().map(|part| &part["text"]);
        for text in parts.chain([content]).filter_map(Value::as_str) {
            let origin = origins.entry(text).or_insert(Origin::User);
            if role.as_deref().is_none_or(is_tool) {
                *origin = Origin::Tool;
            }
        }
    }
    origins
}
