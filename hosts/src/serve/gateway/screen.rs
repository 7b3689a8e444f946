//! Judges the texts and the calls of one reply. An API may repeat them, and each is judged only the first time.

use std::collections::HashMap;
use std::sync::Arc;

use ravelin_engine::{Event, Hook, Verdict};
use ravelin_runtime::{Guard, ReplyStream};
use serde_json::{Value, json};

use super::calls;
use super::sessions::Conversation;
use crate::fit::{Abilities, Outcome, fit};
use crate::serve::routes::Service;

const UNREADABLE: &str = "Ravelin blocked this call: it has no name, or its arguments are not whole JSON.";

pub(super) struct Screen {
    service: Arc<Service>,
    pub guard: Arc<Guard>,
    conversation: Conversation,
    /// What each text became.
    texts: HashMap<String, String>,
    /// Each call, with its denial if it was stopped.
    calls: Vec<(Value, Option<String>)>,
    /// Where each call is in that list, by its id and arguments.
    places: HashMap<String, usize>,
}

/// A text that is still arriving.
pub(super) struct OpenText {
    stream: ReplyStream,
    sent: String,
}

impl OpenText {
    /// Leaves in `piece` what may go out now.
    pub(super) fn push(&mut self, piece: &mut String) {
        *piece = self.stream.push(piece);
        self.sent.push_str(piece);
    }
}

impl Screen {
    pub(super) fn new(service: Arc<Service>, guard: Arc<Guard>, conversation: Conversation) -> Self {
        let (texts, calls, places) = Default::default();
        Self { service, guard, conversation, texts, calls, places }
    }

    pub(super) fn open(&self) -> OpenText {
        OpenText { stream: ReplyStream::new(self.guard.clone(), self.reply("")), sent: String::new() }
    }

    /// Gives the rest of the text, and tells whether any of it was changed.
    pub(super) fn close(&mut self, OpenText { stream, sent }: OpenText) -> (String, bool) {
        let text = stream.text().to_owned();
        if text.is_empty() {
            return (text, false);
        }
        let (mut rest, verdict) = stream.finish();
        if let Some(denial) = self.denial(&self.reply(&text), verdict) {
            rest = if sent.is_empty() { denial } else { format!("\n\n{denial}") };
        }
        let output = sent + &rest;
        let is_changed = output != text;
        self.texts.insert(text, output);
        (rest, is_changed)
    }

    /// Replaces a whole text by what may go out, and tells whether that differs.
    pub(super) fn text(&mut self, text: &mut String) -> bool {
        if !text.is_empty() && !self.texts.contains_key(text) {
            let reply = self.reply(text);
            let verdict = self.guard.judge(&reply);
            let output = verdict.text.clone().unwrap_or_else(|| text.clone());
            self.texts.insert(text.clone(), self.denial(&reply, verdict).unwrap_or(output));
        }
        let output = self.texts.get(text).filter(|&output| output != text);
        output.map(|output| text.clone_from(output)).is_some()
    }

    /// Gives the denial if the call is stopped.
    pub(super) fn call(&mut self, call: &Value) -> Option<String> {
        let (id, bodies) = (calls::id(call), calls::bodies(call));
        let identity = json!([id, bodies]).to_string();
        if let Some(&place) = self.places.get(&identity) {
            return self.calls.get(place)?.1.clone();
        }
        let judge = |body| {
            let mut event = self.conversation.event(Hook::BeforeToolCall, body);
            event.call = Some(id.to_owned()).filter(|id| !id.is_empty());
            self.denial(&event, self.guard.judge(&event))
        };
        let denial = bodies.map_or(Some(UNREADABLE.to_owned()), |bodies| bodies.into_iter().find_map(judge));
        self.places.insert(identity, self.calls.len());
        self.calls.push((call.clone(), denial.clone()));
        denial
    }

    /// Whether it has stopped a call, and let none pass.
    pub(super) fn stopped_every_call(&self) -> bool {
        !self.calls.is_empty() && self.calls.iter().all(|(_, denial)| denial.is_some())
    }

    /// The conversation as it stands after this reply.
    pub(super) fn conversation(&self) -> Conversation {
        let mut conversation = self.conversation.clone();
        conversation.calls = self.calls.clone().into();
        conversation
    }

    fn denial(&self, event: &Event, verdict: Verdict) -> Option<String> {
        self.service.metrics.count(&verdict);
        match fit(&self.guard, event, verdict, Abilities { ask: false, rewrite: event.tool().is_none() }) {
            Outcome::Ask(denial) | Outcome::Deny(denial) => Some(denial),
            _ => None,
        }
    }

    fn reply(&self, text: &str) -> Event {
        self.conversation.event(Hook::MessageSending, Event::outbound(text).body)
    }
}
