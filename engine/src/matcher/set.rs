//! The multi-pattern lazy DFA that decides whether, and where, a match ends.

use std::ops::Range;

use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::NFA;
use regex_automata::util::pool::Pool;
use regex_automata::{Anchored, Input, PatternID};

use super::Budget;
use crate::limits::Refusal;

/// For each thread. States are built on demand, and dropped all at once when they fill this.
const CACHE_BYTES: usize = 24 << 20;

pub(super) struct Set {
    dfa: DFA,
    caches: Pool<Option<Cache>>,
}

impl Set {
    pub(super) fn new(nfa: NFA) -> Result<Self, Refusal> {
        let config = DFA::config()
            .starts_for_each_pattern(true)
            .cache_capacity(CACHE_BYTES)
            .skip_cache_capacity_check(true);
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa).or(Err(Refusal::DamagedPolicy))?;
        Ok(Self { dfa, caches: Pool::new(|| None) })
    }

    /// Where the first match of pattern `number` in `range` ends. The search is stepped by hand
    /// because it may read far past that end, and the budget must know how far.
    pub(super) fn first_end(
        &self,
        number: usize,
        text: &str,
        range: Range<usize>,
        budget: &Budget,
    ) -> Result<Option<usize>, Refusal> {
        let mut cache = self.caches.get();
        let cache = cache.get_or_insert_with(|| self.dfa.create_cache());
        let (dfa, bytes) = (&self.dfa, text.as_bytes());
        let pattern = PatternID::new(number).or(Err(Refusal::DamagedPolicy))?;
        let input = Input::new(text).span(range.clone()).anchored(Anchored::Pattern(pattern));
        let mut state = dfa.start_state_forward(cache, &input).or(Err(Refusal::MatchingBudget))?;
        let (mut end, mut at) = (None, range.start);
        // A DFA reports a match one byte late, so the byte after the range is read too.
        for &byte in &bytes[range.start..bytes.len().min(range.end + 1)] {
            state = dfa.next_state(cache, state, byte).or(Err(Refusal::MatchingBudget))?;
            if state.is_tagged() {
                if state.is_match() {
                    end = Some(at);
                } else if state.is_dead() {
                    break;
                }
            }
            at += 1;
        }
        if range.end == bytes.len()
            && dfa.next_eoi_state(cache, state).or(Err(Refusal::MatchingBudget))?.is_match()
        {
            end = Some(range.end);
        }
        budget.spend(at - range.start)?;
        Ok(end)
    }
}
