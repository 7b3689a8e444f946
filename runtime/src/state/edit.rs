//! A change to one text record of a store.

/// Writes or deletes the record that `namespace` and `key` name. [`Store::edit`](super::Store::edit) carries it out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub(super) namespace: String,
    pub(super) key: String,
    /// `None` deletes.
    pub(super) text: Option<String>,
    /// What the record must hold beforehand, if that matters.
    pub(super) expected: Option<Option<String>>,
    pub(super) lifetime: Option<u64>,
}

/// A century, in milliseconds: Lua's numbers stay exact.
const LONGEST_LIFETIME: u64 = 100 * 366 * 86_400_000;

impl Edit {
    /// Writes a record that lasts until it is replaced or deleted.
    pub fn put(namespace: &str, key: &str, text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::delete(namespace, key) }
    }

    /// Deletes a record, if it is there.
    pub fn delete(namespace: &str, key: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            key: key.to_owned(),
            text: None,
            expected: None,
            lifetime: None,
        }
    }

    /// Only if the record holds this text now, or with `None`, only if there is none.
    pub fn expecting(self, text: Option<&str>) -> Self {
        Self { expected: Some(text.map(str::to_owned)), ..self }
    }

    /// The record lapses after this many milliseconds.
    pub fn lasting(self, milliseconds: u64) -> Self {
        Self { lifetime: Some(milliseconds.min(LONGEST_LIFETIME)), ..self }
    }

    pub(super) fn admits(&self, found: Option<&str>) -> bool {
        self.expected.as_ref().is_none_or(|expected| expected.as_deref() == found)
    }

    pub(super) fn expiry(&self, now: i64) -> i64 {
        self.lifetime.map_or(i64::MAX, |lifetime| now.saturating_add_unsigned(lifetime))
    }
}
