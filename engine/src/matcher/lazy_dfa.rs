//! A lazy DFA that threads share, each with a cache of its own.

use std::sync::{Mutex, PoisonError};

use regex_automata::MatchKind;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::NFA;

const CACHE_BYTES: usize = 8 << 20;

pub(super) struct LazyDfa {
    /// It fails when its cache is full, since a cache that cleared itself would leave runs with states that no longer exist.
    pub dfa: DFA,
    caches: Mutex<Vec<Cache>>,
}

impl LazyDfa {
    pub(super) fn new(nfa: NFA) -> Option<Self> {
        let config = DFA::config()
            .match_kind(MatchKind::All)
            .cache_capacity(CACHE_BYTES)
            .minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa).ok()?;
        Some(Self { dfa, caches: Mutex::default() })
    }

    /// Lends `search` a cache, and keeps the states that it builds for the next search.
    pub(super) fn with_cache<T>(&self, search: impl FnOnce(&DFA, &mut Cache) -> T) -> T {
        let caches = || self.caches.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = caches().pop();
        let mut cache = spare.unwrap_or_else(|| self.dfa.create_cache());
        let result = search(&self.dfa, &mut cache);
        caches().push(cache);
        result
    }
}
