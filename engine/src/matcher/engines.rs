//! The automata of a process, each built when it is first worth its cost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::locator::Locator;
use super::nfa::{self, Purpose};
use super::partial::PartialSet;
use super::recent::Recent;
use super::set::Set;
use super::{Matcher, PatternId};
use crate::Kind;
use crate::limits::Refusal;

/// Building the shared set takes longer than judging this many events with a set for each candidate alone.
const EVENTS_BEFORE_SHARED_SET: usize = 100;

#[derive(Default)]
pub(super) struct Engines {
    shared: Mutex<Shared>,
    /// Held by the one thread that builds the shared set. The others go on without it.
    building: Mutex<()>,
    single_sets: Recent<Set>,
    locators: Recent<Locator>,
    /// One for each profile that has had a stream.
    pub partial_sets: Mutex<Vec<Arc<PartialSet>>>,
}

#[derive(Default)]
struct Shared {
    events: BTreeMap<Kind, usize>,
    /// The kinds whose patterns the set has.
    kinds: BTreeSet<Kind>,
    set: Option<Arc<Set>>,
}

impl Matcher {
    /// The one set of all patterns for the kinds of event that this process has judged often, if it has.
    pub(super) fn shared_set(&self, kind: Kind) -> Result<Option<Arc<Set>>, Refusal> {
        let mut shared = self.shared();
        if shared.kinds.contains(&kind) {
            return Ok(shared.set.clone());
        }
        let events = shared.events.entry(kind).or_default();
        *events += 1;
        let is_due = *events > EVENTS_BEFORE_SHARED_SET;
        let Some(_building) = is_due.then(|| self.engines.building.try_lock().ok()).flatten() else {
            return Ok(None);
        };
        // Kinds that are nearly due would each cause another build.
        let frequent = shared.events.iter().filter(|&(_, &events)| 4 * events > EVENTS_BEFORE_SHARED_SET);
        let kinds: BTreeSet<_> = frequent.map(|(&kind, _)| kind).collect();
        shared.set = None;
        drop(shared);
        self.engines.single_sets.clear();
        self.engines.locators.clear();

        let mut patterns = BTreeSet::new();
        for tables in kinds.iter().filter_map(|kind| self.tables.kinds.get(kind)) {
            patterns.extend(self.archive.get(&tables.patterns)?);
        }
        let nfa = nfa::build(patterns.iter().map(|&pattern| self.stored(pattern)), Purpose::Screening)?;
        let set = Some(Arc::new(Set::shared(Vec::from_iter(patterns), nfa)?));
        let mut shared = self.shared();
        (shared.kinds, shared.set) = (kinds, set.clone());
        drop(shared);
        self.engines.single_sets.clear();
        Ok(set)
    }

    pub(super) fn single_set(&self, pattern: PatternId) -> Result<Arc<Set>, Refusal> {
        self.engines.single_sets.get(pattern, || {
            let nfa = match self.entry(pattern)?.approximate {
                true => nfa::build(std::iter::once(self.stored(pattern)), Purpose::Deciding)?,
                // Building it is most of what an attack costs a short process, so one serves both.
                false => self.locator(pattern)?.nfa().clone(),
            };
            let states = nfa.states().len();
            Ok((Set::single(pattern, nfa)?, states))
        })
    }

    pub(super) fn locator(&self, pattern: PatternId) -> Result<Arc<Locator>, Refusal> {
        self.engines.locators.get(pattern, || {
            let nfa = nfa::build(std::iter::once(self.stored(pattern)), Purpose::Locating)?;
            let states = nfa.states().len();
            Ok((Locator::new(nfa)?, states))
        })
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.engines.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
