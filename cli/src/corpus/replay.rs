//! Judges rows on the made-up machine of the examples, so that the verdicts are the same everywhere.
//!
//! A written row stands alone. A recorded one has the counts and labels of those before it, as it had on its own machine.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use ravelin_engine::state::{Ledger, session_key};
use ravelin_engine::{Context, Policy, Verdict};

use super::Row;

/// Only this many sessions of a user keep their labels, so that memory does not grow with the rows.
const SESSIONS_KEPT: usize = 64;

pub(crate) struct Replay<'p> {
    policy: &'p Policy,
    context: Context,
    /// By machine and user.
    stores: HashMap<[Option<String>; 2], Store>,
}

#[derive(Default)]
struct Store {
    ledger: Ledger,
    /// The most recently seen last.
    sessions: VecDeque<String>,
}

impl<'p> Replay<'p> {
    pub(crate) fn new(policy: &'p Policy, context: Context) -> Self {
        Self { policy, context, stores: HashMap::new() }
    }

    pub(crate) fn judge(&mut self, row: &Row) -> Verdict {
        let mut context = self.context.clone();
        context.now = row.event.time.unwrap_or(context.now);
        context.facts = row.facts.clone().unwrap_or(context.facts);
        let Some(recorded) = &row.recorded else { return self.policy.judge(&row.event, &context) };
        if let Some(home) = &recorded.home {
            Arc::make_mut(&mut context.machine).home.clone_from(home);
        }
        let store = self.stores.entry([recorded.machine.clone(), recorded.user.clone()]).or_default();
        if let Some(session) = row.event.session.as_deref().map(session_key) {
            store.sessions.retain(|known| *known != session);
            store.sessions.push_back(session);
        }
        if store.sessions.len() > SESSIONS_KEPT {
            store.ledger.clear(store.sessions.pop_front().as_deref());
        }
        self.policy.replay(&row.event, &context, &mut store.ledger)
    }
}
