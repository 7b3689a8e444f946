//! Keeps a stream's events in order while a call in it is not yet whole.

use std::collections::BTreeSet;

use crate::http::sse::Frame;

/// A call is known by its index in the reply.
#[derive(Default)]
pub(super) struct Queue {
    /// Each event, with the call that it is part of.
    frames: Vec<(Option<u64>, Frame)>,
    open: BTreeSet<u64>,
}

impl Queue {
    pub(super) fn push(&mut self, frame: Frame) {
        self.frames.push((None, frame));
    }

    /// Adds a part of a call. Nothing then leaves until that call is decided.
    pub(super) fn hold(&mut self, call: u64, frame: Frame) {
        self.open.insert(call);
        self.frames.push((Some(call), frame));
    }

    pub(super) fn is_holding(&self, call: u64) -> bool {
        self.open.contains(&call)
    }

    /// Lets the call go, or else puts other events in its place.
    pub(super) fn decide(&mut self, call: u64, instead: Option<Vec<Frame>>) {
        self.open.remove(&call);
        let Some(instead) = instead else {
            return self.frames.iter_mut().for_each(|(owner, _)| *owner = owner.filter(|&it| it != call));
        };
        let place =
            self.frames.iter().position(|(owner, _)| *owner == Some(call)).unwrap_or(self.frames.len());
        self.frames.retain(|(owner, _)| *owner != Some(call));
        self.frames.splice(place..place, instead.into_iter().map(|frame| (None, frame)));
    }

    /// Drops the calls that never became whole.
    pub(super) fn abandon(&mut self) {
        self.open.clear();
        self.frames.retain(|(owner, _)| owner.is_none());
    }

    /// Takes the events that may leave now.
    pub(super) fn take(&mut self) -> Vec<Frame> {
        if self.open.is_empty() {
            self.frames.drain(..).map(|(_, frame)| frame).collect()
        } else {
            Vec::new()
        }
    }
}
