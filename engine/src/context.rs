//! What a verdict depends on besides the policy and the event.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{Facts, Machine, Mode};

/// What a verdict depends on besides the policy and the event.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Context {
    /// Decides which exceptions have expired.
    pub now: Timestamp,
    /// The profile to use, whatever the event's agent.
    pub profile: Option<String>,
    /// The inbound mode to use, whatever the profile says.
    pub mode: Option<Mode>,
    /// Where to cut inbound text, in tokens, whatever the profile says.
    pub max_tokens: Option<usize>,
    /// Where tool calls would run.
    pub machine: Arc<Machine>,
    /// What is known before anything is asked.
    pub facts: Facts,
}

impl Context {
    /// Leaves everything but the time to the policy, on a made-up machine with a judge that says no.
    pub fn at(now: Timestamp) -> Self {
        Self {
            now,
            profile: None,
            mode: None,
            max_tokens: None,
            machine: Arc::default(),
            facts: Facts::alone(),
        }
    }
}
