//! The multi-pattern lazy DFA that decides whether, and where, a match ends.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::NFA;
use regex_automata::{Anchored, Input, PatternID};

use super::{Budget, PatternId, coarse};
use crate::limits::Refusal;

/// What the states of a DFA may take, for each event that is being judged. They are dropped when they fill it.
const SHARED_CACHE_BYTES: usize = 8 << 20;
const SINGLE_CACHE_BYTES: usize = 2 << 20;

/// Why a search ended without an answer.
pub(super) enum Stop {
    Refused(Refusal),
    /// A [`coarse`] set matched on more than ASCII, which only an exact one can confirm.
    Unsure,
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub(super) struct Set {
    /// In order.
    patterns: Vec<PatternId>,
    dfa: DFA,
    is_coarse: bool,
    /// The last to be used is the next, so there are only as many as were ever in use at once, and they stay warm.
    spare_caches: Mutex<Vec<Cache>>,
}

impl Set {
    /// `nfa` is in the [`coarse`] alphabet.
    pub(super) fn shared(patterns: Vec<PatternId>, nfa: NFA) -> Result<Self, Refusal> {
        Ok(Self { is_coarse: true, ..Self::new(patterns, nfa, SHARED_CACHE_BYTES)? })
    }

    pub(super) fn single(pattern: PatternId, nfa: NFA) -> Result<Self, Refusal> {
        Self::new(vec![pattern], nfa, SINGLE_CACHE_BYTES)
    }

    fn new(patterns: Vec<PatternId>, nfa: NFA, cache_bytes: usize) -> Result<Self, Refusal> {
        // The cache counts its scratch space too, which grows with the NFA and is mostly never touched.
        let scratch_bytes = 16 * nfa.states().len();
        let config = DFA::config()
            .starts_for_each_pattern(true)
            .cache_capacity(cache_bytes + scratch_bytes)
            .skip_cache_capacity_check(true);
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa).or(Err(Refusal::DamagedPolicy))?;
        Ok(Self { patterns, dfa, is_coarse: false, spare_caches: Mutex::default() })
    }

    fn spare_caches(&self) -> MutexGuard<'_, Vec<Cache>> {
        self.spare_caches.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A set, with the use of one of its caches.
pub(super) struct Lease {
    set: Arc<Set>,
    cache: RefCell<Option<Cache>>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.set.spare_caches().extend(self.cache.take());
    }
}

impl Lease {
    pub(super) fn new(set: Arc<Set>) -> Self {
        let cache = set.spare_caches().pop();
        Self { set, cache: cache.into() }
    }

    pub(super) fn has(&self, pattern: PatternId) -> bool {
        self.set.patterns.binary_search(&pattern).is_ok()
    }

    /// Where the first match of `pattern` in `range` ends. The search is stepped by hand
    /// because it may read far past that end, and the budget must know how far.
    pub(super) fn first_end(
        &self,
        pattern: PatternId,
        text: &str,
        range: Range<usize>,
        budget: &Budget,
    ) -> Result<Option<usize>, Stop> {
        let (dfa, bytes, mut cache) = (&self.set.dfa, text.as_bytes(), self.cache.borrow_mut());
        let cache = cache.get_or_insert_with(|| dfa.create_cache());
        let number = self.set.patterns.binary_search(&pattern).ok();
        let pattern = number.and_then(|number| PatternID::new(number).ok()).ok_or(Refusal::DamagedPolicy)?;
        let input = Input::new(text).span(range.clone()).anchored(Anchored::Pattern(pattern));
        let mut state = dfa.start_state_forward(cache, &input).or(Err(Refusal::MatchingBudget))?;
        let (mut end, mut at, mut is_exact) = (None, range.start, true);
        // A DFA reports a match one byte late, so the byte after the range is read too.
        let readable = &bytes[..bytes.len().min(range.end + 1)];
        while let Some(&byte) = readable.get(at) {
            let (mut symbol, mut width) = (byte, 1);
            if !byte.is_ascii() && self.set.is_coarse {
                let c = text.get(at..).and_then(|rest| rest.chars().next()).ok_or(Stop::Unsure)?;
                (symbol, width, is_exact) = (coarse::symbol(c), c.len_utf8(), false);
            }
            state = dfa.next_state(cache, state, symbol).or(Err(Refusal::MatchingBudget))?;
            if state.is_tagged() {
                if state.is_match() {
                    end = Some(at);
                } else if state.is_dead() {
                    break;
                }
            }
            at += width;
        }
        if range.end == bytes.len()
            && dfa.next_eoi_state(cache, state).or(Err(Refusal::MatchingBudget))?.is_match()
        {
            end = Some(range.end);
        }
        if end.is_some() && !is_exact {
            return Err(Stop::Unsure);
        }
        budget.spend(at.min(readable.len()) - range.start)?;
        Ok(end)
    }
}
