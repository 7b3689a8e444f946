//! A tool's output as one text, and that text put back in the output's shape.

use std::mem;

use serde_json::{Map, Value};

use crate::prose::{is_base64, is_word};

/// Between two strings of one output. It is blank, so that a phrase split over both is still seen.
const SEAM: &str = "\n \t \n";
pub(super) const WITHHELD: &str = "[withheld by Ravelin]";
/// Fields whose one word says what shape the rest has. Claude Code ignores a replacement of another shape.
const TAGS: &[&str] = &[
    "action",
    "kind",
    "mediaType",
    "media_type",
    "method",
    "mimeType",
    "mode",
    "notText",
    "outcome",
    "role",
    "service_tier",
    "status",
    "type",
];

pub(super) struct Output {
    news: Value,
    /// The fields that only repeat an argument, and so are the model's own words.
    echoes: Map<String, Value>,
}

impl Output {
    pub(super) fn new(mut news: Value, args: Map<String, Value>) -> Self {
        let echoes = Map::from_iter(args.into_iter().filter(|(name, arg)| news.get(name) == Some(arg)));
        if let Value::Object(fields) = &mut news {
            fields.retain(|name, _| !echoes.contains_key(name));
        }
        Self { news, echoes }
    }

    /// Its strings, joined.
    pub(super) fn text(mut self) -> String {
        let mut strings = Vec::new();
        visit(&mut self.news, &mut |string| strings.push(string.clone()));
        strings.join(SEAM)
    }

    /// Puts each part of a changed text where it came from. If seams were lost, the last places are left empty.
    pub(super) fn rewritten(mut self, text: &str) -> Value {
        let mut places = 0;
        visit(&mut self.news, &mut |_| places += 1);
        let mut parts = text.splitn(places, SEAM);
        self.filled(|| parts.next().unwrap_or_default())
    }

    /// Its shape, with nothing left of its strings.
    pub(super) fn withheld(self) -> Value {
        self.filled(|| WITHHELD)
    }

    fn filled<'t>(mut self, mut next: impl FnMut() -> &'t str) -> Value {
        visit(&mut self.news, &mut |string| *string = next().to_owned());
        if let Value::Object(fields) = &mut self.news {
            fields.extend(self.echoes);
        }
        self.news
    }
}

/// Calls `each` on every string that could say something to a model.
fn visit(value: &mut Value, each: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(string) if !string.is_empty() => each(string),
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, each)),
        Value::Object(fields) => {
            let is_media = is_media(fields);
            for (mut name, mut value) in mem::take(fields) {
                let is_tag = TAGS.contains(&name.as_str()) && value.as_str().is_some_and(is_word);
                let holds_bytes = name == "base64" || is_media && matches!(name.as_str(), "data" | "blob");
                if !is_word(&name) {
                    each(&mut name);
                }
                if !(is_tag || holds_bytes && value.as_str().is_some_and(is_base64)) {
                    visit(&mut value, each);
                }
                fields.insert(name, value);
            }
        }
        _ => {}
    }
}

/// Whether these are the fields of an image, a sound or the like.
fn is_media(fields: &Map<String, Value>) -> bool {
    let media_type = ["mimeType", "media_type"].iter().find_map(|&name| fields.get(name)?.as_str());
    media_type.is_some_and(|name| !name.starts_with("text/"))
}
