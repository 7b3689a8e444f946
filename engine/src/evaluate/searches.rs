//! Runs a condition's patterns, and the rules that it finds, on the field that it names.

use std::rc::Rc;

use super::conditions::{Evaluator, Scope};
use super::target::{self, Found, Place, Target};
use super::values;
use crate::call::Request;
use crate::limits::Refusal;
use crate::matcher::PatternId;
use crate::passages::Passage;
use crate::policy::field::{EventField, Field};
use crate::policy::item::{ItemField, UrlField};
use crate::policy::program::{Finds, Search};

/// Says which text a remembered [`Target`] holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TargetKey<'a> {
    Field(&'a Field),
    Request(&'a Field, *const Request),
    /// The short strings of a result, beside their keys.
    Labels,
}

impl<'a> Evaluator<'a> {
    /// Returns how many separate spans match.
    pub(super) fn add_matches(
        &self,
        search: &'a Search,
        scope: Scope,
        places: &mut Vec<Place>,
    ) -> Result<usize, Refusal> {
        let Some(found) = self.search(search, scope)? else { return Ok(0) };
        Ok(add_merged(found.iter().map(|found| found.place.clone()).collect(), places))
    }

    /// Returns how many separate spans the rules match, if any of them fires.
    pub(super) fn add_finds(
        &self,
        finds: &'a Finds,
        scope: Scope,
        places: &mut Vec<Place>,
    ) -> Result<Option<usize>, Refusal> {
        let target = self.target(&finds.field, scope);
        let mut all: Option<Vec<Place>> = None;
        for &rule in &finds.rules {
            if let Some(evidence) = self.evidence_in(&target, rule)? {
                self.searcher.budget.spend(evidence.len())?;
                all.get_or_insert_default().extend_from_slice(&evidence);
            }
        }
        Ok(all.map(|all| add_merged(all, places)))
    }

    pub(super) fn search(&self, search: &'a Search, scope: Scope) -> Result<Option<Rc<[Found]>>, Refusal> {
        let (pattern, target) = (self.pattern(search.pattern), self.target(&search.field, scope));
        let found = match &search.field {
            field if field.is_prose() => target.find(pattern, &self.searcher)?,
            Field::Event(EventField::Raw) => target.find_raw(pattern, &self.searcher)?,
            _ => {
                let each = target
                    .passages
                    .iter()
                    .map(|passage| self.find_in(pattern, passage, 0..passage.text.len()));
                Some(each.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
            }
        };
        // A condition inside `any match` runs once for each match, so even known results have a cost.
        self.searcher.budget.spend(found.as_ref().map_or(0, |found| found.len()))?;
        Ok(found)
    }

    /// The matches that `any match` tests. An exception sees only those inside the finding it may excuse.
    pub(super) fn items(&self, search: &'a Search, scope: Scope) -> Result<Option<Rc<[Found]>>, Refusal> {
        let Some(finding) = scope.finding.filter(|_| !matches!(search.field, Field::Item(_))) else {
            return self.search(search, scope);
        };
        let target = self.target(&search.field, scope);
        let mut named = target
            .passages
            .iter()
            .filter(|passage| finding.is_some_and(|place| place.field == passage.field));
        self.searcher.budget.spend(target.passages.len())?;
        match (finding, named.next(), named.next()) {
            (Some(place), Some(passage), None) => self
                .find_in(self.pattern(search.pattern), passage, place.span.clone())
                .map(|found| Some(found.into())),
            _ => Ok(None),
        }
    }

    /// Searches `part` of a short text as given, as if it were the whole.
    fn find_in(
        &self,
        pattern: PatternId,
        passage: &Passage,
        part: std::ops::Range<usize>,
    ) -> Result<Vec<Found>, Refusal> {
        let text = passage.text.get(part.clone()).unwrap_or_default();
        let matches = self.searcher.find_all(pattern, text)?;
        let spans =
            matches.into_iter().map(|each| part.start + each.focus.start..part.start + each.focus.end);
        Ok(spans
            .map(|span| Found {
                place: Place::new(passage.field.clone(), span.clone()),
                text: passage.text.clone(),
                span,
            })
            .collect())
    }

    pub(super) fn target(&self, field: &'a Field, scope: Scope) -> Rc<Target> {
        let read = || {
            let texts = self.read(field, scope).into_texts().into_iter().enumerate();
            // Places in different texts must not be merged.
            Target::new(texts.map(|(number, text)| Passage::new(number.to_string(), text)).collect())
        };
        match field {
            Field::Event(EventField::Text | EventField::Raw) => scope.text.clone(),
            // All the URLs of one command share its request.
            Field::Item(ItemField::Url(UrlField::Headers | UrlField::Payload))
                if let Some(url) = scope.items.url =>
            {
                self.remembered(
                    TargetKey::Request(field, Rc::as_ptr(&self.call.call.urls[url].request)),
                    read,
                )
            }
            Field::Element(_) => Rc::new(Target::new(crate::passages::strings(self.arguments(field, scope)))),
            Field::Event(EventField::Repository | EventField::Branch | EventField::KubeContext)
            | Field::Match(_)
            | Field::Item(_)
            | Field::Event(EventField::Profile | EventField::Uses | EventField::Does | EventField::Flagged) => {
                Rc::new(read())
            }
            Field::Event(EventField::Source) => Rc::new(Target::new(Vec::from_iter(
                self.layer.source.map(|it| Passage::new("source", it.to_string())),
            ))),
            _ => {
                self.remembered(TargetKey::Field(field), || Target::new(values::passages(self.event, field)))
            }
        }
    }

    pub(super) fn remembered(&self, key: TargetKey<'a>, make: impl FnOnce() -> Target) -> Rc<Target> {
        let mut known = self.targets.borrow_mut();
        if let Some((_, target)) = known.iter().find(|(other, _)| *other == key) {
            return target.clone();
        }
        // URLs come in order of command, so an earlier request is not needed again for a while.
        if let TargetKey::Request(field, _) = key {
            known.retain(|(other, _)| !matches!(other, TargetKey::Request(same, _) if *same == field));
        }
        let target = Rc::new(make());
        known.push((key, target.clone()));
        target
    }

    pub(super) fn pattern(&self, pattern: PatternId) -> PatternId {
        self.policy.matcher.first_twin(self.profile.map_or(pattern, |profile| profile.pattern(pattern)))
    }
}

fn add_merged(mut new: Vec<Place>, places: &mut Vec<Place>) -> usize {
    target::merge(&mut new);
    let count = new.len();
    places.append(&mut new);
    count
}
