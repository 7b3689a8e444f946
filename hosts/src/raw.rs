//! Reads and changes parts of a host's JSON, and leaves every other byte as it came.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

/// A JSON object whose members can be replaced one by one.
pub(crate) struct Object<'j> {
    json: &'j str,
    members: BTreeMap<String, &'j RawValue>,
    changes: BTreeMap<String, String>,
}

impl<'j> Object<'j> {
    /// `None` unless `json` is an object.
    pub(crate) fn new(json: &'j str) -> Option<Self> {
        Some(Self {
            json,
            members: serde_json::from_str(json.trim_start_matches('\u{feff}')).ok()?,
            changes: BTreeMap::new(),
        })
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.members.keys().map(String::as_str)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &'j str> {
        self.members.values().map(|value| value.get())
    }

    /// The member as it came.
    pub(crate) fn get(&self, key: &str) -> Option<&'j str> {
        self.members.get(key).map(|value| value.get())
    }

    /// A member that is a string.
    pub(crate) fn text(&self, key: &str) -> Option<String> {
        serde_json::from_str(self.get(key)?).ok()
    }

    /// The member as it is now.
    pub(crate) fn current(&self, key: &str) -> Option<&str> {
        self.changes.get(key).map(String::as_str).or(self.get(key))
    }

    pub(crate) fn set(&mut self, key: &str, json: impl Into<String>) {
        self.changes.insert(key.to_owned(), json.into());
    }

    /// The whole object, if a member was set. New members come last.
    pub(crate) fn changed(&self) -> Option<String> {
        self.changed_with(Vec::new())
    }

    /// The same, with `inner` changes too. Each replaces a slice of a member that was not set.
    pub(crate) fn changed_with(&self, inner: Vec<(&'j str, String)>) -> Option<String> {
        let end = self.json.rfind('}').filter(|_| !self.changes.is_empty() || !inner.is_empty())?;
        let replacing = |old: &str, new| (old.as_ptr().addr() - self.json.as_ptr().addr(), old.len(), new);
        let mut is_first = self.members.is_empty();
        let edit = |(key, new): (&String, &String)| match self.get(key) {
            Some(old) => replacing(old, new.clone()),
            None => {
                let comma = if std::mem::take(&mut is_first) { "" } else { "," };
                (end, 0, format!("{comma}{}:{new}", Value::from(key.as_str())))
            }
        };
        let mut edits = Vec::from_iter(self.changes.iter().map(edit));
        edits.extend(inner.into_iter().map(|(old, new)| replacing(old, new)));
        edits.sort_by_key(|&(start, ..)| start);
        let (mut output, mut copied) = (String::new(), 0);
        for (start, length, new) in edits {
            output.extend([&self.json[copied..start], &new]);
            copied = start + length;
        }
        Some(output + &self.json[copied..])
    }
}

/// `None` unless `json` is an array.
pub(crate) fn items(json: &str) -> Option<Vec<&str>> {
    Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(RawValue::get).collect())
}

/// `new` as JSON. Whatever it shares with `old`, which was read from `json`, keeps its spelling there.
pub(crate) fn respelled(json: &str, old: &Value, new: &Value) -> String {
    match (old, new) {
        _ if old == new => json.to_owned(),
        (Value::Object(old), Value::Object(new)) if let Some(object) = Object::new(json) => {
            let member = |(key, new): (&String, &Value)| {
                let kept = object.get(key).zip(old.get(key)).map(|(json, old)| respelled(json, old, new));
                format!("{}:{}", Value::from(key.as_str()), kept.unwrap_or_else(|| new.to_string()))
            };
            format!("{{{}}}", Vec::from_iter(new.iter().map(member)).join(","))
        }
        (Value::Array(old), Value::Array(new))
            if let Some(items) = items(json).filter(|_| old.len() == new.len()) =>
        {
            let items =
                items.into_iter().zip(old).zip(new).map(|((json, old), new)| respelled(json, old, new));
            format!("[{}]", Vec::from_iter(items).join(","))
        }
        _ => new.to_string(),
    }
}

/// JavaScript writes half of a character where it cut a text short, and most languages have no such string.
pub(crate) fn without_lone_surrogates(json: &str) -> String {
    const ESCAPE: usize = r"\u0000".len();
    let unit = |text: &str| u16::from_str_radix(text.get(..ESCAPE)?.strip_prefix(r"\u")?, 16).ok();
    let (mut mended, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = rest.find('\\') {
        let (before, escape) = rest.split_at(at);
        let (kept, length) = match (unit(escape), escape.get(ESCAPE..).and_then(unit)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => (None, 2 * ESCAPE),
            (Some(0xd800..=0xdfff), _) => (Some(r"\ufffd"), ESCAPE),
            _ => (None, if escape.starts_with(r"\\") { 2 } else { 1 }),
        };
        mended.extend([before, kept.unwrap_or(&escape[..length])]);
        rest = &escape[length..];
    }
    mended + rest
}

#[cfg(test)]
mod tests {
    use super::Object;

    #[test]
    fn only_the_members_that_were_set_change() {
        let mut object = Object::new("{ \"z\" : 1.0e2, \"a\":[ 1 ] , \"m\":2 }\n").unwrap();
        assert_eq!(object.changed(), None);
        [("a", "null"), ("new", "1"), ("m", "\"x\"")]
            .into_iter()
            .for_each(|(key, json)| object.set(key, json));
        assert_eq!(object.changed().unwrap(), "{ \"z\" : 1.0e2, \"a\":null , \"m\":\"x\" ,\"new\":1}\n");
    }

    #[test]
    fn an_empty_object_can_gain_members() {
        let mut object = Object::new("{}").unwrap();
        ["b", "a"].into_iter().for_each(|key| object.set(key, "1"));
        assert_eq!(object.changed().unwrap(), r#"{"a":1,"b":1}"#);
    }
}
