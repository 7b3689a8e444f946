//! Pairs the profiles that the same events would be judged under, and compares what they do to inbound text.

use std::collections::BTreeSet;

use super::witness::{Hunt, Target};
use super::{Change, Comparison, Pair, Shift};
use crate::policy::DEFAULT_PROFILE;
use crate::policy::program::Profile;
use crate::review::stance::origins;
use crate::{Context, Event, Hook, Mode, Timestamp};

pub(super) struct Setting<'a> {
    /// `None` for the default.
    pub name: Option<String>,
    /// An agent that gets these profiles, if they are chosen so.
    pub agent: Option<String>,
    /// Likewise a hook.
    pub hook: Option<Hook>,
    pub profiles: Pair<Option<&'a Profile>>,
}

impl Setting<'_> {
    pub(super) fn contexts(&self, now: Timestamp) -> Pair<Context> {
        self.profiles.map(|profile| Context {
            profile: profile.map(|profile| profile.name().to_owned()),
            ..Context::at(now)
        })
    }

    pub(super) fn names(&self) -> Pair<Option<&str>> {
        self.profiles.map(|profile| profile.map(Profile::name))
    }
}

/// From the mildest to the strictest.
const MODES: [Mode; 5] = [Mode::Off, Mode::Warn, Mode::Clean, Mode::Strip, Mode::Reject];

impl<'a> Comparison<'a> {
    /// The default setting comes first.
    pub(super) fn settings(&self) -> Vec<Setting<'a>> {
        let defaults = self.policies.map(|policy| policy.profile_named(DEFAULT_PROFILE));
        let mut settings = vec![Setting { name: None, agent: None, hook: None, profiles: defaults }];
        let globs = self
            .policies
            .iter()
            .flat_map(|policy| &policy.program.profiles)
            .filter_map(|profile| profile.agent.as_ref());
        let agents: BTreeSet<_> = globs
            .flat_map(|glob| ["x", "", "xyz"].map(|run| glob.replace('*', run).replace('?', "x")))
            .collect();
        let by_agent = agents.into_iter().filter_map(|agent| {
            let event = Event { agent: Some(agent.clone()), ..Event::outbound("") };
            let [old, new] = self.policies.map(|policy| policy.profile(&event, &Context::at(self.now)).ok());
            let profiles = [old?, new?];
            let name = profiles
                .iter()
                .rev()
                .flatten()
                .map(|profile| profile.name())
                .find(|&name| name != DEFAULT_PROFILE);
            Some(Setting { name: name.map(String::from), agent: Some(agent), hook: None, profiles })
        });
        let by_name = self.policies[0].program.profiles.iter().filter(|old| old.is_declared()).map(|old| {
            let new = self.policies[1].profile_named(old.name()).or(defaults[1]);
            Setting { name: Some(old.name().to_owned()), agent: None, hook: None, profiles: [Some(old), new] }
        });
        // A hook that changes its profile is one change of its own, and not one for each rule.
        let by_hook =
            Hook::all().filter_map(|hook| self.at_hook(hook)).filter(|at| at.names()[0] == at.names()[1]);
        for setting in by_agent.chain(by_name).chain(by_hook) {
            if settings.iter().all(|known| known.names() != setting.names()) {
                settings.push(setting);
            }
        }
        settings
    }

    pub(super) fn profile_changes(&self, settings: &[Setting]) -> Vec<Change> {
        let (mut changes, mut seen) = (Vec::new(), BTreeSet::new());
        for setting in settings {
            let name = format!("profile {}", setting.name.as_deref().unwrap_or(DEFAULT_PROFILE));
            let change = self.mode_change(&name, setting).into_iter().chain(token_change(&name, setting));
            changes.extend(change.filter(|change| seen.insert(change.summary.clone())));
        }
        let names: BTreeSet<_> = self.policies.iter().flat_map(|policy| policy.profiles()).collect();
        for name in names.into_iter().filter(|&name| name != DEFAULT_PROFILE) {
            let agents =
                self.policies.map(|policy| policy.profile_named(name).map(|profile| profile.agent.as_ref()));
            let is_paired =
                |it: &&Setting| it.names().contains(&Some(name)) && it.names()[0] != it.names()[1];
            let paired = Vec::from_iter(settings.iter().filter(is_paired));
            let (effect, summary) = match agents {
                [old, new] if old == new => continue,
                [None, Some(None)] => (Shift::Neutral, "added; it applies only where it is named".to_owned()),
                [Some(None), None] => (Shift::Neutral, "removed; naming it is now an error".to_owned()),
                [None, _] | [_, None] if !paired.is_empty() => continue,
                _ => {
                    let moves = |side: usize| paired.iter().any(|setting| self.choice_edit(setting).1[side]);
                    let effect = match [0, 1].map(moves) {
                        // The sample agents show no difference, or get two profiles, which blocks them.
                        _ if paired.is_empty() => Shift::Unknown,
                        [true, _] => Shift::Loosens,
                        [false, true] => Shift::Tightens,
                        [false, false] => Shift::Neutral,
                    };
                    let shown =
                        |glob: Option<&String>| glob.map_or("none".to_owned(), |it| format!("{it:?}"));
                    let [old, new] = agents.map(|glob| shown(glob.flatten()));
                    (effect, format!("now applies to other agents: {old} → {new}"))
                }
            };
            changes.push(Change::new(format!("profile {name}"), effect, summary));
        }
        changes
    }

    pub(super) fn mode_change(&self, name: &str, setting: &Setting) -> Option<Change> {
        let modes = |origin| {
            setting.profiles.map(|profile| profile.map(|profile| profile.mode(origin)).unwrap_or_default())
        };
        let changed: Vec<_> =
            origins().map(|origin| (modes(origin), origin)).filter(|([old, new], _)| old != new).collect();
        let is_milder = |([old, new], _): &(Pair<Mode>, _)| {
            MODES.iter().find(|mode| [old, new].contains(mode)) == Some(new)
        };
        let effect = match (changed.iter().any(is_milder), !changed.iter().all(is_milder)) {
            (true, true) => Shift::Both,
            (true, false) => Shift::Loosens,
            (false, true) => Shift::Tightens,
            (false, false) => return None,
        };
        let described = changed.chunk_by(|a, b| a.0 == b.0).map(|run| {
            let sources: Vec<_> = run.iter().map(|(_, origin)| origin.to_string()).collect();
            format!("inbound {} → {} for {}", run[0].0[0], run[0].0[1], sources.join(", "))
        });
        let seeds = self.seeds(|_| true);
        let candidates = changed.iter().flat_map(|(_, origin)| {
            seeds.iter().filter_map(|seed| seed.with_field("source", origin.to_string().into()))
        });
        let wanted = [effect != Shift::Tightens, effect != Shift::Loosens];
        let witnesses = Hunt::new(self, setting, Target::Verdict).run(candidates, wanted, seeds.len());
        Some(Change::new(name, effect, described.collect::<Vec<_>>().join("; ")).shown_by(witnesses))
    }
}

pub(super) fn token_change(name: &str, setting: &Setting) -> Option<Change> {
    let limits = setting.profiles.map(|profile| profile.and_then(|profile| profile.tokens));
    let [old, new] = limits.map(|limit| limit.unwrap_or(usize::MAX));
    let [before, after] = limits.map(|limit| limit.map_or("no limit".to_owned(), |limit| limit.to_string()));
    let effect = if new > old { Shift::Loosens } else { Shift::Tightens };
    (old != new).then(|| Change::new(name, effect, format!("tokens {before} → {after}")))
}
