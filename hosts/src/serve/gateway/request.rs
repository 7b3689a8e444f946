//! Finds the texts in a request, and who wrote each. The three APIs differ little here, so items go by their shape.
//!
//! Every text is a slice of the body, so it can be replaced while all other bytes stay as they came.

use std::collections::HashMap;

use super::api::Failure;
use crate::raw::{self, Object};
use crate::unique::Unique;

/// Blocks that hold no text, or that the provider has signed.
const OPAQUE_TYPES: [&str; 14] = [
    "base64",
    "compaction",
    "computer_screenshot",
    "encrypted_content",
    "file",
    "image",
    "image_url",
    "input_audio",
    "input_file",
    "input_image",
    "item_reference",
    "reasoning",
    "redacted_thinking",
    "thinking",
];
/// Members that the provider reads, and not the model.
const PLAIN_KEYS: [&str; 10] = [
    "annotations",
    "cache_control",
    "call_id",
    "citations",
    "encrypted_content",
    "id",
    "media_type",
    "prompt_cache_breakpoint",
    "tool_name",
    "type",
];
/// An image costs about as many tokens as this much text, however large it is.
const BYTES_AN_IMAGE: usize = 6 << 10;

#[derive(Clone, PartialEq)]
pub(super) enum Author {
    Application,
    User,
    Model,
    /// With the id of its call, which is empty for an attached document.
    Tool(String),
}

/// What is judged as one event.
pub(super) struct Part<'j> {
    pub author: Author,
    /// Each is a JSON string.
    pub literals: Vec<&'j str>,
    pub texts: Vec<String>,
}

pub(super) struct Request<'j> {
    pub body: Object<'j>,
    pub parts: Vec<Part<'j>>,
    /// The calls in the history, by id.
    pub calls: HashMap<String, &'j str>,
    /// Its size, with each image counted as the text that would cost as much.
    pub weight: usize,
}

impl<'j> Request<'j> {
    pub(super) fn read(json: &'j str) -> Result<Self, Failure> {
        let read = || Object::new(json).filter(|_| serde_json::from_str::<Unique>(json).is_ok());
        let unreadable =
            "Ravelin refused this request: it is not a JSON object, has a key twice, or nests too deep.";
        let (body, members) = read().zip(Object::new(json)).ok_or_else(|| Failure::invalid(unreadable))?;
        let mut request = Self { body, parts: Vec::new(), calls: HashMap::new(), weight: json.len() };
        for key in ["system", "instructions"] {
            each(members.get(key)).into_iter().for_each(|block| request.add(Author::Application, block));
        }
        let variables =
            members.get("prompt").and_then(Object::new).and_then(|prompt| prompt.get("variables"));
        variables.into_iter().for_each(|json| request.add(Author::User, json));
        members.get("prediction").into_iter().for_each(|json| request.add(Author::Model, json));
        for key in ["messages", "input"] {
            each(members.get(key)).into_iter().for_each(|item| request.add_item(item));
        }
        Ok(request)
    }

    fn add_item(&mut self, json: &'j str) {
        let Some(item) = Object::new(json) else { return self.add(Author::User, json) };
        let (kind, id) = (item.text("type").unwrap_or_default(), |keys: [&str; 2]| {
            keys.into_iter().find_map(|key| item.text(key)).unwrap_or_default()
        });
        let author = match item.text("role").map(|role| role.to_lowercase()).as_deref() {
            Some("tool" | "function") => {
                return self.add(
                    Author::Tool(id(["tool_call_id", "name"])),
                    item.get("content").unwrap_or_default(),
                );
            }
            Some("assistant") => Author::Model,
            Some("system" | "developer") => Author::Application,
            Some(_) => Author::User,
            None if let Some(output) = item.get("output").filter(|_| kind.ends_with("_output")) => {
                return self.add(Author::Tool(id(["call_id", "id"])), output);
            }
            None if kind.ends_with("_call") => return self.add_call(json),
            // A list of tools, like the request's own, is not judged.
            None if item.get("tools").is_some() => return,
            None => return self.add(Author::Tool(String::new()), json),
        };
        each(item.get("content")).into_iter().for_each(|block| self.add_block(&author, block));
        ["tool_calls", "function_call"]
            .iter()
            .flat_map(|key| each(item.get(key)))
            .for_each(|it| self.add_call(it));
    }

    fn add_block(&mut self, author: &Author, json: &'j str) {
        let Some(block) = Object::new(json) else { return self.add(author.clone(), json) };
        match block.text("type").unwrap_or_default().as_str() {
            "tool_use" => self.add_call(json),
            "tool_result" => {
                let id = block.text("tool_use_id").unwrap_or_default();
                self.add(Author::Tool(id), block.get("content").unwrap_or_default());
            }
            // The provider ran that tool itself, and checks that its result comes back as it was.
            kind if kind.ends_with("_tool_result") && *author == Author::Model => {}
            "document" | "search_result" => self.add(Author::Tool(String::new()), json),
            _ => self.add(author.clone(), json),
        }
    }

    fn add_call(&mut self, json: &'j str) {
        let Some(call) = Object::new(json) else { return };
        let id = ["call_id", "id", "name"].into_iter().find_map(|key| call.text(key));
        self.calls.extend(id.map(|id| (id, json)));
        for key in ["function", "custom", "arguments", "input", "action", "operation"] {
            call.get(key).into_iter().for_each(|given| self.add(Author::Model, given));
        }
    }

    /// Adds all the strings in `json` that a model would read. A block of an unknown type is read whole.
    fn add(&mut self, author: Author, json: &'j str) {
        let (mut literals, mut unread) = (Vec::new(), vec![json]);
        while let Some(json) = unread.pop() {
            match json.as_bytes().first() {
                Some(b'"') if json != "\"\"" => literals.push(json),
                Some(b'[') => unread.extend(each(Some(json)).into_iter().rev()),
                Some(b'{') if let Some(object) = Object::new(json) => {
                    if object.text("type").is_some_and(|kind| OPAQUE_TYPES.contains(&kind.as_str())) {
                        self.weight -= json.len().saturating_sub(BYTES_AN_IMAGE);
                    } else {
                        let keys = object.keys().filter(|key| !PLAIN_KEYS.contains(key));
                        unread
                            .extend(Vec::from_iter(keys.filter_map(|key| object.get(key))).into_iter().rev());
                    }
                }
                _ => {}
            }
        }
        let texts =
            literals.iter().map(|literal| serde_json::from_str(literal).unwrap_or_default()).collect();
        self.parts.extend((!literals.is_empty()).then_some(Part { author, literals, texts }));
    }
}

/// The items of an array, or else the value alone.
fn each(json: Option<&str>) -> Vec<&str> {
    json.map(|json| raw::items(json).unwrap_or_else(|| vec![json])).unwrap_or_default()
}
