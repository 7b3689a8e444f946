//! Runs a pattern on a short text, to see which of its groups a match goes through.

use std::collections::BTreeSet;
use std::ops::Range;

use regex_syntax::hir::Hir;

use super::alphabet::{Side, contains};
use super::automaton::{Automaton, MATCH, Node, State};

pub(in crate::review) struct Groups {
    automaton: Automaton,
    start: State,
}

/// Where a thread started, and the groups that it has entered.
type Way = (usize, Vec<u32>);

impl Groups {
    pub(in crate::review) fn new(pattern: &Hir) -> Self {
        let (automaton, [start]) = Automaton::new([pattern]);
        Self { automaton, start }
    }

    pub(in crate::review) fn first_match(&self, text: &str) -> Option<Range<usize>> {
        self.search(text, 0).map(|((start, _), end)| start..end)
    }

    /// The numbers of the groups that the matches in `text` go through.
    pub(in crate::review) fn passed(&self, text: &str) -> BTreeSet<u32> {
        let matches = std::iter::successors(self.search(text, 0), |&(_, end)| self.search(text, end));
        matches.flat_map(|((_, groups), _)| groups).collect()
    }

    /// The leftmost match from `from` on, and its end.
    fn search(&self, text: &str, from: usize) -> Option<(Way, usize)> {
        let pass = |node: &Node, mut way: Way| {
            way.1.extend(if let Node::Open(number, _) = node { Some(*number) } else { None });
            way
        };
        let (mut threads, mut best, mut before) = (Vec::new(), None, text[..from].chars().next_back());
        let chars = text[from..].char_indices().map(|(at, c)| (from + at, Some(c)));
        for (at, after) in chars.chain([(text.len(), None)]) {
            threads.extend(best.is_none().then_some((self.start, (at, Vec::new()))));
            let mut reached =
                self.automaton.advance(threads, (Side::of(before, true), Side::of(after, true)), pass);
            if let Some(first) = reached.iter().position(|(state, _)| *state == MATCH) {
                best = Some((reached.split_off(first).swap_remove(0).1, at));
            }
            let step = |(state, way)| {
                let (class, next) = self.automaton.reads(state)?;
                contains(&self.automaton.classes[class], after?).then_some((next, way))
            };
            (threads, before) = (reached.into_iter().filter_map(step).collect(), after);
            if threads.is_empty() && best.is_some() {
                break;
            }
        }
        best
    }
}
