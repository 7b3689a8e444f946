//! Reads from the rules in force which patterns can lead to a redaction, and how far their conditions look.

use std::sync::Arc;

use crate::matcher::PatternId;
use crate::matcher::partial::{PartialSet, Role};
use crate::policy::field::{EventField, Field, MatchField};
use crate::policy::program::{Condition, Operand, RuleId, Search, Trigger};
use crate::{Context, Effect, Event, Policy};

impl Policy {
    /// The patterns that a stream must watch for. `None` if a rule can change or stop text that it has not matched.
    pub(super) fn watched(&self, reply: &Event, context: &Context) -> Option<Arc<PartialSet>> {
        let profile = self.profile(reply, context).ok()?;
        let mut roles = Roles { policy: self, patterns: Vec::new() };
        for (id, rule) in self.rules().iter().enumerate() {
            let effect = profile.map_or(Some(rule.action), |profile| profile.effect(id));
            match effect.filter(|_| rule.judges(reply) && !self.is_in_shadow(id, profile)) {
                Some(effect) if effect > Effect::Redact || rule.cleans() => return None,
                Some(Effect::Redact) => roles.add_rule(id)?,
                _ => {}
            }
        }
        let mut patterns = roles.patterns;
        for (pattern, _) in &mut patterns {
            *pattern = self.matcher.first_twin(profile.map_or(*pattern, |profile| profile.pattern(*pattern)));
        }
        patterns.sort();
        patterns.dedup();
        self.matcher.partial_set(patterns)
    }
}

struct Roles<'p> {
    policy: &'p Policy,
    patterns: Vec<(PatternId, Role)>,
}

/// How a condition depends on the text.
#[derive(Clone, Copy, Default)]
struct Reading {
    searches: bool,
    /// It holds only where a pattern matches. Otherwise a rule would redact the whole text.
    needs_match: bool,
}

impl Roles<'_> {
    fn add_rule(&mut self, id: RuleId) -> Option<()> {
        let (policy, first) = (self.policy, self.patterns.len());
        let reading = self.add_condition_of(id)?;
        for exception in policy.program.exceptions.iter().filter(|it| it.rules.binary_search(&id).is_ok()) {
            if self.add_witnesses(&exception.when)? {
                self.raise(first, Role::Distant);
            }
        }
        reading.needs_match.then_some(())
    }

    fn add_condition_of(&mut self, id: RuleId) -> Option<Reading> {
        let policy = self.policy;
        let Trigger::When(when) = &policy.rules().get(id)?.trigger else { return None };
        self.add(when.get(&policy.archive).ok()?)
    }

    /// `None` if the condition reads the text in some other way than by a search.
    fn add(&mut self, condition: &Condition) -> Option<Reading> {
        let first = self.patterns.len();
        let is_fixed = match condition {
            Condition::All(parts) => return self.add_parts(parts.len(), parts, Self::add),
            Condition::AtLeast(needed, parts) => return self.add_parts(*needed, parts, Self::add),
            Condition::Finds(finds) if is_text(&finds.field) => {
                return self.add_parts(1, &finds.rules, |roles, &rule| roles.add_condition_of(rule));
            }
            Condition::Not(inner) => {
                return Some(Reading { searches: self.add_witnesses(inner)?, needs_match: false });
            }
            Condition::Matches(search) | Condition::AnyMatch(search, _) if is_text(&search.field) => {
                self.patterns.push((search.pattern, Role::Local));
                if let Condition::AnyMatch(_, test) = condition
                    && self.add_witnesses(test)?
                {
                    self.raise(first, Role::Distant);
                }
                return Some(Reading { searches: true, needs_match: true });
            }
            Condition::AnyMatch(Search { field, .. }, test) | Condition::AnyElement(field, test) => {
                is_near(field) && !self.add(test)?.searches
            }
            Condition::AnyItem(_, test) => !self.add(test)?.searches,
            Condition::Matches(Search { field, .. }) | Condition::Exists(field) => is_near(field),
            Condition::Finds(finds) => is_near(&finds.field),
            // Part of a stream is judged without the outside world.
            Condition::HasLabel(..) | Condition::Judge(_) => false,
            Condition::Compare(left, _, right) => is_near_operand(left) && is_near_operand(right),
            Condition::In(operand, _) | Condition::Under(operand, _) => is_near_operand(operand),
        };
        is_fixed.then(Reading::default)
    }

    fn add_parts<T>(
        &mut self,
        needed: usize,
        parts: &[T],
        add: impl Fn(&mut Self, &T) -> Option<Reading>,
    ) -> Option<Reading> {
        let first = self.patterns.len();
        let parts = parts.iter().map(|part| add(self, part)).collect::<Option<Vec<_>>>()?;
        let searching = parts.iter().filter(|part| part.searches).count();
        if needed > 1 && searching > 1 {
            self.raise(first, Role::Distant);
        }
        let unmatched = parts.iter().filter(|part| !part.needs_match).count();
        Some(Reading { searches: searching > 0, needs_match: unmatched < needed })
    }

    /// Adds a condition whose matches are not redacted, and tells whether it searches the text.
    fn add_witnesses(&mut self, condition: &Condition) -> Option<bool> {
        let first = self.patterns.len();
        let reading = self.add(condition)?;
        self.raise(first, Role::Witness);
        Some(reading.searches)
    }

    fn raise(&mut self, first: usize, least: Role) {
        self.patterns[first..].iter_mut().for_each(|(_, role)| *role = least.max(*role));
    }
}

fn is_text(field: &Field) -> bool {
    matches!(field, Field::Event(EventField::Text | EventField::Raw))
}

/// Whether the field is the same however much of the text lies outside a match's own lines.
fn is_near(field: &Field) -> bool {
    !is_text(field)
        && !matches!(
            field,
            Field::Stat(_)
                | Field::Event(EventField::Flagged)
                | Field::Match(MatchField::Sentence | MatchField::LeadIn | MatchField::Distance)
        )
}

fn is_near_operand(operand: &Operand) -> bool {
    match operand {
        Operand::Field(field) | Operand::Score(_, field) => is_near(field),
        Operand::CountMatches(search) => is_near(&search.field),
        Operand::CountFinds(finds) => is_near(&finds.field),
        Operand::Text(_) | Operand::Number(_) | Operand::Boolean(_) => true,
    }
}
