//! Typed, versioned values in a store's text records.

use std::collections::BTreeMap;
use std::path::Path;

use ravelin_engine::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::digest::hex;
use crate::{Edit, State, StateError};

const FORMAT: u32 = 1;
/// An edit fails only because another process's succeeded, so this many in a row mean a fault.
const MOST_ATTEMPTS: usize = 10_000;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    value: T,
}

/// This machine's records in one namespace of a store.
pub(crate) struct Namespace<'s> {
    state: &'s State,
    name: String,
}

impl<'s> Namespace<'s> {
    /// On a shared server the name includes the host's, as one path holds different files on different machines.
    pub(crate) fn new(state: &'s State, name: &str) -> Self {
        let is_shared = state.own_folder().is_none() && !state.is_in_memory();
        let machine = is_shared.then(|| format!("@{}", gethostname::gethostname().display()));
        Self { state, name: name.to_owned() + &machine.unwrap_or_default() }
    }

    pub(crate) fn all<T: DeserializeOwned>(&self) -> Result<BTreeMap<String, T>, StateError> {
        let texts = self.state.store().records(&self.name, now())?;
        texts.into_iter().map(|(key, text)| Ok((key, self.decode(&text)?))).collect()
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StateError> {
        self.state.store().record(&self.name, key, now())?.map(|text| self.decode(&text)).transpose()
    }

    /// Replaces a value by what `change` makes of it, which runs again if another process got there first.
    pub(crate) fn update<T: Serialize + DeserializeOwned, R>(
        &self,
        key: &str,
        mut change: impl FnMut(&mut Option<T>) -> R,
    ) -> Result<R, StateError> {
        for _ in 0..MOST_ATTEMPTS {
            let before = self.state.store().record(&self.name, key, now())?;
            let mut value = before.as_deref().map(|text| self.decode(text)).transpose()?;
            let outcome = change(&mut value);
            let after = value.as_ref().map(encode);
            if after == before {
                return Ok(outcome);
            }
            let edit = after.map_or_else(|| self.delete(key), |text| Edit::put(&self.name, key, text));
            if self.state.store().edit(&[edit.expecting(before.as_deref())], now())? {
                return Ok(outcome);
            }
        }
        Err(self.error("others keep changing it".to_owned()))
    }

    pub(crate) fn put(&self, key: &str, value: &impl Serialize) -> Edit {
        Edit::put(&self.name, key, encode(value))
    }

    pub(crate) fn delete(&self, key: &str) -> Edit {
        Edit::delete(&self.name, key)
    }

    /// Carries out edits that have no expectation, and so cannot be refused.
    pub(crate) fn commit(&self, edits: &[Edit]) -> Result<(), StateError> {
        self.state.store().edit(edits, now()).map(drop)
    }

    fn decode<T: DeserializeOwned>(&self, text: &str) -> Result<T, StateError> {
        let stored = serde_json::from_str(text).ok().filter(|stored: &Versioned<T>| stored.format == FORMAT);
        let problem =
            || self.error(format!("a record is damaged or not of format {FORMAT}; it was left as it is"));
        stored.map(|stored| stored.value).ok_or_else(problem)
    }

    fn error(&self, problem: String) -> StateError {
        StateError { place: format!("the namespace `{}`", self.name), problem, is_outage: false }
    }
}

/// The key of the record about a path. It is a hash, since a path need not be UTF-8.
pub(crate) fn key_of(path: &Path) -> String {
    hex(Sha256::digest(path.as_os_str().as_encoded_bytes()).iter().take(16))
}

fn encode(value: &impl Serialize) -> String {
    // Plain data always serialises; an empty record would be refused when read.
    serde_json::to_string(&Versioned { format: FORMAT, value }).unwrap_or_default()
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}
