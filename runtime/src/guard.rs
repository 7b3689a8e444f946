//! The one entry point that every front end judges through.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ravelin_engine::state::Intent;
use ravelin_engine::{Context, Event, Link, Machine, Mode, Origin, Policy, Timestamp, Verdict};

use crate::audit::Audit;
use crate::judge::Judge;
use crate::{
    Error, Mask, Organisation, Resolver, Settings, State, SystemResolver, Telemetry, machine, mask,
    policy_files,
};

const DEFAULT_TOKENS: usize = 8000;
/// If the organisation has this profile, it is all that a machine with a policy of its own is held to.
const MINIMUM: &str = "minimum";

/// How a [`Guard`] judges, and what it is connected to. By default it leaves no trace.
#[derive(Clone, Debug, Default)]
pub struct GuardOptions {
    /// The profile for every event, whatever its agent.
    pub profile: Option<String>,
    /// The agent of events that name none.
    pub agent: Option<String>,
    /// The inbound mode, whatever the profile says.
    pub mode: Option<Mode>,
    /// Whether to cut inbound text, as `ravelin sanitize` does.
    pub truncate: bool,
    /// Where `truncate` cuts. The default is the profile's limit, or else 8,000 tokens.
    pub max_tokens: Option<usize>,
    /// Whether to look up host names with the system's resolver.
    pub resolve: bool,
    /// Whether each event's `time` is taken for the present. On live events, that could revive an expired exception.
    pub replay: bool,
    /// The settings that name the judge. If there is a `state` too, verdicts are audited as they say.
    pub settings: Option<Settings>,
    /// Where counts and labels are kept. The default is memory.
    pub state: Option<State>,
}

/// Judges events by one policy. It is `Send + Sync`, and meant to be kept.
#[derive(Debug)]
pub struct Guard {
    policy: Loaded,
    context: Context,
    agent: Option<String>,
    is_replay: bool,
    /// Where the policy was read from.
    path: Option<PathBuf>,
    /// The machine is described when the first tool call needs it.
    machine: OnceLock<Arc<Machine>>,
    resolver: Option<Box<dyn Resolver>>,
    judge: Option<Judge>,
    state: State,
    audit: Option<Audit>,
    telemetry: Telemetry,
}

#[derive(Debug)]
enum Loaded {
    Static(&'static Policy),
    Own(Box<Policy>),
}

impl Guard {
    /// The policy at `path`, or else the [configured](crate::configured_policy) one, or else the standard packs. Like
    /// the other ways to open one, it applies the [organisation's policy](Organisation) too.
    pub fn new(path: Option<PathBuf>, options: GuardOptions) -> Result<Self, Error> {
        let unconfigured = || match Organisation::configured().policy()? {
            // It has then said how the standard packs are to apply.
            Some(organisation) if organisation.has_standard_rules() => {
                Ok(organisation.for_organisation().into())
            }
            organisation => Self::standard_under(organisation),
        };
        path.or_else(policy_files::configured_policy)
            .map_or_else(unconfigured, Self::open)?
            .with_options(options)
    }

    /// The built-in standard packs.
    pub fn standard() -> Result<Self, Error> {
        Self::standard_under(Organisation::configured().policy()?)
    }

    /// The rule file, or folder of rule files, at `path`. It is compiled once and then read from the user's cache.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let organisation = Organisation::configured().policy()?;
        let mut policy = policy_files::open(path.as_ref(), organisation.as_ref().map(Policy::digest))?;
        if let Some(organisation) = organisation {
            let has_minimum = organisation.profiles().any(|name| name == MINIMUM);
            policy = policy.under(organisation, has_minimum.then_some(MINIMUM));
        }
        Ok(Self { path: std::path::absolute(&path).ok(), ..policy.into() })
    }

    fn standard_under(organisation: Option<Policy>) -> Result<Self, Error> {
        Ok(match organisation {
            Some(organisation) => ravelin_rules::policy()?.under(organisation, None).into(),
            None => Self::bare(Loaded::Static(mask::standard_policy()?)),
        })
    }

    fn bare(policy: Loaded) -> Self {
        Self {
            policy,
            context: Context::at(Timestamp::UNIX_EPOCH),
            agent: None,
            is_replay: false,
            path: None,
            machine: OnceLock::new(),
            resolver: None,
            judge: None,
            state: State::in_memory(),
            audit: None,
            telemetry: Telemetry::default(),
        }
    }

    /// Applies `options`, as [`new`](Self::new) does, to a guard that was opened in another way.
    pub fn with_options(mut self, options: GuardOptions) -> Result<Self, Error> {
        options.profile.iter().try_for_each(|name| check_profile(self.policy(), name))?;
        (self.context.profile, self.context.mode) = (options.profile, options.mode);
        (self.agent, self.is_replay) = (options.agent, options.replay);
        if options.truncate {
            let of_profile = || self.ask(&Event::inbound(Origin::Web, ""), Policy::max_tokens);
            self.context.max_tokens = Some(options.max_tokens.or_else(of_profile).unwrap_or(DEFAULT_TOKENS));
        }
        if options.resolve {
            self = self.with_resolver(SystemResolver);
        }
        if let Some(settings) = options.settings {
            self = self.with_judge(&settings)?;
            if let Some(state) = &options.state {
                self = self.with_audit(state.folder()?, settings);
            }
        }
        Ok(options.state.into_iter().fold(self, Self::with_state))
    }

