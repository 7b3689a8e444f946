//! Every pattern of a policy as one multi-pattern set, behind a required-literal prefilter.
//!
//! 1. [`Matcher::sift`] folds a text and finds all literals in one pass. Each pattern's tree of
//!    required literals then gives the few windows in which it could match.
//! 2. [`Matcher::find`] runs the set on one window, for one pattern, when a condition asks.
//! 3. Only after a match is an engine built that can say where it starts.

mod bare;
mod build;
mod fold;
mod hits;
mod index;
mod locator;
mod nfa;
mod prefixes;
mod reach;
mod recent;
mod required;
mod set;
mod stored;

use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use regex_automata::nfa::thompson::NFA;
use regex_syntax::hir::Hir;

pub(crate) use self::build::{Analysed, Tables};
use self::fold::Folded;
use self::hits::{Hits, Sightings};
use self::locator::Locator;
use self::nfa::Purpose;
use self::reach::Reach;
use self::recent::Recent;
use self::required::Need;
use self::set::Set;
use self::stored::Stored;
pub(crate) use self::stored::ranges as class_ranges;
use crate::archive::Archive;
use crate::limits::Refusal;

pub(crate) type PatternId = usize;

/// Building the whole set takes longer than judging a hundred events. Until a process has run this
/// many searches, it builds a set for each candidate alone.
const SEARCHES_BEFORE_WHOLE_SET: usize = 256;

/// The work that one event may cause, in bytes read by an automaton.
pub(crate) struct Budget(Cell<usize>);

impl Budget {
    const BASE: usize = 8 << 20;
    const PER_BYTE: usize = 256;
    /// For looking at one command, path or URL.
    pub(crate) const PER_ITEM: usize = 4;
    const PER_MATCH: usize = 128;

    pub(crate) fn for_input(bytes: usize) -> Self {
        Self(Cell::new(Self::BASE + Self::PER_BYTE * bytes))
    }

