//! Runs rules on an event with no exception in the way, and even if the profile has them off. Examples, coverage and
//! masking need that.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use super::conditions::{Evaluator, Scope};
use super::{layers, membership};
use crate::limits::Refusal;
use crate::matcher::PatternId;
use crate::policy::list::List;
use crate::policy::program::{Condition, ListId, Operand, RuleId};
use crate::{Context, Event, Policy};

/// What the conditions of one rule looked at.
#[derive(Default)]
pub(crate) struct Trace {
    /// The texts in which each pattern matched.
    pub texts: BTreeMap<PatternId, BTreeSet<String>>,
    /// The entries that a value fitted.
    pub entries: BTreeSet<(ListId, String)>,
}

/// Only a profile that the context names is used, for its lists.
#[derive(Clone, Copy)]
pub(crate) struct Probe<'a> {
    pub policy: &'a Policy,
    pub event: &'a Event,
    pub context: &'a Context,
}

impl Probe<'_> {
    pub(super) fn each<T>(
        self,
        mut ask: impl FnMut(Evaluator) -> Result<T, Refusal>,
    ) -> Result<Vec<T>, Refusal> {
        let Self { policy, event, context } = self;
        let profile = context.profile.as_deref().and_then(|name| policy.profile_named(name));
        let (layers, facts) =
            (layers::read(policy, event, context, &context.facts)?, Rc::new(context.facts.clone()));
        layers
            .iter()
            .map(|layer| ask(Evaluator::new(policy, layer, profile, context, facts.clone())?))
            .collect()
    }

    /// Where one rule fires, if it does.
    pub(crate) fn places(self, rule: RuleId) -> Result<Option<Vec<Range<usize>>>, Refusal> {
        Ok(self.each(|evaluator| evaluator.places_of(rule))?.into_iter().flatten().next())
    }

    /// The rules whose conditions hold.
    pub(crate) fn firing(self) -> Vec<RuleId> {
        let firing = |evaluator: Evaluator| {
            evaluator.prepare(&evaluator.cleaning_steps(|_| Ok(true))?)?;
            Ok(Vec::from_iter(
                evaluator.open_rules().filter(|&rule| matches!(evaluator.evidence(rule), Ok(Some(_)))),
            ))
        };
        self.each(firing).unwrap_or_default().concat()
    }

    pub(super) fn secrets(self) -> Result<Vec<Range<usize>>, Refusal> {
        let mut spans = Vec::new();
        self.each(|evaluator| {
            for (rule, _) in self.policy.rules().iter().enumerate().filter(|(_, rule)| rule.is_secret()) {
                spans.extend(
                    evaluator.evidence(rule)?.iter().flat_map(|all| all.iter()).map(|it| it.span.clone()),
                );
            }
            Ok(())
        })?;
        Ok(spans)
    }

    /// Whether `rule` fires. What it looks at is added to `trace`.
    pub(crate) fn trace(self, rule: RuleId, trace: &mut Trace) -> bool {
        let run = |evaluator: Evaluator| {
            evaluator.trace.replace(Some(Box::new(std::mem::take(trace))));
            let places = evaluator.places_of(rule);
            *trace = *evaluator.trace.take().unwrap_or_default();
            places
        };
        self.each(run).is_ok_and(|layers| layers.iter().any(Option::is_some))
    }
}

impl<'a> Evaluator<'a> {
    /// Notes what `condition`, which has just been decided, matched.
    pub(super) fn record(&self, condition: &'a Condition, scope: Scope) -> Result<(), Refusal> {
        let (mut texts, mut entries) = (Vec::new(), Vec::new());
        match condition {
            Condition::Matches(search)
            | Condition::AnyMatch(search, _)
            | Condition::Compare(Operand::CountMatches(search), ..) => {
                let found = self.search(search, scope)?;
                texts.extend(
                    found
                        .iter()
                        .flat_map(|found| found.iter())
                        .map(|found| (search.pattern, found.text.to_string())),
                );
            }
            Condition::In(operand, list) | Condition::Under(operand, list) => {
                let value = self.value(operand, scope, &mut Vec::new())?;
                let fits = |entry: &&String| {
                    let alone = List::new(vec![String::clone(entry)]);
                    match condition {
                        Condition::In(..) => membership::is_in(operand, &value, &alone),
                        _ => self.is_under(operand, &value, &alone, scope),
                    }
                };
                entries.extend(
                    self.policy.list(*list)?.items.iter().filter(fits).map(|entry| (*list, entry.clone())),
                );
            }
            _ => {}
        }
        if let Some(trace) = self.trace.borrow_mut().as_mut() {
            texts
                .into_iter()
                .for_each(|(pattern, text)| trace.texts.entry(pattern).or_default().extend([text]));
            trace.entries.extend(entries);
        }
        Ok(())
    }
}
