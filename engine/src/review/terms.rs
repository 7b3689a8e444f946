//! Conditions with every name resolved, numbered so that equal ones get one number, whatever their policy.

use std::collections::{BTreeSet, HashMap};
use std::hash::BuildHasher;
use std::rc::Rc;

use regex_syntax::hir::Hir;

use crate::Policy;
use crate::matcher::PatternId;
use crate::policy::field::{EventField, Field};
use crate::policy::item::ItemKind;
use crate::policy::program::Operator;
use crate::policy::program::{self, Cleaning, Condition, ListId, Operand, Profile, RuleId, Trigger};

pub(super) type TermId = usize;
/// A pattern's number among those of all the policies.
pub(super) type Pattern = usize;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Term {
    AtLeast(usize, Vec<TermId>),
    Not(TermId),
    Matches(Field, Pattern),
    AnyMatch(Field, Pattern, TermId),
    AnyItem(ItemKind, TermId),
    AnyElement(Field, TermId),
    Finds(Field, Vec<TermId>),
    Exists(Field),
    /// A constant, if there is one, stands on the right.
    Compare(Value, Operator, Value),
    In(Value, BTreeSet<String>),
    Under(Value, BTreeSet<String>),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Value {
    Field(Field),
    Text(String),
    /// The bits of an `f64`.
    Number(u64),
    Boolean(bool),
    /// Of the spans that a `Matches` or a `Finds` gives.
    Count(TermId),
}

#[derive(Default)]
pub(super) struct Terms {
    terms: Vec<Rc<Term>>,
    numbers: HashMap<Rc<Term>, TermId>,
    patterns: Vec<Rc<Hir>>,
    pattern_numbers: HashMap<Vec<u8>, Pattern>,
}

impl Terms {
    pub(super) fn get(&self, term: TermId) -> Rc<Term> {
        self.terms[term].clone()
    }

    pub(super) fn regex(&self, pattern: Pattern) -> Rc<Hir> {
        self.patterns[pattern].clone()
    }

    pub(super) fn add(&mut self, term: Term) -> TermId {
        *self.numbers.entry(term.into()).or_insert_with_key(|term| {
            self.terms.push(term.clone());
            self.terms.len() - 1
        })
    }

    /// `key` is the same for equal patterns.
    pub(super) fn add_pattern(&mut self, key: &[u8], regex: impl FnOnce() -> Hir) -> Pattern {
        *self.pattern_numbers.entry(key.to_vec()).or_insert_with(|| {
            self.patterns.push(regex().into());
            self.patterns.len() - 1
        })
    }

    /// `term` and every term in it, each once, in the order of the text. Found rules count if `is_deep`.
    pub(super) fn within(&self, term: TermId, is_deep: bool) -> Vec<TermId> {
        let (mut all, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), vec![term]);
        while let Some(term) = pending.pop() {
            if !seen.insert(term) {
                continue;
            }
            all.push(term);
            match &*self.terms[term] {
                Term::Finds(..) if !is_deep => {}
                Term::AtLeast(_, parts) | Term::Finds(_, parts) => pending.extend(parts.iter().rev()),
                Term::Not(inner)
                | Term::AnyMatch(.., inner)
                | Term::AnyItem(_, inner)
                | Term::AnyElement(_, inner) => pending.push(*inner),
                Term::Compare(left, _, right) => pending.extend(
                    [right, left]
                        .into_iter()
                        .filter_map(|side| if let Value::Count(inner) = side { Some(inner) } else { None }),
                ),
                _ => {}
            }
        }
        all
    }
}

/// Turns the conditions of one policy, under one profile, into terms.
pub(super) struct Resolver<'p> {
    policy: &'p Policy,
    profile: Option<&'p Profile>,
    rules: HashMap<RuleId, TermId>,
}

impl<'p> Resolver<'p> {
    pub(super) fn new(policy: &'p Policy, profile: Option<&'p Profile>) -> Self {
        Self { policy, profile, rules: HashMap::new() }
    }

    pub(super) fn rule(&mut self, terms: &mut Terms, rule: RuleId) -> TermId {
        if let Some(&known) = self.rules.get(&rule) {
            return known;
        }
        let term = match &self.policy.rules()[rule].trigger {
            Trigger::When(when) => self.condition(terms, when.built().unwrap_or(&Condition::All(Vec::new()))),
            Trigger::Clean(step) => self.cleaning(terms, step),
        };
        *self.rules.entry(rule).or_insert(term)
    }

    /// A condition that changes when, and as, the step does.
    fn cleaning(&mut self, terms: &mut Terms, step: &Cleaning) -> TermId {
        let stat = |name: &str| Field::Stat(format!("clean {name}"));
        let term = match step {
            Cleaning::Remove { pattern, stat: name } => {
                let search = Term::Matches(Field::Event(EventField::Raw), self.pattern(terms, *pattern));
                Term::AtLeast(2, vec![terms.add(search), terms.add(Term::Exists(stat(name)))])
            }
            Cleaning::MarksAbove(kept) => Term::Compare(
                Value::Field(stat("marks")),
                Operator::Greater,
                Value::Number((*kept as f64).to_bits()),
            ),
            other => Term::Exists(stat(&format!("{other:?}"))),
        };
        terms.add(term)
    }

