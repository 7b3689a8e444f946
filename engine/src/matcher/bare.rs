//! The matcher without rules or views, so that tests and benchmarks can set it beside other engines.
//! Not part of the stable interface.

use std::ops::Range;

use super::{Budget, Searcher};
use crate::limits::Refusal;
use crate::{Kind, Policy};

#[doc(hidden)]
impl Policy {
    /// Each distinct pattern that is looked for in whole texts of this kind of event: its number, and its text in the
    /// `regex` crate's syntax.
    pub fn bare_regexes(&self, kind: Kind) -> Result<Vec<(usize, String)>, Refusal> {
        let regex = |&pattern: &usize| Ok((pattern, self.matcher.regex(pattern)?.to_string()));
        Searcher::new(&self.matcher, kind, Budget::for_input(0)).sieve()?.patterns.iter().map(regex).collect()
    }

    /// Every match of those patterns in `text` as given, in order of pattern and then of position.
    pub fn bare_scan(&self, kind: Kind, text: &str) -> Result<Vec<(usize, Range<usize>)>, Refusal> {
        let budget = Budget::for_input(text.len() * self.matcher.tables.patterns.len());
        let (searcher, mut all) = (Searcher::new(&self.matcher, kind, budget), Vec::new());
        for windows in searcher.sift(text)?.windows.chunk_by(|a, b| a.0 == b.0) {
            let pattern = windows[0].0;
            let matches = searcher.find(pattern, text, windows.iter().map(|(_, window)| window.clone()))?;
            all.extend(matches.into_iter().map(|found| (pattern, found.whole)));
        }
        Ok(all)
    }
}
