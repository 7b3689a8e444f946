//! Decides where each message goes, and answers for whatever is not handed on. It knows no transport.

use std::process;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ravelin_engine::{Body, Event, Hook, Timestamp};
use ravelin_runtime::Guard;
use serde_json::{Map, Value};

use super::envelope::Envelope;
use super::lines::Line;
use super::message::{self, Fault, Message, TOOL_CALL, id_of};
use super::pending::Pending;
use super::questions::{Held, Questions};
use super::review::Review;
use super::screen::Screen;
use super::tools::{Identity, Tools};
use crate::client;
use crate::live::Live;

/// The lines that one message leads to, each with its line end.
#[derive(Default)]
pub(super) struct Routed {
    pub to_server: Vec<String>,
    pub to_client: Vec<String>,
}

impl Routed {
    fn to_server(line: String) -> Self {
        Self { to_server: vec![line], ..Self::default() }
    }

    /// `lines` may be none, or several.
    fn to_client(lines: &str) -> Self {
        Self { to_client: lines.split_inclusive('\n').map(String::from).collect(), ..Self::default() }
    }
}

/// Stands between one client and one server.
pub struct Proxy {
    shared: Arc<Shared>,
    /// The program that started it, whose proxies share a session, or else a name for a client over HTTP.
    client: String,
    questions: Arc<Questions>,
    pending: Pending,
}

/// What is the same for all clients of the server.
struct Shared {
    live: Arc<Live>,
    /// Tells this process from every other proxy.
    name: String,
    calls: AtomicU64,
    tools: Tools,
}

impl Proxy {
    /// A proxy for the server with this `name`, or else with this `address`: its command line, or its host and path.
    pub fn new(live: Arc<Live>, name: Option<String>, address: &[String]) -> Self {
        let own_name = format!("mcp-{}-{}", process::id(), Timestamp::now().as_microsecond());
        let (client, tools) =
            (client::name().unwrap_or(own_name.clone()), Tools::new(Identity::new(name, address)));
        let shared = Arc::new(Shared { live, name: own_name, calls: AtomicU64::new(1), tools });
        Self { shared, client, questions: Arc::default(), pending: Pending::default() }
    }

    /// A proxy for another client of the same server. One with no session of its own shares the open questions.
    pub(super) fn for_client(&self, client: Option<String>, has_session: bool) -> Self {
        Self {
            shared: self.shared.clone(),
            client: client.unwrap_or_else(|| self.shared.name.clone()),
            questions: if has_session { Arc::default() } else { self.questions.clone() },
            pending: Pending::default(),
        }
    }

    pub(super) fn route_from_client(&self, line: Line) -> Routed {
        self.pass_to_server(&self.screen(&self.shared.live.guard()), line)
    }

    pub(super) fn route_from_server(&self, line: Line) -> Routed {
        self.pass_to_client(&self.screen(&self.shared.live.guard()), line)
    }

    fn screen<'s>(&'s self, guard: &'s Guard) -> Screen<'s> {
        // If the store fails here, it fails for the verdict too, which reports it.
        let session =
            guard.state().session_of(&self.client).ok().flatten().unwrap_or_else(|| self.client.clone());
        Screen { guard, session, server: self.shared.tools.server() }
    }

    fn pass_to_server(&self, screen: &Screen, line: Line) -> Routed {
        match line {
            Line::Message(message, text) => {
                self.questions.observe(&message);
                let admitted =
                    match (self.questions.answer(&message, &text), message::judged_method(&message)) {
                        (Some(answered), _) => answered,
                        (None, Some(method)) => self.admit(screen, method, message, text),
                        (None, None) => return Routed::to_server(text),
                    };
                match admitted {
                    Ok(Held { call, line }) => {
                        id_of(&line)
                            .into_iter()
                            .for_each(|id| self.pending.add(id, call.clone(), line.len()));
                        Routed::to_server(line)
                    }
                    Err(answer) => Routed::to_client(&answer),
                }
            }
            Line::Unreadable(fault, mut envelopes) => {
                screen.log(&format!("a line from the client was dropped: {fault}"));
                envelopes.retain(|envelope| envelope.id.is_some());
                envelopes.extend(envelopes.is_empty().then(Envelope::default));
                let mut routed = Routed::default();
                for Envelope { id, has_method } in envelopes {
                    let end = if id.is_some() && !has_method {
                        &mut routed.to_server
                    } else {
                        &mut routed.to_client
                    };
                    end.push(message::reply(id.as_deref(), refusal(fault, fault.code())));
                }
                routed
            }
        }
    }

