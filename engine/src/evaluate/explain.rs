//! Says why a verdict came out as it did.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::conditions::{Evaluator, Scope};
use super::target;
use super::values::Value;
use crate::limits::Refusal;
use crate::policy::program::{Condition, Operand, Outline, Trigger};
use crate::scoring::Scorer;
use crate::{Link, Mode};

/// The reasons behind one verdict. It quotes rule files, never the event.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The profile in force, then those it extends. Empty when every loaded rule is in force.
    pub profiles: Vec<String>,
    /// What could have chosen that profile, and what did.
    pub chain: Vec<Link>,
    /// Whether the event's hook turns ask and block into warn.
    pub report_only: bool,
    /// The inbound mode, for an inbound event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// Each rule that fired, even if an exception then excused it.
    pub rules: Vec<Reasoning>,
}

/// Why one rule fired.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reasoning {
    /// The rule's id.
    pub rule: String,
    /// Its file and line.
    pub location: String,
    /// The rule as written.
    pub source: String,
    /// Its condition, from the outside in.
    pub clauses: Vec<Clause>,
    /// The reasons of the exceptions that excused any of its findings.
    pub excused: BTreeSet<String>,
}

/// One part of a condition.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Clause {
    /// How many clauses it stands inside.
    pub depth: usize,
    /// The clause, or a heading such as `all of` for those that follow.
    pub text: String,
    /// Whether it held.
    pub held: bool,
    /// At how many places.
    pub matches: usize,
    /// The number on the left of a comparison.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
    /// If that is a score: the scorer's terms in the best window, each with its weight, the heaviest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub terms: Vec<(String, f64)>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn explain(&self) -> Result<Explanation, Refusal> {
        let Self { policy, profile, event, .. } = *self;
        let mut fired: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (rule, _, place) in self.firings(|rule| rule.memory.is_none())? {
            fired
                .entry(rule)
                .or_default()
                .extend(self.excuse(rule, place.as_ref())?.map(|exception| exception.reason.clone()));
        }
        let reasoning = |(id, excused)| {
            let rule: &crate::Rule = &policy.rules()[id];
            let notes = policy.archive.get(&rule.notes)?;
            let mut clauses = Vec::new();
            match &rule.trigger {
                Trigger::When(when) => {
                    let (when, scope) = (when.get(&policy.archive)?, self.scope_of(id));
                    self.describe(when, scope, notes.outline, 0, &mut clauses)?
                }
                Trigger::Clean(_) => clauses.push(Clause {
                    depth: 0,
                    text: notes.outline.text,
                    held: true,
                    matches: 0,
                    value: None,
                    terms: Vec::new(),
                }),
            }
            Ok(Reasoning {
                rule: rule.id.clone(),
                location: notes.location,
                source: notes.source,
                clauses,
                excused,
            })
        };
        Ok(Explanation {
            profiles: profile.map(|profile| profile.chain.clone()).unwrap_or_default(),
            chain: policy.chain(event, self.context),
            report_only: self.is_report_only,
            mode: self.mode,
            rules: fired.into_iter().map(reasoning).collect::<Result<_, Refusal>>()?,
        })
    }

    fn describe(
        &self,
        condition: &'a Condition,
        scope: Scope,
        outline: Outline,
        depth: usize,
        clauses: &mut Vec<Clause>,
    ) -> Result<(), Refusal> {
        let mut places = Vec::new();
        let held = self.holds(condition, scope, &mut places)?;
        target::merge(&mut places);
        let value = match condition {
            Condition::Compare(left, ..)
                if let Value::Number(number) = self.value(left, scope, &mut Vec::new())? =>
            {
                Some(number)
            }
            _ => None,
        };
        let terms = match condition {
            Condition::Compare(Operand::Score(scorer, field), ..)
                if let Some((_, found)) = self.best_window(scorer, field, scope)? =>
            {
                Scorer::terms_in(self.policy.archive.bytes(&scorer.table)?, &found.text[found.span])
            }
            _ => Vec::new(),
        };
        clauses.push(Clause { depth, text: outline.text, held, matches: places.len(), value, terms });
        if let Condition::All(parts) | Condition::AtLeast(_, parts) = condition {
            for (part, outline) in parts.iter().zip(outline.parts) {
                self.describe(part, scope, outline, depth + 1, clauses)?;
            }
        }
        Ok(())
    }
}
