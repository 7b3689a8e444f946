//! The replies of OpenAI's Responses. A stream gives each text five times: in pieces, and then whole in four events.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::calls;
use super::json::{items, kind, set, string};
use super::queue::Queue;
use super::relay::{Dialect, frame_of, revised};
use super::screen::{OpenText, Screen};
use crate::http::sse::Frame;
use crate::memory;
use crate::raw::Object;

/// How the names of the events begin that carry a piece of a call.
const CALL_EVENTS: [&str; 4] =
    ["function_call_", "custom_tool_call_", "shell_call_command", "apply_patch_call_"];

pub(super) fn whole(screen: &mut Screen, response: &mut Value) {
    for item in items(response, "output") {
        match calls::is_for_client(item).then(|| screen.call(item)).flatten() {
            Some(denial) => *item = message(item, &denial),
            None => screen_message(screen, item),
        }
    }
    string(response, "output_text").map(|text| screen.text(text));
}

fn screen_message(screen: &mut Screen, item: &mut Value) {
    items(item, "content").for_each(|part| screen_part(screen, part));
}

/// `part` may also be the event that ends a text.
fn screen_part(screen: &mut Screen, part: &mut Value) {
    let key = match kind(part) {
        "output_text" | "text" | "response.output_text.done" => "text",
        "refusal" | "response.refusal.done" => "refusal",
        _ => return,
    };
    if string(part, key).is_some_and(|text| screen.text(text)) {
        clear_logprobs(part);
        // They point into the text as it was, and repeat its addresses.
        part.get_mut("annotations").and_then(Value::as_array_mut).into_iter().for_each(Vec::clear);
    }
}

/// They spell out the same text, token by token.
fn clear_logprobs(holder: &mut Value) {
    holder.get_mut("logprobs").and_then(Value::as_array_mut).into_iter().for_each(Vec::clear);
}

/// The item that takes the place of a stopped call.
fn message(call: &Value, denial: &str) -> Value {
    let id = memory::name("msg_", &memory::key([calls::id(call)]));
    let part = json!({"type": "output_text", "text": denial, "annotations": [], "logprobs": []});
    json!({"id": id, "type": "message", "role": "assistant", "status": "completed", "content": [part]})
}

/// The events that stream such an item.
fn message_events(item: &Value, index: u64) -> Vec<Frame> {
    let (mut empty, part) = (item.clone(), &item["content"][0]);
    let (mut blank, text) = (part.clone(), &part["text"]);
    set(&mut empty, "content", json!([]));
    set(&mut empty, "status", "in_progress");
    set(&mut blank, "text", "");
    let events = [
        json!({"type": "response.output_item.added", "item": empty}),
        json!({"type": "response.content_part.added", "part": blank}),
        json!({"type": "response.output_text.delta", "delta": text, "logprobs": []}),
        json!({"type": "response.output_text.done", "text": text, "logprobs": []}),
        json!({"type": "response.content_part.done", "part": part}),
        json!({"type": "response.output_item.done", "item": item}),
    ];
    let placed = |mut event: Value| {
        if event["item"].is_null() {
            set(&mut event, "item_id", item["id"].clone());
            set(&mut event, "content_index", 0);
        }
        set(&mut event, "output_index", index);
        set(&mut event, "sequence_number", 0);
        frame_of(&event)
    };
    events.into_iter().map(placed).collect()
}

#[derive(Default)]
pub(super) struct Stream {
    /// By the index of the item and of the part, each with its first event as a model for the last.
    texts: BTreeMap<(u64, u64), (OpenText, Value)>,
    queue: Queue,
    next_number: u64,
    /// Whether an event was added or taken out, so that the later ones need new numbers.
    is_shifted: bool,
    has_finished: bool,
}

impl Dialect for Stream {
    fn event(&mut self, screen: &mut Screen, frame: Frame, original: Value) -> Vec<Frame> {
        let (mut event, name) = (original.clone(), kind(&original).trim_start_matches("response."));
        let [index, part] =
            ["output_index", "content_index"].map(|key| original[key].as_u64().unwrap_or_default());
        let is_in_call = calls::is_for_client(&original["item"])
            || CALL_EVENTS.iter().any(|start| name.starts_with(start))
            || self.queue.is_holding(index) && original["output_index"].is_u64();
        match name {
            "output_text.delta" | "refusal.delta" => {
                let (text, _) =
                    self.texts.entry((index, part)).or_insert_with(|| (screen.open(), original.clone()));
                string(&mut event, "delta").into_iter().for_each(|piece| text.push(piece));
                clear_logprobs(&mut event);
            }
            _ if is_in_call => {
                self.queue.hold(index, frame);
                if name == "output_item.done" {
                    let stopped =
                        screen.call(&original["item"]).map(|denial| message(&original["item"], &denial));
                    self.is_shifted |= stopped.is_some();
                    self.queue.decide(index, stopped.map(|item| message_events(&item, index)));
                }
                return self.numbered();
            }
            "output_text.done" | "refusal.done" | "content_part.done" => {
                self.close(screen, |it| it == (index, part))
            }
            "output_item.done" => self.close(screen, |(item, _)| item == index),
            "completed" | "incomplete" | "failed" | "error" => {
                self.has_finished = true;
                if !matches!(name, "failed" | "error") {
                    self.close(screen, |_| true);
                }
                self.queue.abandon();
            }
            _ => {}
        }
        screen_part(screen, &mut event);
        event.get_mut("part").into_iter().for_each(|part| screen_part(screen, part));
        event.get_mut("item").into_iter().for_each(|item| screen_message(screen, item));
        event.get_mut("response").into_iter().for_each(|response| whole(screen, response));
        self.queue.push(revised(frame, &original, &event));
        self.numbered()
    }

    fn is_whole(&self) -> bool {
        self.has_finished
    }

    fn take_texts(&mut self) -> Vec<OpenText> {
        std::mem::take(&mut self.texts).into_values().map(|(text, _)| text).collect()
    }
}

impl Stream {
    fn close(&mut self, screen: &mut Screen, is_ended: impl Fn((u64, u64)) -> bool) {
        for (_, (text, mut event)) in self.texts.extract_if(.., |&place, _| is_ended(place)) {
            let (rest, _) = screen.close(text);
            if !rest.is_empty() {
                set(&mut event, "delta", rest);
                clear_logprobs(&mut event);
                self.queue.push(frame_of(&event));
                self.is_shifted = true;
            }
        }
    }

    /// Takes the events that may leave now.
    fn numbered(&mut self) -> Vec<Frame> {
        let mut frames = self.queue.take();
        for frame in &mut frames {
            let data = frame.data().unwrap_or_default();
            let Some(mut event) = Object::new(&data) else { continue };
            let Some(own) = event.get("sequence_number").and_then(|number| number.parse().ok()) else {
                continue;
            };
            let number: u64 = if self.is_shifted { self.next_number } else { own };
            self.next_number = number.saturating_add(1);
            if number != own {
                event.set("sequence_number", number.to_string());
                *frame = frame.with_data(&event.changed().unwrap_or_default());
            }
        }
        frames
    }
}
