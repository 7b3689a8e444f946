//! A tool's result as JSON, kept as the bytes that it came as.
//!
//! Rules read its strings as one text, so that an order cannot hide by being split over two of them. An edit of that
//! text goes back into the strings that it touches. Every other byte stays, and with it the order of the keys and the
//! spelling of numbers and escapes.

mod literal;
mod walk;

use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::walk::{Literal, Strings};
use crate::limits::Refusal;

/// Any JSON value, in its original spelling.
#[derive(Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Json {
    #[schemars(with = "serde_json::Value")]
    raw: Box<RawValue>,
    #[serde(skip)]
    strings: OnceLock<Strings>,
}

/// A stretch of a text, and what takes its place.
pub(crate) type Edit = (Range<usize>, String);

impl Json {
    /// Fails unless `json` is one JSON value.
    pub fn parse(json: impl Into<String>) -> serde_json::Result<Self> {
        RawValue::from_string(json.into()).map(|raw| Self { raw, strings: OnceLock::new() })
    }

    /// The JSON itself.
    pub fn as_str(&self) -> &str {
        self.raw.get()
    }

    /// What rules read as `text`: its strings, a line each. Plain field names and binary data are left out.
    pub fn text(&self) -> &str {
        &self.strings().text
    }

    /// Where a finding's `field` starts in the JSON.
    pub fn position(&self, field: &str) -> Option<usize> {
        let strings = self.strings();
        strings.all.iter().find(|string| strings.field(self.as_str(), string) == field).map(|it| it.raw.start)
    }

    /// The same shape, with `filler` in place of each string of the text that is not kept. `keep` gets the string's key
    /// and the string. It is `None` past a limit of size or nesting.
    pub fn blanked(&self, filler: &str, keep: impl Fn(&str, &str) -> bool) -> Option<Self> {
        let key = |string: &Literal| string.key.clone().map_or("", |key| &self.as_str()[key]);
        let blanked = self.strings().all.iter().filter(|it| !keep(key(it), &self.text()[it.span.clone()]));
        let edits = Vec::from_iter(blanked.map(|string| (string.span.clone(), filler.to_owned())));
        self.edited(&edits).ok().filter(|_| self.depth() <= crate::limits::NESTING)
    }

    fn strings(&self) -> &Strings {
        self.strings.get_or_init(|| Strings::of(self.as_str()))
    }

    pub(crate) fn depth(&self) -> usize {
        self.strings().depth
    }

    /// Its plain field names and type tags, a line each.
    pub(crate) fn names(&self) -> &str {
        &self.strings().names
    }

    /// Where each string value is in [`text`](Self::text), with the key that it stands under.
    pub(crate) fn values(&self) -> impl Iterator<Item = (Option<&str>, Range<usize>)> {
        let values = self.strings().all.iter().filter(|string| !string.is_key);
        values.map(|string| (string.key.clone().map(|key| &self.as_str()[key]), string.span.clone()))
    }

    /// Where each string value that has a key is in the JSON, with that key.
    pub(crate) fn keyed_values(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        let values = self.strings().all.iter().filter(|string| !string.is_key);
        values.filter_map(|string| Some((&self.as_str()[string.key.clone()?], string.raw.clone())))
    }

    /// The first string that a span of the text touches, and the part of the span that is inside it.
    pub(crate) fn locate(&self, span: Range<usize>) -> Option<(String, Range<usize>)> {
        let strings = self.strings();
        let string = strings.touched(&span).next()?;
        Some((strings.field(self.as_str(), string), string.part(&span)))
    }

    /// Applies edits of the text, which are in order and apart. One that spans several strings is made in each.
    pub(crate) fn edited(&self, edits: &[Edit]) -> Result<Self, Refusal> {
        let (raw, strings) = (self.as_str(), self.strings());
        let (mut output, mut copied) = (String::with_capacity(raw.len()), 0);
        let mut cursor = literal::Cursor::default();
        for (span, replacement) in edits {
            let escaped = serde_json::Value::from(replacement.as_str()).to_string();
            for string in strings.touched(span) {
                let part = string.part(span);
                let [start, end] = [part.start, part.end].map(|at| cursor.seek(raw, &string.raw, at));
                output.extend([&raw[copied..start], &escaped[1..escaped.len() - 1]]);
                copied = end;
            }
            if output.len() > crate::limits::VIEW_BYTES {
                return Err(Refusal::NormalisedSize);
            }
        }
        Self::parse(output + &raw[copied..]).or(Err(Refusal::DamagedPolicy))
    }
}

impl From<&serde_json::Value> for Json {
    fn from(value: &serde_json::Value) -> Self {
        // A value always serialises.
        Self { raw: serde_json::value::to_raw_value(value).unwrap_or_default(), strings: OnceLock::new() }
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl std::fmt::Debug for Json {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::Json;

    fn edit(json: &str, word: &str, replacement: &str) -> String {
        let json = Json::parse(json).unwrap();
        let edits = json.text().match_indices(word).map(|(at, _)| (at..at + word.len(), replacement.into()));
        json.edited(&Vec::from_iter(edits)).unwrap().as_str().to_owned()
    }

    #[test]
    fn an_edit_leaves_every_other_byte() {
        assert_eq!(
            edit(r#"{ "z":1.0e2, "a":["\u00e9\/ \u006fwl\ud83d\ude00 owl \ud83d"]}"#, "owl", "\"x\""),
            r#"{ "z":1.0e2, "a":["\u00e9\/ \"x\"\ud83d\ude00 \"x\" \ud83d"]}"#
        );
    }

    #[test]
    fn an_edit_that_spans_strings_is_made_in_each() {
        assert_eq!(edit(r#"["a sea","","eagle b"]"#, "sea\neagle", "-"), r#"["a -","","- b"]"#);
    }

    #[test]
    fn names_and_binary_data_are_not_text() {
        let image = "/9j/".repeat(100);
        let json =
            format!(r#"[{{"type":"image","data":"{image}"}},{{"type":"text","a key":"x","data":"y"}}]"#);
        let json = Json::parse(json).unwrap();
        assert_eq!((json.text(), json.names()), ("a key\nx\ny", "data\nimage\ntext\ntype"));
    }

    #[test]
    fn a_span_is_located_in_its_own_string() {
        let json = Json::parse(r#"{"rows":[{"a":"one"},{"b":[1,"two words"]}]}"#).unwrap();
        assert_eq!(json.locate(8..13), Some(("result.rows.1.b.1".to_owned(), 4..9)));
    }
}
