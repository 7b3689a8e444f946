//! The matcher without rules or views, so that tests and benchmarks can set it beside other engines.

use std::ops::Range;

use super::{Budget, Searcher};
use crate::limits::Refusal;
use crate::{Kind, Policy};

/// Each distinct pattern that is looked for in whole texts of this kind of event: its number, and its text in the
/// `regex` crate's syntax.
pub fn regexes(policy: &Policy, kind: Kind) -> Result<Vec<(usize, String)>, Refusal> {
    let is_sifted = &Searcher::new(&policy.matcher, kind, Budget::for_input(0)).prefilter()?.is_sifted;
    let patterns = (0..is_sifted.len()).filter(|&pattern| is_sifted[pattern]);
    patterns.map(|pattern| Ok((pattern, policy.matcher.regex(pattern)?.to_string()))).collect()
}

/// Every match of those patterns in `text` as given, in order of pattern and then of position.
pub fn scan(policy: &Policy, kind: Kind, text: &str) -> Result<Vec<(usize, Range<usize>)>, Refusal> {
    let budget = Budget::for_input(text.len() * policy.matcher.tables.patterns.len());
    let (searcher, mut all) = (Searcher::new(&policy.matcher, kind, budget), Vec::new());
    for windows in searcher.sift(text)?.windows.chunk_by(|a, b| a.0 == b.0) {
        let pattern = windows[0].0;
        let matches = searcher.find(pattern, text, windows.iter().map(|(_, window)| window.clone()))?;
        all.extend(matches.into_iter().map(|found| (pattern, found.whole)));
    }
    Ok(all)
}

/// Only the literal pass of that scan. Gives how many stretches are left for patterns to run in.
pub fn sift(policy: &Policy, kind: Kind, text: &str) -> Result<usize, Refusal> {
    Ok(Searcher::new(&policy.matcher, kind, Budget::for_input(text.len())).sift(text)?.windows.len())
}
