//! Engines for single patterns, kept while they fit in a fixed amount of memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::PatternId;
use crate::limits::Refusal;

/// In NFA states, which take about 130 bytes each with their scratch space.
const CAPACITY: usize = 100_000;

/// The most recently used engine comes first.
pub(super) struct Recent<T>(Mutex<VecDeque<Kept<T>>>);

struct Kept<T> {
    pattern: PatternId,
    states: usize,
    engine: Arc<T>,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Recent<T> {
    /// `build` gives an engine and its number of states. It runs outside the lock.
    pub(super) fn get(
        &self,
        pattern: PatternId,
        build: impl FnOnce() -> Result<(T, usize), Refusal>,
    ) -> Result<Arc<T>, Refusal> {
        let mut kept = self.lock();
        if let Some(known) =
            kept.iter().position(|known| known.pattern == pattern).and_then(|at| kept.remove(at))
        {
            return Ok(kept.push_front_mut(known).engine.clone());
        }
        drop(kept);
        let (engine, states) = build()?;
        let mut kept = self.lock();
        let mut total = states;
        kept.retain(|known| {
            total += known.states;
            total <= CAPACITY
        });
        Ok(kept.push_front_mut(Kept { pattern, states, engine: Arc::new(engine) }).engine.clone())
    }

    pub(super) fn clear(&self) {
        self.lock().clear();
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Kept<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
