//! Carries a stream from the provider to the client.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use hyper::StatusCode;
use serde_json::Value;
use tokio::sync::mpsc;

use super::api::{Api, Failure};
use super::exchange::{Answer, GRACE};
use super::json::kind;
use super::screen::{OpenText, Screen};
use super::{chat, messages, responses};
use crate::http::sse::{self, Frame, Splitter};
use crate::raw;
use crate::serve::routes::{BODY_BYTES, Service};

/// Events take about 300 bytes a token, and the longest replies have 128,000 tokens.
const STREAM_BYTES: usize = 128 << 20;
/// Up to this size, a stream holds too little text to keep other connections waiting.
const SHORT_STREAM_BYTES: usize = 1 << 20;
/// While a reply is held, the client hears this often that the stream is alive.
const KEEP_ALIVE: Duration = Duration::from_secs(5);

/// What one API's stream has sent so far.
pub(super) trait Dialect: Send {
    /// Takes one event, and gives those that may go out now.
    fn event(&mut self, screen: &mut Screen, frame: Frame, event: Value) -> Vec<Frame>;

    /// Gives what must go out before `[DONE]`.
    fn done(&mut self, _: &mut Screen) -> Vec<Frame> {
        Vec::new()
    }

    /// Whether the provider has said that the reply is over.
    fn is_whole(&self) -> bool;

    /// Gives up the texts that never ended.
    fn take_texts(&mut self) -> Vec<OpenText>;
}

/// The frame as it came, unless its event has been changed.
pub(super) fn revised(frame: Frame, original: &Value, event: &Value) -> Frame {
    if event == original {
        return frame;
    }
    frame.with_data(&raw::respelled(
        &raw::without_lone_surrogates(&frame.data().unwrap_or_default()),
        original,
        event,
    ))
}

/// A new event, named by its type.
pub(super) fn frame_of(event: &Value) -> Frame {
    Frame::new(event["type"].as_str(), &event.to_string())
}

struct Relay {
    answer: Answer,
    dialect: Box<dyn Dialect>,
    splitter: Splitter,
    received: usize,
    /// The frames that have come and are not yet screened.
    unread: VecDeque<Frame>,
    /// How the stream ended, once it has.
    ending: Option<Result<(), Failure>>,
    /// What may go out now.
    output: String,
}

/// Starts the relay, and gives the body that it fills.
pub(super) fn start(service: Arc<Service>, upstream: reqwest::Response, answer: Answer) -> Body {
    let dialect: Box<dyn Dialect> = match answer.api {
        Api::Chat => Box::new(chat::Stream::new(answer.hides_usage)),
        Api::Responses => Box::new(responses::Stream::default()),
        Api::Messages => Box::new(messages::Stream::default()),
    };
    let (splitter, (received, unread, ending, output)) = (Splitter::new(BODY_BYTES), Default::default());
    let relay = Box::new(Relay { answer, dialect, splitter, received, unread, ending, output });
    let (client, body) = sse::channel();
    tokio::spawn(carry(service, upstream, relay, client));
    body
}

async fn carry(
    service: Arc<Service>,
    mut upstream: reqwest::Response,
    mut relay: Box<Relay>,
    client: mpsc::Sender<String>,
) {
    let (guard, mut last_sent) = (relay.answer.screen.guard.clone(), Instant::now());
    let mut gone = std::pin::pin!(async {
        client.closed().await;
        tokio::time::sleep(GRACE).await;
    });
    loop {
        let piece = tokio::select! {
            biased;
            () = &mut gone => Err(Failure::new(StatusCode::REQUEST_TIMEOUT, "The client has gone.")),
            piece = upstream.chunk() => piece.map_err(Failure::from),
        };
        let size = piece.as_ref().map_or(0, |piece| piece.as_ref().map_or(0, Bytes::len));
        relay.receive(piece);
        // Changing threads costs more than most pieces do, so only what may wait is handed over.
        if relay.received <= SHORT_STREAM_BYTES {
            relay.screen(false);
        }
        let (output, rest) = if relay.unread.is_empty() && relay.ending.is_none() {
            (std::mem::take(&mut relay.output), Some(relay))
        } else {
            let Ok(done) = service.threads.run(&guard, size, move || relay.screen_all()).await else {
                return;
            };
            done
        };
        if !output.is_empty() || last_sent.elapsed() > KEEP_ALIVE {
            client.send(if output.is_empty() { ":\n\n".to_owned() } else { output }).await.ok();
            last_sent = Instant::now();
        }
        let Some(rest) = rest else { return };
        relay = rest;
    }
}

