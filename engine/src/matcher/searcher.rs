//! The searches of one event.

use std::cell::OnceCell;
use std::ops::Range;

use super::prefilter::{Prefilter, Sifted};
use super::set::{Lease, Stop};
use super::{Budget, Matcher, PatternId, fold};
use crate::Kind;
use crate::limits::Refusal;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Match {
    pub whole: Range<usize>,
    /// The group named `secret`, or else the whole.
    pub focus: Range<usize>,
}

pub(crate) struct Searcher<'m> {
    matcher: &'m Matcher,
    kind: Kind,
    pub budget: Budget,
    /// Taken at the first search.
    shared: OnceCell<Result<Option<Lease>, Refusal>>,
}

impl<'m> Searcher<'m> {
    pub(crate) fn new(matcher: &'m Matcher, kind: Kind, budget: Budget) -> Self {
        Self { matcher, kind, budget, shared: OnceCell::new() }
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    pub(super) fn prefilter(&self) -> Result<&'m Prefilter, Refusal> {
        self.matcher
            .tables
            .kinds
            .get(&self.kind)
            .ok_or(Refusal::DamagedPolicy)?
            .prefilter
            .get(&self.matcher.archive)
    }

    pub(crate) fn sift(&self, text: &str) -> Result<Sifted, Refusal> {
        self.prefilter()?.sift(&self.matcher.archive, text)
    }

    /// A pattern that [`sift`](Self::sift) does not look for has no windows, and must not pass for absent.
    pub(crate) fn expect_sifted(&self, pattern: PatternId) -> Result<(), Refusal> {
        self.prefilter()?.patterns.binary_search(&pattern).map(drop).or(Err(Refusal::DamagedPolicy))
    }

    /// The matches of one pattern in a text, given the windows that [`sift`](Self::sift) found for it.
    pub(crate) fn find(
        &self,
        pattern: PatternId,
        text: &str,
        windows: impl Iterator<Item = Range<usize>> + Clone,
    ) -> Result<Vec<Match>, Refusal> {
        let is_trimmed = self.matcher.entry(pattern)?.is_trimmed;
        self.with_set(pattern, |set| {
            let mut matches = Vec::new();
            for window in windows.clone() {
                if !is_trimmed {
                    matches.extend(self.matches(set, pattern, text, window)?);
                } else if set.first_end(pattern, text, window, &self.budget)?.is_some() {
                    return self.matches(set, pattern, text, 0..text.len());
                }
            }
            Ok(matches)
        })
    }

    /// The matches of one pattern in a text that is not worth sifting for all the others.
    pub(crate) fn find_all(&self, pattern: PatternId, text: &str) -> Result<Vec<Match>, Refusal> {
        let holds = |blocks: u64| {
            !text.is_ascii() && text.chars().any(|c| !c.is_ascii() && fold::block_bit(c) & blocks != 0)
        };
        if !self.matcher.entry(pattern)?.blocks.is_none_or(holds) {
            return Ok(Vec::new());
        }
        self.with_set(pattern, |set| self.matches(set, pattern, text, 0..text.len()))
    }

    /// Whether a pattern matches anywhere in a short text.
    pub(crate) fn is_match(&self, pattern: PatternId, text: &str) -> Result<bool, Refusal> {
        if self.matcher.entry(pattern)?.approximate {
            return Ok(!self.find_all(pattern, text)?.is_empty());
        }
        self.with_set(pattern, |set| Ok(set.first_end(pattern, text, 0..text.len(), &self.budget)?.is_some()))
    }

    /// The search of `window` still sees the text around it.
    fn matches(
        &self,
        set: &Lease,
        pattern: PatternId,
        text: &str,
        window: Range<usize>,
    ) -> Result<Vec<Match>, Stop> {
        let entry = self.matcher.entry(pattern)?;
        let (mut from, mut matches) = (window.start, Vec::new());
        while let Some(end) = set.first_end(pattern, text, from..window.end, &self.budget)? {
            // An approximate end proves only that the window is worth reading.
            let range = if entry.approximate {
                from..window.end
            } else {
                from + entry.reach.earliest_start(&text[from..end])..end
            };
            self.budget.spend(Budget::PER_MATCH + range.len())?;
            let Some(found) = self.matcher.locator(pattern)?.first(text, range) else { break };
            from = found.whole.end;
            matches.push(found);
        }
        Ok(matches)
    }

    /// Searches with the shared set if that can tell, and otherwise with the pattern's own.
    fn with_set<T>(
        &self,
        pattern: PatternId,
        search: impl Fn(&Lease) -> Result<T, Stop>,
    ) -> Result<T, Refusal> {
        let shared = self.shared.get_or_init(|| Ok(self.matcher.shared_set(self.kind)?.map(Lease::new)));
        let shared = shared.as_ref().map_err(|&refusal| refusal)?.as_ref().filter(|set| set.has(pattern));
        let left = self.budget.0.get();
        let mut result = shared.map_or(Err(Stop::Unsure), &search);
        if let Err(Stop::Unsure) = result {
            // The budget must not depend on whether this process has a shared set yet.
            self.budget.0.set(left);
            result = search(&Lease::new(self.matcher.single_set(pattern)?));
        }
        result.map_err(|stop| match stop {
            Stop::Refused(refusal) => refusal,
            Stop::Unsure => Refusal::DamagedPolicy,
        })
    }
}
