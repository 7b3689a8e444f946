//! Compares limits, marks and prices. No one input can show these, so they get no witness.

use std::collections::BTreeSet;

use super::{Change, Comparison, Shift};
use crate::policy::memory::Memory;
use crate::state::dollars;

/// Whether `own` can stop, or label, what `other` does not. `None` if they cannot be compared.
pub(super) fn exceeds(own: Option<&Memory>, other: Option<&Memory>) -> Option<bool> {
    match (own, other) {
        (None, None) => Some(false),
        (Some(Memory::Limit(own)), Some(Memory::Limit(other))) if own.sum == other.sum => {
            let is_lower =
                |own: Option<u64>, other: Option<u64>| own.unwrap_or(u64::MAX) < other.unwrap_or(u64::MAX);
            // One counter for several groups reaches its total sooner.
            let is_pooled = !other.per.iter().all(|field| own.per.contains(field));
            let is_earlier = is_lower(own.block, other.block)
                || is_lower(own.ask.or(own.block), other.ask.or(other.block))
                || is_lower(own.warn.or(own.ask).or(own.block), other.warn.or(other.ask).or(other.block));
            Some(is_earlier || is_pooled || is_lower(other.window, own.window))
        }
        (
            Some(Memory::Mark { label, per, lifetime }),
            Some(Memory::Mark { label: same, per: alike, lifetime: other }),
        ) => (label == same && per == alike).then_some(lifetime > other),
        _ => None,
    }
}

impl Comparison<'_> {
    /// Whether a session may gain something by having this rule's label, so that marking more is no tightening.
    pub(super) fn may_vouch(&self, memory: &Memory) -> bool {
        let Memory::Mark { label, .. } = memory else { return false };
        let test = format!("session has {label}");
        let before = |declared: &serde_json::Value| {
            Some(declared["when"].as_str()?.rsplit_once(&test)?.0.contains("not "))
        };
        (0..2).any(|side| {
            let judging = self.judging(side).filter(|rule| rule["mark"].is_null());
            judging.filter_map(before).any(|is_negated| is_negated)
                || self.section(side, "exceptions").iter().any(|each| before(each).is_some())
        })
    }

    pub(super) fn price_changes(&self) -> Vec<Change> {
        let declared = |side: usize| {
            self.section(side, "prices")
                .iter()
                .filter(move |price| !self.section(1 - side, "prices").contains(price))
        };
        let edited: BTreeSet<_> =
            declared(0).chain(declared(1)).filter_map(|price| price["model"].as_str()).collect();
        let all = self.policies.iter().flat_map(|policy| policy.program.prices.built()).flatten();
        let models: BTreeSet<_> = all.map(|price| price.glob.replace('*', "").replace('?', "x")).collect();
        let rates = |model: &str| {
            self.policies.map(|policy| policy.price(model).map_or([u64::MAX; 3], |price| price.rates))
        };
        let change = |glob: &str| {
            let covered =
                models.iter().filter(|model| crate::policy::glob_matches(&glob.to_lowercase(), model));
            let moved: Vec<_> = covered.map(|model| rates(model)).filter(|[old, new]| old != new).collect();
            let is_dearer = |side: usize| {
                moved
                    .iter()
                    .any(|rates| rates[side].iter().zip(rates[1 - side]).any(|(own, other)| *own > other))
            };
            let effect = match (is_dearer(0), is_dearer(1)) {
                (true, true) => Shift::Both,
                (true, false) => Shift::Loosens,
                (false, true) => Shift::Tightens,
                (false, false) => Shift::Neutral,
            };
            let shown = |rates: [u64; 3]| rates.map(dollars).join("/");
            let summary = moved
                .first()
                .map(|&[old, new]| format!("input/output/cached {} → {}", shown(old), shown(new)));
            Change::new(
                format!("price {glob}"),
                effect,
                summary.unwrap_or_else(|| "edited, with no effect on any cost".to_owned()),
            )
        };
        edited.into_iter().map(change).collect()
    }
}
