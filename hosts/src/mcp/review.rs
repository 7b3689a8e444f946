//! Picks out the parts of a server's message that a model may read, and has each judged.
//!
//! Parts are known by their keys. The id of a reply proves nothing, since the server chooses it. They are judged apart,
//! as they tend to repeat each other and some rules count.

use ravelin_engine::Event;
use serde_json::{Value, json};

use super::message::{self, HOLDERS, LISTS, OF_A_TOOL, READ};
use super::screen::{Screen, Stop};
use super::tools::Tools;
use crate::raw::{self, Object};

/// A task holds a result, which holds requests for input. Nothing honest goes much deeper.
const DEEPEST: usize = 6;

#[derive(Clone, Copy)]
pub(super) struct Review<'r> {
    pub screen: &'r Screen<'r>,
    /// `None` in a request: the tools that it offers for sampling are not the ones that the client can call.
    pub tools: Option<&'r Tools>,
    /// The call that is answered, if it is known.
    pub call: Option<&'r Event>,
    pub depth: usize,
}

impl Review<'_> {
    /// Gives the JSON that takes the place of a message, or of an object in one, if anything changes.
    pub(super) fn object(self, json: &str) -> Result<Option<String>, Stop> {
        let Some(mut object) = Object::new(json) else { return Ok(None) };
        if self.depth > DEEPEST {
            return Err("Ravelin withheld this message, as its results are nested too deep.".to_owned());
        }
        let mut notices = Vec::new();
        for key in [OF_A_TOOL, READ, LISTS, HOLDERS].concat() {
            let Some(part) = object.get(key) else { continue };
            let inner = Self { depth: self.depth + 1, ..self };
            let revised = match key {
                "params" => Self { tools: None, ..inner }.object(part)?,
                "result" => inner.result(part)?,
                "error" => self.error(part),
                "inputRequests" => inner.requests(part)?,
                "instructions" => {
                    self.screen.description(part).unwrap_or_else(|stop| Some(json!(stop).to_string()))
                }
                _ if LISTS.contains(&key) => self.list(key, part),
                _ => {
                    let revision = self.screen.result(part, self.call)?;
                    notices.extend(revision.notice.filter(|notice| !notices.contains(notice)));
                    revision.json
                }
            };
            revised.into_iter().for_each(|json| object.set(key, json));
        }
        notices.iter().for_each(|notice| tell(&mut object, notice));
        Ok(object.changed())
    }

    /// A model can read why a tool's result was stopped. Other results have no place for that.
    fn result(self, json: &str) -> Result<Option<String>, Stop> {
        self.object(json).or_else(|stop| {
            let is_of_a_tool =
                Object::new(json).is_some_and(|it| it.keys().any(|key| OF_A_TOOL.contains(&key)));
            if is_of_a_tool { Ok(Some(message::failure(&stop))) } else { Err(stop) }
        })
    }

    fn error(self, json: &str) -> Option<String> {
        match self.screen.result(json, self.call) {
            Ok(revision) => {
                let mut error = Object::new(revision.json.as_deref().unwrap_or(json));
                error.iter_mut().zip(&revision.notice).for_each(|(error, notice)| tell(error, notice));
                error.and_then(|error| error.changed()).or(revision.json)
            }
            Err(stop) => {
                let code = Object::new(json).and_then(|error| error.get("code")?.parse().ok());
                Some(json!({"code": code.unwrap_or(message::INTERNAL_ERROR), "message": stop}).to_string())
            }
        }
    }

    fn requests(self, json: &str) -> Result<Option<String>, Stop> {
        let Some(mut requests) = Object::new(json) else { return Ok(None) };
        for name in Vec::from_iter(requests.keys().map(String::from)) {
            let revised = self.object(requests.get(&name).unwrap_or_default())?;
            revised.into_iter().for_each(|json| requests.set(&name, json));
        }
        Ok(requests.changed())
    }

    /// An item that is stopped is taken off the list.
    fn list(self, key: &str, json: &str) -> Option<String> {
        let items = raw::items(json)?;
        let mut revised = Vec::from_iter(items.iter().map(|item| self.screen.description(item)));
        if let Some(tools) = self.tools.filter(|_| key == "tools") {
            tools.note(self.screen, &items, &revised);
            // A tool that can never run only costs the model tokens and failed calls.
            let useless = items.iter().zip(&mut revised).filter(|(tool, _)| self.screen.always_blocks(tool));
            useless.for_each(|(_, outcome)| *outcome = Err(Stop::new()));
        }
        let kept = items.iter().zip(&revised).filter_map(|(&item, revised)| {
            revised.as_ref().ok().map(|revised| revised.as_deref().unwrap_or(item))
        });
        revised
            .iter()
            .any(|revised| *revised != Ok(None))
            .then(|| format!("[{}]", Vec::from_iter(kept).join(",")))
    }
}

/// Adds a notice where the model will read it.
fn tell(object: &mut Object, notice: &str) {
    let block = json!({"type": "text", "text": notice});
    let has = |key: &str| object.current(key).is_some();
    let (key, item) = if has("contents") {
        ("contents", json!({"uri": "ravelin:notice", "mimeType": "text/plain", "text": notice}))
    } else if has("messages") {
        ("messages", json!({"role": "user", "content": block}))
    } else if OF_A_TOOL.iter().any(|key| has(key)) {
        ("content", block)
    } else {
        (if has("message") { "message" } else { "statusMessage" }, Value::Null)
    };
    let old = object.current(key).filter(|&json| json != "null");
    let new = match (serde_json::from_str::<String>(old.unwrap_or_default()), raw::items(old.unwrap_or("[]")))
    {
        (Ok(text), _) => json!(format!("{text}\n{notice}")).to_string(),
        (_, Some(items)) if !item.is_null() => {
            format!("[{}]", [items, vec![&item.to_string()]].concat().join(","))
        }
        _ => return,
    };
    object.set(key, new);
}
