//! The replies of Anthropic's Messages.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::json::{items, kind, set, string};
use super::queue::Queue;
use super::relay::{Dialect, frame_of, revised};
use super::screen::{OpenText, Screen};
use crate::http::sse::Frame;

pub(super) fn whole(screen: &mut Screen, message: &mut Value) {
    for block in items(message, "content") {
        match kind(block) {
            "text" => drop(string(block, "text").map(|text| screen.text(text))),
            "tool_use" if let Some(denial) = screen.call(block) => {
                *block = json!({"type": "text", "text": denial})
            }
            _ => {}
        }
    }
    end_turn(screen, message);
}

/// A client that is told of a call, and finds none, has nothing to answer.
fn end_turn(screen: &Screen, holder: &mut Value) {
    if holder["stop_reason"] == "tool_use" && screen.stopped_every_call() {
        set(holder, "stop_reason", "end_turn");
    }
}

#[derive(Default)]
pub(super) struct Stream {
    texts: BTreeMap<u64, OpenText>,
    /// Each call's block, and its input so far.
    calls: BTreeMap<u64, (Value, String)>,
    queue: Queue,
    has_finished: bool,
}

impl Dialect for Stream {
    fn event(&mut self, screen: &mut Screen, frame: Frame, original: Value) -> Vec<Frame> {
        let (mut event, index) = (original.clone(), original["index"].as_u64().unwrap_or_default());
        match kind(&original) {
            "ping" => return vec![frame],
            "error" => {
                self.has_finished = true;
                self.calls.clear();
                self.queue.abandon();
            }
            "message_start" => {
                event.get_mut("message").into_iter().for_each(|message| whole(screen, message))
            }
            "content_block_start" if kind(&original["content_block"]) == "tool_use" => {
                self.calls.insert(index, (original["content_block"].clone(), String::new()));
                self.queue.hold(index, frame);
                return Vec::new();
            }
            "content_block_delta" | "content_block_stop"
                if let Some((_, input)) = self.calls.get_mut(&index) =>
            {
                input.push_str(original["delta"]["partial_json"].as_str().unwrap_or_default());
                self.queue.hold(index, frame);
                if kind(&original) == "content_block_stop" {
                    self.close(screen, index);
                }
                return self.queue.take();
            }
            "content_block_start" | "content_block_delta" => {
                let key = if kind(&original) == "content_block_start" { "content_block" } else { "delta" };
                if let Some(piece) = event.get_mut(key).and_then(|holder| string(holder, "text")) {
                    self.texts.entry(index).or_insert_with(|| screen.open()).push(piece);
                }
            }
            "content_block_stop" => self.close(screen, index),
            "message_delta" | "message_stop" => {
                let open = Vec::from_iter(self.texts.keys().chain(self.calls.keys()).copied());
                open.into_iter().for_each(|index| self.close(screen, index));
                event.get_mut("delta").into_iter().for_each(|delta| end_turn(screen, delta));
                self.has_finished = true;
            }
            _ => {}
        }
        self.queue.push(revised(frame, &original, &event));
        self.queue.take()
    }

    fn is_whole(&self) -> bool {
        self.has_finished
    }

    fn take_texts(&mut self) -> Vec<OpenText> {
        std::mem::take(&mut self.texts).into_values().collect()
    }
}

impl Stream {
    fn close(&mut self, screen: &mut Screen, index: u64) {
        let delta = |text: String| {
            frame_of(
                &json!({"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": text}}),
            )
        };
        if let Some((rest, _)) =
            self.texts.remove(&index).map(|text| screen.close(text)).filter(|(rest, _)| !rest.is_empty())
        {
            self.queue.push(delta(rest));
        }
        let Some((block, input)) = self.calls.remove(&index) else { return };
        // The input comes in the deltas, or else with the block. A client may read either.
        let streamed = json!({"id": block["id"], "name": block["name"], "arguments": input});
        let has_own_input = block["input"].as_object().is_some_and(|input| !input.is_empty());
        let calls =
            [(!input.is_empty() || !has_own_input).then_some(&streamed), has_own_input.then_some(&block)];
        let instead = calls.into_iter().flatten().find_map(|call| screen.call(call)).map(|denial| {
            let start = json!({"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}});
            vec![frame_of(&start), delta(denial), frame_of(&json!({"type": "content_block_stop", "index": index}))]
        });
        self.queue.decide(index, instead);
    }
}
