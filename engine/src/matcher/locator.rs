//! Finds where a match starts, and its `secret` group. It is slow, and so reads only what the set has matched.

use std::ops::Range;

use regex_automata::nfa::thompson::NFA;
use regex_automata::nfa::thompson::backtrack::{self, BoundedBacktracker};
use regex_automata::nfa::thompson::pikevm::{self, PikeVM};
use regex_automata::util::pool::Pool;
use regex_automata::{Anchored, Input};

use super::Match;
use crate::limits::Refusal;

/// The backtracker stays linear by keeping a bit for each state at each position, and gives up past this.
const VISITED_BYTES: usize = 64 << 10;

pub(super) struct Locator {
    for_short: BoundedBacktracker,
    for_long: PikeVM,
    caches: Pool<(Option<backtrack::Cache>, Option<pikevm::Cache>)>,
}

impl Locator {
    pub(super) fn new(nfa: NFA) -> Result<Self, Refusal> {
        let config = BoundedBacktracker::config().visited_capacity(VISITED_BYTES);
        let for_short = BoundedBacktracker::builder().configure(config).build_from_nfa(nfa.clone());
        Ok(Self {
            for_short: for_short.or(Err(Refusal::DamagedPolicy))?,
            for_long: PikeVM::new_from_nfa(nfa).or(Err(Refusal::DamagedPolicy))?,
            caches: Pool::new(Default::default),
        })
    }

    pub(super) fn nfa(&self) -> &NFA {
        self.for_long.get_nfa()
    }

    /// The first match in `range`.
    pub(super) fn first(&self, text: &str, range: Range<usize>) -> Option<Match> {
        let mut groups = self.for_long.create_captures();
        let input = Input::new(text).span(range).anchored(Anchored::Yes);
        let (short, long) = &mut *self.caches.get();
        let short = short.get_or_insert_with(|| self.for_short.create_cache());
        if self.for_short.try_search(short, &input, &mut groups).is_err() {
            let long = long.get_or_insert_with(|| self.for_long.create_cache());
            self.for_long.search(long, &input, &mut groups);
        }
        let whole = groups.get_group(0)?.range();
        Some(Match { focus: groups.get_group(1).map_or(whole.clone(), |secret| secret.range()), whole })
    }
}