    /// Looks up the host names in tool calls, and judges their addresses too. Without this, only the names are judged.
    pub fn with_resolver(self, resolver: impl Resolver + 'static) -> Self {
        Self { resolver: Some(Box::new(resolver)), ..self }
    }

    /// Puts `judge` conditions to the model or service that `settings` name. It fails if they name none and a rule
    /// of the chosen profile needs one.
    pub fn with_judge(self, settings: &Settings) -> Result<Self, Error> {
        let judge = settings.judge.as_ref().map(Judge::new).transpose().map_err(Error::Judge)?;
        if judge.is_none()
            && let Some(rule) = self.policy().judge_only_rule(self.context.profile.as_deref())
        {
            return Err(Error::NoJudge(rule.id.clone()));
        }
        Ok(Self { judge, ..self })
    }

    /// Keeps counts and labels in `state`, which other processes may share. Without this, they last as long as the guard.
    pub fn with_state(self, state: State) -> Self {
        self.telemetry.follow(&state);
        Self { state, machine: OnceLock::new(), ..self }
    }

    /// Logs each verdict other than allow in `folder`, and tells of incidents as `settings` say.
    pub fn with_audit(self, folder: impl Into<PathBuf>, settings: Settings) -> Self {
        Self { audit: Some(Audit::new(settings, folder.into())), machine: OnceLock::new(), ..self }
    }

    /// Exports its verdicts, its calls to the judge, its scans and the number of its alerts.
    pub fn with_telemetry(self, telemetry: &Telemetry) -> Self {
        telemetry.follow(&self.state);
        Self { telemetry: telemetry.clone(), ..self }
    }

    /// Never frees the policy. That suits a process that ends after one event, as freeing takes longer than judging.
    pub fn with_leaked_policy(self) -> Self {
        match self.policy {
            Loaded::Own(policy) => Self { policy: Loaded::Static(Box::leak(policy)), ..self },
            Loaded::Static(_) => self,
        }
    }

    /// Judges one event and, unless it is blocked, counts it. Whatever cannot be judged in full is blocked.
    pub fn judge(&self, event: &Event) -> Verdict {
        self.judge_and_count(event, Intent::Reserve, None).unwrap_or_else(|failure| failure.verdict)
    }

    /// Lists what can choose the rules for `event`, the strongest first, and marks the one that does.
    pub fn chain(&self, event: &Event) -> Vec<Link> {
        self.ask(event, Policy::chain)
    }

    /// The policy in force.
    pub fn policy(&self) -> &Policy {
        match &self.policy {
            Loaded::Static(policy) => policy,
            Loaded::Own(policy) => policy,
        }
    }

    /// The file or folder that the local policy was read from, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The mask that hides the secrets in an event's text before it is shown.
    pub fn mask(&self) -> Mask<'_> {
        Mask::new(Some(self.policy()))
    }

    /// Where counts and labels are kept.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Whether there is a judge to ask. When it gives no answer, the verdict has the finding `judge.unavailable`.
    pub fn has_judge(&self) -> bool {
        self.judge.is_some()
    }

    pub(crate) fn configured_judge(&self) -> Option<&Judge> {
        self.judge.as_ref()
    }

    pub(crate) fn telemetry(&self) -> &Telemetry {
        &self.telemetry
    }

    pub(crate) fn resolver(&self) -> Option<&dyn Resolver> {
        self.resolver.as_deref()
    }

    pub(crate) fn report(&self, event: &Event, verdict: &mut Verdict, intent: Intent) {
        self.audit.iter().for_each(|audit| audit.report(self, event, verdict, intent));
    }

    fn machine(&self) -> Arc<Machine> {
        let audit = self.audit.iter().flat_map(|audit| audit.settings.path.iter().chain([&audit.folder]));
        let own = audit.map(PathBuf::as_path).chain(self.state.own_folder());
        self.machine.get_or_init(|| machine::describe(self.path.as_deref(), own).into()).clone()
    }

    pub(crate) fn ask<T>(&self, event: &Event, question: impl FnOnce(&Policy, &Event, &Context) -> T) -> T {
        let (event, context) = self.situate(event);
        question(self.policy(), &event, &context)
    }

    /// Gives the event the default agent, and builds its context from the clock and the machine.
    pub(crate) fn situate<'e>(&self, event: &'e Event) -> (Cow<'e, Event>, Context) {
        let mut event = Cow::Borrowed(event);
        if event.agent.is_none() && self.agent.is_some() {
            event.to_mut().agent.clone_from(&self.agent);
        }
        let mut context = self.context.clone();
        context.now = event.time.filter(|_| self.is_replay).unwrap_or_else(Timestamp::now);
        context.facts.has_judge = self.has_judge();
        if event.tool().is_some() {
            context.machine = self.machine();
        }
        (event, context)
    }
}

impl From<Policy> for Guard {
    fn from(policy: Policy) -> Self {
        Self::bare(Loaded::Own(Box::new(policy)))
    }
}

/// Fails unless `policy` declares a profile called `name`.
pub fn check_profile(policy: &Policy, name: &str) -> Result<(), Error> {
    if policy.profiles().any(|known| known == name) {
        return Ok(());
    }
    Err(Error::UnknownProfile { name: name.to_owned(), known: policy.profiles().map(String::from).collect() })
}
