//! Which profile is in force for an event, and how its hook treats failures and stops.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::program::Profile;
use super::{DEFAULT_PROFILE, glob_matches};
use crate::{Context, Event, Finding, Hook, Policy, Rule};

/// The profile of a hook that is off or skipped. A declared name has no space.
pub(crate) const NO_RULES: &str = "no rules";
const DEFAULT_TIMEOUT: u64 = 5_000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Hooks {
    pub block: Stage,
    pub own: BTreeMap<Hook, Stage>,
}

/// What the block says, or one hook in it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stage {
    pub is_on: Option<bool>,
    pub profile: Option<String>,
    /// The name of the profile that its `use` was compiled into.
    pub uses: Option<String>,
    pub is_report_only: bool,
    pub on_error: Option<OnError>,
    pub timeout: Option<u64>,
}

words! {
    /// What becomes of an event when an outside service fails.
    #[derive(Default)]
    pub enum OnError {
        /// It goes on, and the verdict says what was not checked.
        #[default]
        Open,
        /// It is blocked.
        Closed,
    }
}

/// How an event's hook treats outside services, and verdicts that would stop it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Services {
    /// What a failure means.
    pub on_error: OnError,
    /// How long to wait for a judge.
    pub timeout: Duration,
    /// Whether ask and block become warn.
    pub is_report_only: bool,
}

/// One of the things that can choose the rules for an event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Link {
    /// Such as `the hook's profile`.
    pub name: &'static str,
    /// The profile that it names, or its `use`, if it says anything.
    pub gives: Option<String>,
    /// Whether it is the first that does.
    pub wins: bool,
}

impl Stage {
    pub(crate) fn chooses(&self) -> bool {
        self.profile.is_some() || self.uses.is_some()
    }
}

impl Hooks {
    /// The nearest stage that says, if any does. An event that names no hook has only the block.
    fn setting<T>(&self, hook: Option<Hook>, read: impl Fn(&Stage) -> Option<T>) -> Option<T> {
        hook.and_then(|hook| self.own.get(&hook)).and_then(&read).or_else(|| read(&self.block))
    }

    pub(crate) fn is_off(&self, hook: Hook) -> bool {
        self.setting(Some(hook), |stage| stage.is_on) == Some(false)
    }

    /// Whether other hooks have rules chosen for them, and this one has none.
    pub(crate) fn skips(&self, hook: Hook) -> bool {
        self.setting(Some(hook), |stage| stage.chooses().then_some(())).is_none()
            && self.own.values().any(Stage::chooses)
    }
}

/// A link's name, and the name of the profile that it gives.
type Offer<'p> = (&'static str, Option<&'p str>);

impl Policy {
    /// What can choose the rules for `event`, the strongest first. It is empty if two profiles claim the agent.
    pub fn chain(&self, event: &Event, context: &Context) -> Vec<Link> {
        let mut is_open = true;
        let link = |(name, gives): Offer| Link {
            name,
            gives: gives.map(String::from),
            wins: gives.is_some() && std::mem::take(&mut is_open),
        };
        self.offers(event, context).into_iter().flatten().map(link).collect()
    }

    /// What the `hooks` block says for `event`, or the organisation's where that is stricter.
    pub fn services(&self, event: &Event) -> Services {
        let own = self.own_services(event);
        let Some(above) = self.above().map(|organisation| organisation.own_services(event)) else {
            return own;
        };
        let enforcing = [own, above].into_iter().filter(|layer| !layer.is_report_only);
        Services {
            on_error: enforcing.map(|layer| layer.on_error).max().unwrap_or_default(),
            timeout: own.timeout.max(above.timeout),
            is_report_only: own.is_report_only && above.is_report_only,
        }
    }

    pub(crate) fn own_services(&self, event: &Event) -> Services {
        let (hooks, hook) = (self.program.hooks.as_ref(), event.hook);
        let timeout = hooks.and_then(|hooks| hooks.setting(hook, |stage| stage.timeout));
        let report_only = |hooks: &Hooks| hooks.setting(hook, |stage| stage.is_report_only.then_some(()));
        Services {
            on_error: hooks.and_then(|hooks| hooks.setting(hook, |stage| stage.on_error)).unwrap_or_default(),
            timeout: Duration::from_millis(timeout.unwrap_or(DEFAULT_TIMEOUT)),
            is_report_only: hook.is_some() && hooks.and_then(report_only).is_some(),
        }
    }