    /// Judges a request to run a tool, read a resource or get a prompt. An error is what the client gets in its place.
    fn admit(
        &self,
        screen: &Screen,
        method: &str,
        mut request: Message,
        line: String,
    ) -> Result<Held, String> {
        let way = self.questions.way(&request);
        let Some((tool, args)) = request.remove("params").and_then(|params| call_in(method, params)) else {
            let text =
                "Ravelin refused the call: it needs a `name` or `uri`, and its `arguments` must be an object";
            let error = message::error(message::INVALID_PARAMS, text);
            return Err(id_of(&line).map(|id| message::reply(Some(id), error)).unwrap_or_default());
        };
        let (admitted, does) = if method == TOOL_CALL {
            (self.shared.tools.admit(&tool), self.shared.tools.deeds(&tool))
        } else {
            (Ok(()), Vec::new())
        };
        let mut call = screen.event(Hook::BeforeToolCall, Body::ToolCall { tool, args, cwd: None });
        // The proxies of one session see the same JSON-RPC ids, so each call gets one of its own.
        (call.call, call.does) = (
            Some(format!("{}-{}", self.shared.name, self.shared.calls.fetch_add(1, Ordering::Relaxed))),
            does,
        );
        match (admitted.and_then(|()| screen.call(&call, way.is_some())), way) {
            (Ok(Some(question)), Some(way)) => Err(self.questions.ask(way, &question, Held { call, line })),
            (Ok(_), _) => Ok(Held { call, line }),
            (Err(stop), _) => Err(message::refusal(&line, &stop)),
        }
    }

    fn pass_to_client(&self, screen: &Screen, line: Line) -> Routed {
        match line {
            // A log is for people.
            Line::Message(message, text)
                if message.get("method").is_some_and(|it| it == "notifications/message") =>
            {
                Routed::to_client(&text)
            }
            Line::Message(message, text) => {
                let has_method = message.contains_key("method");
                let call: Option<Event> =
                    id_of(&text).filter(|_| !has_method).and_then(|id| self.pending.take(id));
                match (Review { screen, tools: Some(&self.shared.tools), call: call.as_ref(), depth: 0 })
                    .object(&text)
                {
                    Ok(revised) => Routed::to_client(revised.as_ref().unwrap_or(&text)),
                    Err(stop) => {
                        let envelope = Envelope { id: id_of(&text).map(String::from), has_method };
                        in_place_of(vec![envelope], &message::error(message::INTERNAL_ERROR, &stop))
                    }
                }
            }
            Line::Unreadable(fault, envelopes) => {
                screen.log(&format!("a line from the server was dropped: {fault}"));
                in_place_of(envelopes, &refusal(fault, message::INTERNAL_ERROR))
            }
        }
    }
}

/// Tells whoever waits on these messages of the server's that they were dropped.
fn in_place_of(dropped: Vec<Envelope>, error: &message::Answer) -> Routed {
    let mut routed = Routed::default();
    for Envelope { id, has_method } in dropped.into_iter().filter(|envelope| envelope.id.is_some()) {
        let end = if has_method { &mut routed.to_server } else { &mut routed.to_client };
        end.push(message::reply(id.as_deref(), error.clone()));
    }
    routed
}

fn refusal(fault: Fault, code: i64) -> message::Answer {
    message::error(code, &format!("Ravelin refused the message: {fault}"))
}

/// The tool and the arguments that rules see. A resource or a prompt is the call of a tool named after the method.
fn call_in(method: &str, params: Value) -> Option<(String, Map<String, Value>)> {
    let Value::Object(mut params) = params else { return None };
    if method != TOOL_CALL {
        params.retain(|key, _| message::CALL_KEYS.contains(&key.as_str()));
        return Some((method.to_owned(), params));
    }
    match (params.remove("name")?, params.remove("arguments")) {
        (Value::String(name), Some(Value::Object(arguments))) => Some((name, arguments)),
        (Value::String(name), None | Some(Value::Null)) => Some((name, Map::new())),
        _ => None,
    }
}
