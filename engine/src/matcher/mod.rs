//! Every pattern of a policy as one multi-pattern set, behind a required-literal prefilter.
//!
//! 1. [`Searcher::sift`] folds a text and finds all literals in one pass. Each pattern's tree of
//!    required literals then gives the few windows in which it could match.
//! 2. [`Searcher::find`] runs the set on those windows, for one pattern, when a condition asks.
//! 3. Only after a match is an engine run that can say where it starts.
//!
//! An event pays only for the patterns that rules on its kind can ask for.

mod analysis;
pub(crate) mod bare;
mod coarse;
mod engines;
mod fold;
mod hits;
mod index;
mod locator;
mod nfa;
pub(crate) mod partial;
mod prefilter;
mod prefixes;
mod reach;
mod recent;
mod required;
mod searcher;
mod set;
mod stored;
mod tables;

use std::cell::Cell;

use regex_syntax::hir::Hir;

pub(crate) use self::analysis::Analysed;
use self::engines::Engines;
pub(crate) use self::reach::SPACES;
pub(crate) use self::searcher::{Match, Searcher};
use self::stored::Stored;
pub(crate) use self::stored::{Packed, ranges as class_ranges};
use self::tables::Entry;
pub(crate) use self::tables::{Demand, Tables};
use crate::archive::Archive;
use crate::limits::Refusal;

pub(crate) type PatternId = usize;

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

pub(crate) struct Matcher {
    pub tables: Tables,
    archive: Archive,
    engines: Engines,
}

impl Matcher {
    pub(crate) fn new(tables: Tables, archive: Archive) -> Self {
        Self { tables, archive, engines: Engines::default() }
    }

    /// Packs often spell one pattern twice. A [`Searcher`] knows both by the first one's number.
    pub(crate) fn first_twin(&self, pattern: PatternId) -> PatternId {
        self.entry(pattern).map_or(pattern, |entry| entry.first_twin)
    }

    pub(crate) fn regex(&self, pattern: PatternId) -> Result<Hir, Refusal> {
        self.stored(pattern).map(Stored::restore)
    }

    /// The same for equal patterns, in any policy.
    pub(crate) fn stored_bytes(&self, pattern: PatternId) -> Result<&[u8], Refusal> {
        self.archive.bytes(&self.entry(pattern)?.regex)
    }

    fn stored(&self, pattern: PatternId) -> Result<Stored, Refusal> {
        self.archive.get(&self.entry(pattern)?.regex)
    }

    fn entry(&self, pattern: PatternId) -> Result<&Entry, Refusal> {
        self.tables.patterns.get(pattern).ok_or(Refusal::DamagedPolicy)
    }
}
