//! Reserves the most that a call can cost, and settles what it did cost.

use std::io::Write;
use std::sync::Arc;

use hyper::{HeaderMap, StatusCode};
use ravelin_engine::{Action, Body, Event, Verdict};
use ravelin_runtime::{Guard, Spend, Usage};
use serde_json::Value;

use super::api::{Api, Failure};
use super::json::kind;
use super::request::Request;
use super::sessions::Conversation;
use crate::fit;

const CALLER_HEADER: &str = "x-ravelin-caller";
const DEFAULT_CALLER: &str = "gateway";
/// Fewer than a token of English takes, so that an estimate is on the high side.
const BYTES_A_TOKEN: usize = 3;
/// What is reserved for a request that states no maximum.
const ASSUMED_OUTPUT_TOKENS: u64 = 8192;
/// The wait that is given for a limit that will not clear by itself.
const NO_END_SECONDS: u64 = 3600;

/// A call's place in the budget. It is settled when it is dropped, with what is known by then.
pub(super) struct Reservation {
    guard: Arc<Guard>,
    id: Option<String>,
    most: Usage,
    /// What would be settled now.
    usage: Usage,
    /// What the provider has said so far. In Messages, a later report may leave members out.
    reported: Value,
    is_final: bool,
}

impl Reservation {
    pub(super) fn make(
        guard: &Arc<Guard>,
        request: &Request,
        headers: &HeaderMap,
        conversation: &Conversation,
        count: impl Fn(&Verdict),
    ) -> Result<Self, Failure> {
        let number = |key: &str| request.body.get(key)?.parse::<f64>().ok().map(|number| number as u64);
        let maximum =
            ["max_tokens", "max_completion_tokens", "max_output_tokens"].into_iter().filter_map(number).max();
        let output = maximum.unwrap_or(ASSUMED_OUTPUT_TOKENS).saturating_mul(number("n").unwrap_or(1).max(1));
        let most = Usage {
            input_tokens: tokens(request.weight).saturating_add(conversation.stored_tokens),
            output_tokens: Some(output),
            cached_tokens: None,
        };
        let caller = headers.get(CALLER_HEADER).and_then(|caller| caller.to_str().ok());
        let mut call = Event::from(Body::ModelCall {
            model: request.body.text("model").unwrap_or_default(),
            caller: caller.unwrap_or(DEFAULT_CALLER).to_owned(),
            input_tokens: most.input_tokens,
            output_tokens: most.output_tokens,
            cached_tokens: None,
            prompt: None,
            run: Some(conversation.run.clone()),
        });
        call.session = Some(conversation.session.clone());
        // If the store has failed, the policy says whether the call goes on.
        let (verdict, id) = Spend::new(guard).reserve(&call).unwrap_or_else(|_| (guard.judge(&call), None));
        count(&verdict);
        let (usage, reported) = Default::default();
        let reservation = Self { guard: guard.clone(), id, most, usage, reported, is_final: false };
        if verdict.action >= Action::Ask { Err(refusal(guard, &verdict)) } else { Ok(reservation) }
    }

    /// The request is on its way, and may be billed in full even if no answer is read.
    pub(super) fn assume_the_most(&mut self) {
        self.usage = self.most;
    }

    /// The provider was not reached, or gave an error.
    pub(super) fn assume_nothing(&mut self) {
        self.usage = Usage::default();
    }

    /// The answer has begun, so its output can be counted as it comes.
    pub(super) fn assume_output(&mut self, bytes: usize) {
        self.usage.output_tokens = Some(tokens(bytes));
    }

    /// All the tokens of the call, as far as they are known.
    pub(super) fn tokens(&self) -> u64 {
        let Usage { input_tokens, output_tokens, cached_tokens } = self.usage;
        [output_tokens, cached_tokens].into_iter().flatten().fold(input_tokens, u64::saturating_add)
    }

