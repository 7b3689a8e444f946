//! The one entry point that every front end judges through.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ravelin_engine::limits::{self, Refusal};
use ravelin_engine::{
    Action, Case, Context, Event, Explanation, Facts, Kind, Machine, Mode, Need, Policy, Timestamp, Verdict,
};

use crate::links::Links;
use crate::{Error, Lock, Mask, Resolver, cache, links, machine, mask, policy_files};

/// A policy in force. It is `Send + Sync`, and meant to be kept: it gets faster as it judges.
#[derive(Debug)]
pub struct Guard {
    policy: Loaded,
    context: Context,
    agent: Option<String>,
    is_replay: bool,
    /// Where the policy was read from.
    path: Option<PathBuf>,
    /// Looked up for the first tool call.
    machine: OnceLock<Arc<Machine>>,
    resolver: Option<Box<dyn Resolver>>,
}

#[derive(Debug)]
enum Loaded {
    Standard(&'static Policy),
    Own(Box<Policy>),
}

impl Guard {
    /// The built-in standard packs.
    pub fn standard() -> Result<Self, Error> {
        Ok(Self::new(Loaded::Standard(mask::standard_policy()?)))
    }

    /// The rule file, or folder of rule files, at `path`. It is compiled once and then read from the user's cache.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let opened = |policy: Policy| Self { path: std::path::absolute(&path).ok(), ..policy.into() };
        let (sources, locked) = (policy_files::read(path.as_ref())?, Lock::of(path.as_ref()).read()?);
        let entry = cache::Entry::for_sources(sources.iter().chain(locked.iter().flatten()));
        if let Some(policy) = entry.as_ref().and_then(cache::Entry::read) {
            return Ok(opened(policy));
        }
        let mut compilation = policy_files::compile_sources(sources, locked);
        let policy = compilation.policy.take().ok_or_else(|| Error::Invalid(Box::new(compilation)))?;
        // A read-only home makes the next start slower, and nothing else.
        entry.and_then(|entry| entry.write(&policy).ok());
        Ok(opened(policy))
    }

    fn new(policy: Loaded) -> Self {
        Self {
            policy,
            context: Context::at(Timestamp::UNIX_EPOCH),
            agent: None,
            is_replay: false,
            path: None,
            machine: OnceLock::new(),
            resolver: None,
        }
    }

    /// Uses this profile for every event.
    pub fn with_profile(mut self, name: &str) -> Result<Self, Error> {
        check_profile(self.policy(), name)?;
        self.context.profile = Some(name.to_owned());
        Ok(self)
    }

    /// Gives this `agent` to events that have none.
    pub fn with_agent(self, name: &str) -> Self {
        Self { agent: Some(name.to_owned()), ..self }
    }

    /// Uses this inbound mode, whatever the profile says.
    pub fn with_mode(mut self, mode: Mode) -> Self {
        self.context.mode = Some(mode);
        self
    }

    /// Cuts inbound text at about this many tokens, whatever the profile says.
    pub fn with_max_tokens(mut self, tokens: usize) -> Self {
        self.context.max_tokens = Some(tokens);
        self
    }

    /// Looks up the host names in tool calls, and judges their addresses too. Without this, only the names are judged.
    pub fn with_resolver(self, resolver: impl Resolver + 'static) -> Self {
        Self { resolver: Some(Box::new(resolver)), ..self }
    }

    /// Takes each event's `time` for the present. Only for replays: an event could revive an expired exception.
    pub fn replaying(self) -> Self {
        Self { is_replay: true, ..self }
    }

    /// Judges one event. Whatever cannot be judged in full is blocked.
    pub fn judge(&self, event: &Event) -> Verdict {
        self.ask(event, |policy, event, context| self.investigate(&policy.open(event, context), event).0)
    }

    /// Says why [`judge`](Self::judge) answers as it does.
    pub fn explain(&self, event: &Event) -> Explanation {
        self.ask(event, |policy, event, context| {
            let case = policy.open(event, context);
            case.explain(&self.investigate(&case, event).1)
        })
    }

    /// The token limit that the profile in force for `event` sets, if it sets one.
    pub fn profile_tokens(&self, event: &Event) -> Option<usize> {
        self.ask(event, Policy::max_tokens)
    }

    /// The policy in force.
    pub fn policy(&self) -> &Policy {
        match &self.policy {
            Loaded::Standard(policy) => policy,
            Loaded::Own(policy) => policy,
        }
    }

    /// What to pass an event's text through before showing it.
    pub fn mask(&self) -> Mask<'_> {
        Mask::new(Some(self.policy()))
    }

    /// Answers the engine's needs, and gives the verdict with the facts that it rests on.
    fn investigate(&self, case: &Case, event: &Event) -> (Verdict, Facts) {
        let (mut facts, mut hosts, mut links) = (Facts::default(), Vec::new(), Links::default());
        for need in case.needs() {
            match need {
                Need::Path(path)
                    if let real = links::text(&links.follow(path.as_ref()))
                        && real != path =>
                {
                    facts.paths.insert(path, real);
                }
                Need::Folder(folder) => {
                    drop(facts.folders.insert(folder.clone(), links.entries(folder.as_ref())))
                }
                Need::Host(host) => hosts.push(host),
                _ => {}
            }
        }
        let verdict = case.judge(&facts);
        // A lookup tells the name to its owner, so a name that holds a secret must be stopped before one.
        let Some(resolver) =
            self.resolver.as_ref().filter(|_| !hosts.is_empty() && verdict.action < Action::Block)
        else {
            return (verdict, facts);
        };
        if hosts.len() > limits::HOST_NAMES {
            return (self.policy().refuse(event.id.clone(), Refusal::HostNames), facts);
        }
        hosts.retain(|host| self.mask().spans(host).is_empty());
        facts.hosts = hosts.into_iter().map(|host| (host.clone(), resolver.addresses(&host))).collect();
        (case.judge(&facts), facts)
    }

    fn ask<T>(&self, event: &Event, question: impl FnOnce(&Policy, &Event, &Context) -> T) -> T {
        let mut event = Cow::Borrowed(event);
        if event.agent.is_none() && self.agent.is_some() {
            event.to_mut().agent.clone_from(&self.agent);
        }
        let mut context = self.context.clone();
        context.now = event.time.filter(|_| self.is_replay).unwrap_or_else(Timestamp::now);
        if event.kind() == Kind::ToolCall {
            context.machine =
                self.machine.get_or_init(|| machine::describe(self.path.as_deref()).into()).clone();
        }
        question(self.policy(), &event, &context)
    }
}

impl From<Policy> for Guard {
    fn from(policy: Policy) -> Self {
        Self::new(Loaded::Own(Box::new(policy)))
    }
}

/// Fails unless `policy` declares a profile called `name`.
pub fn check_profile(policy: &Policy, name: &str) -> Result<(), Error> {
    if policy.profiles().any(|known| known == name) {
        return Ok(());
    }
    Err(Error::UnknownProfile { name: name.to_owned(), known: policy.profiles().map(String::from).collect() })
}
