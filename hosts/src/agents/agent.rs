//! What there is to know of an agent.

/// What a host is about to act on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Prompt,
    Call,
    Result,
    /// The output of a tool that failed, which no host lets a hook replace.
    Failure,
}

/// An agent's events and abilities.
pub struct Agent {
    /// The events that `setup` gives a hook. The first comes before a shell command runs.
    pub(crate) events: &'static [(&'static str, Stage)],
    /// The events that the hook answers too, though `setup` leaves them out.
    pub(crate) other_events: &'static [(&'static str, Stage)],
    /// The event that comes before any tool call.
    pub(crate) call_event: &'static str,
    /// The events at which it can ask a person. At any other, it runs the call or hangs when told to ask.
    pub(crate) asks_at: &'static [&'static str],
}

/// What an agent has unless its module says otherwise.
pub(super) const DEFAULT: Agent =
    Agent { events: &[], other_events: &[], call_event: "PreToolUse", asks_at: &[] };
