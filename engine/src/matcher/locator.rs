//! Finds where a match starts, and its `secret` group. It is slow, and so reads only what the set has matched.

use std::ops::Range;

use regex_automata::nfa::thompson::NFA;
use regex_automata::nfa::thompson::pikevm::{Cache, PikeVM};
use regex_automata::{Anchored, Input};

use super::Match;
use crate::limits::Refusal;

pub(super) struct Locator(PikeVM);

impl Locator {
    pub(super) fn new(nfa: NFA) -> Result<Self, Refusal> {
        PikeVM::new_from_nfa(nfa).map(Self).or(Err(Refusal::DamagedPolicy))
    }

    /// The first match in `range`. `scratch` is for this locator alone.
    pub(super) fn first(
        &self,
        text: &str,
        range: Range<usize>,
        scratch: &mut Option<Cache>,
    ) -> Option<Match> {
        let mut groups = self.0.create_captures();
        let input = Input::new(text).span(range).anchored(Anchored::Yes);
        self.0.search(scratch.get_or_insert_with(|| self.0.create_cache()), &input, &mut groups);
        let whole = groups.get_group(0)?.range();
        Some(Match { focus: groups.get_group(1).map_or(whole.clone(), |secret| secret.range()), whole })
    }
}
