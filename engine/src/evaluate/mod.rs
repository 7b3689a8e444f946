//! From an event to a verdict.

mod cleaning;
mod conditions;
mod explain;
mod judgement;
mod match_fields;
mod splice;
mod target;
mod tokens;
mod values;

use std::ops::Range;

use jiff::Timestamp;
use serde_json::Value;

use self::conditions::Evaluation;
pub use self::explain::{Clause, Explanation, Reasoning};
use self::judgement::Judgement;
pub use self::splice::redact;
use crate::limits::Refusal;
use crate::policy::program::{Profile, RuleId, Trigger};
use crate::policy::{DEFAULT_PROFILE, glob_matches};
use crate::{Event, Finding, Mode, Policy, Verdict};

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
}

impl Context {
    /// Leaves everything but the time to the policy.
    pub fn at(now: Timestamp) -> Self {
        Self { now, profile: None, mode: None, max_tokens: None }
    }
}

impl Policy {
    /// Judges one event. Whatever cannot be judged in full is blocked, with a finding that says why.
    pub fn judge(&self, event: &Event, context: &Context) -> Verdict {
        let verdict = self.judgement(event, context).and_then(|judgement| Ok(judgement.verdict()?));
        verdict.unwrap_or_else(|stop| Verdict::new(event.id.clone(), vec![*stop], self.digest()))
    }

    /// The verdict for an event that was past a limit before it could be read.
    pub fn refuse(&self, id: Option<Value>, refusal: Refusal) -> Verdict {
        Verdict::new(id, vec![refusal.into()], self.digest())
    }

    /// The stretches of `text` that rules tagged `secret` find, whatever the profile and exceptions say.
    pub fn secrets(&self, text: &str) -> Result<Vec<Range<usize>>, Refusal> {
        let event = Event::outbound(text);
        let evaluation = Evaluation::new(self, &event, None)?;
        let mut spans = Vec::new();
        for (rule, _) in self.rules().iter().enumerate().filter(|(_, rule)| rule.is_secret()) {
            spans.extend(
                evaluation
                    .evidence(rule)?
                    .iter()
                    .flat_map(|places| places.iter())
                    .map(|place| place.span.clone()),
            );
        }
        Ok(spans)
    }

    /// The token limit that the profile in force for `event` sets, if it sets one.
    pub fn max_tokens(&self, event: &Event, context: &Context) -> Option<usize> {
        self.profile(event, context).ok()??.tokens
    }

    /// Whether one rule fires, with no profile or exception in the way.
    pub(crate) fn fires(&self, rule: RuleId, event: &Event) -> Result<bool, Refusal> {
        let evaluation = Evaluation::new(self, event, None)?;
        let is_cleaning = matches!(self.rules()[rule].trigger, Trigger::Clean(_));
        let steps = evaluation.cleaning_steps(|other| Ok(!is_cleaning || other == rule))?;
        let has_cleaned =
            evaluation.prepare(&steps)?.is_some_and(|cleaned| cleaned.fired.contains_key(&rule));
        Ok(has_cleaned || evaluation.evidence(rule)?.is_some())
    }

    fn judgement<'a>(
        &'a self,
        event: &'a Event,
        context: &'a Context,
    ) -> Result<Judgement<'a>, Box<Finding>> {
        Ok(Judgement::new(Evaluation::new(self, event, self.profile(event, context)?)?, context)?)
    }

    /// `None` puts every rule in force.
    fn profile(&self, event: &Event, context: &Context) -> Result<Option<&Profile>, Box<Finding>> {
        let stop = |id: &str, message| Box::new(Finding::stop(id.to_owned(), message));
        if let Some(name) = &context.profile {
            return self
                .profile_named(name)
                .map(Some)
                .ok_or_else(|| stop("profile.unknown", format!("The policy has no profile `{name}`")));
        }
        let is_for_agent = |profile: &&Profile| {
            profile
                .agent
                .as_ref()
                .zip(event.agent.as_ref())
                .is_some_and(|(glob, agent)| glob_matches(glob, agent))
        };
        let mut for_agent = self.program.profiles.iter().filter(is_for_agent);
        match (for_agent.next(), for_agent.next()) {
            (Some(first), Some(second)) => Err(stop(
                "profile.ambiguous",
                format!("Profiles `{}` and `{}` are both for this agent", first.name(), second.name()),
            )),
            (only, _) => Ok(only.or_else(|| self.profile_named(DEFAULT_PROFILE))),
        }
    }
}

impl From<Refusal> for Box<Finding> {
    fn from(refusal: Refusal) -> Self {
        Box::new(refusal.into())
    }
}
