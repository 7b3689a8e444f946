//! Relays each direction of the conversation, and answers for whatever is not handed on.

use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::process;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::SyncSender;

use ravelin_engine::{Body, Event, Hook, Timestamp};
use ravelin_runtime::Guard;
use serde_json::{Map, Value};

use super::envelope::Envelope;
use super::lines::{self, Line};
use super::message::{self, Fault, Message, TOOL_CALL, id_of};
use super::pending::Pending;
use super::questions::{Held, Questions};
use super::review::Review;
use super::screen::Screen;
use super::tools::{Identity, Tools};
use crate::client;
use crate::live::Live;

/// Lines on their way to the server. `None` closes its input.
type ToServer = SyncSender<Option<String>>;

/// Stands between one client and one server.
pub struct Proxy {
    live: Arc<Live>,
    /// Tells this proxy from every other.
    name: String,
    /// The program that started it, whose proxies share a session.
    client: String,
    calls: AtomicU64,
    questions: Questions,
    tools: Tools,
    pending: Pending,
    server: ToServer,
}

impl Proxy {
    /// A proxy for the server with this `name`, or else with this `command`.
    pub fn new(live: Arc<Live>, name: Option<String>, command: &[OsString], server: ToServer) -> Self {
        let own_name = format!("mcp-{}-{}", process::id(), Timestamp::now().as_microsecond());
        Self {
            live,
            client: client::name().unwrap_or(own_name.clone()),
            name: own_name,
            calls: AtomicU64::new(1),
            questions: Questions::default(),
            tools: Tools::new(Identity::new(name, command)),
            pending: Pending::default(),
            server,
        }
    }

    /// Runs until either side has gone, and then closes the server's input.
    pub fn relay_client(&self, mut client: impl BufRead) -> io::Result<()> {
        let mut relay = || {
            while let Some(line) = lines::read(&mut client)? {
                self.pass_to_server(&self.screen(&self.live.guard()), line)?;
            }
            Ok(())
        };
        let outcome = relay();
        self.server.send(None).ok();
        outcome
    }

    /// Runs until either side has gone.
    pub fn relay_server(&self, mut server: impl BufRead) -> io::Result<()> {
        while let Some(line) = lines::read(&mut server)? {
            self.pass_to_client(&self.screen(&self.live.guard()), line)?;
        }
        Ok(())
    }

    fn screen<'s>(&'s self, guard: &'s Guard) -> Screen<'s> {
        // If the store fails here, it fails for the verdict too, which reports it.
        let session =
            guard.state().session_of(&self.client).ok().flatten().unwrap_or_else(|| self.client.clone());
        Screen { guard, session, server: self.tools.server() }
    }

    fn pass_to_server(&self, screen: &Screen, line: Line) -> io::Result<()> {
        let send = |line| self.server.send(Some(line)).map_err(|_| io::ErrorKind::BrokenPipe.into());
        match line {
            Line::Message(message, text) => {
                self.questions.observe(&message);
                let admitted =
                    match (self.questions.answer(&message, &text), message::judged_method(&message)) {
                        (Some(answered), _) => answered,
                        (None, Some(method)) => self.admit(screen, method, message, text),
                        (None, None) => return send(text),
                    };
                match admitted {
                    Ok(Held { call, line }) => {
                        id_of(&line)
                            .into_iter()
                            .for_each(|id| self.pending.add(id, call.clone(), line.len()));
                        send(line)
                    }
                    Err(answer) => tell_client(&answer),
                }
            }
            Line::Unreadable(fault, mut envelopes) => {
                screen.log(&format!("a line from the client was dropped: {fault}"));
                envelopes.retain(|envelope| envelope.id.is_some());
                envelopes.extend(envelopes.is_empty().then(Envelope::default));
                envelopes.iter().try_for_each(|Envelope { id, has_method }| {
                    let error = message::reply(id.as_deref(), refusal(fault, fault.code()));
                    if id.is_some() && !has_method { send(error) } else { tell_client(&error) }
                })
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
            (self.tools.admit(&tool), self.tools.deeds(&tool))
        } else {
            (Ok(()), Vec::new())
        };
        let mut call = screen.event(Hook::BeforeToolCall, Body::ToolCall { tool, args, cwd: None });
        // The proxies of one session see the same JSON-RPC ids, so each call gets one of its own.
        (call.call, call.does) =
            (Some(format!("{}-{}", self.name, self.calls.fetch_add(1, Ordering::Relaxed))), does);
        match (admitted.and_then(|()| screen.call(&call, way.is_some())), way) {
            (Ok(Some(question)), Some(way)) => Err(self.questions.ask(way, &question, Held { call, line })),
            (Ok(_), _) => Ok(Held { call, line }),
            (Err(stop), _) => Err(message::refusal(&line, &stop)),
        }
    }

    fn pass_to_client(&self, screen: &Screen, line: Line) -> io::Result<()> {
        match line {
            // A log is for people.
            Line::Message(message, text)
                if message.get("method").is_some_and(|it| it == "notifications/message") =>
            {
                tell_client(&text)
            }
            Line::Message(message, text) => {
                let has_method = message.contains_key("method");
                let call: Option<Event> =
                    id_of(&text).filter(|_| !has_method).and_then(|id| self.pending.take(id));
                match (Review { screen, tools: Some(&self.tools), call: call.as_ref(), depth: 0 })
                    .object(&text)
                {
                    Ok(revised) => tell_client(revised.as_ref().unwrap_or(&text)),
                    Err(stop) => {
                        let envelope = Envelope { id: id_of(&text).map(String::from), has_method };
                        self.answer_in_place_of(&envelope, message::error(message::INTERNAL_ERROR, &stop))
                    }
                }
            }
            Line::Unreadable(fault, envelopes) => {
                screen.log(&format!("a line from the server was dropped: {fault}"));
                let error = refusal(fault, message::INTERNAL_ERROR);
                envelopes.iter().try_for_each(|envelope| self.answer_in_place_of(envelope, error.clone()))
            }
        }
    }

    /// Tells whoever waits on a message of the server's that was dropped.
    fn answer_in_place_of(&self, dropped: &Envelope, error: message::Answer) -> io::Result<()> {
        let Some(id) = &dropped.id else { return Ok(()) };
        let error = message::reply(Some(id), error);
        if !dropped.has_method {
            return tell_client(&error);
        }
        // A server that is not reading may be waiting to write, so to wait for it here could hang both.
        self.server.try_send(Some(error)).ok();
        Ok(())
    }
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

/// Both directions write here, a whole line at a time.
fn tell_client(line: &str) -> io::Result<()> {
    let mut client = io::stdout().lock();
    client.write_all(line.as_bytes())?;
    client.flush()
}
