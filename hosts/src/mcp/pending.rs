//! The calls that the server has yet to answer, so that each result is judged with its call.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use ravelin_engine::Event;

/// A client may give up on a call, so the oldest makes room. A result whose call is forgotten is a stranger's text.
const MOST_CALLS: usize = 1024;
const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Pending(Mutex<VecDeque<(String, usize, Event)>>);

impl Pending {
    pub(super) fn add(&self, id: &str, call: Event, size: usize) {
        let mut calls = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        calls.push_back((key(id), size, call));
        while calls.len() > MOST_CALLS || calls.iter().map(|(_, size, _)| size).sum::<usize>() > MOST_BYTES {
            calls.pop_front();
        }
    }

    pub(super) fn take(&self, id: &str) -> Option<Event> {
        let (mut calls, wanted) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), key(id));
        let at = calls.iter().position(|(id, ..)| *id == wanted)?;
        calls.remove(at).map(|(.., call)| call)
    }
}

/// Clients take `"7"` or `7.0` for `7`.
fn key(id: &str) -> String {
    let text: String = serde_json::from_str(id).unwrap_or_else(|_| id.to_owned());
    text.parse::<f64>().map_or(text, |number| number.to_string())
}
