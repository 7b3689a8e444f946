//! A judge's answers, kept in the store by the hash of the request.

use ravelin_engine::Timestamp;

use super::http::Request;
use crate::digest::sha256;
use crate::{Edit, Store};

const NAMESPACE: &str = "judge";
const FORMAT: u32 = 1;
/// A record's key is this much of its hash, so the namespace never holds more than 65,536.
const SLOT_DIGITS: usize = 4;

pub(super) struct Cache<'s> {
    /// This becomes `None` once the store has failed, so that a dead server is not waited for twice.
    store: Option<&'s dyn Store>,
    seconds: u32,
}

/// Covers the back end, the model, the prompt, the question and the masked text, and not the key.
pub(super) fn hash(url: &str, request: &Request) -> String {
    sha256(serde_json::json!([url, request.header, request.body]).to_string())
}

impl<'s> Cache<'s> {
    pub(super) fn new(store: &'s dyn Store, seconds: u32) -> Self {
        Self { store: (seconds > 0).then_some(store), seconds }
    }

    pub(super) fn read(&mut self, hash: &str) -> Option<bool> {
        let found = self.store?.record(NAMESPACE, slot(hash), Timestamp::now().as_millisecond());
        let found = found.inspect_err(|_| self.store = None).ok()??;
        [true, false].into_iter().find(|&answer| found == record(hash, answer))
    }

    pub(super) fn write<'h>(&self, answers: impl Iterator<Item = (&'h str, bool)>) {
        let lifetime = 1000 * u64::from(self.seconds);
        let put = |(hash, answer)| Edit::put(NAMESPACE, slot(hash), record(hash, answer)).lasting(lifetime);
        let edits: Vec<_> = answers.map(put).collect();
        if let Some(store) = self.store.filter(|_| !edits.is_empty()) {
            store.edit(&edits, Timestamp::now().as_millisecond()).ok();
        }
    }
}

fn slot(hash: &str) -> &str {
    hash.get(..SLOT_DIGITS).unwrap_or(hash)
}

fn record(hash: &str, answer: bool) -> String {
    format!("{FORMAT} {hash} {answer}")
}
