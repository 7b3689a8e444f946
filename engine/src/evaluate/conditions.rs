//! Decides conditions for one event, and gathers the places that make them hold.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use super::cleaning::{Cleaned, Stats, Steps};
use super::elements::Element;
use super::items::Items;
use super::layers::Layer;
use super::probe::Trace;
use super::searches::TargetKey;
use super::target::{self, Found, Place, Target};
use super::values::{self, Value};
use super::{item_fields, match_fields, membership};
use crate::call::resolved::Resolved;
use crate::limits::Refusal;
use crate::matcher::{Budget, Searcher};
use crate::policy::field::{EventField, Field, MatchField};
use crate::policy::item::ItemField;
use crate::policy::list::List;
use crate::policy::prices::Price;
use crate::policy::program::{Condition, ListId, Operand, Operator, Profile, RuleId, Search, Trigger};
use crate::units::DOLLAR;
use crate::{Context, Event, Facts, Mode, Policy};

/// Judges one layer of an event.
pub(super) struct Evaluator<'a> {
    pub policy: &'a Policy,
    pub layer: &'a Layer<'a>,
    pub event: &'a Event,
    pub context: &'a Context,
    pub profile: Option<&'a Profile>,
    /// `None` unless the event is inbound.
    pub mode: Option<Mode>,
    pub is_report_only: bool,
    /// Empty unless the event is a tool call.
    pub call: Resolved<'a>,
    pub searcher: Searcher<'a>,
    pub text: Rc<Target>,
    /// The other fields that have been searched.
    pub targets: RefCell<Vec<(TargetKey<'a>, Rc<Target>)>>,
    /// The cleaning rules in force, and what they make of the text.
    pub steps: Steps<'a>,
    pub cleaned: Option<Cleaned>,
    /// Empty until the text has been cleaned.
    pub stats: OnceCell<Stats<'a>>,
    /// Empty until a rule that marks reads it.
    pub flagged: OnceCell<Vec<String>>,
    /// Likewise: the spans of the text that were flagged as injection.
    pub suspect: OnceCell<Vec<std::ops::Range<usize>>>,
    /// Only while coverage is measured.
    pub trace: RefCell<Option<Box<Trace>>>,
}

