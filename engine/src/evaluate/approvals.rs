//! Remembers what a person has approved in a session, so that the same question is not asked again.
//!
//! No host reports an answer. But a call that was asked about, and then has a result, was approved. So the call leaves
//! its questions in a label under its id, and the result turns each into a label of its own.

use super::conditions::Evaluator;
use super::items::Item;
use super::labels;
use super::target::Place;
use crate::state::{IDLE_LIFETIME, Label, RESERVATION_LIFETIME, fingerprint};
use crate::{Action, Kind, Rule};

/// A call with more questions than this is too broad for one answer to settle them.
const MOST_QUESTIONS: usize = 32;

impl Evaluator<'_> {
    /// The label that says that a person approved this rule's question about this target, if it can be remembered.
    /// No rule can set or read it, as a rule's labels have no capitals.
    pub(super) fn approval(&self, rule: &Rule, place: Option<&Place>) -> Option<String> {
        let tool =
            self.event.tool().filter(|_| rule.is_remembered() && self.event.kind() == Kind::ToolCall)?;
        let call = self.call.call;
        let target = match place.map(|place| (&place.value, place.item)) {
            Some((Some(value), _)) => labels::of_match("", value),
            Some((_, Some(Item::Command(at)))) => {
                format!("{}\0{}", call.folders.project, call.commands[at].line)
            }
            Some((_, Some(Item::Path(at)))) => {
                format!("{:?}\0{}", self.call.paths[at].path.access, self.call.paths[at].resolved)
            }
            Some((_, Some(Item::Url(at)))) => format!("{:?}\0{:?}", call.urls[at].host, call.urls[at].port),
            Some((_, Some(Item::Room(at)))) => call.rooms[at].1.to_string(),
            Some((_, Some(Item::Destination(at)))) => call.destinations[at].1.to_string(),
            Some((None, None)) => serde_json::to_string(&self.event.args()).ok()?,
            None => format!("{:?}\0{tool}", self.event.server),
        };
        Some(format!("Approved:{}", fingerprint(&format!("{}\0{target}", rule.id))))
    }

    /// The labels that a call sets to await its result, or that the result sets for the approval.
    pub(super) fn approval_labels(&self, action: Action, questions: Vec<String>) -> Vec<Label> {
        let Some(name) = self.event.call.as_ref().map(|id| format!("Asked:{}", fingerprint(id))) else {
            return Vec::new();
        };
        let awaited = self.label(&name).map(|label| label.cause.as_str());
        let asked = |cause| vec![Label { name: name.clone(), cause, lifetime: RESERVATION_LIFETIME }];
        match self.event.kind() {
            Kind::ToolCall if action == Action::Ask && (1..=MOST_QUESTIONS).contains(&questions.len()) => {
                asked(questions.join(" "))
            }
            // The id is used again, so the next result is not that of the call that was asked about.
            Kind::ToolCall if awaited.is_some() => asked(String::new()),
            Kind::Inbound => {
                let approved = |name: &str| Label {
                    name: name.into(),
                    cause: "a person".into(),
                    lifetime: IDLE_LIFETIME,
                };
                awaited.into_iter().flat_map(str::split_whitespace).map(approved).collect()
            }
            _ => Vec::new(),
        }
    }
}
