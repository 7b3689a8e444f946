//! Searches for a text in which a span of one pattern is lost to another that matches wherever it does.
//!
//! That can happen in two ways. Started at the same place, the wide pattern may report another span. Or it may have a
//! match of its own that starts earlier and runs into the narrow one's, as `a[ab]` does with the `ab` of `aab`.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::alphabet::{Alphabet, Side};
use super::automaton::{Automaton, MATCH, Node, State};
use super::{Inclusion, Trail};

/// In states looked at.
const BUDGET: usize = 10_000_000;

/// An offset in the text. Only the order of offsets matters, so they are renumbered after each character.
type Offset = u16;
const UNSET: Offset = 0;
const FIRST: Offset = 1;
const HERE: Offset = Offset::MAX;

/// Where the group `secret` starts and ends.
type Focus = [Offset; 2];

/// One pattern, started at one place.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Run {
    start: Offset,
    /// In order of preference.
    threads: Vec<(State, Focus)>,
    /// The start and end of the span found so far, and the end of its match.
    found: Option<[Offset; 3]>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Runs {
    narrow: Run,
    wide: Run,
    /// The narrow pattern again, started inside what the wide one is reading.
    later: Option<Run>,
}

struct Search<'a> {
    automaton: &'a Automaton,
    alphabet: &'a Alphabet,
    starts: [State; 2],
    /// Whether a span counts as lost even if a longer one takes it in.
    is_exact: bool,
    /// Whether the patterns have been seen to differ at one start. Until they do, no match can run into another.
    has_parted: bool,
}

/// `starts` are those of the narrow pattern and the wide one. A text that refutes is a candidate, to be tried on both.
pub(super) fn search(
    automaton: &Automaton,
    alphabet: &Alphabet,
    starts: [State; 2],
    is_exact: bool,
) -> Inclusion {
    let mut search = Search { automaton, alphabet, starts, is_exact, has_parted: false };
    match search.explore(false) {
        Inclusion::Proved if search.has_parted => search.explore(true),
        outcome => outcome,
    }
}

impl Search<'_> {
    fn explore(&mut self, starts_later: bool) -> Inclusion {
        let Self { automaton, alphabet, starts, .. } = *self;
        let (mut trail, mut seen, mut work) = (Trail::default(), HashSet::default(), 0);
        let [narrow, wide] = starts.map(|state| Run::new(state, FIRST));
        let first = Runs { narrow, wide, later: None };
        let mut pending = VecDeque::from_iter(alphabet.0.iter().map(|(side, symbols)| {
            let at =
                symbols.first().map_or(Trail::START, |symbol| trail.add(Trail::START, symbol.shown, None));
            (first.clone(), *side, FIRST, at)
        }));
        while let Some((runs, before, here, at)) = pending.pop_front() {
            let may_fork = starts_later && here == HERE && runs.later.is_none();
            let forked = may_fork.then(|| Runs { later: Some(Run::new(starts[0], HERE)), ..runs.clone() });
            for (runs, (after, symbols)) in
                [runs].iter().chain(&forked).flat_map(|runs| alphabet.0.iter().map(move |side| (runs, side)))
            {
                let runs = runs.map(|run| run.advance(automaton, (before, *after), here));
                let size = 8 + runs.each().map(|run| run.threads.len()).sum::<usize>();
                work += size * (4 + symbols.len());
                if *after == Side::Edge {
                    self.has_parted |= runs.narrow.found != runs.wide.found;
                    if runs.shows_loss(self.is_exact) {
                        return Inclusion::Refuted(trail.sample(at, automaton));
                    }
                }
                for symbol in symbols {
                    let next = runs.map(|run| run.read(automaton, &symbol.is_in)).renumbered();
                    if next.is_open() && seen.insert((next.clone(), *after)) {
                        work += 64 + 4 * size;
                        let read = runs.each().flat_map(|run| &run.threads);
                        let mut classes = read.filter_map(|&(state, _)| Some(automaton.reads(state)?.0));
                        let class = classes.find(|&class| symbol.is_in[class]);
                        pending.push_back((next, *after, HERE, trail.add(at, symbol.shown, class)));
                    }
                }
            }
            if work > BUDGET {
                return Inclusion::OverBudget;
            }
        }
        Inclusion::Proved
    }
}

