//! A compiled policy.

pub(crate) mod binding;
pub(crate) mod field;
pub(crate) mod gates;
pub(crate) mod globs;
pub(crate) mod hooks;
mod image;
pub(crate) mod item;
pub(crate) mod list;
pub(crate) mod memory;
pub(crate) mod prices;
pub(crate) mod program;
pub(crate) mod scanner_lists;
mod standing;

use std::collections::BTreeMap;

pub use self::hooks::{Link, OnError, Services};
use self::list::List;
pub(crate) use self::list::glob_matches;
pub use self::memory::Limit;
use self::program::{ListId, Profile, Program};
pub use self::program::{Mode, Rule};
use crate::Effect;
use crate::archive::Archive;
use crate::limits::Refusal;
use crate::matcher::{Matcher, Tables};

pub(crate) const DEFAULT_PROFILE: &str = "default";

/// Rules, ready to judge. A policy never changes, and can be shared between threads.
pub struct Policy {
    pub(crate) program: Program,
    pub(crate) matcher: Matcher,
    pub(crate) archive: Archive,
    standing: standing::Standing,
}

impl Policy {
    pub(crate) fn new(program: Program, tables: Tables, archive: Archive) -> Self {
        Self { program, matcher: Matcher::new(tables, archive.clone()), archive, standing: <_>::default() }
    }

    /// `sha256:` and the hash of the policy's JSON form. File names, order, layout and plain comments do not affect it.
    pub fn digest(&self) -> &str {
        &self.program.digest
    }

    /// Every rule and limit, in order of id.
    pub fn rules(&self) -> &[Rule] {
        &self.program.rules
    }

    /// The rule or limit of this id, which may be the organisation's.
    pub fn rule_named(&self, id: &str) -> Option<&Rule> {
        let own = || {
            self.rules().binary_search_by(|rule| rule.id.as_str().cmp(id)).ok().map(|at| &self.rules()[at])
        };
        self.above().and_then(|organisation| organisation.rule_named(id)).or_else(own)
    }

    /// Whether it imports a standard pack that has rules.
    pub fn has_standard_rules(&self) -> bool {
        self.program.has_standard_rules
    }

    /// Every rule with its action under the named profile, or else under `default`; `None` where it is off. The
    /// organisation's rules are among them.
    pub fn rules_under(&self, profile: Option<&str>) -> impl Iterator<Item = (&Rule, Option<Effect>)> {
        self.stances(profile).into_values().map(|(rule, _, effect)| (rule, effect))
    }

    /// The rules among those that only report what they would have done.
    pub fn rules_in_shadow(&self, profile: Option<&str>) -> impl Iterator<Item = &Rule> {
        let stances = self.stances(profile).into_values();
        stances.filter(|&(_, acts, effect)| !acts && effect.is_some()).map(|(rule, ..)| rule)
    }

    /// Each rule by its id, whether it acts, and its action, in the layer where it is strictest.
    fn stances(&self, profile: Option<&str>) -> BTreeMap<&str, (&Rule, bool, Option<Effect>)> {
        let above = self.organisation().map(|organisation| (organisation, self.profile_above()));
        let mut stances = BTreeMap::new();
        for (policy, profile) in above.into_iter().chain([(self, profile)]) {
            let profile = policy.profile_named(profile.unwrap_or(DEFAULT_PROFILE));
            for (id, rule) in policy.rules().iter().enumerate() {
                let effect = profile.map_or(Some(rule.action), |profile| profile.effect(id));
                let acts = effect.is_some() && !policy.is_in_shadow(id, profile);
                let known = stances.entry(rule.id.as_str()).or_insert((rule, acts, effect));
                (known.1, known.2) = (known.1, known.2).max((acts, effect));
            }
        }
        stances
    }

    pub(crate) fn is_in_shadow(&self, rule: program::RuleId, profile: Option<&Profile>) -> bool {
        self.rules()[rule].shadow || profile.is_some_and(|profile| profile.trials.contains(&rule))
    }

    pub(crate) fn list(&self, list: ListId) -> Result<&List, Refusal> {
        self.program.lists.get(list).ok_or(Refusal::DamagedPolicy)?.get(&self.archive)
    }

    /// The entries of these lists. Evaluation refuses one that is damaged.
    pub(crate) fn entries(&self, lists: &[ListId]) -> impl Iterator<Item = &String> {
        lists.iter().flat_map(|&list| self.list(list)).flat_map(|list| &list.items)
    }

    pub(crate) fn profile_named(&self, name: &str) -> Option<&Profile> {
        self.program.profiles.iter().find(|profile| profile.name() == name)
    }

    /// The names of the profiles.
    pub fn profiles(&self) -> impl Iterator<Item = &str> {
        self.program.profiles.iter().filter(|profile| profile.is_declared()).map(Profile::name)
    }
}

impl std::fmt::Debug for Policy {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Policy").field("digest", &self.digest()).finish_non_exhaustive()
    }
}
