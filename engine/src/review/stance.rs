//! What a rule does under a profile, for each kind of event and each source.

use strum::VariantNames;

use crate::policy::program::{Profile, RuleId};
use crate::{Effect, Kind, Origin, Policy};

/// `None` where the rule is off, in shadow, or not for that kind of event.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stance(Vec<Option<Effect>>);

pub(super) fn origins() -> impl Iterator<Item = Origin> {
    Origin::WORDS.iter().flat_map(|word| word.parse())
}

impl Stance {
    pub(super) fn none() -> Self {
        Self(vec![None; Kind::VARIANTS.len() * Origin::WORDS.len()])
    }

    /// The inbound modes are those of `modes`, so that a change of mode need not count against every rule.
    pub(super) fn of(
        policy: &Policy,
        id: RuleId,
        profile: Option<&Profile>,
        modes: Option<&Profile>,
    ) -> Self {
        let rule = &policy.rules()[id];
        let effect = profile
            .map_or(Some(rule.action), |profile| profile.effect(id))
            .filter(|_| !policy.is_in_shadow(id, profile));
        let of_kind = |kind: Kind| {
            origins().map(move |origin| {
                let mode = modes.map(|profile| profile.mode(origin)).unwrap_or_default();
                let effect = effect.filter(|_| rule.kinds.contains(&kind))?;
                if kind == Kind::Inbound && rule.is_injection() { mode.adjust(effect) } else { Some(effect) }
            })
        };
        Self(Kind::VARIANTS.iter().flat_map(|word| word.parse()).flat_map(of_kind).collect())
    }

    pub(super) fn strictest(&self) -> Option<Effect> {
        self.0.iter().copied().max().flatten()
    }

    pub(super) fn is_ever_stricter_than(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(own, other)| own > other)
    }
}
