//! From an event to a verdict.
//!
//! `layers` parses the event, and any call that it wraps. Each layer gets an `Evaluator`, which builds a field's
//! views and runs a pattern when a condition first asks, and remembers both. `findings` runs the rules in force.
//! Where they need the outside world, the loop in this module asks the caller, and only the conditions run again.
//! Then `outgoing` makes the text or result to hand on, and `memory` says what to count and which labels to set.

mod approvals;
mod certainty;
mod cleaning;
mod conditions;
mod decision;
mod elements;
mod explain;
mod findings;
mod headings;
mod item_fields;
mod items;
mod labels;
mod layers;
mod match_fields;
mod membership;
mod memory;
mod organisation;
mod outgoing;
mod probe;
mod questions;
mod redaction;
mod scores;
mod searches;
mod stepwise;
mod surroundings;
mod target;
mod tokens;
mod values;

use std::collections::BTreeSet;
use std::mem;
use std::ops::Range;
use std::rc::Rc;

use jiff::Timestamp;
use serde_json::Value;

use self::conditions::Evaluator;
pub use self::decision::Decision;
pub use self::explain::{Clause, Explanation, Part, Reasoning};
use self::findings::Findings;
use self::layers::Layer;
pub(crate) use self::probe::{Probe, Trace};
pub use self::redaction::redact;
pub use self::stepwise::rule_by_rule;
use crate::json::Edit;
use crate::limits::{self, Refusal};
use crate::policy::hooks::NO_RULES;
use crate::state::{Intent, Ledger};
use crate::{Action, Context, Event, Facts, Finding, Need, Policy, Question, Verdict};

/// The outside world. It adds what it knows about the needs to the facts, and may leave any of them unanswered.
pub trait World: FnMut(Vec<Need>, &mut Facts) -> Result<(), Refusal> {}
impl<F: FnMut(Vec<Need>, &mut Facts) -> Result<(), Refusal>> World for F {}

/// The rules that a caller may run. An explanation can be asked for one that is off.
#[derive(Clone, Copy, PartialEq)]
enum Rules {
    InForce,
    Any,
}

impl Policy {
    /// Judges one event from its text and the context alone. No limit is applied.
    pub fn judge(&self, event: &Event, context: &Context) -> Verdict {
        self.decide(event, context, |_, _| Ok(())).verdict
    }

    /// Judges one event of a run, with the counts and labels in `ledger`, and adds to them.
    pub fn replay(&self, event: &Event, context: &Context, ledger: &mut Ledger) -> Verdict {
        let now = context.now.as_millisecond();
        let decision = self.decide(event, context, ledger.world(now));
        let readings = ledger.apply(&decision.transaction(Intent::Reserve), now);
        decision.conclude(&readings.unwrap_or_default())
    }

