//! A whole event, kept so that another policy can be tried on it.

use std::collections::BTreeSet;

use ravelin_engine::state::session_key;
use ravelin_engine::{Action, Event, Timestamp, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::journal::Entry;
use super::place::Place;
use crate::{Mask, sample};

const FORMAT: u32 = 1;
/// A collector would refuse a much larger one.
const LARGEST_EVENT: usize = 2 << 20;

/// One row of a corpus. Each secret in it has a made-up value of the same shape, so that the same rules fire.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "docs/organisation.md describes each field")]
pub struct Recording {
    pub id: String,
    pub event: Value,
    pub expect: String,
    pub recorded: Recorded,
}

/// When and where an event was recorded, and what became of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "as in a record")]
pub struct Recorded {
    pub format: u32,
    pub time: Timestamp,
    pub action: Action,
    pub rules: BTreeSet<String>,
    pub user: Option<String>,
    pub machine: Option<String>,
    /// What `~` stood for.
    pub home: Option<String>,
}

impl Recording {
    /// `None` for an event that is too large.
    pub(super) fn new(event: &Event, verdict: &Verdict, place: &Place, mask: Mask) -> Option<Self> {
        let (mut whole, time) = (json!(event), Timestamp::now());
        if whole.to_string().len() > LARGEST_EVENT {
            return None;
        }
        let members = whole.as_object_mut()?;
        members.remove("id");
        let ids = ["session", "call"].map(|key| (key, members.remove(key)));
        if event.tool().is_some() && !members.contains_key("cwd") {
            members.insert("cwd".to_owned(), json!(place.folder));
        }
        let mut whole = sample::disguised(whole, "", mask, &mut Vec::new());
        // A made-up value could be the same for two sessions, and a hash is not.
        for (key, id) in ids.iter().filter_map(|(key, id)| Some((key, id.as_ref()?.as_str()?))) {
            whole[key] = json!(if mask.spans(id).is_empty() { id.to_owned() } else { session_key(id) });
        }
        whole["time"] = json!(time);
        let expect = match verdict.action {
            Action::Allow => "pass",
            Action::Warn | Action::Redact => "flag",
            Action::Ask | Action::Block => "stop",
        };
        let recorded = Recorded {
            format: FORMAT,
            time,
            action: verdict.action,
            rules: super::record::notable(verdict).into_iter().map(|(noted, _)| noted.rule).collect(),
            user: place.user.clone(),
            machine: place.machine.clone(),
            home: etcetera::home_dir().ok().map(|home| crate::links::text(&home)),
        };
        Some(Self { id: place.id.clone(), event: whole, expect: expect.to_owned(), recorded })
    }
}

impl Recorded {
    /// Whether this Ravelin reads its format.
    pub fn is_of_this_format(&self) -> bool {
        self.format == FORMAT
    }
}

impl Entry for Recording {
    fn is_of_this_format(&self) -> bool {
        self.recorded.is_of_this_format()
    }
}
