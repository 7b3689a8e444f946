//! The strings of a JSON value, which are judged as one text and changed one by one.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value;

use crate::prose::{is_base64, is_word};

#[derive(Default)]
pub(super) struct Strings<'v> {
    /// Each with the key that it stands under.
    values: Vec<(&'v str, &'v mut String)>,
    keys: BTreeSet<&'v str>,
    pub is_changed: bool,
}

/// The strings, a line each, and then the keys.
pub(super) struct Joined {
    pub text: String,
    places: Vec<Range<usize>>,
    keys_start: usize,
}

impl<'v> Strings<'v> {
    /// Of data whose keys, too, are its author's words.
    pub(super) fn of_data(data: &'v mut Value) -> Self {
        let mut strings = Self::default();
        strings.gather("", data, true);
        strings
    }

    /// Of a result's content blocks, less their types and their binary data.
    pub(super) fn of_content(content: &'v mut Value) -> Self {
        let mut strings = Self::default();
        strings.gather("", content, false);
        strings
    }

    fn gather(&mut self, key: &'v str, value: &'v mut Value, is_data: bool) {
        match value {
            Value::String(text) => self.values.push((key, text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.gather(key, item, is_data)),
            Value::Object(object) => {
                let media = object.get("mimeType").and_then(Value::as_str).unwrap_or_default();
                let is_text = media.starts_with("text/") || media.ends_with("json");
                for (key, value) in object {
                    match key.as_str() {
                        key if is_data => drop(self.keys.insert(key)),
                        "type" if value.as_str().is_some_and(is_word) => continue,
                        "data" | "blob" if !is_text && value.as_str().is_some_and(is_base64) => continue,
                        _ => {}
                    }
                    self.gather(key, value, is_data);
                }
            }
            _ => {}
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.values.is_empty() && self.keys.is_empty()
    }

    pub(super) fn joined(&self) -> Joined {
        self.join(|_| Default::default())
    }

    /// With each string of data beside its key, by which a password is known.
    pub(super) fn labelled(&self) -> Joined {
        // A long key above many strings would multiply the text.
        let label = |key: &str| {
            (format!("\"{}\": \"", &key[key.ceil_char_boundary(key.len().saturating_sub(64))..]), "\"")
        };
        if self.keys.is_empty() { self.joined() } else { self.join(label) }
    }

    fn join(&self, around: impl Fn(&str) -> (String, &'static str)) -> Joined {
        let (mut text, mut places) = (String::new(), Vec::new());
        for (key, value) in &self.values {
            let (before, after) = around(key);
            let start = text.len() + before.len();
            places.push(start..start + value.len());
            text.extend([before.as_str(), value.as_str(), after, "\n"]);
        }
        let keys_start = text.len();
        text.extend(self.keys.iter().flat_map(|key| [*key, "\n"]));
        text.pop();
        Joined { text, places, keys_start }
    }

    /// Redacts these stretches of `joined`. It fails if one is in a key, which cannot be changed.
    pub(super) fn redact(&mut self, joined: &Joined, spans: &[Range<usize>]) -> bool {
        let mut within = vec![Vec::new(); joined.places.len()];
        for span in spans {
            let first = joined.places.partition_point(|place| place.end <= span.start);
            let touched = joined.places.iter().zip(&mut within).skip(first);
            for (place, spans) in touched.take_while(|(place, _)| place.start < span.end) {
                spans.push(span.start.max(place.start) - place.start..span.end.min(place.end) - place.start);
            }
        }
        for ((_, value), spans) in self.values.iter_mut().zip(within).filter(|(_, spans)| !spans.is_empty()) {
            **value = ravelin_engine::redact(value, spans);
            self.is_changed = true;
        }
        spans.iter().all(|span| span.end <= joined.keys_start)
    }

    /// Replaces each string for which `change` gives another.
    pub(super) fn rewrite<E>(&mut self, change: impl Fn(&str) -> Result<Option<String>, E>) -> Result<(), E> {
        for (_, value) in &mut self.values {
            if let Some(changed) = change(value)? {
                **value = changed;
                self.is_changed = true;
            }
        }
        Ok(())
    }
}
