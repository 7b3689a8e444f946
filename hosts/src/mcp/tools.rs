//! The server's list of tools: which are withheld, and which have changed.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ravelin_engine::{Deed, Severity};
use ravelin_runtime::Alerts;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::screen::{Screen, Stop};

const MOST_NAMED: usize = 3;
const MOST_ANNOTATED: usize = 4096;
const MOST_WITHHELD: usize = 1024;
/// The longest that the specification recommends.
const LONGEST_NAME: usize = 128;

/// What tells a server from others, from one run to the next.
pub(super) struct Identity {
    /// Its arguments may hold a key, so this is only ever hashed.
    key: String,
    shown: String,
}

impl Identity {
    pub(super) fn new(name: Option<String>, words: &[String]) -> Self {
        let program = || words.first().cloned().unwrap_or_default();
        Self { key: name.clone().unwrap_or_else(|| words.join("\0")), shown: name.unwrap_or_else(program) }
    }
}

/// The tools that were taken off the list.
#[derive(Default)]
struct Withheld {
    /// By the hash of the name, whose length the server chooses.
    stops: BTreeMap<Vec<u8>, Stop>,
    /// One did not fit, so any name may be that of a withheld tool.
    has_overflowed: bool,
}

impl Withheld {
    fn key(name: &str) -> Vec<u8> {
        Sha256::digest(name).to_vec()
    }

    fn insert(&mut self, name: &str, stop: Stop) {
        let key = Self::key(name);
        if self.stops.len() < MOST_WITHHELD || self.stops.contains_key(&key) {
            self.stops.insert(key, stop);
        } else {
            self.has_overflowed = true;
        }
    }
}

pub(super) struct Tools {
    server: Identity,
    withheld: Mutex<Withheld>,
    /// What the annotations say that each tool does, by the hash of its name.
    deeds: Mutex<BTreeMap<Vec<u8>, Deed>>,
}

impl Tools {
    pub(super) fn new(server: Identity) -> Self {
        Self { server, withheld: Mutex::default(), deeds: Mutex::default() }
    }

    /// Fails for a tool that was taken off the list.
    pub(super) fn admit(&self, name: &str) -> Result<(), Stop> {
        let withheld = self.withheld();
        match withheld.stops.get(&Withheld::key(name)) {
            Some(stop) => Err(format!("Ravelin blocked this call. Its description was withheld. {stop}")),
            None if withheld.has_overflowed => {
                Err("Ravelin blocked this call: The server is over the limit of 1,024 withheld tools."
                    .to_owned())
            }
            None => Ok(()),
        }
    }

    /// Takes note of one page of the list, given how each of its tools was judged.
    pub(super) fn note<T>(&self, screen: &Screen, tools: &[&str], outcomes: &[Result<T, Stop>]) {
        let tools = Vec::from_iter(tools.iter().map(|tool| serde_json::from_str(tool).unwrap_or_default()));
        self.pin(screen, &tools);
        let mut deeds = self.deeds.lock().unwrap_or_else(PoisonError::into_inner);
        let room = MOST_ANNOTATED.saturating_sub(deeds.len());
        deeds.extend(
            tools.iter().filter_map(|tool| Some((Withheld::key(name_of(tool)), deed(tool)?))).take(room),
        );
        drop(deeds);
        let mut withheld = Vec::new();
        for (name, outcome) in tools.iter().map(name_of).zip(outcomes) {
            match outcome {
                Ok(_) => drop(self.withheld().stops.remove(&Withheld::key(name))),
                Err(stop) => {
                    self.withheld().insert(name, stop.clone());
                    withheld.push(name.to_owned());
                }
            }
        }
        self.alert(screen, &withheld, "was withheld, because its description breaks the policy");
    }

    pub(super) fn deeds(&self, name: &str) -> Vec<Deed> {
        Vec::from_iter(
            self.deeds.lock().unwrap_or_else(PoisonError::into_inner).get(&Withheld::key(name)).copied(),
        )
    }

    /// What events call the server.
    pub(super) fn server(&self) -> &str {
        Path::new(&self.server.shown).file_name().and_then(OsStr::to_str).unwrap_or(&self.server.shown)
    }

    fn pin(&self, screen: &Screen, tools: &[Value]) {
        let definitions = Vec::from_iter(tools.iter().map(|tool| (name_of(tool), definition(tool))));
        match screen.guard.state().pin_tools(&self.server.key, &definitions) {
            Ok(changed) => {
                self.alert(screen, &changed, "has changed its description since it was last listed")
            }
            Err(error) => screen.log(&format!("the descriptions were not compared with the last: {error}")),
        }
    }

    /// The server chose the names, so they are only in the subject, which no model reads.
    fn alert(&self, screen: &Screen, names: &[String], news: &str) {
        if names.is_empty() {
            return;
        }
        let shorten = |name: &String| screen.guard.mask().apply(name).chars().take(LONGEST_NAME).collect();
        let mut named: Vec<String> = names.iter().take(MOST_NAMED).map(shorten).collect();
        named.extend((names.len() > MOST_NAMED).then(|| format!("{} more", names.len() - MOST_NAMED)));
        let subject = format!("MCP server {}: {}", self.server.shown, named.join(", "));
        screen.log(&format!("{subject}: a tool {news}"));
        let message = format!("Ravelin: a tool of an MCP server {news}. Tell the owner.");
        if let Err(error) = Alerts::new(screen.guard).raise(Path::new(&subject), Severity::High, &message) {
            screen.log(&format!("the alert was not raised: {error}"));
        }
    }

    fn withheld(&self) -> MutexGuard<'_, Withheld> {
        self.withheld.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Only a hint that is spelled out counts. The protocol's defaults would make every tool destructive.
fn deed(tool: &Value) -> Option<Deed> {
    match ["readOnlyHint", "destructiveHint"].map(|hint| tool["annotations"][hint].as_bool()) {
        [Some(true), _] => None,
        [_, Some(true)] => Some(Deed::Delete),
        [Some(false), _] => Some(Deed::Change),
        _ => None,
    }
}

fn name_of(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

/// What a model is shown of a tool, with keys in order. The rest differs between revisions of the protocol.
fn definition(tool: &Value) -> String {
    Value::from_iter(["title", "description", "inputSchema", "annotations"].map(|key| tool[key].clone()))
        .to_string()
}
