//! Searches for texts on which two patterns, started at the same place, report different spans.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::alphabet::{Alphabet, Side};
use super::automaton::{Automaton, MATCH, Node, State};
use super::{Sample, Trail};

/// In states looked at.
const BUDGET: usize = 10_000_000;

#[derive(Default)]
pub(in crate::review) struct Disagreements {
    /// For each pattern, a text in which its span is not within the other's.
    pub beyond: [Option<Sample>; 2],
    /// A text on which both match, but differently.
    pub moved: Option<Sample>,
    /// Whether the search ended within its budget, so that what it did not find does not exist.
    pub is_complete: bool,
}

/// An offset in the text. Only the order of offsets matters, so they are renumbered after each character.
type Offset = u16;
const UNSET: Offset = 0;
const FIRST: Offset = 1;
const HERE: Offset = Offset::MAX;

/// Where the group `secret` starts and ends.
type Focus = [Offset; 2];

#[derive(Clone, PartialEq, Eq, Hash)]
struct Run {
    /// In order of preference.
    threads: Vec<(State, Focus)>,
    /// The start and end of the span found so far, and the end of its match.
    found: Option<[Offset; 3]>,
}

pub(super) fn search(automaton: &Automaton, alphabet: &Alphabet, starts: [State; 2]) -> Disagreements {
    let (mut trail, mut found, mut seen, mut work) =
        (Trail::default(), Disagreements::default(), HashSet::default(), 0);
    let runs = starts.map(|start| Run { threads: vec![(start, [UNSET; 2])], found: None });
    let contexts = alphabet.0.iter().map(|(side, symbols)| {
        (
            runs.clone(),
            *side,
            true,
            symbols.first().map_or(Trail::START, |symbol| trail.add(Trail::START, symbol.shown, None)),
        )
    });
    let mut pending: VecDeque<_> = contexts.collect();
    while let Some((runs, before, is_first, at)) = pending.pop_front() {
        for (after, symbols) in &alphabet.0 {
            let runs = runs
                .each_ref()
                .map(|run| run.advance(automaton, (before, *after), if is_first { FIRST } else { HERE }));
            let size = 8 + runs[0].threads.len() + runs[1].threads.len();
            work += size * (4 + symbols.len());
            if *after == Side::Edge {
                found.note(&runs, || trail.sample(at, automaton));
            }
            for symbol in symbols {
                let mut next = runs.each_ref().map(|run| run.read(automaton, &symbol.is_in));
                renumber(&mut next);
                if found.has_more_to_learn(&next) && seen.insert((next.clone(), *after)) {
                    work += 64 + 4 * size;
                    let mut read = runs
                        .iter()
                        .flat_map(|run| &run.threads)
                        .filter_map(|&(state, _)| automaton.reads(state));
                    let class = read.find(|&(class, _)| symbol.is_in[class]).map(|(class, _)| class);
                    pending.push_back((next, *after, false, trail.add(at, symbol.shown, class)));
                }
            }
        }
        if work > BUDGET {
            return found;
        }
    }
    Disagreements { is_complete: true, ..found }
}

impl Run {
    fn advance(&self, automaton: &Automaton, sides: (Side, Side), here: Offset) -> Self {
        let pass = |node: &Node, [start, _]: Focus| {
            if let Node::Open(..) = node { [here, UNSET] } else { [start, here] }
        };
        let mut threads = automaton.advance(self.threads.iter().copied(), sides, pass);
        let Some(best) = threads.iter().position(|&(state, _)| state == MATCH) else {
            return Self { threads, found: self.found };
        };
        let found = match threads[best].1 {
            [_, UNSET] => [FIRST, here, here],
            [start, end] => [start, end, here],
        };
        // A match beats every thread that is less preferred.
        threads.truncate(best);
        Self { threads, found: Some(found) }
    }

    fn read(&self, automaton: &Automaton, is_in: &[bool]) -> Self {
        let step = |&(state, focus): &(State, Focus)| {
            automaton.reads(state).filter(|&(class, _)| is_in[class]).map(|(_, next)| (next, focus))
        };
        Self { threads: self.threads.iter().filter_map(step).collect(), found: self.found }
    }

    fn offsets(&mut self) -> impl Iterator<Item = &mut Offset> {
        let all = self.threads.iter_mut().flat_map(|(_, focus)| focus).chain(self.found.iter_mut().flatten());
        all.filter(|offset| **offset > FIRST)
    }
}

fn renumber(runs: &mut [Run; 2]) {
    let mut used: Vec<_> = runs.iter_mut().flat_map(Run::offsets).map(|offset| *offset).collect();
    used.sort_unstable();
    used.dedup();
    for offset in runs.iter_mut().flat_map(Run::offsets) {
        *offset = FIRST + 1 + used.partition_point(|other| other < offset) as Offset;
    }
}

impl Disagreements {
    fn note(&mut self, runs: &[Run; 2], sample: impl Fn() -> Sample) {
        for (own, other) in [(0, 1), (1, 0)] {
            let Some([start, end, _]) = runs[own].found else { continue };
            if runs[other].found.is_none_or(|[from, to, _]| start < from || to < end) {
                self.beyond[own].get_or_insert_with(&sample);
            }
        }
        if runs[0].found.zip(runs[1].found).is_some_and(|(first, second)| first != second) {
            self.moved.get_or_insert_with(&sample);
        }
    }

    fn has_more_to_learn(&self, runs: &[Run; 2]) -> bool {
        let has_failed = |run: &Run| run.threads.is_empty() && run.found.is_none();
        let is_settled = |own: usize| has_failed(&runs[1 - own]) && self.beyond[own].is_some();
        runs[0] != runs[1] && !is_settled(0) && !is_settled(1)
    }
}
