//! Searches for a text that one pattern matches somewhere and another matches nowhere.
//!
//! It follows one path through the first pattern, with every state that the second could be in. Of two ways
//! to the same point, the one that leaves the second pattern fewer states is all that needs following.

use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::HashMap;

use super::alphabet::{Alphabet, Side, Symbol};
use super::automaton::{Automaton, MATCH, State};
use super::{Sample, Trail};

/// The first pattern has not started yet.
const WAITING: State = State::MAX;
/// In states looked at. This much takes about a second.
const BUDGET: usize = 60_000_000;

pub(in crate::review) enum Inclusion {
    Proved,
    Refuted(Sample),
    OverBudget,
}

struct Point {
    own: State,
    before: Side,
    /// In order.
    others: Rc<[State]>,
    trail: usize,
}

struct Search<'a> {
    automaton: &'a Automaton,
    starts: [State; 2],
    /// Where the second pattern gets to if it starts at a character, by that and the side before it.
    openings: HashMap<(Side, char), Vec<State>>,
    smallest: HashMap<(State, Side), Vec<Rc<[State]>>>,
    pending: VecDeque<Point>,
    trail: Trail,
    work: usize,
}

pub(super) fn search(automaton: &Automaton, alphabet: &Alphabet, starts: [State; 2]) -> Inclusion {
    let first = Point { own: WAITING, before: Side::Edge, others: Rc::default(), trail: Trail::START };
    let (openings, smallest, trail) = Default::default();
    let mut search =
        Search { automaton, starts, openings, smallest, pending: [first].into(), trail, work: 0 };
    while let Some(point) = search.pending.pop_front() {
        if search.work > BUDGET {
            return Inclusion::OverBudget;
        }
        let known = search.smallest.get(&(point.own, point.before));
        if known.is_some_and(|sets| !sets.iter().any(|set| Rc::ptr_eq(set, &point.others))) {
            continue;
        }
        if alphabet.0.iter().any(|(after, symbols)| search.extend(&point, *after, symbols)) {
            return Inclusion::Refuted(search.trail.sample(point.trail, automaton));
        }
    }
    Inclusion::Proved
}

impl Search<'_> {
    fn advance(&mut self, states: &[State], sides: (Side, Side)) -> Vec<State> {
        let reached = self.automaton.advance(states.iter().map(|&state| (state, ())), sides, |_, ()| ());
        self.work += 8 + 4 * reached.len();
        reached.into_iter().map(|(state, ())| state).collect()
    }

    fn after(&self, states: &[State], symbol: &Symbol) -> impl Iterator<Item = (usize, State)> {
        states
            .iter()
            .filter_map(|&state| self.automaton.reads(state))
            .filter(|&(class, _)| symbol.is_in[class])
    }

    /// Queues the points after each of `symbols`. Returns whether the text can end here and be the one sought.
    fn extend(&mut self, point: &Point, after: Side, symbols: &[Symbol]) -> bool {
        let sides = (point.before, after);
        let own = self.advance(&[if point.own == WAITING { self.starts[0] } else { point.own }], sides);
        let others = self.advance(&point.others, sides);
        if others.contains(&MATCH) {
            return false;
        }
        let has_matched = own.contains(&MATCH);
        for symbol in symbols {
            self.work += own.len();
            let mut steps: Vec<_> =
                self.after(&own, symbol).map(|(class, next)| (Some(class), next)).collect();
            steps.extend(has_matched.then_some((None, MATCH)));
            steps.extend((point.own == WAITING).then_some((None, WAITING)));
            if steps.is_empty() {
                continue;
            }
            let others = self.others_after(&others, sides, symbol);
            // From a state that both are in, the second pattern matches whatever the first does.
            for (class, own) in steps.into_iter().filter(|(_, own)| others.binary_search(own).is_err()) {
                if self.is_new(own, after, &others) {
                    let trail = self.trail.add(point.trail, symbol.shown, class);
                    self.pending.push_back(Point { own, before: after, others: others.clone(), trail });
                }
            }
        }
        has_matched && after == Side::Edge
    }

    fn others_after(&mut self, states: &[State], sides: (Side, Side), symbol: &Symbol) -> Rc<[State]> {
        let key = (sides.0, symbol.shown);
        if !self.openings.contains_key(&key) {
            let first = self.advance(&[self.starts[1]], sides);
            let opened = self.after(&first, symbol).map(|(_, next)| next).collect();
            self.openings.insert(key, opened);
        }
        let opened = self.openings.get(&key).into_iter().flatten().copied();
        let mut all: Vec<_> = self.after(states, symbol).map(|(_, next)| next).chain(opened).collect();
        all.sort_unstable();
        all.dedup();
        self.work += 8 + states.len() + 2 * all.len();
        all.into()
    }

    fn is_new(&mut self, own: State, before: Side, others: &Rc<[State]>) -> bool {
        let is_within = |small: &[State], large: &[State]| {
            small.len() <= large.len() && small.iter().all(|state| large.binary_search(state).is_ok())
        };
        let known = self.smallest.entry((own, before)).or_default();
        self.work += 4 + 2 * known.len();
        if known.iter().any(|set| is_within(set, others)) {
            return false;
        }
        known.retain(|set| !is_within(others, set));
        known.push(others.clone());
        self.work += 64;
        true
    }
}
