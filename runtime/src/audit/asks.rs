//! Works out which questions a person has approved, which no host reports.
//!
//! The record of a question waits in the store. It was approved if its call then has a result, or if the call comes again
//! after `ravelin allow`.

use ravelin_engine::state::RESERVATION_LIFETIME;
use ravelin_engine::{Action, Event, Kind, Timestamp, Verdict};
use serde_json::json;

use super::Record;
use crate::records::Namespace;
use crate::{Approvals, Guard, approvals, digest};

const NAMESPACE: &str = "asked";

/// If the store fails, the question stays in the log as not approved.
pub(super) fn remember(guard: &Guard, event: &Event, verdict: &Verdict, record: &Record) {
    let asked = Namespace::new(guard.state(), NAMESPACE);
    let keys = by_call(event).into_iter().chain([approvals::exactly(event, verdict)]);
    asked.commit(&Vec::from_iter(keys.map(|key| asked.put(&key, record).lasting(RESERVATION_LIFETIME)))).ok();
}

/// The record that this event shows to be approved.
pub(super) fn approved_by(guard: &Guard, event: &Event, verdict: &Verdict) -> Option<Record> {
    let key = match (event.kind(), verdict.action) {
        (Kind::Inbound, _) => by_call(event)?,
        (Kind::ToolCall, Action::Ask) => {
            Some(approvals::exactly(event, verdict)).filter(|key| Approvals::new(guard).is_waiting(key))?
        }
        _ => return None,
    };
    let record: Record = Namespace::new(guard.state(), NAMESPACE).update(&key, Option::take).ok()??;
    Some(Record { time: Timestamp::now(), approved: Some(true), ..record })
}

fn by_call(event: &Event) -> Option<String> {
    Some(digest::sha256(json!([event.session.as_ref()?, event.call.as_ref()?]).to_string()))
}
