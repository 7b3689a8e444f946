//! Takes one event through the engine: answers its needs, applies its transaction, and reports the verdict.

use ravelin_engine::state::Intent;
use ravelin_engine::{
    Action, Context, Decision, Effect, Event, Explanation, Finding, OnError, Services, Timestamp, Verdict,
};
use serde_json::json;

use crate::spend::{self, Reserving};
use crate::world::World;
use crate::{Guard, StateError};

/// The finding for a question that the judge did not answer.
pub(crate) const JUDGE_UNAVAILABLE: &str = "judge.unavailable";
/// The finding for a store that could not be used.
pub(crate) const STATE_UNAVAILABLE: &str = "state.unavailable";

/// The state could not be used. The verdict says so.
pub(crate) struct Failure {
    pub verdict: Verdict,
    pub error: StateError,
}

impl Guard {
    /// Judges an event and counts it as `intent` says. With a `reservation`, a model call is kept to be settled.
    pub(crate) fn judge_and_count(
        &self,
        event: &Event,
        intent: Intent,
        reservation: Option<Reserving>,
    ) -> Result<Verdict, Box<Failure>> {
        self.telemetry().hook(event, || {
            let (event, context) = self.situate(event);
            self.count(&event, &context, self.decide(&event, &context), intent, reservation)
        })
    }

    /// Runs the rules. Also returns the store's error, if the session's labels could not be read.
    fn decide(&self, event: &Event, context: &Context) -> (Decision<'_>, Option<StateError>) {
        let mut world = World::new(self, event, self.clock(context));
        let mut decision = self.policy().decide(event, context, |needs, facts| world.answer(needs, facts));
        // A question that the other answers have settled is not missed.
        world
            .unanswered
            .retain(|(question, why)| why.is_caused_by_text() || decision.questions.contains(question));
        decision.verdict.add(world.unanswered.into_iter().map(|(question, why)| {
            let message = format!("The judge did not decide {}: {why}", question.rule);
            let action = on_outage(self.policy().services(event));
            let mut finding = Finding::new(JUDGE_UNAVAILABLE, action, message);
            finding.shadow = question.shadow;
            finding
        }));
        (decision, world.store_error)
    }

    /// Applies a decision to the state, and reports its verdict.
    pub(crate) fn count(
        &self,
        event: &Event,
        context: &Context,
        (decision, store_error): (Decision, Option<StateError>),
        intent: Intent,
        reservation: Option<Reserving>,
    ) -> Result<Verdict, Box<Failure>> {
        let mut transaction = decision.transaction(intent);
        if reservation.is_some_and(|it| it.is_part) {
            spend::uncount(&mut transaction.charges);
        }
        if intent == Intent::Record || (intent == Intent::Reserve && decision.verdict.action < Action::Block)
        {
            self.add_use(event, &mut transaction, reservation);
        }
        let readings = match store_error {
            Some(error) => Err(error),
            None if transaction.is_empty() => Ok(None),
            None => self.state().store().apply(&transaction, self.clock(context)),
        };
        let mut verdict =
            decision.conclude(readings.as_ref().ok().and_then(Option::as_deref).unwrap_or_default());
        verdict.add(readings.as_ref().err().map(|error| unavailable(error, self.policy().services(event))));
        self.report(event, &mut verdict, intent);
        match readings {
            Ok(_) => Ok(verdict),
            Err(error) => Err(Box::new(Failure { verdict, error })),
        }
    }

    /// The verdict of the rules alone. No limit is read or counted, no label set, and nothing logged.
    pub(crate) fn inspect(&self, event: &Event) -> Verdict {
        self.ask(event, |_, event, context| self.decide(event, context).0.verdict)
    }

    /// The verdict on the event as it is written. No file, state or judge is consulted, and nothing is recorded.
    pub fn preview(&self, event: &Event) -> Verdict {
        self.ask(event, ravelin_engine::Policy::judge)
    }

    /// Whether every call of the event's tool is blocked, whatever its arguments and its session.
    pub fn always_blocks(&self, call: &Event) -> bool {
        self.ask(call, ravelin_engine::Policy::always_blocks)
    }

    /// Says why [`judge`](Self::judge) answers as it does.
    pub fn explain(&self, event: &Event) -> Explanation {
        self.explain_rules(event, &[])
    }

    /// As [`explain`](Self::explain), and also says why the rules of these ids did not fire.
    pub fn explain_rules(&self, event: &Event, ids: &[String]) -> Explanation {
        let mut explanation = self.ask(event, |policy, event, context| {
            let mut world = World::new(self, event, self.clock(context));
            policy.explain(event, context, ids, |needs, facts| world.answer(needs, facts))
        });
        // A password is known only by the words around it, which a single field has lost.
        let written =
            explanation.parts.iter().flat_map(|part| &part.fields).filter(|(name, _)| name == "written");
        let texts =
            written.filter_map(|(_, text)| text.as_str().map(String::from)).chain([json!(event).to_string()]);
        if texts.into_iter().any(|text| !self.mask().spans(&text).is_empty()) {
            let is_safe = |name: &str| ["program", "wrappers", "access", "place", "via"].contains(&name);
            explanation.parts.iter_mut().for_each(|part| part.fields.retain(|(name, _)| is_safe(name)));
        }
        explanation
    }

    /// Only state in memory follows an event's own time.
    pub(crate) fn clock(&self, context: &Context) -> i64 {
        if self.state().is_in_memory() { context.now } else { Timestamp::now() }.as_millisecond()
    }
}

/// A service that is down must not stop a whole fleet, unless the policy asks for that.
fn on_outage(services: Services) -> Effect {
    if services.on_error == OnError::Closed && !services.is_report_only {
        Effect::Block
    } else {
        Effect::Warn
    }
}

/// Any fault but an outage blocks.
fn unavailable(error: &StateError, services: Services) -> Finding {
    let action = if error.is_outage { on_outage(services) } else { Effect::Block };
    Finding::new(STATE_UNAVAILABLE, action, format!("Limits and session labels were not checked: {error}"))
}
