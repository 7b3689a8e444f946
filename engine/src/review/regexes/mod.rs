//! What can be proved about regexes, by searching their automata.

mod alphabet;
mod automaton;
mod groups;
mod inclusion;
mod spans;

use std::collections::{BTreeSet, VecDeque};

use regex_syntax::hir::Hir;

use self::alphabet::{Alphabet, contains};
use self::automaton::Automaton;
pub(super) use self::groups::Groups;
pub(super) use self::inclusion::Inclusion;

/// Whether `wide` matches in every text in which `narrow` does.
pub(super) fn inclusion(narrow: &Hir, wide: &Hir, is_normalised: bool) -> Inclusion {
    let (automaton, starts) = Automaton::new([narrow, wide]);
    inclusion::search(&automaton, &Alphabet::new(&automaton, is_normalised), starts)
}

/// More texts like `first`, which `narrow` matches and `wide` does not. Each does without some characters of those before.
pub(super) fn others(
    narrow: &Hir,
    wide: &Hir,
    is_normalised: bool,
    first: &Sample,
) -> impl Iterator<Item = Sample> {
    const MOST_SEARCHES: usize = 16;
    let (automaton, starts) = Automaton::new([narrow, wide]);
    let without_each = |sample: &Sample, banned: &[char]| {
        let chars: BTreeSet<_> = sample.plain().chars().collect();
        let (signs, letters): (Vec<_>, Vec<_>) = chars.into_iter().partition(|c| !c.is_alphanumeric());
        signs
            .into_iter()
            .chain(letters.into_iter().rev().take(2))
            .map(|c| [banned, &[c]].concat())
            .collect::<Vec<_>>()
    };
    let signs = (' '..='~').filter(|c| !c.is_alphanumeric()).collect();
    let mut pending: VecDeque<_> = std::iter::once(signs).chain(without_each(first, &[])).collect();
    let mut seen = BTreeSet::from([first.plain()]);
    (0..MOST_SEARCHES).filter_map(move |_| {
        let (banned, mut alphabet) = (pending.pop_front()?, Alphabet::new(&automaton, is_normalised));
        alphabet
            .0
            .iter_mut()
            .for_each(|(_, symbols)| symbols.retain(|symbol| !banned.contains(&symbol.shown)));
        match inclusion::search(&automaton, &alphabet, starts) {
            Inclusion::Refuted(sample) if seen.insert(sample.plain()) => {
                pending.extend(without_each(&sample, &banned));
                Some(sample)
            }
            _ => None,
        }
    })
}

/// Whether the spans of `wide` take in all those of `narrow`, or with `is_exact` have each as it is.
pub(super) fn span_inclusion(narrow: &Hir, wide: &Hir, is_normalised: bool, is_exact: bool) -> Inclusion {
    let (automaton, starts) = Automaton::new([narrow, wide]);
    spans::search(&automaton, &Alphabet::new(&automaton, is_normalised), starts, is_exact)
}

/// A short text. Each character comes with the letters and digits that its part of the pattern also takes.
#[derive(Clone)]
pub(super) struct Sample(Vec<(char, Vec<char>)>);

impl Sample {
    pub(super) fn plain(&self) -> String {
        self.0.iter().map(|(c, _)| c).collect()
    }

    /// The same way through the pattern in other characters, for conditions that want a match to look random.
    pub(super) fn varied(&self, random: &mut fastrand::Rng) -> String {
        self.0.iter().map(|(c, others)| random.choice(others).unwrap_or(c)).collect()
    }
}

/// How a search got to each of its points: the point before, a character, and the class that read it.
#[derive(Default)]
struct Trail(Vec<(usize, char, Option<usize>)>);

impl Trail {
    const START: usize = usize::MAX;

    fn add(&mut self, before: usize, c: char, class: Option<usize>) -> usize {
        self.0.push((before, c, class));
        self.0.len() - 1
    }

    fn sample(&self, point: usize, automaton: &Automaton) -> Sample {
        /// A class with no more letters than this spells a word, in either case.
        const SPELLING: usize = 4;
        let steps = std::iter::successors(self.0.get(point), |(before, ..)| self.0.get(*before));
        let with_others = |&(_, c, class): &(usize, char, Option<usize>)| {
            let fits = |other: &char| {
                other.is_ascii_alphanumeric()
                    && class.is_some_and(|class| contains(&automaton.classes[class], *other))
            };
            let others: Vec<_> = ('0'..='z').filter(fits).collect();
            (c, if others.len() > SPELLING { others } else { Vec::new() })
        };
        let mut steps: Vec<_> = steps.map(with_others).collect();
        steps.reverse();
        Sample(steps)
    }
}