    /// Judges one event, and says what it would add to the state. Whatever cannot be judged in full is blocked, with a
    /// finding that says why.
    pub fn decide(&self, event: &Event, context: &Context, mut world: impl World) -> Decision<'_> {
        match self.organisation() {
            Some(organisation) => self.decide_under(organisation, event, context, &mut world),
            None => self.decide_alone(event, context, &[], &mut world),
        }
    }

    /// `cuts` are taken out of the text besides its own.
    fn decide_alone(
        &self,
        event: &Event,
        context: &Context,
        cuts: &[Edit],
        world: &mut dyn World,
    ) -> Decision<'_> {
        let decided = self.evaluate(event, context, Rules::InForce, world, |evaluator, mut findings| {
            findings.cuts.extend_from_slice(cuts);
            evaluator.decision(self, findings)
        });
        let stopped =
            |stop: Option<Finding>| Verdict::new(event.id.clone(), Vec::from_iter(stop), self.digest());
        match decided {
            Ok((layers, questions)) => {
                let joined = layers.into_iter().reduce(Decision::wrapping);
                Decision { questions, ..joined.unwrap_or_else(|| stopped(None).into()) }
            }
            Err(stop) => {
                let shadow =
                    self.profile(event, context).is_ok_and(|it| it.is_some_and(|it| it.is_all_in_shadow()));
                stopped(Some(Finding { shadow, ..*stop })).into()
            }
        }
    }

    /// Explains what [`decide`](Self::decide) gives. It lists no rules for an event that was refused, as the
    /// verdict's one finding says why. The rules that are `asked` about are explained even if they did not fire.
    pub fn explain(
        &self,
        event: &Event,
        context: &Context,
        asked: &[String],
        mut world: impl World,
    ) -> Explanation {
        match self.organisation() {
            Some(organisation) => self.explain_under(organisation, (event, context, asked), &mut world),
            None => self.explain_alone(event, context, asked, &mut world),
        }
    }

    fn explain_alone(
        &self,
        event: &Event,
        context: &Context,
        asked: &[String],
        world: &mut dyn World,
    ) -> Explanation {
        let (layers, _) = self
            .evaluate(event, context, Rules::Any, world, |layer, _| layer.explain(asked))
            .unwrap_or_default();
        let joined = |mut all: Explanation, inner: Explanation| {
            all.rules.extend(inner.rules);
            all.parts.extend(inner.parts);
            all
        };
        layers.into_iter().reduce(joined).unwrap_or_else(|| {
            let profile = self.profile(event, context).ok().flatten();
            let profiles = profile.map(|profile| profile.chain.clone()).unwrap_or_default();
            Explanation { profiles, chain: self.chain(event, context), ..<_>::default() }
        })
    }

    /// Gives what `finish` makes of each layer, and the questions that are still open.
    fn evaluate<T>(
        &self,
        event: &Event,
        context: &Context,
        rules: Rules,
        mut world: impl World,
        finish: impl Fn(&Evaluator, Findings) -> Result<T, Refusal>,
    ) -> Result<(Vec<T>, Vec<Question>), Box<Finding>> {
        let profile = self.profile(event, context)?;
        let is_skipped = profile.is_some_and(|profile| profile.name() == NO_RULES);
        let mut facts = context.facts.clone();
        let (layers, mut lookups) =
            if is_skipped { <_>::default() } else { self.read(event, context, &mut world, &mut facts)? };
        let facts = Rc::new(facts);
        let start = |layer| {
            let evaluator = Evaluator::new(self, layer, profile, context, facts.clone())?;
            if rules == Rules::InForce { evaluator.in_force_only() } else { evaluator }.cleaned()
        };
        let mut evaluators = layers.iter().map(start).collect::<Result<Vec<_>, Refusal>>()?;
        let mut may_ask = true;
        loop {
            let findings = evaluators.iter().map(Evaluator::findings).collect::<Result<Vec<_>, _>>()?;
            let (mut learned, mut questions) = (Facts::default(), Vec::new());
            // A lookup tells a name to its owner, and a judge reads the text, so neither hears of a blocked event.
            if findings.iter().all(|findings| findings.verdict.action < Action::Block) {
                world(mem::take(&mut lookups), &mut learned)?;
                if learned.hosts.is_empty() {
                    questions = questions::open(&evaluators)?;
                    let asked = questions.iter().filter(|_| may_ask).cloned().map(Need::Judge).collect();
                    may_ask = false;
                    world(asked, &mut learned)?;
                }
            }
            if learned.hosts.is_empty() && learned.upheld.is_empty() {
                let finished =
                    evaluators.iter().zip(findings).map(|(layer, findings)| finish(layer, findings));
                return Ok((finished.collect::<Result<_, _>>()?, questions));
            }
            evaluators.iter_mut().for_each(|evaluator| evaluator.learn(&learned));
        }
    }

    /// Parses the event, and again while the world brings scripts that it runs. Also gives the names to look up.
    fn read<'e>(
        &self,
        event: &'e Event,
        context: &Context,
        world: &mut impl World,
        facts: &mut Facts,
    ) -> Result<(Vec<Layer<'e>>, Vec<Need>), Refusal> {
        let mut asked = BTreeSet::new();
        for _ in 0..=limits::SCRIPT_DEPTH {
            let (layers, known) = (layers::read(self, event, context, facts)?, facts.scripts.len());
            if layers.iter().any(|layer| layer.call.scripts.len() > limits::SCRIPTS) {
                break;
            }
            let (lookups, mut local): (Vec<_>, Vec<_>) =
                layers::needs(self, &layers).into_iter().partition(|need| matches!(need, Need::Host(_)));
            local.retain(|need| asked.insert(need.clone()));
            world(local, facts)?;
            if facts.scripts.len() == known {
                return Ok((layers, lookups));
            }
        }
        Err(Refusal::Scripts)
    }

    /// Whether every call of the event's tool is blocked, whatever its arguments and its session.
    pub fn always_blocks(&self, event: &Event, context: &Context) -> bool {
        let blocks = |policy: &Self, context: &Context| {
            let layers = policy.evaluate(
                event,
                context,
                Rules::InForce,
                |_, _: &mut Facts| Ok(()),
                |layer, _| layer.is_always_blocked(),
            );
            layers.is_ok_and(|(layers, _)| layers.contains(&true))
        };
        self.organisation().is_some_and(|organisation| blocks(organisation, &self.context_above(context)))
            || self.has_local_layer(context) && blocks(self, context)
    }

    /// The verdict for an event that was past a limit before it could be read.
    pub fn refuse(&self, id: Option<Value>, refusal: Refusal) -> Verdict {
        Verdict::new(id, vec![refusal.into()], self.organisation().unwrap_or(self).digest())
    }

    /// The spans of `text` that rules tagged `secret` find, whatever the profile and exceptions say.
    pub fn secrets(&self, text: &str) -> Result<Vec<Range<usize>>, Refusal> {
        let (event, context) = (Event::outbound(text), Context::at(Timestamp::UNIX_EPOCH));
        let above = self.above().map_or(Ok(Vec::new()), |organisation| organisation.secrets(text))?;
        Ok([Probe { policy: self, event: &event, context: &context }.secrets()?, above].concat())
    }

    /// The token limit that the profile in force for `event` sets, if it sets one.
    pub fn max_tokens(&self, event: &Event, context: &Context) -> Option<usize> {
        self.profile(event, context).ok()??.tokens
    }
}

impl From<Refusal> for Box<Finding> {
    fn from(refusal: Refusal) -> Self {
        Box::new(refusal.into())
    }
}
