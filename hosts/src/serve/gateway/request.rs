//! Finds the texts in a request, and who wrote each. The three APIs differ little here, so items go by their shape.
//!
//! Every text is a slice of the body, so it can be replaced while all other bytes stay as they came.

use std::collections::HashMap;

use super::api::Failure;
use crate::raw::{self, Object};
use crate::unique::Unique;

/// Blocks and items that hold no text, or that the provider has signed.
const OPAQUE_TYPES: &[&str] = &[
    "base64",
    "compaction",
    "computer_screenshot",
    "encrypted_content",
    "file",
    "image",
    "image_generation_call",
    "image_url",
    "input_audio",
    "input_file",
    "input_image",
    "item_reference",
    "program",
    "reasoning",
    "redacted_thinking",
    "thinking",
];
/// Members that the provider reads, and not the model.
const PLAIN_KEYS: &[&str] = &[
    "annotations",
    "approval_request_id",
    "cache_control",
    "call_id",
    "citations",
    "encrypted_content",
    "id",
    "media_type",
    "prompt_cache_breakpoint",
    "status",
    "tool_name",
    "type",
];
/// Members that take any text, where others may want an address or a name.
const PROSE_KEYS: &[&str] = &["content", "data", "output", "result", "stderr", "stdout", "text"];
/// An image costs about as many tokens as this much text, however large it is.
const BYTES_AN_IMAGE: usize = 6 << 10;
/// A file costs about as many as a text that is this many times shorter.
const FILE_RATIO: usize = 16;
/// A result is judged with its call, so a large call with many results would take quadratic time.
const MOST_RESULTS_A_CALL: usize = 8;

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
    /// For each text, whether other words may be put in it.
    pub is_prose: Vec<bool>,
}

pub(super) struct Request<'j> {
    pub body: Object<'j>,
    pub parts: Vec<Part<'j>>,
    /// How many of the parts the model has already answered.
    pub answered: usize,
    /// Whether the newest turn holds a tool's result, and so goes on with earlier work.
    pub has_new_result: bool,
    /// The calls in the history, by id.
    pub calls: HashMap<String, &'j str>,
    results: HashMap<String, usize>,
    /// Its size, with each image or file counted as the text that would cost as much.
    pub weight: usize,
}

impl<'j> Request<'j> {
    pub(super) fn read(json: &'j str) -> Result<Self, Failure> {
        let read = || Object::new(json).filter(|_| serde_json::from_str::<Unique>(json).is_ok());
        let unreadable =
            "Ravelin refused this request: it is not a JSON object, has a key twice, or nests too deep.";
        let body = read().ok_or_else(|| Failure::invalid(unreadable))?;
        let [system, instructions, prompt, prediction, messages, input] =
            ["system", "instructions", "prompt", "prediction", "messages", "input"].map(|key| body.get(key));
        let (parts, answered, has_new_result, calls, results) = Default::default();
        let mut request = Self { body, parts, answered, has_new_result, calls, results, weight: json.len() };
        [system, instructions]
            .into_iter()
            .flat_map(each)
            .for_each(|block| request.add(Author::Application, block));
        prediction.into_iter().for_each(|json| request.add(Author::Model, json));
        [messages, input].into_iter().flat_map(each).for_each(|item| request.add_item(item));
        if let Some(variables) = prompt.and_then(Object::new).and_then(|it| Object::new(it.get("variables")?))
        {
            variables.values().for_each(|variable| request.add(Author::User, variable));
        }
        Ok(request)
    }

