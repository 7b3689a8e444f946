//! The matcher without rules or views, so that tests and benchmarks can set it beside other engines.
//! Not part of the stable interface.

use std::ops::Range;

use super::Budget;
use crate::Policy;
use crate::limits::Refusal;

#[doc(hidden)]
impl Policy {
    /// Each pattern that is looked for in whole texts: its number, and its text in the `regex` crate's syntax.
    pub fn bare_regexes(&self) -> Result<Vec<(usize, String)>, Refusal> {
        let regex = |&pattern: &usize| Ok((pattern, self.matcher.regex(pattern)?.to_string()));
        self.matcher.tables.sifted.iter().map(regex).collect()
    }

    /// Every match of those patterns in `text` as given, in order of pattern and then of position.
    pub fn bare_scan(&self, text: &str) -> Result<Vec<(usize, Range<usize>)>, Refusal> {
        let budget = Budget::for_input(text.len() * self.matcher.tables.sifted.len());
        let mut all = Vec::new();
        for (pattern, window) in self.matcher.sift(text)?.windows {
            all.extend(
                self.matcher
                    .find(pattern, text, window, &budget)?
                    .into_iter()
                    .map(|found| (pattern, found.whole)),
            );
        }
        Ok(all)
    }
}