    pub(super) fn condition(&mut self, terms: &mut Terms, condition: &Condition) -> TermId {
        let mut each = |parts: &[Condition]| parts.iter().map(|part| self.condition(terms, part)).collect();
        let term = match condition {
            Condition::All(parts) => Term::AtLeast(parts.len(), each(parts)),
            Condition::AtLeast(needed, parts) => Term::AtLeast(*needed, each(parts)),
            Condition::Not(inner) => Term::Not(self.condition(terms, inner)),
            Condition::Matches(search) => self.search(terms, search),
            Condition::AnyMatch(search, test) => Term::AnyMatch(
                search.field.clone(),
                self.pattern(terms, search.pattern),
                self.condition(terms, test),
            ),
            Condition::AnyItem(kind, test) => Term::AnyItem(*kind, self.condition(terms, test)),
            Condition::AnyElement(field, test) => {
                Term::AnyElement(field.clone(), self.condition(terms, test))
            }
            Condition::Finds(finds) => self.finds(terms, finds),
            // Nothing is known of a label but that it is the same one.
            Condition::HasLabel(label, per) => Term::Exists(Field::Stat(format!("label {label} {per:?}"))),
            Condition::Judge(policy) => Term::Exists(Field::Stat(format!("judge {policy:?}"))),
            Condition::Exists(field) => Term::Exists(field.clone()),
            Condition::Compare(left, operator, right) => {
                let (left, right) = (self.value(terms, left), self.value(terms, right));
                comparison(terms, left, *operator, right)
            }
            Condition::In(operand, list) => Term::In(self.value(terms, operand), self.list(*list)),
            Condition::Under(operand, list) => Term::Under(self.value(terms, operand), self.list(*list)),
        };
        terms.add(term)
    }

    fn search(&mut self, terms: &mut Terms, search: &program::Search) -> Term {
        Term::Matches(search.field.clone(), self.pattern(terms, search.pattern))
    }

    fn finds(&mut self, terms: &mut Terms, finds: &program::Finds) -> Term {
        Term::Finds(finds.field.clone(), finds.rules.iter().map(|&rule| self.rule(terms, rule)).collect())
    }

    fn value(&mut self, terms: &mut Terms, operand: &Operand) -> Value {
        let counted = match operand {
            Operand::Field(field) => return Value::Field(field.clone()),
            Operand::Text(text) => return Value::Text(text.clone()),
            Operand::Number(number) => return Value::Number(number.to_bits()),
            Operand::Boolean(value) => return Value::Boolean(*value),
            // Nothing is known of a score but that the same weights give the same one.
            Operand::Score(scorer, field) => {
                let table = self.policy.archive.bytes(&scorer.table).unwrap_or_default();
                let weights = foldhash::quality::FixedState::default().hash_one((table, scorer.bias));
                return Value::Field(Field::Stat(format!("score {weights:x} {field:?}")));
            }
            Operand::CountMatches(search) => self.search(terms, search),
            Operand::CountFinds(finds) => self.finds(terms, finds),
        };
        Value::Count(terms.add(counted))
    }

    pub(super) fn pattern(&self, terms: &mut Terms, pattern: PatternId) -> Pattern {
        let (matcher, pattern) =
            (&self.policy.matcher, self.profile.map_or(pattern, |profile| profile.pattern(pattern)));
        // A policy that was just compiled has all its patterns.
        terms.add_pattern(matcher.stored_bytes(pattern).unwrap_or_default(), || {
            matcher.regex(pattern).unwrap_or_else(|_| Hir::fail())
        })
    }

    fn list(&self, list: ListId) -> BTreeSet<String> {
        let list = self.profile.map_or(list, |profile| profile.list(list));
        self.policy.entries(&[list]).cloned().collect()
    }
}

/// One form for the ways to write the same comparison.
fn comparison(terms: &mut Terms, left: Value, operator: Operator, right: Value) -> Term {
    use Operator::*;
    let is_constant = |value: &Value| !matches!(value, Value::Field(_) | Value::Count(_));
    match (&left, operator, &right) {
        _ if is_constant(&left) && !is_constant(&right) => {
            let mirrored = match operator {
                Less => Greater,
                AtMost => AtLeast,
                Greater => Less,
                AtLeast => AtMost,
                same => same,
            };
            comparison(terms, right, mirrored, left)
        }
        (Value::Count(_), Greater, &Value::Number(bits)) => {
            comparison(terms, left, AtLeast, Value::Number((f64::from_bits(bits).floor() + 1.0).to_bits()))
        }
        (&Value::Count(counted), AtLeast, &Value::Number(bits))
            if f64::from_bits(bits) == 1.0 && matches!(*terms.get(counted), Term::Matches(..)) =>
        {
            Term::clone(&terms.get(counted))
        }
        _ => Term::Compare(left, operator, right),
    }
}
