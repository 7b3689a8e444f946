//! The replies of Chat Completions.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::json::{items, set, string, take};
use super::relay::{Dialect, revised};
use super::screen::{OpenText, Screen};
use crate::http::sse::Frame;

const TEXTS: [&str; 2] = ["content", "refusal"];

pub(super) fn whole(screen: &mut Screen, reply: &mut Value) {
    for choice in items(reply, "choices") {
        let Some(message) = choice.get_mut("message") else { continue };
        let mut is_changed = false;
        for key in TEXTS {
            texts(message, key).into_iter().for_each(|text| is_changed |= screen.text(text));
        }
        let has_text = !texts(message, "content").iter().all(|text| text.is_empty());
        // These repeat parts of the text as it was.
        if is_changed {
            take(message, "annotations");
            set(choice, "logprobs", Value::Null);
        }
        stop_calls(screen, choice, "message", has_text);
    }
}

/// Some servers give the content as a list of parts.
fn texts<'v>(message: &'v mut Value, key: &str) -> Vec<&'v mut String> {
    match message.get_mut(key) {
        Some(Value::String(text)) => vec![text],
        Some(Value::Array(parts)) => parts.iter_mut().filter_map(|part| string(part, "text")).collect(),
        _ => Vec::new(),
    }
}

fn append(message: &mut Value, key: &str, more: String) {
    match texts(message, key).pop() {
        Some(text) => text.push_str(&more),
        None if more.is_empty() => {}
        None => set(message, key, more),
    }
}

/// Takes the stopped calls out of the choice's message or delta, and says why in its text.
fn stop_calls(screen: &mut Screen, choice: &mut Value, key: &str, has_text: bool) {
    let Some(message) = choice.get_mut(key) else { return };
    let (mut denials, mut passes) = (Vec::new(), 0);
    let mut is_allowed = |call: &Value| {
        let denial = screen.call(call);
        passes += usize::from(denial.is_none());
        denial.map(|denial| denials.push(denial)).is_none()
    };
    if let Some(Value::Array(calls)) = message.get_mut("tool_calls").filter(|calls| **calls != json!([])) {
        calls.retain(&mut is_allowed);
        if calls.is_empty() {
            take(message, "tool_calls");
        }
    }
    if let Some(call) = take(message, "function_call").filter(is_allowed) {
        set(message, "function_call", call);
    }
    if denials.is_empty() {
        return;
    }
    append(message, "content", [if has_text { "\n\n" } else { "" }, &denials.join("\n\n")].concat());
    if passes == 0 && matches!(choice["finish_reason"].as_str(), Some("tool_calls" | "function_call")) {
        set(choice, "finish_reason", "stop");
    }
}

#[derive(Default)]
pub(super) struct Stream {
    /// Whether the usage is there only because the gateway asked for it.
    hides_usage: bool,
    choices: BTreeMap<u64, Choice>,
    last: Value,
    has_finished: bool,
    has_failed: bool,
}

/// What is held of one choice until it finishes.
#[derive(Default)]
struct Choice {
    texts: BTreeMap<&'static str, OpenText>,
    has_text: bool,
    calls: Vec<Value>,
    function_call: Option<Value>,
    logprobs: Map<String, Value>,
}

impl Stream {
    pub(super) fn new(hides_usage: bool) -> Self {
        Self { hides_usage, ..Self::default() }
    }
}

impl Dialect for Stream {
    fn event(&mut self, screen: &mut Screen, frame: Frame, original: Value) -> Vec<Frame> {
        let mut chunk = original.clone();
        for choice in items(&mut chunk, "choices") {
            let index = choice["index"].as_u64().unwrap_or_default();
            self.choices.entry(index).or_default().hold(screen, choice);
            if choice["finish_reason"].as_str().is_some_and(|reason| !reason.is_empty()) {
                self.has_finished = true;
                self.choices.remove(&index).unwrap_or_default().finish(screen, choice);
            }
        }
        // The provider's own error ends a stream as well as a reason does.
        self.has_failed |= !chunk["error"].is_null();
        let is_usage_alone =
            self.hides_usage && take(&mut chunk, "usage").is_some() && chunk["choices"][0].is_null();
        let frame = revised(frame, &original, &chunk);
        self.last = chunk;
        if is_usage_alone { Vec::new() } else { vec![frame] }
    }