    /// Takes note of a reply, or of one event of a stream.
    pub(super) fn observe(&mut self, api: Api, event: &Value) {
        let has_error =
            [event, &event["response"]].iter().any(|it| !it["error"].is_null()) || kind(event) == "error";
        if has_error && self.reported.is_null() && self.usage.output_tokens == Some(0) {
            return self.assume_nothing();
        }
        let deltas = event["choices"].as_array().into_iter().flatten().chain([event]).map(|it| &it["delta"]);
        if !self.is_final {
            *self.usage.output_tokens.get_or_insert(0) += tokens(deltas.map(text_bytes).sum());
        }
        let reports =
            [event, &event["message"], &event["response"]].map(|holder| holder["usage"].as_object());
        let Some(report) = reports.into_iter().flatten().next() else { return };
        for (key, value) in report.iter().filter(|(_, value)| !value.is_null()) {
            self.reported[key] = value.clone();
        }
        let count = |pointers: &[&str]| pointers.iter().find_map(|it| self.reported.pointer(it)?.as_u64());
        if let Some(input) = count(&["/input_tokens", "/prompt_tokens"]) {
            let details = ["/input_tokens_details/cached_tokens", "/prompt_tokens_details/cached_tokens"];
            let (read, written) =
                (count(&["/cache_read_input_tokens"]), count(&["/cache_creation_input_tokens"]));
            // Anthropic counts the cache beside the input, and OpenAI within it.
            (self.usage.input_tokens, self.usage.cached_tokens) = match api {
                Api::Messages => (input.saturating_add(written.unwrap_or(0)), read),
                _ => (input.saturating_sub(count(&details).unwrap_or(0)), count(&details)),
            };
        }
        let output = count(&["/output_tokens", "/completion_tokens"]);
        if output.is_some()
            && !matches!(kind(event), "message_start" | "response.created" | "response.in_progress")
        {
            (self.usage.output_tokens, self.is_final) = (output, true);
        }
        // Anthropic bills the compaction of a history too, and leaves it out of those totals.
        for step in report.get("iterations").and_then(Value::as_array).into_iter().flatten() {
            let count = |key: &str| step[key].as_u64().filter(|_| kind(step) == "compaction").unwrap_or(0);
            let add = |total: &mut u64, key| *total = total.saturating_add(count(key));
            add(&mut self.usage.input_tokens, "input_tokens");
            add(&mut self.usage.input_tokens, "cache_creation_input_tokens");
            add(self.usage.cached_tokens.get_or_insert(0), "cache_read_input_tokens");
            add(self.usage.output_tokens.get_or_insert(0), "output_tokens");
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.id.take().map(|id| Spend::new(&self.guard).settle(&id, self.usage)) {
            writeln!(anstream::stderr(), "a call was not settled, and keeps its reservation: {error}").ok();
        }
    }
}

fn refusal(guard: &Guard, verdict: &Verdict) -> Failure {
    let cause = verdict.decisive().map(fit::describe).unwrap_or_default();
    let stops = || verdict.findings.iter().filter(|it| it.flags() && Action::from(it.action) >= Action::Ask);
    let is_spent =
        stops().all(|it| guard.policy().rule_named(&it.rule).is_some_and(|rule| rule.limit().is_some()));
    let mut failure = Failure::invalid(format!("Ravelin blocked this model call: {cause}"));
    if is_spent {
        failure.status = StatusCode::TOO_MANY_REQUESTS;
        failure.retry_after = stops().map(|it| it.retry_after.unwrap_or(NO_END_SECONDS).max(1)).max();
    }
    failure
}

fn tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_A_TOKEN) as u64
}

/// The size of what a model wrote in a delta.
fn text_bytes(delta: &Value) -> usize {
    match delta {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(text_bytes).sum(),
        Value::Object(members) => {
            let written =
                members.iter().filter(|(key, _)| !["type", "role", "signature"].contains(&key.as_str()));
            written.map(|(_, value)| text_bytes(value)).sum()
        }
        _ => 0,
    }
}