    fn add_item(&mut self, json: &'j str) {
        let Some(item) = Object::new(json) else { return self.add(Author::User, json) };
        let kind = item.text("type").unwrap_or_default();
        let id = |keys: [&str; 2]| keys.into_iter().find_map(|key| item.text(key)).unwrap_or_default();
        let author = match item.text("role").map(|role| role.to_lowercase()).as_deref() {
            Some("tool" | "function") => {
                return self.add_result(id(["tool_call_id", "name"]), item.get("content"));
            }
            Some("assistant") => Author::Model,
            Some("system" | "developer") => Author::Application,
            Some(_) => Author::User,
            // A list of tools, like the request's own, is not judged.
            None if item.get("tools").is_some() => return,
            None if OPAQUE_TYPES.contains(&kind.as_str()) => return self.add(Author::Model, json),
            None if kind.ends_with("_output") => {
                return self.add_result(id(["call_id", "id"]), item.get("output").or(Some(json)));
            }
            None if kind.ends_with("_call") || kind == "mcp_approval_request" => return self.add_call(json),
            None => return self.add(Author::Tool(String::new()), json),
        };
        let blocks = [item.get("content"), item.get("refusal")].into_iter().flat_map(each);
        blocks.for_each(|block| self.add_block(&author, block));
        [item.get("tool_calls"), item.get("function_call")]
            .into_iter()
            .flat_map(each)
            .for_each(|it| self.add_call(it));
        if author == Author::Model {
            (self.answered, self.has_new_result) = (self.parts.len(), false);
        }
    }

    fn add_block(&mut self, author: &Author, json: &'j str) {
        let Some(block) = Object::new(json) else { return self.add(author.clone(), json) };
        match block.text("type").unwrap_or_default().as_str() {
            "tool_use" => self.add_call(json),
            "tool_result" => {
                self.add_result(block.text("tool_use_id").unwrap_or_default(), block.get("content"))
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
            call.get(key).into_iter().for_each(|given| self.add_strings(Author::Model, given, true));
        }
        (self.answered, self.has_new_result) = (self.parts.len(), false);
    }

    fn add_result(&mut self, call: String, json: Option<&'j str>) {
        let count = self.results.entry(call.clone()).and_modify(|count| *count += 1).or_insert(1);
        let call = if *count > MOST_RESULTS_A_CALL { String::new() } else { call };
        self.has_new_result = true;
        self.add(Author::Tool(call), json.unwrap_or_default());
    }

    /// Adds all the strings in `json` that a model would read. A block of an unknown type is read whole.
    fn add(&mut self, author: Author, json: &'j str) {
        self.add_strings(author, json, false);
    }

    /// If it `is_data`, its keys and types are not the API's, so none is passed over.
    fn add_strings(&mut self, author: Author, json: &'j str, is_data: bool) {
        let mut part = Part { author, literals: Vec::new(), texts: Vec::new(), is_prose: Vec::new() };
        let mut unread = vec![(json, true)];
        while let Some((json, takes_prose)) = unread.pop() {
            match json.as_bytes().first() {
                Some(b'"') if json != "\"\"" => {
                    let text: String = serde_json::from_str(json).unwrap_or_default();
                    part.is_prose.push(takes_prose || text.contains(char::is_whitespace));
                    part.literals.push(json);
                    part.texts.push(text);
                }
                Some(b'[') => {
                    unread.extend(each(Some(json)).into_iter().rev().map(|item| (item, takes_prose)))
                }
                Some(b'{') if let Some(object) = Object::new(json) => match object.text("type") {
                    Some(kind) if !is_data && OPAQUE_TYPES.contains(&kind.as_str()) => {
                        let is_image = kind.contains("image") || kind.contains("screenshot");
                        let cost = BYTES_AN_IMAGE + if is_image { 0 } else { json.len() / FILE_RATIO };
                        self.weight -= json.len().saturating_sub(cost);
                    }
                    _ => {
                        let keys = object.keys().filter(|key| is_data || !PLAIN_KEYS.contains(key));
                        let members =
                            keys.filter_map(|key| Some((object.get(key)?, PROSE_KEYS.contains(&key))));
                        unread.extend(Vec::from_iter(members).into_iter().rev());
                    }
                },
                _ => {}
            }
        }
        self.parts.extend((!part.texts.is_empty()).then_some(part));
    }
}

/// The items of an array, or else the value alone.
fn each(json: Option<&str>) -> Vec<&str> {
    json.map(|json| raw::items(json).unwrap_or_else(|| vec![json])).unwrap_or_default()
}
