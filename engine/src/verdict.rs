//! What Ravelin answers.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use crate::limits::Refusal;
use crate::{Event, Json, Origin};

words! {
    /// What the host should do, from the mildest to the strictest.
    pub enum Action {
        /// Go on.
        Allow,
        /// Go on, and tell someone.
        Warn,
        /// Go on with the verdict's `text` or `result`.
        Redact,
        /// Stop until a person agrees.
        Ask,
        /// Stop.
        Block,
    }
}

words! {
    /// What one rule asks for, from the mildest to the strictest.
    pub enum Effect {
        /// Add a finding and leave the verdict alone.
        Note,
        /// Go on, and tell someone.
        Warn,
        /// Replace the match by `[REDACTED]`.
        Redact,
        /// Stop until a person agrees.
        Ask,
        /// Stop.
        Block,
    }
}

impl From<Effect> for Action {
    fn from(effect: Effect) -> Self {
        match effect {
            Effect::Note => Self::Allow,
            Effect::Warn => Self::Warn,
            Effect::Redact => Self::Redact,
            Effect::Ask => Self::Ask,
            Effect::Block => Self::Block,
        }
    }
}

words! {
    /// How much a finding matters to the people who read it. It never changes the action.
    pub enum Severity {
        /// Nothing is wrong.
        Info,
        /// Rarely worth a look.
        Low,
        /// Worth a look.
        Medium,
        /// Likely harm.
        High,
        /// Certain or lasting harm.
        Critical,
    }
}

words! {
    /// Whose policy raised a finding, on a machine that has an organisation's.
    pub enum PolicyLayer {
        /// The organisation's, which nothing on the machine can loosen.
        Organisation,
        /// The team's or the user's own.
        Local,
    }
}

/// One place where a rule fired. It never holds the matched text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's id, `pack.name`; `limit.NAME` when the event was past a limit.
    pub rule: String,
    /// What the rule asks for under the profile in force.
    pub action: Effect,
    /// The rule's severity.
    pub severity: Severity,
    /// The rule's message.
    pub message: String,
    /// The event's field that matched, such as `text`, `args.command` or `result.content.0.text`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The start and end of the match, in bytes of the original field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<[usize; 2]>,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// True when the rule is in shadow, and so changed nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shadow: bool,
    /// The action that a hook with `report_only` has turned into a warning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would: Option<Effect>,
    /// Whose policy raised it, if there is an organisation's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layer: Option<PolicyLayer>,
    /// For a limit that is spent, the seconds until the same event would fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<u64>,
}

/// The judgement of one event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Verdict {
    /// The event's `id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    /// The strictest action among the findings.
    pub action: Action,
    /// The message of the finding that decided the action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The text to hand on, when the policy changed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The result to hand on, when the policy changed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    /// For a tool's result, the source that it was judged as.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Origin>,
    /// Every finding, in the order of the text.
    pub findings: Vec<Finding>,
    /// The findings that an exception dropped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excused: Vec<Finding>,
    /// What cleaning measured. Counts of zero are left out.
    pub stats: BTreeMap<String, Number>,
    /// The digest of the policy that judged: the organisation's, if there is one.
    pub policy: String,
    /// The digest of the policy that judged beside an organisation's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_policy: Option<String>,
}

impl Verdict {
    pub(crate) fn new(id: Option<Value>, mut findings: Vec<Finding>, policy: &str) -> Self {
        findings.sort_by(|a, b| (&a.field, a.span, &a.rule).cmp(&(&b.field, b.span, &b.rule)));
        findings.dedup();
        let decisive = decisive(&findings);
        Self {
            id,
            action: decisive.map_or(Action::Allow, |finding| finding.action.into()),
            reason: decisive.map(|finding| finding.message.clone()),
            text: None,
            result: None,
            source: None,
            findings,
            stats: BTreeMap::new(),
            excused: Vec::new(),
            policy: policy.to_owned(),
            local_policy: None,
        }
    }

    /// The finding that decided the action. There is none for `allow`.
    pub fn decisive(&self) -> Option<&Finding> {
        decisive(&self.findings)
    }

    /// The source that `event` was judged as, if it is inbound.
    pub fn source_of(&self, event: &Event) -> Option<Origin> {
        event.as_inbound().map(|inbound| self.source.or(inbound.source).unwrap_or(Origin::Web))
    }

    /// Adds findings, and makes the action as strict as they ask.
    pub fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        let before = self.findings.len();
        self.findings.extend(findings);
        if self.findings.len() > before {
            let Self { action, reason, findings, .. } =
                Self::new(None, std::mem::take(&mut self.findings), "");
            (self.action, self.reason, self.findings) = (action, reason, findings);
        }
    }
}

fn decisive(findings: &[Finding]) -> Option<&Finding> {
    let flagging = findings.iter().filter(|finding| finding.flags());
    flagging.rev().max_by_key(|finding| {
        (finding.action, finding.layer == Some(PolicyLayer::Organisation), finding.severity)
    })
}

impl Finding {
    /// A finding that no rule of the policy raised, and that points at no text.
    pub fn new(rule: &str, action: Effect, message: String) -> Self {
        let severity = if action >= Effect::Ask { Severity::High } else { Severity::Medium };
        Self {
            rule: rule.to_owned(),
            action,
            severity,
            message,
            field: None,
            span: None,
            fix: None,
            shadow: false,
            would: None,
            layer: None,
            retry_after: None,
        }
    }

    /// Whether it bears on the verdict, as a note and a rule in shadow do not.
    pub fn flags(&self) -> bool {
        !self.shadow && self.action > Effect::Note
    }

    /// At a hook that only reports, a finding that would stop the event warns.
    pub(crate) fn reported_if(self, is_report_only: bool) -> Self {
        if is_report_only && self.action >= Effect::Ask {
            return Self { action: Effect::Warn, would: Some(self.action), ..self };
        }
        self
    }

    /// A blocking finding that the engine raises by itself.
    pub(crate) fn stop(rule: String, message: String) -> Self {
        Self::new(&rule, Effect::Block, message)
    }
}

impl From<Refusal> for Finding {
    fn from(refusal: Refusal) -> Self {
        Self::stop(format!("limit.{}", <&str>::from(refusal)), refusal.to_string())
    }
}
