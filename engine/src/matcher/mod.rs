//! Every pattern of a policy as one multi-pattern set. Its results are those of a loop over the regex crate.
//!
//! When a policy is compiled:
//!
//! 1. `required` works out each pattern's [`need`]: a tree of the literals that any match must hold, each with how far
//!    from the match's start it can stand (`reach`).
//! 2. The literals of all the patterns for one kind of event go into one `index`. A second leaves out the rules that the
//!    default profile has off.
//! 3. `assembler` turns each pattern into [`code`], an NFA that is read in place.
//!
//! When a text is judged:
//!
//! 1. [`Searcher::sift`] folds it to one case and spacing (`fold`), and finds all literals in one pass. `hits` then
//!    narrows each pattern down to its *windows*, the few stretches where a match could start. Most have none.
//! 2. When a condition asks for a pattern, [`Searcher::find`] runs its code from those starts (`backtrack`).
//!
//! `partial` serves streams, which must also know what could still become a match. `skim` spares it most of a long text.

mod analysis;
mod assembler;
mod backtrack;
pub(crate) mod bare;
mod coarse;
mod code;
mod fold;
mod hits;
mod index;
mod lazy_dfa;
mod long_run;
mod need;
pub(crate) mod partial;
mod prefilter;
mod prefixes;
mod reach;
mod required;
mod searcher;
mod skim;
mod stored;
mod tables;

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use regex_syntax::hir::Hir;

pub(crate) use self::analysis::Analysed;
use self::code::Code;
use self::partial::PartialSet;
pub(crate) use self::reach::SPACES;
pub(crate) use self::searcher::{Match, Searcher};
use self::stored::Stored;
pub(crate) use self::stored::{Packed, ranges as class_ranges};
use self::tables::Entry;
pub(crate) use self::tables::{Demands, Tables};
use crate::archive::Archive;
use crate::limits::Refusal;

pub(crate) type PatternId = usize;

/// The work that one event may cause, where reading one byte or taking one step of a pattern is 1.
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
    /// One for each profile that has had a stream.
    partial_sets: Mutex<Vec<Arc<PartialSet>>>,
}

impl Matcher {
    pub(crate) fn new(tables: Tables, archive: Archive) -> Self {
        Self { tables, archive, partial_sets: Mutex::default() }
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

    fn code(&self, pattern: PatternId) -> Result<Code<'_>, Refusal> {
        self.archive.bytes(&self.entry(pattern)?.code).map(Code::new)
    }

    fn stored(&self, pattern: PatternId) -> Result<Stored, Refusal> {
        self.archive.get(&self.entry(pattern)?.regex)
    }

    fn entry(&self, pattern: PatternId) -> Result<&Entry, Refusal> {
        self.tables.patterns.get(pattern).ok_or(Refusal::DamagedPolicy)
    }
}
