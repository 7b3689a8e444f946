//! Which rules an event can set off, so that the others are never run.
//!
//! A rule's keys are things of which a call must have one for it to fire: a program, an access, a URL, or
//! something that few commands have. A rule on text has patterns instead, of which one must match there.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::field::Field;
use super::item::{CommandField, ItemField, ItemKind, PathField};
use super::list::List;
use super::program::{Condition, ListId, Operand, Operator, Profile, Rule, RuleId, Search};
use crate::matcher::PatternId;
use crate::{Event, Kind};

pub(crate) const ANY_URL: &str = "any url";
pub(crate) const ANY_AUTHOR: &str = "any author";
/// Stands for all the fields that [`is_rare`] names.
pub(crate) const ANY_RARITY: &str = "any rarity";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Gates {
    /// The rules with no keys.
    open: BTreeMap<Kind, Vec<RuleId>>,
    /// The rules of other kinds that also judge results.
    on_results: Vec<RuleId>,
    /// In order of key.
    by_key: Vec<(String, Vec<RuleId>)>,
    /// For globs, by what they start with.
    by_start: Vec<(String, Vec<RuleId>)>,
    /// The patterns of each rule in turn, and where each rule's end.
    patterns: Vec<PatternId>,
    pattern_ends: Vec<usize>,
}

impl Gates {
    pub(crate) fn new(rules: &[Rule], lists: &[List], profiles: &[Profile]) -> Self {
        let items = |list: ListId| {
            let all = std::iter::once(list).chain(profiles.iter().map(|profile| profile.list(list)));
            all.flat_map(|list| &lists[list].items).map(|name| name.to_lowercase()).collect()
        };
        let mut open: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let (mut by_key, mut by_start): (BTreeMap<_, Vec<_>>, BTreeMap<_, Vec<_>>) = Default::default();
        let (mut patterns, mut pattern_ends) = (Vec::new(), Vec::new());
        for (id, rule) in rules.iter().enumerate() {
            patterns.extend(rule.built_condition().and_then(patterns_in_text).unwrap_or_default());
            pattern_ends.push(patterns.len());
            let needed = rule.built_condition().and_then(|when| keys(when, &items));
            for &kind in rule.kinds.iter().filter(|_| needed.is_none()) {
                open.entry(kind).or_default().push(id);
            }
            for key in needed.into_iter().flatten() {
                let gated = match key.split_once(['*', '?']) {
                    Some((start, _)) => by_start.entry(start.to_owned()).or_default(),
                    None => by_key.entry(key).or_default(),
                };
                gated.extend(Some(id).filter(|id| gated.last() != Some(id)));
            }
        }
        let on_results = (0..rules.len()).filter(|&id| rules[id].hides_secrets()).collect();
        Self {
            open,
            on_results,
            patterns,
            pattern_ends,
            by_key: by_key.into_iter().collect(),
            by_start: by_start.into_iter().collect(),
        }
    }

    /// Patterns of which one must match in the text for `rule` to fire, if there are such.
    pub(crate) fn patterns_of(&self, rule: RuleId) -> Option<&[PatternId]> {
        let start = rule.checked_sub(1).map_or(Some(&0), |before| self.pattern_ends.get(before))?;
        self.patterns.get(*start..*self.pattern_ends.get(rule)?).filter(|patterns| !patterns.is_empty())
    }

    /// The rules that can fire, in order. Only a tool call has `keys`.
    pub(crate) fn open_for(&self, event: &Event, mut keys: Vec<&str>) -> Vec<RuleId> {
        keys.sort_unstable();
        keys.dedup();
        let mut rules = self.open.get(&event.kind()).cloned().unwrap_or_default();
        rules.extend(self.on_results.iter().filter(|_| event.is_result()));
        for key in keys {
            let exact = self.by_key.binary_search_by(|(known, _)| known.bytes().cmp(key.bytes()));
            let started =
                self.by_start.iter().filter(|(start, _)| start.bytes().eq(key.bytes().take(start.len())));
            rules
                .extend(exact.iter().map(|&at| &self.by_key[at]).chain(started).flat_map(|(_, rules)| rules));
        }
        rules.sort();
        rules.dedup();
        rules
    }
}

fn keys(condition: &Condition, items: &impl Fn(ListId) -> Vec<String>) -> Option<Vec<String>> {
    let is_keyed =
        |field: &Field| matches!(field, Field::Item(ItemField::PROGRAM | ItemField::Path(PathField::Access)));
    match condition {
        Condition::All(parts) => parts.iter().find_map(|part| keys(part, items)),
        Condition::AtLeast(_, parts) => {
            parts.iter().map(|part| keys(part, items)).collect::<Option<Vec<_>>>().map(|all| all.concat())
        }
        Condition::AnyItem(ItemKind::Url, _) => Some(vec![ANY_URL.to_owned()]),
        Condition::AnyItem(ItemKind::Author, _) => Some(vec![ANY_AUTHOR.to_owned()]),
        Condition::AnyItem(_, test) => keys(test, items),
        Condition::In(Operand::Field(field), list) if is_keyed(field) => Some(items(*list)),
        Condition::Compare(Operand::Field(field), Operator::Equal, Operand::Text(key))
        | Condition::Compare(Operand::Text(key), Operator::Equal, Operand::Field(field))
            if is_keyed(field) =>
        {
            Some(vec![key.clone()])
        }
        Condition::In(Operand::Field(field), _)
        | Condition::Compare(
            Operand::Field(field),
            Operator::Equal,
            Operand::Text(_) | Operand::Boolean(true),
        )
        | Condition::Matches(Search { field, .. })
            if is_rare(field) =>
        {
            Some(vec![ANY_RARITY.to_owned()])
        }
        _ => None,
    }
}

fn patterns_in_text(condition: &Condition) -> Option<Vec<PatternId>> {
    match condition {
        Condition::All(parts) => parts.iter().find_map(patterns_in_text),
        Condition::AtLeast(1.., parts) => {
            parts.iter().map(patterns_in_text).collect::<Option<Vec<_>>>().map(|all| all.concat())
        }
        Condition::Matches(search) | Condition::AnyMatch(search, _) => {
            (search.field == Field::TEXT).then(|| vec![search.pattern])
        }
        _ => None,
    }
}

fn is_rare(field: &Field) -> bool {
    use CommandField::*;
    matches!(field, Field::Item(ItemField::Command(Env | Sql | Wrappers | Recursive | Endless | Unclear)))
}
