//! A tool's output as one text, and that text put back in the output's shape.

use std::mem;

use serde_json::{Map, Value};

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
const LONGEST_WORD: usize = 32;

/// The strings in `output`, joined.
pub(super) fn text(mut output: Value) -> String {
    let mut strings = Vec::new();
    visit(&mut output, &mut |string| strings.push(string.clone()));
    strings.join(SEAM)
}

/// Puts each part of a changed [`text`] where it came from. If seams were lost, the last places are left empty.
pub(super) fn rewritten(mut output: Value, text: &str) -> Value {
    let mut places = 0;
    visit(&mut output, &mut |_| places += 1);
    let mut parts = text.splitn(places, SEAM);
    visit(&mut output, &mut |string| *string = parts.next().unwrap_or_default().to_owned());
    output
}

/// The shape of `output`, with nothing left of its strings.
pub(super) fn withheld(mut output: Value) -> Value {
    visit(&mut output, &mut |string| *string = WITHHELD.to_owned());
    output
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

fn is_word(text: &str) -> bool {
    text.len() <= LONGEST_WORD
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-/".contains(&byte))
}

fn is_base64(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}
