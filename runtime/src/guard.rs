//! The one entry point that every front end judges through.

use std::borrow::Cow;
use std::path::Path;

use ravelin_engine::{Context, Event, Explanation, Mode, Policy, Timestamp, Verdict};

use crate::{Error, Mask, cache, mask, policy_files};

/// A policy in force. It is `Send + Sync`, and meant to be kept: it gets faster as it judges.
#[derive(Debug)]
pub struct Guard {
    policy: Loaded,
    context: Context,
    agent: Option<String>,
    is_replay: bool,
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
        let sources = policy_files::read(path.as_ref())?;
        let entry = cache::Entry::for_sources(&sources);
        if let Some(policy) = entry.as_ref().and_then(cache::Entry::read) {
            return Ok(policy.into());
        }
        let mut compilation = policy_files::compile_sources(sources);
        let policy = compilation.policy.take().ok_or_else(|| Error::Invalid(Box::new(compilation)))?;
        // A read-only home makes the next start slower, and nothing else.
        entry.and_then(|entry| entry.write(&policy).ok());
        Ok(policy.into())
    }

    fn new(policy: Loaded) -> Self {
        Self { policy, context: Context::at(Timestamp::UNIX_EPOCH), agent: None, is_replay: false }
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

    /// Takes each event's `time` for the present. Only for replays: an event could revive an expired exception.
    pub fn replaying(self) -> Self {
        Self { is_replay: true, ..self }
    }

    /// Judges one event. Whatever cannot be judged in full is blocked.
    pub fn judge(&self, event: &Event) -> Verdict {
        self.ask(event, Policy::judge)
    }

    /// Says why [`judge`](Self::judge) answers as it does.
    pub fn explain(&self, event: &Event) -> Explanation {
        self.ask(event, Policy::explain)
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

    fn ask<T>(&self, event: &Event, question: fn(&Policy, &Event, &Context) -> T) -> T {
        let mut event = Cow::Borrowed(event);
        if event.agent.is_none() && self.agent.is_some() {
            event.to_mut().agent.clone_from(&self.agent);
        }
        let mut context = self.context.clone();
        context.now = event.time.filter(|_| self.is_replay).unwrap_or_else(Timestamp::now);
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
