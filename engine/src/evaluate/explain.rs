//! Says why a verdict came out as it did.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::conditions::{Evaluator, Scope};
use super::target;
use super::values::Value;
use crate::limits::Refusal;
use crate::policy::field::{EventField, Field};
use crate::policy::item::ItemKind;
use crate::policy::program::{Condition, Operand, Outline, Trigger};
use crate::scoring::Scorer;
use crate::{Kind, Link, Mode};

/// More of one kind than a person will read.
const MOST_ITEMS: usize = 64;

/// The reasons behind one verdict. Its parts quote the event, so mask them before display.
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
    /// How a call was parsed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
    /// Each rule that fired, even if an exception then excused it, and each that was asked about.
    pub rules: Vec<Reasoning>,
}

/// A command, path, URL, room or destination of a call.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Part {
    /// The word after `any`.
    pub kind: String,
    /// Its fields that are neither absent nor false.
    pub fields: Vec<(String, serde_json::Value)>,
}

/// Why one rule fired, or did not.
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
    /// Why it did not fire, if it did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silent: Option<&'static str>,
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
    pub(super) fn explain(&self, asked: &[String]) -> Result<Explanation, Refusal> {
        let Self { policy, profile, event, .. } = *self;
        let mut fired: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (rule, _, place) in self.firings(|rule| rule.memory.is_none())? {
            fired
                .entry(rule)
                .or_default()
                .extend(self.excuse(rule, place.as_ref())?.map(|exception| exception.reason.clone()));
        }
        let mut silent = BTreeMap::new();
        for (id, rule) in policy.rules().iter().enumerate().filter(|(_, rule)| asked.contains(&rule.id)) {
            let why = match self.effect(id) {
                _ if fired.contains_key(&id) => continue,
                _ if !rule.judges(event) => "it is not on this kind of event",
                None => "the profile or the inbound mode has it off",
                _ if rule.memory.is_some() && self.evidence(id)?.is_some() => "it counts or marks this event",
                _ => "its condition does not hold",
            };
            silent.insert(id, why);
            fired.entry(id).or_default();
        }
        let reasoning = |(id, excused)| {
            let rule: &crate::Rule = &policy.rules()[id];
            let notes = policy.archive.get(&rule.notes)?;
            let mut clauses = Vec::new();
            match &rule.trigger {
                _ if !rule.judges(event) => {}
                Trigger::When(when) => {
                    let (when, scope) = (when.get(&policy.archive)?, self.scope_of(id));
                    self.describe(when, scope, notes.outline, 0, &mut clauses)?
                }
                Trigger::Clean(_) => clauses.push(Clause {
                    depth: 0,
                    text: notes.outline.text,
                    held: !silent.contains_key(&id),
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
                silent: silent.get(&id).copied(),
                excused,
            })
        };
        Ok(Explanation {
            profiles: profile.map(|profile| profile.chain.clone()).unwrap_or_default(),
            chain: policy.chain(event, self.context),
            report_only: self.is_report_only,
            mode: self.mode,
            parts: self.parts()?,
            rules: fired.into_iter().map(reasoning).collect::<Result<_, Refusal>>()?,
        })
    }

    fn parts(&self) -> Result<Vec<Part>, Refusal> {
        let mut parts = Vec::new();
        let kinds = [ItemKind::Command, ItemKind::Path, ItemKind::Url, ItemKind::Room, ItemKind::Destination];
        for kind in kinds.into_iter().filter(|_| self.event.kind() == Kind::ToolCall) {
            for item in self.candidates(kind, self.scope())?.take(MOST_ITEMS) {
                let scope = Scope { items: self.scope().items.with(item), ..self.scope() };
                let own = kind.fields().into_iter().map(|(name, field)| (name, Field::Item(field)));
                let around =
                    [EventField::Repository, EventField::Branch, EventField::KubeContext].into_iter();
                let around =
                    around.filter(|_| kind == ItemKind::Command).map(|it| (it.to_string(), Field::Event(it)));
                let fields =
                    own.chain(around).map(|(name, field)| (name, self.read(&field, scope).to_json()));
                let fields = fields.filter(|(_, value)| !value.is_null() && *value != false).collect();
                parts.push(Part { kind: kind.to_string(), fields });
            }
        }
        Ok(parts)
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
        if let (Condition::AnyItem(kind, test), [outline]) = (condition, &outline.parts[..]) {
            // The item that comes nearest to passing says most.
            let mut best = Vec::new();
            let merit = |clauses: &[Clause]| {
                (clauses.first().map(|it| it.held), clauses.iter().filter(|it| it.held).count())
            };
            for item in self.candidates(*kind, scope)?.take(MOST_ITEMS >> depth.min(5)) {
                let mut tried = Vec::new();
                self.describe(
                    test,
                    Scope { items: scope.items.with(item), ..scope },
                    outline.clone(),
                    depth + 1,
                    &mut tried,
                )?;
                best = if merit(&tried) > merit(&best) { tried } else { best };
            }
            clauses.append(&mut best);
        } else if let Condition::All(parts) | Condition::AtLeast(_, parts) = condition {
            for (part, outline) in parts.iter().zip(outline.parts) {
                self.describe(part, scope, outline, depth + 1, clauses)?;
            }
        }
        Ok(())
    }
}