impl Runs {
    fn each(&self) -> impl Iterator<Item = &Run> {
        [&self.narrow, &self.wide].into_iter().chain(&self.later)
    }

    fn map(&self, step: impl Fn(&Run) -> Run) -> Self {
        Self { narrow: step(&self.narrow), wide: step(&self.wide), later: self.later.as_ref().map(&step) }
    }

    fn offsets(&mut self) -> impl Iterator<Item = &mut Offset> {
        [&mut self.narrow, &mut self.wide].into_iter().chain(&mut self.later).flat_map(Run::offsets)
    }

    fn renumbered(mut self) -> Self {
        let mut used = Vec::from_iter(self.offsets().map(|offset| *offset));
        used.sort_unstable();
        used.dedup();
        for offset in self.offsets() {
            *offset = FIRST + 1 + used.partition_point(|other| other < offset) as Offset;
        }
        self
    }

    /// Whether the text, if it ends here, has a match of the narrow pattern that the wide one's does not stand in for.
    fn shows_loss(&self, is_exact: bool) -> bool {
        let own = match &self.later {
            None => self.narrow.found,
            // The narrow pattern has finished with what came before, and the wide one has not.
            Some(later) => later.found.filter(|_| {
                let has_ended = |run: &Run| run.found.is_none_or(|[.., end]| end <= later.start);
                has_ended(&self.narrow) && !has_ended(&self.wide)
            }),
        };
        let Some([start, end, last]) = own else { return false };
        // A match that ends sooner leaves the two searches out of step, after which anything could be lost.
        self.wide.found.is_none_or(|[from, to, wide_last]| {
            start < from
                || to < end
                || wide_last < last
                || is_exact && (self.later.is_some() || own != self.wide.found)
        })
    }

    /// Whether more text could still show a loss.
    fn is_open(&self) -> bool {
        let is_over = |later: &Run| {
            let can_reach =
                !self.wide.threads.is_empty() || self.wide.found.is_some_and(|[.., end]| end > later.start);
            later.has_failed() || !can_reach || self.narrow.found.is_some_and(|[.., end]| end > later.start)
        };
        self.narrow != self.wide && !self.later.as_ref().is_some_and(is_over)
    }
}

impl Run {
    fn new(state: State, start: Offset) -> Self {
        Self { start, threads: vec![(state, [UNSET; 2])], found: None }
    }

    fn has_failed(&self) -> bool {
        self.threads.is_empty() && self.found.is_none()
    }

    fn advance(&self, automaton: &Automaton, sides: (Side, Side), here: Offset) -> Self {
        let pass = |node: &Node, [start, _]: Focus| {
            if let Node::Open(..) = node { [here, UNSET] } else { [start, here] }
        };
        let mut threads = automaton.advance(self.threads.iter().copied(), sides, pass);
        let Some(best) = threads.iter().position(|&(state, _)| state == MATCH) else {
            return Self { threads, ..*self };
        };
        let found = match threads[best].1 {
            [_, UNSET] => [self.start, here, here],
            [start, end] => [start, end, here],
        };
        // A match beats every thread that is less preferred.
        threads.truncate(best);
        Self { start: self.start, threads, found: Some(found) }
    }

    fn read(&self, automaton: &Automaton, is_in: &[bool]) -> Self {
        let step = |&(state, focus): &(State, Focus)| {
            automaton.reads(state).filter(|&(class, _)| is_in[class]).map(|(_, next)| (next, focus))
        };
        Self { threads: self.threads.iter().filter_map(step).collect(), ..*self }
    }

    fn offsets(&mut self) -> impl Iterator<Item = &mut Offset> {
        let all = self.threads.iter_mut().flat_map(|(_, focus)| focus).chain(self.found.iter_mut().flatten());
        all.chain([&mut self.start]).filter(|offset| **offset > FIRST)
    }
}
