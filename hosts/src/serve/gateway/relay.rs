//! Carries a stream from the provider to the client.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use hyper::StatusCode;
use serde_json::Value;
use tokio::sync::mpsc;

use super::api::{Api, Failure};
use super::exchange::{Answer, GRACE};
use super::screen::{OpenText, Screen};
use super::{chat, messages, responses};
use crate::http::sse::{self, Frame, Splitter};
use crate::raw;
use crate::serve::routes::{BODY_BYTES, Service};

/// Events take about 300 bytes a token, and the longest replies have 128,000 tokens.
const STREAM_BYTES: usize = 128 << 20;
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
    if event == original { frame } else { frame.with_data(&event.to_string()) }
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
}

/// Starts the relay, and gives the body that it fills.
pub(super) fn start(service: Arc<Service>, upstream: reqwest::Response, answer: Answer) -> Body {
    let dialect: Box<dyn Dialect> = match answer.api {
        Api::Chat => Box::new(chat::Stream::new(answer.hides_usage)),
        Api::Responses => Box::new(responses::Stream::default()),
        Api::Messages => Box::new(messages::Stream::default()),
    };
    let relay = Box::new(Relay { answer, dialect, splitter: Splitter::new(BODY_BYTES), received: 0 });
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
        let Ok((mut output, rest)) = service.threads.run(&guard, size, move || relay.step(piece)).await
        else {
            return;
        };
        if output.is_empty() && last_sent.elapsed() > KEEP_ALIVE {
            output.push_str(":\n\n");
        }
        if !output.is_empty() {
            client.send(output).await.ok();
            last_sent = Instant::now();
        }
        let Some(rest) = rest else { return };
        relay = rest;
    }
}

impl Relay {
    /// Takes a piece, or `None` at the end. Gives what may go out, and the relay itself unless the stream is over.
    fn step(mut self: Box<Self>, piece: Result<Option<Bytes>, Failure>) -> (String, Option<Box<Self>>) {
        let (mut output, is_last) = (String::new(), matches!(piece, Ok(None)));
        let outcome = piece.and_then(|piece| self.read(piece, &mut output));
        if outcome.is_ok() && !is_last {
            return (output, Some(self));
        }
        // What is still held may be the start of a secret or of a call, so it is logged and never sent.
        if !self.dialect.is_whole() {
            let failure = outcome.err().unwrap_or_else(|| Failure::upstream("its stream was cut short"));
            output.push_str(failure.event(self.answer.api).as_str());
        }
        self.dialect.take_texts().into_iter().for_each(|text| drop(self.answer.screen.close(text)));
        (output, None)
    }

    fn read(&mut self, piece: Option<Bytes>, output: &mut String) -> Result<(), Failure> {
        self.received += piece.as_ref().map_or(0, Bytes::len);
        let frames = match piece {
            Some(_) if self.received > STREAM_BYTES => {
                return Err(Failure::upstream("it is over the limit of 128 MiB"));
            }
            Some(piece) => self
                .splitter
                .push(&piece)
                .map_err(|_| Failure::upstream("an event is over the limit of 32 MiB"))?,
            None => Vec::from_iter(self.splitter.finish()),
        };
        for frame in frames {
            output.extend(self.screened(frame)?.iter().map(Frame::as_str));
        }
        Ok(())
    }

    fn screened(&mut self, frame: Frame) -> Result<Vec<Frame>, Failure> {
        let Some(data) = frame.data().filter(|data| !data.trim().is_empty()) else { return Ok(vec![frame]) };
        if data.trim() == "[DONE]" {
            let rest = self.dialect.done(&mut self.answer.screen);
            self.answer.settle();
            return Ok([rest, vec![frame]].concat());
        }
        let event = serde_json::from_str(&data)
            .or_else(|_| serde_json::from_str(&raw::without_lone_surrogates(&data)));
        let event: Value = event.map_err(|_| Failure::upstream("an event is not JSON"))?;
        self.answer.observe(&event);
        let is_last = matches!(
            super::json::kind(&event),
            "message_stop" | "response.completed" | "response.incomplete"
        );
        let frames = self.dialect.event(&mut self.answer.screen, frame, event);
        // The client may make its next call as soon as it has read this event.
        if is_last {
            self.answer.settle();
        }
        Ok(frames)
    }
}
