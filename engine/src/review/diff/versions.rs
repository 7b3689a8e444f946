//! One rule as it stands on one side, and the edits between two such versions that need no proof.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Pair;
use super::settings::Setting;
use crate::policy::program::{Profile, RuleId, Trigger};
use crate::review::stance::Stance;
use crate::review::terms::{Resolver, TermId, Terms};
use crate::{Effect, Policy, Rule, Timestamp};

#[derive(Clone)]
pub(super) struct Version<'a> {
    pub id: RuleId,
    pub rule: &'a Rule,
    /// Under the profile; `None` if it is off.
    pub effect: Option<Effect>,
    pub is_in_shadow: bool,
    pub stance: Stance,
    pub term: TermId,
    pub excuses: Vec<Excuse<'a>>,
    /// No profile has it on, so it is compared as if one did.
    pub is_dormant: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Excuse<'a> {
    pub term: TermId,
    pub expiry: Timestamp,
    pub reason: &'a str,
}

impl Excuse<'_> {
    /// The last day on which it applies.
    pub(super) fn until(&self) -> Option<String> {
        let day = jiff::tz::TimeZone::UTC.to_datetime(self.expiry).date().yesterday().ok();
        day.filter(|_| self.expiry != Timestamp::MAX).map(|day| day.to_string())
    }
}

/// Both versions of each rule, by its id.
pub(super) fn versions<'a>(
    policies: Pair<&'a Policy>,
    setting: &Setting<'a>,
    terms: &mut Terms,
    now: Timestamp,
) -> BTreeMap<&'a str, Pair<Option<Version<'a>>>> {
    let is_off_everywhere = |name: &str| {
        policies.iter().all(|policy| {
            let is_off = |id| {
                policy.profile_named(crate::policy::DEFAULT_PROFILE).is_some()
                    && policy.program.profiles.iter().all(|profile| profile.effect(id).is_none())
            };
            policy.rules().binary_search_by(|rule| rule.id.as_str().cmp(name)).ok().is_none_or(is_off)
        })
    };
    let mut all: BTreeMap<_, Pair<_>> = BTreeMap::new();
    for (side, (policy, profile)) in policies.into_iter().zip(setting.profiles).enumerate() {
        let mut resolver = Resolver::new(policy, profile);
        let mut excuses = vec![Vec::new(); policy.rules().len()];
        for exception in
            policy.program.exceptions.iter().filter(|each| each.expiry.is_none_or(|expiry| now < expiry))
        {
            let (term, expiry) =
                (resolver.condition(terms, &exception.when), exception.expiry.unwrap_or(Timestamp::MAX));
            exception
                .rules
                .iter()
                .for_each(|&id| excuses[id].push(Excuse { term, expiry, reason: &exception.reason }));
        }
        for ((id, rule), mut excuses) in policy.rules().iter().enumerate().zip(excuses) {
            excuses.sort();
            let is_dormant = is_off_everywhere(&rule.id);
            let profile: Option<&Profile> = profile.filter(|_| !is_dormant);
            let effect = profile.map_or(Some(rule.action), |profile| profile.effect(id));
            let (stance, term) =
                (Stance::of(policy, id, profile, setting.profiles[1]), resolver.rule(terms, id));
            all.entry(rule.id.as_str()).or_default()[side] = Some(Version {
                id,
                rule,
                effect,
                is_in_shadow: policy.is_in_shadow(id, profile),
                stance,
                term,
                excuses,
                is_dormant,
            });
        }
    }
    all
}

impl Version<'_> {
    /// All that its verdicts depend on.
    pub(super) fn behaviour(&self) -> (Stance, TermId, Vec<(TermId, Timestamp)>, String) {
        (
            self.stance.clone(),
            self.term,
            self.excuses.iter().map(|excuse| (excuse.term, excuse.expiry)).collect(),
            format!("{:?}", self.rule.memory),
        )
    }

    /// Whether it changes the text where it matches.
    pub(super) fn has_spans(&self) -> bool {
        [Some(self.rule.action), self.effect].contains(&Some(Effect::Redact))
            || matches!(self.rule.trigger, Trigger::Clean(_))
    }

    /// How its action, its kinds and its trial differ in `new`.
    pub(super) fn edits(&self, new: &Self) -> Vec<String> {
        let kinds = |rule: &Rule| rule.kinds.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let action = match (self.effect, new.effect) {
            (Some(_), None) => Some("turned off".to_owned()),
            (None, Some(_)) => Some("turned on".to_owned()),
            (old, new) => {
                old.zip(new).filter(|(old, new)| old != new).map(|(old, new)| format!("{old} → {new}"))
            }
        };
        let trial = (self.is_in_shadow != new.is_in_shadow).then(|| {
            if new.is_in_shadow { "now a shadow rule" } else { "no longer a shadow rule" }.to_owned()
        });
        let (old, new) = (self.rule, new.rule);
        let edits = [
            action,
            (old.memory != new.memory && old.message != new.message)
                .then(|| format!("{} → {}", old.message, new.message)),
            trial,
            (old.kinds != new.kinds).then(|| format!("on {} → {}", kinds(old), kinds(new))),
            (old.tags != new.tags).then(|| {
                format!("tags {} → {}", Value::from(old.tags.clone()), Value::from(new.tags.clone()))
            }),
        ];
        edits.into_iter().flatten().collect()
    }
}
