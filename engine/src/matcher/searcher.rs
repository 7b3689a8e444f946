//! The searches of one event.

use std::cell::RefCell;
use std::ops::Range;

use super::backtrack::Backtracker;
use super::prefilter::{Prefilter, Sifted};
use super::{Budget, Matcher, PatternId, fold};
use crate::limits::Refusal;
use crate::{Kind, views};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Match {
    pub whole: Range<usize>,
    /// The group named `secret`, or else the whole.
    pub focus: Range<usize>,
}

pub(crate) struct Searcher<'m> {
    matcher: &'m Matcher,
    kind: Kind,
    /// Whether it will be asked only for the patterns of the default profile, and so need not sift for the others.
    pub is_within_default: bool,
    pub budget: Budget,
    backtracker: RefCell<Backtracker>,
}

impl<'m> Searcher<'m> {
    pub(crate) fn new(matcher: &'m Matcher, kind: Kind, budget: Budget) -> Self {
        Self { matcher, kind, is_within_default: false, budget, backtracker: RefCell::default() }
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    pub(super) fn prefilter(&self) -> Result<&'m Prefilter, Refusal> {
        let Matcher { tables, archive, .. } = self.matcher;
        let smaller = tables.by_default.get(&self.kind).filter(|_| self.is_within_default);
        smaller.or_else(|| tables.kinds.get(&self.kind)).ok_or(Refusal::DamagedPolicy)?.get(archive)
    }

    pub(crate) fn sift(&self, text: &str) -> Result<Sifted, Refusal> {
        self.prefilter()?.sift(&self.matcher.archive, text)
    }

    /// A pattern that [`sift`](Self::sift) does not look for has no windows, and must not pass for absent.
    pub(crate) fn expect_sifted(&self, pattern: PatternId) -> Result<(), Refusal> {
        (self.prefilter()?.is_sifted.get(pattern) == Some(&true)).then_some(()).ok_or(Refusal::DamagedPolicy)
    }

    /// The matches of one pattern in a text, given the windows that [`sift`](Self::sift) found for it.
    pub(crate) fn find(
        &self,
        pattern: PatternId,
        text: &str,
        windows: impl Iterator<Item = Range<usize>>,
    ) -> Result<Vec<Match>, Refusal> {
        if !self.matcher.entry(pattern)?.is_trimmed {
            return self.matches(pattern, text, windows);
        }
        match self.first(pattern, text, windows)? {
            Some(_) => self.matches(pattern, text, everywhere(text)),
            None => Ok(Vec::new()),
        }
    }

    /// The matches of one pattern in a text that is not worth sifting for all the others.
    pub(crate) fn find_all(&self, pattern: PatternId, text: &str) -> Result<Vec<Match>, Refusal> {
        let holds = |blocks: u64| views::non_ascii(text).any(|(_, c)| fold::block_bit(c) & blocks != 0);
        if !self.matcher.entry(pattern)?.blocks.is_none_or(holds) {
            return Ok(Vec::new());
        }
        self.matches(pattern, text, everywhere(text))
    }

    /// Whether every match holds a rare character, which [`find_all`](Self::find_all) looks for first.
    pub(crate) fn is_quick_alone(&self, pattern: PatternId) -> bool {
        self.matcher.entry(pattern).is_ok_and(|entry| entry.blocks.is_some())
    }

    /// Whether a pattern matches anywhere in a short text.
    pub(crate) fn is_match(&self, pattern: PatternId, text: &str) -> Result<bool, Refusal> {
        Ok(self.first(pattern, text, everywhere(text))?.is_some())
    }

    fn matches(
        &self,
        pattern: PatternId,
        text: &str,
        mut windows: impl Iterator<Item = Range<usize>>,
    ) -> Result<Vec<Match>, Refusal> {
        let (mut matches, mut current) = (Vec::<Match>::new(), 0..0);
        loop {
            let from = matches.last().map_or(0, |last| last.whole.end);
            let rest =
                std::iter::once(current.clone()).chain(windows.by_ref().inspect(|it| current = it.clone()));
            let Some(found) = self.first(pattern, text, rest.map(|it| it.start.max(from)..it.end))? else {
                return Ok(matches);
            };
            self.budget.spend(Budget::PER_MATCH)?;
            matches.push(found);
        }
    }

    fn first(
        &self,
        pattern: PatternId,
        text: &str,
        starts: impl Iterator<Item = Range<usize>>,
    ) -> Result<Option<Match>, Refusal> {
        self.backtracker.borrow_mut().first(self.matcher.code(pattern)?, text, starts, &self.budget)
    }
}

fn everywhere(text: &str) -> impl Iterator<Item = Range<usize>> {
    std::iter::once(0..text.len())
}