    pub(crate) fn spend(&self, work: usize) -> Result<(), Refusal> {
        self.0.set(self.0.get().checked_sub(work).ok_or(Refusal::MatchingBudget)?);
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Match {
    pub whole: Range<usize>,
    /// The group named `secret`, or else the whole.
    pub focus: Range<usize>,
}

/// What the literal pass learnt about a text.
#[derive(Default)]
pub(crate) struct Sifted {
    /// In order of pattern, then of position.
    pub windows: Vec<(PatternId, Range<usize>)>,
    /// Stretches that hold one of the policy's words in rot13.
    pub rotated: Vec<Range<usize>>,
    /// Stretches that hold one of the policy's words backwards.
    pub reversed: Vec<Range<usize>>,
}

pub(crate) struct Matcher {
    pub tables: Tables,
    archive: Archive,
    searches: AtomicUsize,
    whole_set: OnceLock<Result<Set, Refusal>>,
    single_sets: Recent<Set>,
    locators: Recent<Locator>,
}

impl Matcher {
    pub(crate) fn new(tables: Tables, archive: Archive) -> Self {
        Self {
            single_sets: Recent::new(),
            locators: Recent::new(),
            whole_set: OnceLock::new(),
            searches: AtomicUsize::new(0),
            tables,
            archive,
        }
    }

    pub(crate) fn sift(&self, text: &str) -> Result<Sifted, Refusal> {
        let mut folded = Folded::new(text, index::PADDING);
        folded.units.extend([0; index::PADDING]);
        let mut sightings = Sightings::new(&folded, self.tables.sets as usize);
        self.tables.index.search(&self.archive, &folded.units, |set, word| sightings.add(set, word))?;
        let hits = Hits::new(&folded, sightings);
        let mut windows = Vec::new();
        for &pattern in &self.tables.sifted {
            let entry = self.tables.patterns.get(pattern).ok_or(Refusal::DamagedPolicy)?;
            windows
                .extend(hits.windows(&entry.need, entry.reach).into_iter().map(|window| (pattern, window)));
        }
        let cue = |from_end| {
            let set = self.tables.sets.saturating_sub(from_end);
            hits.windows(&Need::OneOf(set), Reach { words: None, lines: Some(0), length: None })
        };
        Ok(Sifted { windows, rotated: cue(2), reversed: cue(1) })
    }

    /// The matches of one pattern in a text that is not worth sifting for all the others.
    pub(crate) fn find_all(
        &self,
        pattern: PatternId,
        text: &str,
        budget: &Budget,
    ) -> Result<Vec<Match>, Refusal> {
        let holds = |blocks: u64| {
            !text.is_ascii() && text.chars().any(|c| !c.is_ascii() && fold::block_bit(c) & blocks != 0)
        };
        match self.tables.patterns.get(pattern).map(|entry| &entry.need) {
            Some(&Need::Blocks(blocks)) if !holds(blocks) => Ok(Vec::new()),
            _ => self.find(pattern, text, 0..text.len(), budget),
        }
    }

    /// The matches of one pattern inside `window`, which still sees the text around it.
    pub(crate) fn find(
        &self,
        pattern: PatternId,
        text: &str,
        window: Range<usize>,
        budget: &Budget,
    ) -> Result<Vec<Match>, Refusal> {
        let entry = self.tables.patterns.get(pattern).ok_or(Refusal::DamagedPolicy)?;
        let mut matches = Vec::new();
        let mut from = window.start;
        while let Some(end) = self.first_end(pattern, text, from..window.end, budget)? {
            // An approximate end proves only that the window is worth reading.
            let range = if entry.approximate {
                from..window.end
            } else {
                from + entry.reach.earliest_start(&text[from..end])..end
            };
            budget.spend(Budget::PER_MATCH + range.len())?;
            let locator =
                self.locators.get(pattern, || self.engine(pattern, Purpose::Locating, Locator::new))?;
            let Some(found) = locator.first(text, range) else { break };
            from = found.whole.end;
            matches.push(found);
        }
        Ok(matches)
    }

    /// Whether a pattern matches anywhere in a short text.
    pub(crate) fn is_match(&self, pattern: PatternId, text: &str, budget: &Budget) -> Result<bool, Refusal> {
        match self.tables.patterns.get(pattern) {
            Some(entry) if !entry.approximate => {
                Ok(self.first_end(pattern, text, 0..text.len(), budget)?.is_some())
            }
            _ => Ok(!self.find_all(pattern, text, budget)?.is_empty()),
        }
    }

    fn first_end(
        &self,
        pattern: PatternId,
        text: &str,
        range: Range<usize>,
        budget: &Budget,
    ) -> Result<Option<usize>, Refusal> {
        match self.whole_set() {
            Some(whole) => whole?.first_end(pattern, text, range, budget),
            None => {
                let single =
                    self.single_sets.get(pattern, || self.engine(pattern, Purpose::Deciding, Set::new))?;
                single.first_end(0, text, range, budget)
            }
        }
    }

    /// The set of all patterns, once the process has searched often enough to be worth building it for.
    fn whole_set(&self) -> Option<Result<&Set, Refusal>> {
        if self.whole_set.get().is_none()
            && self.searches.fetch_add(1, Ordering::Relaxed) < SEARCHES_BEFORE_WHOLE_SET
        {
            return None;
        }
        let set = self.whole_set.get_or_init(|| {
            self.single_sets.clear();
            Set::new(nfa::build(
                (0..self.tables.patterns.len()).map(|pattern| self.stored(pattern)),
                Purpose::Deciding,
            )?)
        });
        Some(set.as_ref().map_err(|&refusal| refusal))
    }

    /// An engine for one pattern, and its number of states.
    fn engine<T>(
        &self,
        pattern: PatternId,
        purpose: Purpose,
        new: fn(NFA) -> Result<T, Refusal>,
    ) -> Result<(T, usize), Refusal> {
        let nfa = nfa::build(std::iter::once(self.stored(pattern)), purpose)?;
        let states = nfa.states().len();
        Ok((new(nfa)?, states))
    }

    pub(crate) fn regex(&self, pattern: PatternId) -> Result<Hir, Refusal> {
        self.stored(pattern).map(Stored::restore)
    }

    /// The same for equal patterns, in any policy.
    pub(crate) fn stored_bytes(&self, pattern: PatternId) -> Result<&[u8], Refusal> {
        self.archive.bytes(&self.tables.patterns.get(pattern).ok_or(Refusal::DamagedPolicy)?.regex)
    }

    fn stored(&self, pattern: PatternId) -> Result<Stored, Refusal> {
        self.archive.get(&self.tables.patterns.get(pattern).ok_or(Refusal::DamagedPolicy)?.regex)
    }
}
