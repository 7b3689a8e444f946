//! From an event to a verdict.

mod case;
mod cleaning;
mod conditions;
mod explain;
mod item_fields;
mod items;
mod judgement;
mod laps;
mod match_fields;
mod membership;
mod memory;
mod questions;
mod searches;
mod splice;
mod target;
mod tokens;
mod trace;
mod values;

use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

pub use self::case::Case;
use self::conditions::Evaluation;
pub use self::explain::{Clause, Explanation, Reasoning};
pub use self::splice::redact;
pub(crate) use self::trace::Trace;
use crate::limits::Refusal;
use crate::policy::program::RuleId;
use crate::{Event, Facts, Finding, Machine, Mode, Policy, Verdict};

/// What a judgement depends on besides the policy and the event.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Context {
    /// Decides which exceptions have expired.
    pub now: Timestamp,
    /// The profile to use, whatever the event's agent.
    pub profile: Option<String>,
    /// The inbound mode to use, whatever the profile says.
    pub mode: Option<Mode>,
    /// Where to cut inbound text, in tokens, whatever the profile says.
    pub max_tokens: Option<usize>,
    /// Where tool calls would run.
    pub machine: Arc<Machine>,
}

impl Context {
    /// Leaves everything but the time to the policy, on a made-up machine.
    pub fn at(now: Timestamp) -> Self {
        Self { now, profile: None, mode: None, max_tokens: None, machine: Arc::default() }
    }
}

impl Policy {
    /// Judges one event from its text alone; [`open`](Self::open) also takes in links, host names and a judge.
    /// Whatever cannot be judged in full is blocked, with a finding that says why.
    pub fn judge(&self, event: &Event, context: &Context) -> Verdict {
        self.open(event, context).judge(&Facts::alone())
    }

    /// Explains what [`judge`](Self::judge) gives for the same arguments.
    pub fn explain(&self, event: &Event, context: &Context) -> Explanation {
        self.open(event, context).explain(&Facts::alone())
    }

    /// The verdict for an event that was past a limit before it could be read.
    pub fn refuse(&self, id: Option<Value>, refusal: Refusal) -> Verdict {
        Verdict::new(id, vec![refusal.into()], self.digest())
    }

    /// The stretches of `text` that rules tagged `secret` find, whatever the profile and exceptions say.
    pub fn secrets(&self, text: &str) -> Result<Vec<Range<usize>>, Refusal> {
        let spans = |evaluation: &Evaluation| {
            let mut spans = Vec::new();
            for (rule, _) in self.rules().iter().enumerate().filter(|(_, rule)| rule.is_secret()) {
                let evidence = evaluation.evidence(rule)?;
                spans
                    .extend(evidence.iter().flat_map(|places| places.iter()).map(|place| place.span.clone()));
            }
            Ok(spans)
        };
        Ok(self.open(&Event::outbound(text), &Context::at(Timestamp::UNIX_EPOCH)).bare(spans)?.concat())
    }

    /// The token limit that the profile in force for `event` sets, if it sets one.
    pub fn max_tokens(&self, event: &Event, context: &Context) -> Option<usize> {
        self.profile(event, context).ok()??.tokens
    }

    /// Where one rule fires, if it does, with no exception in the way, and even if the profile has it off.
    pub(crate) fn places(
        &self,
        rule: RuleId,
        event: &Event,
        context: &Context,
    ) -> Result<Option<Vec<Range<usize>>>, Refusal> {
        Ok(self
            .open(event, context)
            .bare(|evaluation| evaluation.places_of(rule))?
            .into_iter()
            .flatten()
            .next())
    }

    /// The rules whose conditions hold, likewise.
    pub(crate) fn firing(&self, event: &Event, context: &Context) -> Vec<RuleId> {
        let firing = |evaluation: &Evaluation| {
            evaluation.prepare(&evaluation.cleaning_steps(|_| Ok(true))?)?;
            Ok(evaluation
                .open_rules()
                .filter(|&rule| matches!(evaluation.evidence(rule), Ok(Some(_))))
                .collect::<Vec<_>>())
        };
        self.open(event, context).bare(firing).unwrap_or_default().concat()
    }
}

impl From<Refusal> for Box<Finding> {
    fn from(refusal: Refusal) -> Self {
        Box::new(refusal.into())
    }
}
