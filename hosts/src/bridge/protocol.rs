//! The requests that the bridge reads.

use std::fmt;
use std::path::{Path, PathBuf};

use ravelin_engine::limits::{self, Refusal};
use ravelin_runtime::{Event, Line};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::scans::Plan;

/// The version of the protocol.
pub const VERSION: u32 = 1;
/// The largest event, and room for the rest of its request.
pub(super) const LONGEST_LINE: usize = limits::EVENT_BYTES + 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    pub id: u64,
    pub method: Method,
    event: Option<Box<RawValue>>,
    plan: Option<Plan>,
    path: Option<PathBuf>,
    session: Option<String>,
    reservation: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Method {
    Ping,
    Judge,
    Observe,
    CheckSpend,
    RecordSpend,
    ReservePart,
    CancelPart,
    DrainAlerts,
    EndSession,
    Cycle,
    ScanFiles,
    ScanSkill,
}

/// The fault is the request's and not the engine's, so a caller that fails open must still stop the event.
#[derive(Debug)]
pub(super) struct Refused(String);

impl Request {
    pub(super) fn parse(line: &[u8]) -> Result<Self, Refused> {
        if line.len() > LONGEST_LINE {
            return Err(Refused(Refusal::EventSize.to_string()));
        }
        serde_json::from_slice(line).map_err(|error| Refused(error.to_string()))
    }

    pub(super) fn event(&self) -> Result<Event, Refused> {
        let json = self.event.as_deref().ok_or_else(|| Refused::missing("event"))?;
        match Line::parse(json.get().as_bytes()) {
            Line::Event(event) => Ok(*event),
            Line::Refused { refusal, .. } => Err(Refused(refusal.to_string())),
            Line::Invalid { problem, .. } => Err(Refused(problem)),
        }
    }

    pub(super) fn plan(&self) -> Result<&Plan, Refused> {
        self.plan.as_ref().ok_or_else(|| Refused::missing("plan"))
    }

    pub(super) fn session(&self) -> Result<&str, Refused> {
        self.session.as_deref().ok_or_else(|| Refused::missing("session"))
    }

    pub(super) fn reservation(&self) -> Result<&str, Refused> {
        self.reservation.as_deref().ok_or_else(|| Refused::missing("reservation"))
    }

    pub(super) fn path(&self) -> Result<&Path, Refused> {
        self.path.as_deref().ok_or_else(|| Refused::missing("path"))
    }
}

impl Method {
    pub(super) fn is_scan(self) -> bool {
        matches!(self, Self::Cycle | Self::ScanFiles | Self::ScanSkill)
    }
}

impl Refused {
    fn missing(field: &str) -> Self {
        Self(format!("missing field `{field}`"))
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Refused {}

/// The id of a line that cannot be read as a whole, if the line starts with it.
pub(super) fn leading_id(line: &[u8]) -> Option<u64> {
    u64::deserialize(&mut serde_json::Deserializer::from_slice(line.strip_prefix(br#"{"id":"#)?)).ok()
}