#[derive(Clone, Copy)]
pub(super) struct Scope<'s> {
    /// What `text` and `raw` stand for. `finds ... in FIELD` points them at another field.
    pub text: &'s Rc<Target>,
    /// The match that `any match` is testing.
    pub item: Option<&'s Found>,
    /// The element that `any args.NAME` is testing.
    pub element: Option<&'s Element<'s>>,
    pub items: Items,
    /// In an exception, the place of the finding that it may excuse.
    pub finding: Option<Option<&'s Place>>,
    /// The rule whose judge is heard.
    pub judged: Option<RuleId>,
    /// What a comparison gives for a value that is no number. It is whichever answer is the stricter here.
    pub doubt: bool,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(
        policy: &'a Policy,
        layer: &'a Layer<'a>,
        profile: Option<&'a Profile>,
        context: &'a Context,
        facts: Rc<Facts>,
    ) -> Result<Self, Refusal> {
        let (event, budget) = (&*layer.event, Budget::for_input(layer.size));
        let mode = |source| context.mode.or(profile.map(|profile| profile.mode(source))).unwrap_or_default();
        let (targets, steps, cleaned, stats, flagged, suspect, trace) = Default::default();
        Ok(Self {
            mode: layer.source.map(mode),
            is_report_only: policy.own_services(event).is_report_only,
            call: Resolved::new(&layer.call, policy, facts, &context.machine.guarded, &budget)?,
            searcher: Searcher::new(&policy.matcher, event.kind(), budget),
            text: Rc::new(Target::text_of(event)),
            policy,
            layer,
            event,
            context,
            profile,
            targets,
            steps,
            cleaned,
            stats,
            flagged,
            suspect,
            trace,
        })
    }

    /// Promises that no rule will be run that the profile has off, unless another finds it. Sifting is then often faster.
    pub(super) fn in_force_only(mut self) -> Self {
        let is_within_default = |profile: &Profile| profile.within_default.contains(&self.event.kind());
        self.searcher.is_within_default = self.profile.is_some_and(is_within_default);
        self
    }

    /// Takes in late answers. The views and the matches stay, and what was concluded from them is forgotten.
    pub(super) fn learn(&mut self, learned: &Facts) {
        let facts = Rc::make_mut(&mut self.call.facts);
        facts.hosts.extend(learned.hosts.clone());
        facts.upheld.extend(learned.upheld.clone());
        self.searcher.budget = Budget::for_input(self.layer.size);
        let others = self.targets.get_mut().iter().map(|(_, target)| target);
        others.chain([&self.text]).for_each(|target| drop(target.fired.take()));
    }

    /// The rules that are worth running, in order.
    pub(super) fn open_rules(&self) -> impl Iterator<Item = RuleId> {
        self.layer.rules.iter().copied()
    }

    pub(super) fn scope(&self) -> Scope<'_> {
        Scope {
            text: &self.text,
            item: None,
            element: None,
            items: Items::default(),
            finding: None,
            judged: None,
            doubt: true,
        }
    }

    /// Where `rule` fires in the event, if it does. A rule can fire at no particular place.
    pub(super) fn evidence(&self, id: RuleId) -> Result<Option<Rc<[Place]>>, Refusal> {
        let rule = self.rule(id);
        if rule.is_guess() && !rule.kinds.contains(&self.event.kind()) && self.event.is_result() {
            // A result may be source code, which is full of names such as `password`. Only a key of its own counts.
            self.evidence_in(&self.remembered(TargetKey::Labels, || self.text.only_labels()), id)
        } else if self.call.call.commands.is_empty() && rule.judging.is_none() {
            self.evidence_in(&self.text, id)
        } else {
            // No rule finds one on commands often enough to make remembering it pay.
            self.decide(id, self.scope_of(id))
        }
    }

    /// As [`evidence`](Self::evidence) for one rule alone, which may be a cleaning step.
    pub(super) fn places_of(&self, rule: RuleId) -> Result<Option<Vec<std::ops::Range<usize>>>, Refusal> {
        let is_cleaning = self.rule(rule).cleans();
        let steps = self.cleaning_steps(|other| Ok(!is_cleaning || other == rule))?;
        let first_change = self.prepare(&steps)?.and_then(|mut cleaned| cleaned.fired.remove(&rule));
        let evidence = if self.open_rules().any(|open| open == rule) { self.evidence(rule)? } else { None };
        let spans = evidence.map(|places| places.iter().map(|place| place.span.clone()).collect());
        Ok(spans.or(first_change.map(|span| vec![span])))
    }

    pub(super) fn excuses(&self, when: &'a Condition, finding: Option<&Place>) -> Result<bool, Refusal> {
        self.holds(when, Scope { finding: Some(finding), doubt: false, ..self.scope() }, &mut Vec::new())
    }

    pub(super) fn evidence_in(
        &self,
        text: &Rc<Target>,
        rule: RuleId,
    ) -> Result<Option<Rc<[Place]>>, Refusal> {
        if self.cannot_fire(rule, text) {
            return Ok(None);
        }
        if let Some(known) = text.fired.borrow().get(rule) {
            return Ok(known);
        }
        let evidence = self.decide(rule, Scope { text, ..self.scope() })?;
        text.fired.borrow_mut().insert(rule, evidence.clone());
        Ok(evidence)
    }

    /// Most rules are settled by the literal pass, and their conditions need not even be decoded.
    fn cannot_fire(&self, rule: RuleId, text: &Target) -> bool {
        let patterns = self.policy.program.gates.patterns_of(rule).filter(|_| self.trace.borrow().is_none());
        patterns
            .is_some_and(|patterns| text.lacks(patterns.iter().map(|&it| self.pattern(it)), &self.searcher))
    }

    fn decide(&self, rule: RuleId, scope: Scope) -> Result<Option<Rc<[Place]>>, Refusal> {
        let Some(Trigger::When(when)) = self.policy.program.rules.get(rule).map(|rule| &rule.trigger) else {
            return Ok(None);
        };
        let mut places = Vec::new();
        let fires = self.holds(when.get(&self.policy.archive)?, scope, &mut places)?;
        target::merge(&mut places);
        Ok(fires.then(|| places.into()))
    }

    /// If `condition` holds, its evidence is added to `places`.
    pub(super) fn holds(
        &self,
        condition: &'a Condition,
        scope: Scope,
        places: &mut Vec<Place>,
    ) -> Result<bool, Refusal> {
        let before = places.len();
        let holds = match condition {
            Condition::All(parts) => self.at_least(parts.len(), parts, scope, places)?,
            Condition::AtLeast(needed, parts) => self.at_least(*needed, parts, scope, places)?,
            Condition::Not(inner) => {
                !self.holds(inner, Scope { doubt: !scope.doubt, ..scope }, &mut Vec::new())?
            }
            Condition::Matches(Search { field: field @ Field::Item(_), pattern }) => {
                let texts = self.read(field, scope).into_texts();
                let mut results =
                    texts.iter().map(|text| self.searcher.is_match(self.pattern(*pattern), text));
                results.find(|result| *result != Ok(false)).transpose()?.is_some()
            }
            Condition::AnyItem(kind, test) => self.any_item(*kind, test, scope, places)?,
            Condition::AnyElement(field, test) => self.any_element(field, test, scope, places)?,
            Condition::Matches(search) => self.add_matches(search, scope, places)? > 0,
            Condition::AnyMatch(search, test) => {
                for found in self.items(search, scope)?.iter().flat_map(|found| found.iter()) {
                    if self.holds(test, Scope { item: Some(found), ..scope }, &mut Vec::new())? {
                        places.push(Place {
                            value: Some(found.text[found.span.clone()].into()),
                            ..found.place.clone()
                        });
                    }
                }
                places.len() > before
            }
            Condition::Finds(finds) => self.add_finds(finds, scope, places)?.is_some(),
            Condition::HasLabel(label, per) => self.has_label(label, per.as_ref(), scope),
            Condition::Judge(Some(policy)) => self.is_upheld(policy, scope),
            Condition::Judge(None) => self.has_judge(),
            Condition::Exists(field) => self.read(field, scope) != Value::Absent,
            Condition::Compare(Operand::Field(Field::Item(field)), Operator::Equal, Operand::Text(text))
                if let Some(words) = self.words(*field, scope)? =>
            {
                words.contains(text)
            }
            Condition::In(Operand::Field(Field::Item(field)), list)
                if let Some(words) = self.words(*field, scope)? =>
            {
                let list = self.list(*list)?;
                words.iter().any(|word| {
                    if field.ignores_case() { list.has_in_any_case(word) } else { list.has(word) }
                })
            }
            Condition::Compare(left, operator, right) => self.value(left, scope, places)?.compare(
                *operator,
                &self.value(right, scope, places)?,
                scope.doubt,
            ),
            Condition::In(operand, list) => {
                membership::is_in(operand, &self.value(operand, scope, places)?, self.list(*list)?)
            }
            Condition::Under(operand, list) => {
                self.is_under(operand, &self.value(operand, scope, places)?, self.list(*list)?, scope)
            }
        };
        if self.trace.borrow().is_some() {
            self.record(condition, scope)?;
        }
        if !holds {
            places.truncate(before);
        }
        Ok(holds)
    }

    /// Stops once too few parts are left, but never early on success: each part's matches may need redacting.
    fn at_least(
        &self,
        needed: usize,
        parts: &'a [Condition],
        scope: Scope,
        places: &mut Vec<Place>,
    ) -> Result<bool, Refusal> {
        let mut spare = parts.len().saturating_sub(needed);
        for part in parts {
            if !self.holds(part, scope, places)? {
                let Some(fewer) = spare.checked_sub(1) else { return Ok(false) };
                spare = fewer;
            }
        }
        Ok(true)
    }

    pub(super) fn value<'v>(
        &'v self,
        operand: &'a Operand,
        scope: Scope<'v>,
        places: &mut Vec<Place>,
    ) -> Result<Value<'v>, Refusal> {
        Ok(match operand {
            Operand::Field(field) => {
                // A test sees each spelling of a tool and a folder. A counter or a label is kept under the one given.
                let value = match (field, self.read(field, scope)) {
                    (Field::Event(EventField::Cwd), Value::Text(given)) => self.cwd(&given, scope),
                    (Field::Event(EventField::Tool), given)
                        if let Some(name) = self.event.full_tool_name() =>
                    {
                        Value::Many(vec![given, name.into()])
                    }
                    (_, value) => value,
                };
                self.searcher.budget.spend(value.work())?;
                value
            }
            Operand::Text(text) => text.as_str().into(),
            Operand::Number(number) => Value::Number(*number),
            Operand::Boolean(value) => Value::Boolean(*value),
            Operand::Score(scorer, field) => {
                self.best_window(scorer, field, scope)?.map_or(Value::Absent, |(score, found)| {
                    places.push(found.place);
                    Value::Number(score)
                })
            }
            Operand::CountMatches(search) => Value::Number(self.add_matches(search, scope, places)? as f64),
            Operand::CountFinds(finds) => {
                Value::Number(self.add_finds(finds, scope, places)?.unwrap_or(0) as f64)
            }
        })
    }

    /// A command's field as it is stored, if that is as words. Most tests are of these, so they copy nothing.
    fn words(&self, field: ItemField, scope: Scope) -> Result<Option<&'a [String]>, Refusal> {
        let words = item_fields::words(self.call.call, scope.items, field);
        self.searcher.budget.spend(words.map_or(0, <[_]>::len)).map(|()| words)
    }

    pub(super) fn read<'v>(&'v self, field: &Field, scope: Scope<'v>) -> Value<'v> {
        match field {
            Field::Event(EventField::Text | EventField::Raw) if !Rc::ptr_eq(scope.text, &self.text) => {
                Value::Many(scope.text.passages.iter().map(|passage| Value::from(&*passage.text)).collect())
            }
            Field::Event(EventField::Profile) => {
                self.profile.map_or(Value::Absent, |profile| Value::texts(&profile.chain))
            }
            Field::Event(EventField::Source) => {
                self.layer.source.map_or(Value::Absent, |it| <&str>::from(it).into())
            }
            Field::Event(EventField::Uses) => self.call.call.meanings.iter().map(<&str>::from).collect(),
            Field::Event(EventField::Does) => self.call.call.deeds.iter().map(<&str>::from).collect(),
            Field::Match(MatchField::Distance) => {
                scope.item.map_or(Value::Absent, |found| self.distance(&found.place))
            }
            Field::Event(EventField::Flagged) => Value::texts(self.flagged()),
            Field::Event(EventField::Cost) => self
                .policy
                .cost(self.event)
                .map_or(Value::Absent, |cost| Value::Number(cost as f64 / DOLLAR as f64)),
            Field::Event(EventField::Priced)
                if let Value::Text(model) = values::read(self.event, EventField::Model) =>
            {
                Value::Boolean(self.policy.price(&model).is_some_and(Price::is_specific))
            }
            Field::Event(field @ (EventField::Repository | EventField::Branch | EventField::KubeContext)) => {
                self.surroundings(*field, scope)
            }
            Field::Item(field) => item_fields::read(&self.call, scope.items, *field),
            Field::Event(field) => values::read(self.event, *field),
            Field::Argument(_) | Field::Element(_) => {
                self.arguments(field, scope).into_iter().map(|(_, it)| it).collect()
            }
            Field::Count(field) => self.count(field, scope),
            Field::Sum(field) => self.sum(field, scope),
            Field::Stat(name) => Value::Number(self.stats.get().map_or(0.0, |stats| stats.get(name))),
            Field::Match(field) => {
                scope.item.map_or(Value::Absent, |found| match_fields::read(found, *field, self.event.text()))
            }
        }
    }

    fn list(&self, list: ListId) -> Result<&List, Refusal> {
        let list = self.profile.map_or(list, |profile| profile.list(list));
        self.policy.list(list)
    }
}
