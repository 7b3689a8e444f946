//! Tells how much of a long text a stream can pass over, at a small part of the cost of a `partial` scan.
//!
//! It reads the text backwards with the partial set's own automaton, reversed. One run is then enough, since it can begin
//! in every state at once. Wherever it reaches the start state, a match that is under way at the end could have begun.

use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{Builder, NFA, State, Transition};
use regex_automata::util::primitives::StateID;
use regex_automata::util::start;
use regex_automata::{Anchored, PatternID};

use super::coarse;
use super::lazy_dfa::LazyDfa;
use super::partial::MARK;

/// Read first, it says that more text follows. No character has this symbol.
const GOES_ON: u8 = 0xfe;

pub(super) struct Skimmer(LazyDfa);

impl Skimmer {
    /// `is_wanted` picks the patterns whose matches count wherever they end.
    pub(super) fn new(forward: &NFA, is_wanted: impl Fn(PatternID) -> bool) -> Option<Self> {
        LazyDfa::new(reversed(forward, is_wanted)?).map(Self)
    }

    /// Where the first wanted match starts or, if the text `goes_on`, the first that reaches its end. With neither, that
    /// is the text's length. `None` means that the text is too much for the automaton.
    pub(super) fn first_start(&self, text: &str, goes_on: bool) -> Option<usize> {
        self.0.with_cache(|dfa, cache| {
            let first = Self::read(dfa, cache, text, goes_on);
            if first.is_none() {
                cache.reset(dfa);
            }
            first
        })
    }

    fn read(dfa: &DFA, cache: &mut Cache, text: &str, goes_on: bool) -> Option<usize> {
        let mut state = dfa.start_state(cache, &start::Config::new().anchored(Anchored::Yes)).ok()?;
        if goes_on {
            state = dfa.next_state(cache, state, GOES_ON).ok()?;
        }
        let mut first = text.len();
        for (at, c) in text.char_indices().rev() {
            state = dfa.next_state(cache, state, coarse::symbol(c)).ok()?;
            // The DFA tells of a match one step late.
            if state.is_match() {
                first = at + c.len_utf8();
            }
        }
        Some(if dfa.next_eoi_state(cache, state).ok()?.is_match() { 0 } else { first })
    }
}

/// Each state of `forward` keeps its number, and becomes a choice of the ways that lead to it.
fn reversed(forward: &NFA, is_wanted: impl Fn(PatternID) -> bool) -> Option<NFA> {
    let mut nfa = Builder::new();
    nfa.start_pattern().ok()?;
    let states =
        forward.states().iter().map(|_| nfa.add_union(Vec::new()).ok()).collect::<Option<Vec<_>>>()?;
    let (start, anywhere) = (nfa.add_union(Vec::new()).ok()?, nfa.add_union(states.clone()).ok()?);
    for (&from, state) in states.iter().zip(forward.states()) {
        match state {
            State::ByteRange { trans } => add_back(&mut nfa, from, &[*trans])?,
            State::Sparse(sparse) => add_back(&mut nfa, from, &sparse.transitions)?,
            State::Union { alternates } => alternates.iter().try_for_each(|&to| nfa.patch(to, from).ok())?,
            &State::BinaryUnion { alt1, alt2 } => nfa.patch(alt1, from).and(nfa.patch(alt2, from)).ok()?,
            &State::Match { pattern_id } if is_wanted(pattern_id) => nfa.patch(start, from).ok()?,
            State::Match { .. } | State::Fail => {}
            // Widened patterns have no boundaries or groups, and the compiler makes no dense states.
            State::Look { .. } | State::Capture { .. } | State::Dense(_) => return None,
        }
    }
    add_back(&mut nfa, anywhere, &[Transition { start: GOES_ON, end: GOES_ON, next: start }])?;
    // A wanted match can end at any place, so the start state lives through every symbol.
    add_back(&mut nfa, start, &[Transition { start: 0, end: GOES_ON, next: start }])?;
    let found = nfa.add_match().ok()?;
    nfa.patch(forward.start_anchored(), found).ok()?;
    nfa.finish_pattern(start).ok()?;
    nfa.build(start, start).ok()
}

/// Adds the way back along each of the `transitions` that leave `from`. Marks are not in the text, so they take no step.
fn add_back(nfa: &mut Builder, from: StateID, transitions: &[Transition]) -> Option<()> {
    for same in transitions.chunk_by(|one, other| one.next == other.next) {
        let back = match same {
            [Transition { start: MARK, .. }] => from,
            _ => nfa.add_sparse(same.iter().map(|&it| Transition { next: from, ..it }).collect()).ok()?,
        };
        nfa.patch(same[0].next, back).ok()?;
    }
    Some(())
}