    /// Some servers give no `finish_reason`.
    fn done(&mut self, screen: &mut Screen) -> Vec<Frame> {
        self.has_finished = true;
        if self.has_failed {
            return Vec::new();
        }
        let finish = |(index, held): (u64, Choice)| {
            let (mut chunk, mut choice) =
                (self.last.clone(), json!({"index": index, "delta": {}, "finish_reason": null}));
            held.finish(screen, &mut choice);
            let is_empty = choice["delta"] == json!({});
            take(&mut chunk, "usage");
            set(&mut chunk, "choices", vec![choice]);
            (!is_empty).then(|| Frame::new(None, &chunk.to_string()))
        };
        std::mem::take(&mut self.choices).into_iter().filter_map(finish).collect()
    }

    fn is_whole(&self) -> bool {
        self.has_failed
            || self.has_finished
                && self.choices.values().all(|held| held.texts.is_empty() && held.calls.is_empty())
    }

    fn take_texts(&mut self) -> Vec<OpenText> {
        std::mem::take(&mut self.choices)
            .into_values()
            .flat_map(|choice| choice.texts.into_values())
            .collect()
    }
}

impl Choice {
    /// Leaves in the choice only what may go out now.
    fn hold(&mut self, screen: &Screen, choice: &mut Value) {
        for (key, tokens) in take(choice, "logprobs").iter().filter_map(Value::as_object).flatten() {
            if let (Value::Array(held), Some(tokens)) =
                (self.logprobs.entry(key).or_insert(json!([])), tokens.as_array())
            {
                held.extend_from_slice(tokens);
            }
        }
        // Some servers repeat the whole text so far beside each delta.
        take(choice, "message");
        let Some(delta) = choice.get_mut("delta") else { return };
        for key in TEXTS {
            for piece in texts(delta, key).into_iter().filter(|piece| !piece.is_empty()) {
                self.has_text |= key == "content";
                self.texts.entry(key).or_insert_with(|| screen.open()).push(piece);
            }
        }
        for piece in take(delta, "tool_calls").iter().filter_map(Value::as_array).flatten() {
            // Some servers give every call the same index, or none.
            let is_new = |call: &Value| {
                [call, piece].iter().all(|it| it["id"].as_str().is_some_and(|id| !id.is_empty()))
                    && call["id"] != piece["id"]
            };
            match self
                .calls
                .iter_mut()
                .rfind(|call| call["index"] == piece["index"])
                .filter(|call| !is_new(call))
            {
                Some(call) => merge(call, piece),
                None => self.calls.push(piece.clone()),
            }
        }
        if let Some(piece) = take(delta, "function_call") {
            merge(self.function_call.get_or_insert(json!({})), &piece);
        }
    }

    /// Puts all that was held into the choice's last delta.
    fn finish(self, screen: &mut Screen, choice: &mut Value) {
        let (mut delta, mut is_changed) = (take(choice, "delta").unwrap_or(json!({})), false);
        for (key, text) in self.texts {
            let (rest, differs) = screen.close(text);
            is_changed |= differs;
            append(&mut delta, key, rest);
        }
        if !self.calls.is_empty() {
            set(&mut delta, "tool_calls", self.calls);
        }
        self.function_call.into_iter().for_each(|call| set(&mut delta, "function_call", call));
        set(choice, "delta", delta);
        if !is_changed && !self.logprobs.is_empty() {
            set(choice, "logprobs", self.logprobs);
        }
        stop_calls(screen, choice, "delta", self.has_text);
        // A client puts each call at its index, so a stopped one must leave no gap.
        let calls = choice.get_mut("delta").into_iter().flat_map(|delta| items(delta, "tool_calls"));
        calls.zip(0_u64..).for_each(|(call, index)| set(call, "index", index));
    }
}

/// Adds a piece to a call. The arguments come in pieces, and other members may come again with each.
fn merge(call: &mut Value, piece: &Value) {
    for (key, new) in piece.as_object().into_iter().flatten().filter(|(_, new)| !new.is_null() && **new != "")
    {
        match (call.get_mut(key), new) {
            (Some(Value::String(old)), Value::String(new))
                if ["arguments", "input"].contains(&key.as_str()) || key == "name" && old != new =>
            {
                old.push_str(new);
            }
            (Some(old @ Value::Object(_)), Value::Object(_)) => merge(old, new),
            _ => set(call, key, new.clone()),
        }
    }
}