impl Relay {
    /// Takes a piece, or `None` at the end.
    fn receive(&mut self, piece: Result<Option<Bytes>, Failure>) {
        let read = || {
            let Some(piece) = piece? else {
                self.unread.extend(self.splitter.finish());
                return Ok(true);
            };
            self.received += piece.len();
            if self.received > STREAM_BYTES {
                return Err(Failure::upstream("it is over the limit of 128 MiB"));
            }
            let frames = self.splitter.push(&piece);
            self.unread
                .extend(frames.map_err(|_| Failure::upstream("an event is over the limit of 32 MiB"))?);
            Ok(false)
        };
        self.ending = read().map(|is_last| is_last.then_some(())).transpose();
    }

    /// Gives what may go out, and the relay itself unless the stream is over.
    fn screen_all(mut self: Box<Self>) -> (String, Option<Box<Self>>) {
        self.screen(true);
        let mut output = std::mem::take(&mut self.output);
        let Some(ending) = self.ending.take() else { return (output, Some(self)) };
        if !self.dialect.is_whole() {
            let failure = ending.err().unwrap_or_else(|| Failure::upstream("its stream was cut short"));
            output.push_str(failure.event(self.answer.api).as_str());
        }
        // What is still held may be the start of a secret, so it is logged and never sent.
        self.dialect.take_texts().into_iter().for_each(|text| drop(self.answer.screen.close(text)));
        (output, None)
    }

    /// Unless it `may_wait`, it stops at the first event that needs a verdict, and so the store or a judge.
    fn screen(&mut self, may_wait: bool) {
        while let Some(frame) = self.unread.pop_front() {
            let frames = match Data::of(&frame) {
                Data::None => vec![frame],
                Data::Unreadable => {
                    self.ending = Some(Err(Failure::upstream("an event is not JSON")));
                    return self.unread.clear();
                }
                data if !may_wait && data.ends_something() => return self.unread.push_front(frame),
                Data::Done => {
                    let rest = self.dialect.done(&mut self.answer.screen);
                    self.answer.settle();
                    [rest, vec![frame]].concat()
                }
                Data::Event(event) => {
                    self.answer.observe(&event);
                    let is_last =
                        matches!(kind(&event), "message_stop" | "response.completed" | "response.incomplete");
                    let frames = self.dialect.event(&mut self.answer.screen, frame, event);
                    // The client may make its next call as soon as it has read this event.
                    if is_last {
                        self.answer.settle();
                    }
                    frames
                }
            };
            self.output.extend(frames.iter().map(Frame::as_str));
        }
    }
}

enum Data {
    None,
    Event(Value),
    Done,
    Unreadable,
}

impl Data {
    fn of(frame: &Frame) -> Self {
        match frame.data().as_deref().map(str::trim) {
            None => Self::None,
            Some("[DONE]") => Self::Done,
            Some(json) => serde_json::from_str(json)
                .or_else(|_| serde_json::from_str(&raw::without_lone_surrogates(json)))
                .map_or(Self::Unreadable, Self::Event),
        }
    }

    /// Whether it may end a text, a call or the reply, in any of the APIs.
    fn ends_something(&self) -> bool {
        let Self::Event(event) = self else { return true };
        let mut choices = event["choices"].as_array().into_iter().flatten();
        let endings = ["done", "stop", "message_delta", "completed", "incomplete", "failed"];
        choices.any(|choice| !choice["finish_reason"].is_null())
            || endings.iter().any(|it| kind(event).ends_with(it))
    }
}
