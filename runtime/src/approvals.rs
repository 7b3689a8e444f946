//! Lets a person approve one stopped call from outside, where the host cannot ask.

use ravelin_engine::state::session_key;
use ravelin_engine::{Action, Body, Effect, Event, Finding, Kind, Timestamp, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::records::Namespace;
use crate::{Guard, Sample, StateError, digest};

/// How long a code names its call, in milliseconds.
const CODE_LIFETIME: u64 = 24 * 3_600_000;
/// How long an approval waits for its call, in milliseconds.
pub const APPROVAL_LIFETIME: u64 = 10 * 60_000;
const CODE_LENGTH: usize = 10;
/// Nobody can review an event of more bytes than this, so it gets no code.
const LARGEST_EVENT: usize = 256 << 10;

/// An event that was stopped.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stopped {
    /// What is kept of it.
    pub sample: Sample,
    /// Whether it is a call that a person's approval lets through.
    pub is_question: bool,
    /// The whole hash of the call. A code is short enough for two calls to be made to share one.
    fingerprint: String,
}

impl Stopped {
    /// What a denial calls it.
    pub fn code(&self) -> &str {
        self.fingerprint.get(..CODE_LENGTH).unwrap_or_default()
    }
}

/// The stopped calls, and the approvals that wait for their call to come again.
#[derive(Clone, Copy, Debug)]
pub struct Approvals<'g> {
    guard: &'g Guard,
}

impl<'g> Approvals<'g> {
    /// Those in the state of `guard`.
    pub fn new(guard: &'g Guard) -> Self {
        Self { guard }
    }

    /// Keeps a stopped event, and gives the code that names it.
    pub fn offer(self, event: &Event, verdict: &Verdict) -> Result<Option<String>, StateError> {
        let is_question = verdict.action == Action::Ask && event.kind() == Kind::ToolCall;
        let is_of_a_rule = |it: &Finding| it.flags() && self.guard.policy().rule_named(&it.rule).is_some();
        if json!(event).to_string().len() > LARGEST_EVENT
            || !(is_question || verdict.findings.iter().any(is_of_a_rule))
        {
            return Ok(None);
        }
        let mut sample = Sample::new(self.guard, event, verdict);
        sample.labels = self.labels(event, &sample.findings)?;
        let stopped = Stopped { sample, is_question, fingerprint: exactly(event, verdict) };
        let (code, stops) = (stopped.code(), self.namespace("stopped"));
        stops.commit(&[stops.put(code, &stopped).lasting(CODE_LIFETIME)])?;
        Ok(Some(code.to_owned()))
    }

    /// The event that a code names.
    pub fn find(self, code: &str) -> Result<Option<Stopped>, StateError> {
        self.namespace("stopped").get(&code.trim().to_lowercase())
    }

    /// Lets the call through the next time that it is asked about.
    pub fn approve(self, stopped: &Stopped) -> Result<(), StateError> {
        self.grant(&stopped.fingerprint)
    }

    /// Whether a person approved exactly this call and these questions. The approval is then used up.
    pub fn redeem(self, call: &Event, verdict: &Verdict) -> Result<bool, StateError> {
        self.take(&exactly(call, verdict), verdict)
    }

    /// Tells the MCP proxy of this session that the call reaches it only if a person has approved it.
    pub fn hand_over(self, call: &Event, verdict: &Verdict) -> Result<(), StateError> {
        self.grant(&in_session(call, verdict))
    }

    /// As [`redeem`](Self::redeem), for an approval that was [handed over](Self::hand_over).
    pub fn take_over(self, call: &Event, verdict: &Verdict) -> Result<bool, StateError> {
        self.take(&in_session(call, verdict), verdict)
    }

    pub(crate) fn is_waiting(self, fingerprint: &str) -> bool {
        self.namespace("approved").get::<bool>(fingerprint).is_ok_and(|approval| approval.is_some())
    }

    fn grant(self, fingerprint: &str) -> Result<(), StateError> {
        let approved = self.namespace("approved");
        approved.commit(&[approved.put(fingerprint, &true).lasting(APPROVAL_LIFETIME)])
    }

    fn take(self, fingerprint: &str, verdict: &Verdict) -> Result<bool, StateError> {
        if verdict.action != Action::Ask {
            return Ok(false);
        }
        self.namespace("approved")
            .update(fingerprint, |approval: &mut Option<bool>| approval.take().is_some())
    }

    /// A label for one value is named only in the finding's message.
    fn labels(self, call: &Event, findings: &[Finding]) -> Result<Vec<String>, StateError> {
        let Some(session) = call.session.as_deref().map(session_key) else { return Ok(Vec::new()) };
        let labels = self.guard.state().store().labels(&session, Timestamp::now().as_millisecond())?;
        let is_read = |name: &str, is_bare: bool| {
            findings.iter().any(|finding| {
                let rule = self.guard.policy().rule_named(&finding.rule);
                let is_named = finding.message.contains(&format!("`{name}`"));
                is_named || is_bare && rule.is_some_and(|rule| rule.labels.iter().any(|label| label == name))
            })
        };
        let mut names = Vec::from_iter(labels.iter().map(|label| {
            label.name.split_once(':').map_or((label.name.as_str(), true), |(name, _)| (name, false))
        }));
        names.dedup();
        Ok(names
            .into_iter()
            .filter(|&(name, is_bare)| is_read(name, is_bare))
            .map(|(name, _)| name.into())
            .collect())
    }

    fn namespace(self, name: &str) -> Namespace<'g> {
        Namespace::new(self.guard.state(), name)
    }
}

/// The session is left out, as some hosts start a new one for each request.
pub(crate) fn exactly(call: &Event, verdict: &Verdict) -> String {
    fingerprint(json!([call.body, call.server, call.agent, call.sender]), verdict)
}

/// A hook and a proxy know a tool by different names.
fn in_session(call: &Event, verdict: &Verdict) -> String {
    let args = if let Body::ToolCall { args, .. } = &call.body { Some(args) } else { None };
    fingerprint(json!([call.session, args]), verdict)
}

/// An approval answers only the questions that the person saw.
fn fingerprint(call: Value, verdict: &Verdict) -> String {
    let stopping = verdict.findings.iter().filter(|finding| finding.flags() && finding.action >= Effect::Ask);
    let rules = std::collections::BTreeSet::from_iter(stopping.map(|finding| &finding.rule));
    digest::sha256(json!([call, rules]).to_string())
}