    /// Whether the policy has a `hooks` block.
    pub fn has_hooks(&self) -> bool {
        self.program.hooks.is_some()
    }

    /// A rule that only a judge can set off, and that is in force under `profile` or, without one, for some event.
    pub fn judge_only_rule(&self, profile: Option<&str>) -> Option<&Rule> {
        if let Some(rule) = self.above().and_then(|above| above.judge_only_rule(self.profile_above())) {
            return Some(rule);
        }
        let mut rules = self.rules().iter().enumerate().filter(|(_, rule)| rule.is_judge_only()).peekable();
        rules.peek()?;
        let context = Context { profile: profile.map(String::from), ..Context::at(<_>::default()) };
        let events = Hook::all().map(Some).chain([None]).map(|hook| Event { hook, ..Event::outbound("") });
        let for_agents =
            self.program.profiles.iter().filter(|each| each.agent.is_some() && profile.is_none());
        let profiles: Vec<_> =
            events.flat_map(|event| self.profile(&event, &context)).chain(for_agents.map(Some)).collect();
        let is_on = |id| {
            profiles.iter().any(|profile| {
                profile.is_none_or(|each| each.effect(id).is_some() && !each.trials.contains(&id))
            })
        };
        rules.find(|&(id, _)| is_on(id)).map(|(_, rule)| rule)
    }

    /// `None` puts every rule in force.
    pub(crate) fn profile(&self, event: &Event, context: &Context) -> Result<Option<&Profile>, Box<Finding>> {
        let named = |name| {
            let message = || format!("The policy has no profile `{name}`");
            self.profile_named(name).ok_or_else(|| Finding::stop("profile.unknown".into(), message()).into())
        };
        self.offers(event, context)?.find_map(|(_, gives)| gives).map(named).transpose()
    }

    fn offers<'p>(
        &'p self,
        event: &Event,
        context: &'p Context,
    ) -> Result<impl Iterator<Item = Offer<'p>> + use<'p>, Box<Finding>> {
        let at_hook = self.program.hooks.as_ref().zip(event.hook);
        let switch = at_hook.map(|(hooks, hook)| ("`off`", hooks.is_off(hook).then_some(NO_RULES)));
        let agent = if context.profile.is_none() { self.agent_profile(event)? } else { None };
        let given = [("--profile", context.profile.as_deref()), ("the agent's profile", agent)];
        let chosen = at_hook.map(|(hooks, hook)| {
            let (own, block) = (hooks.own.get(&hook), &hooks.block);
            [
                ("the hook's profile", own.and_then(|own| own.profile.as_deref())),
                ("the hook's use", own.and_then(|own| own.uses.as_deref())),
                ("the block's profile", block.profile.as_deref()),
                ("the block's use", block.uses.as_deref()),
                ("the hook is skipped", hooks.skips(hook).then_some(NO_RULES)),
            ]
        });
        let default = ("the default", self.profile_named(DEFAULT_PROFILE).map(Profile::name));
        Ok(switch.into_iter().chain(given).chain(chosen.into_iter().flatten()).chain([default]))
    }

    fn agent_profile(&self, event: &Event) -> Result<Option<&str>, Box<Finding>> {
        let is_for_agent = |profile: &&Profile| {
            let pair = profile.agent.as_ref().zip(event.agent.as_ref());
            pair.is_some_and(|(glob, agent)| glob_matches(glob, agent))
        };
        let mut names = self.program.profiles.iter().filter(is_for_agent).map(Profile::name);
        match (names.next(), names.next()) {
            (Some(first), Some(second)) => {
                let message = format!("Profiles `{first}` and `{second}` are both for this agent");
                Err(Finding::stop("profile.ambiguous".to_owned(), message).into())
            }
            (only, _) => Ok(only),
        }
    }
}
