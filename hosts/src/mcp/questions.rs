//! Asks the client's user about a call, through elicitation, and holds the call meanwhile.
//!
//! Until 2026 the proxy sends the client a request of its own. Since then it answers the call with `input_required`,
//! and the client repeats the call with the answer.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ravelin_engine::Event;
use serde_json::{Value, json};

use super::message::{self, Message};
use crate::raw::Object;

const PREFIX: &str = "ravelin-";
/// With one more, the oldest is refused.
const MOST_HELD: usize = 16;
const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

/// A request that waits for a person.
pub(super) struct Held {
    pub call: Event,
    /// As the client sent it.
    pub line: String,
}

/// How a client can be asked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Request,
    Result,
}

#[derive(Default)]
pub(super) struct Questions {
    /// Whether the client's `initialize` offered forms.
    takes_requests: AtomicBool,
    held: Mutex<VecDeque<(String, Way, Held)>>,
}

impl Questions {
    /// Takes note of what the client can do, and of a request that it gives up.
    pub(super) fn observe(&self, message: &Message) {
        let params = message.get("params").unwrap_or(&Value::Null);
        match message.get("method").and_then(Value::as_str) {
            Some("initialize") => {
                self.takes_requests.store(has_forms(&params["capabilities"]), Ordering::Relaxed)
            }
            Some("notifications/cancelled") => self.held().retain(|(.., held)| {
                let id = Object::new(&held.line)
                    .and_then(|line| serde_json::from_str::<Value>(line.get("id")?).ok());
                id.as_ref() != Some(&params["requestId"])
            }),
            _ => {}
        }
    }

    pub(super) fn way(&self, request: &Message) -> Option<Way> {
        let params = request.get("params").filter(|_| request.contains_key("id"))?;
        if has_forms(&params["_meta"][CAPABILITIES]) {
            return Some(Way::Result);
        }
        self.takes_requests.load(Ordering::Relaxed).then_some(Way::Request)
    }

    /// Gives the lines for the client.
    pub(super) fn ask(&self, way: Way, question: &str, held: Held) -> String {
        // A server that could guess this might have its own question answered under it.
        let [high, low] = [0, 1].map(|half| RandomState::new().hash_one(half));
        let key = format!("{PREFIX}{high:016x}{low:016x}");
        // Some clients accept a form with no fields without showing it.
        let field = json!({"type": "boolean", "title": "Let this call through", "default": false});
        let schema = json!({"type": "object", "properties": {"approve": field}, "required": ["approve"]});
        let mut request = json!({"method": "elicitation/create", "params": {"message": question, "requestedSchema": schema}});
        let line = if way == Way::Request {
            (request["jsonrpc"], request["id"]) = ("2.0".into(), key.as_str().into());
            format!("{request}\n")
        } else {
            let result = json!({"resultType": "input_required", "inputRequests": {"ravelin": request}, "requestState": key});
            message::reply(message::id_of(&held.line), ("result", result.to_string()))
        };
        let mut all = self.held();
        all.push_back((key, way, held));
        let oldest = (all.len() > MOST_HELD).then(|| all.pop_front()).flatten();
        let waiting = oldest.filter(|(_, way, _)| *way == Way::Request);
        line + &waiting.map(|(.., held)| refusal(&held.line)).unwrap_or_default()
    }

    /// If the message answers a question: the request to hand on, or else the lines for the client.
    pub(super) fn answer(&self, message: &Message, line: &str) -> Option<Result<Held, String>> {
        let member = |key: &str| message.get(key).unwrap_or(&Value::Null);
        let (way, key, answer) = match message.contains_key("method") {
            true => (
                Way::Result,
                &member("params")["requestState"],
                &member("params")["inputResponses"]["ravelin"],
            ),
            false => (Way::Request, member("id"), member("result")),
        };
        let key = key.as_str().filter(|key| key.starts_with(PREFIX))?;
        let mut all = self.held();
        let held = all.iter().position(|held| held.0 == key && held.1 == way).and_then(|at| all.remove(at));
        let is_approved = answer["action"] == "accept" && answer["content"]["approve"] == true;
        Some(match (held.map(|(.., held)| held), way) {
            (Some(held), Way::Request) if is_approved => Ok(held),
            (Some(held), Way::Request) => Err(refusal(&held.line)),
            // What goes on is the request that the person saw, under the id that the client now waits on.
            (Some(held), Way::Result) if is_approved && let Some(line) = with_id(&held.line, line) => {
                Ok(Held { line, ..held })
            }
            (_, Way::Result) => Err(refusal(line)),
            (None, Way::Request) => Err(String::new()),
        })
    }

    fn held(&self) -> MutexGuard<'_, VecDeque<(String, Way, Held)>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An empty capability stands for forms.
fn has_forms(capabilities: &Value) -> bool {
    capabilities["elicitation"]
        .as_object()
        .is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}

fn with_id(line: &str, of: &str) -> Option<String> {
    let mut line = Object::new(line)?;
    line.set("id", message::id_of(of)?);
    line.changed()
}

fn refusal(request: &str) -> String {
    message::refusal(request, "Ravelin blocked this call: the user did not approve it.")
}
