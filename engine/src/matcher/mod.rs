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
mod nfa;
mod reach;
mod required;
mod set;
mod stored;

use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use regex_automata::{Input, meta};

pub(crate) use self::build::{Analysed, Tables};
use self::fold::Folded;
use self::hits::Hits;
use self::reach::Reach;
use self::required::Need;
use self::set::Set;
use self::stored::Stored;
use crate::archive::Archive;
use crate::limits::Refusal;

pub(crate) type PatternId = usize;

/// Building the whole set takes longer than judging a hundred events. Until a process has run this
/// many searches, it builds a set for each candidate alone.
const SEARCHES_BEFORE_WHOLE_SET: usize = 256;

/// A locator reads only text that is known to match, so it needs few states.
const LOCATOR_CACHE_BYTES: usize = 512 << 10;

/// The work that one event may cause, in bytes read by an automaton.
pub(crate) struct Budget(Cell<usize>);

impl Budget {
    const BASE: usize = 8 << 20;
    const PER_BYTE: usize = 256;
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

type Lazy<T> = OnceLock<Result<Box<T>, Refusal>>;

pub(crate) struct Matcher {
    pub tables: Tables,
    archive: Archive,
    searches: AtomicUsize,
    whole_set: Lazy<Set>,
    single_sets: Vec<Lazy<Set>>,
    locators: Vec<Lazy<meta::Regex>>,
}

impl Matcher {
    pub(crate) fn new(tables: Tables, archive: Archive) -> Self {
        Self {
            single_sets: tables.patterns.iter().map(|_| Lazy::new()).collect(),
            locators: tables.patterns.iter().map(|_| Lazy::new()).collect(),
            whole_set: Lazy::new(),
            searches: AtomicUsize::new(0),
            tables,
            archive,
        }
    }

    pub(crate) fn sift(&self, text: &str) -> Result<Sifted, Refusal> {
        let mut folded = Folded::new(text, index::PADDING);
        folded.units.extend([0; index::PADDING]);
        let mut hits = Hits::new(&folded, self.tables.sets as usize);
        self.tables.index.search(&self.archive, &folded.units, |set, word| hits.add(set, word))?;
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
        let approximate = self.tables.patterns.get(pattern).ok_or(Refusal::DamagedPolicy)?.approximate;
        let (set, number) = self.set_for(pattern)?;
        let mut matches = Vec::new();
        let mut from = window.start;
        while let Some(mut end) = set.first_end(number, text, from..window.end, budget)? {
            if approximate {
                end = window.end;
            }
            budget.spend(Budget::PER_MATCH + end - from)?;
            let Some(found) = self.locate(pattern, text, from..end)? else { break };
            from = found.whole.end;
            matches.push(found);
        }
        Ok(matches)
    }

    /// The set to search, and the pattern's number in it.
    fn set_for(&self, pattern: PatternId) -> Result<(&Set, usize), Refusal> {
        let is_warm = self.whole_set.get().is_some()
            || self.searches.fetch_add(1, Ordering::Relaxed) >= SEARCHES_BEFORE_WHOLE_SET;
        let (cell, members) = match is_warm {
            true => (&self.whole_set, 0..self.single_sets.len()),
            false => (&self.single_sets[pattern], pattern..pattern + 1),
        };
        let number = pattern - members.start;
        let build = || Set::new(members.map(|member| self.stored(member)));
        Ok((force(cell, build)?, number))
    }

    fn locate(&self, pattern: PatternId, text: &str, range: Range<usize>) -> Result<Option<Match>, Refusal> {
        let regex = force(&self.locators[pattern], || {
            // The size was checked when the policy was compiled.
            let config = meta::Config::new()
                .auto_prefilter(false)
                .nfa_size_limit(None)
                .onepass(false)
                .hybrid_cache_capacity(LOCATOR_CACHE_BYTES);
            let hir = self.stored(pattern)?.restore();
            meta::Builder::new().configure(config).build_from_hir(&hir).or(Err(Refusal::DamagedPolicy))
        })?;
        let mut groups = regex.create_captures();
        regex.search_captures(&Input::new(text).span(range), &mut groups);
        let mut spans = groups.iter().flatten().map(|span| span.range());
        Ok(spans.next().map(|whole| Match { focus: spans.next().unwrap_or(whole.clone()), whole }))
    }

    fn stored(&self, pattern: PatternId) -> Result<Stored, Refusal> {
        self.archive.get(&self.tables.patterns[pattern].regex)
    }
}

fn force<T>(cell: &Lazy<T>, build: impl FnOnce() -> Result<T, Refusal>) -> Result<&T, Refusal> {
    cell.get_or_init(|| build().map(Box::new)).as_deref().map_err(|&refusal| refusal)
}
