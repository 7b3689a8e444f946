//! Long runs of one class. They stand in for a literal in the patterns for tokens, which often have none.

use std::cell::OnceCell;
use std::ops::Range;

use regex_syntax::hir::{Hir, HirKind};
use serde::{Deserialize, Serialize};

use super::fold::{self, SPACE};
use super::reach::Reach;
use super::stored::ranges;
use crate::{bits, runs};

/// Shorter runs are too common to be worth looking for.
const SHORTEST: usize = 16;

/// At least so many units in a row, all from one set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct LongRun {
    least: u32,
    /// A bit for each unit in ASCII that is a member.
    ascii: [u64; 2],
    /// Whether all other units are.
    is_wide: bool,
    is_token: bool,
}

impl LongRun {
    /// What `least` copies of `part` fold to, if that is a long run without spaces.
    pub(super) fn of(part: &Hir, least: u32) -> Option<Self> {
        let is_unbroken = || part.properties().minimum_len() > Some(0) && Reach::of(part).words == 0;
        if (least as usize) < SHORTEST || !is_unbroken() {
            return None;
        }
        let class =
            if let HirKind::Class(class) = part.kind() { ranges(class) } else { vec![('\0', char::MAX)] };
        let is_wide = class.iter().any(|(_, last)| !last.is_ascii());
        let plain = class.iter().flat_map(|&(first, last)| first..=last.min('\x7f'));
        // A few characters outside ASCII fold to its letters.
        let units = plain.chain(('a'..='z').filter(|_| is_wide)).map(|c| fold::fold_ascii(c as u8));
        let mut run = Self { least, ascii: [0; 2], is_wide, is_token: true };
        for unit in units.filter(|&unit| unit != SPACE) {
            run.ascii[usize::from(unit / 64)] |= 1 << (unit % 64);
            run.is_token &= is_in_token(unit);
        }
        Some(run)
    }

    fn holds(&self, unit: u8) -> bool {
        self.ascii.get(usize::from(unit / 64)).map_or(self.is_wide, |bits| bits >> (unit % 64) & 1 == 1)
    }
}

/// Paths, links and code have far fewer long runs of these than long words.
#[inline]
fn is_in_token(unit: u8) -> bool {
    let is_mark = (unit == b'+') | (unit == b'/') | (unit == b'=') | (unit == b'_') | (unit == b'-');
    bits::is_letter(unit) | bits::is_digit(unit) | is_mark | !unit.is_ascii()
}

/// The long words and tokens of a folded text. Every [`LongRun`] lies within one, so all share a pass over the text.
pub(super) struct LongWords<'u> {
    units: &'u [u8],
    words: OnceCell<Vec<Range<u32>>>,
    tokens: OnceCell<Vec<Range<u32>>>,
}

impl<'u> LongWords<'u> {
    pub(super) fn new(units: &'u [u8]) -> Self {
        Self { units, words: OnceCell::new(), tokens: OnceCell::new() }
    }

    /// Those that could hold `run`, in order.
    pub(super) fn around(&self, run: &LongRun) -> &[Range<u32>] {
        let narrow = |word: Range<usize>| word.start as u32..word.end as u32;
        if run.is_token {
            self.tokens.get_or_init(|| bits::runs::<SHORTEST>(self.units, is_in_token).map(narrow).collect())
        } else {
            self.words
                .get_or_init(|| bits::runs::<SHORTEST>(self.units, |it| it != SPACE).map(narrow).collect())
        }
    }

    /// Finds the first stretch from a position on in which `run` can start. It must never be asked to go back.
    pub(super) fn finder(&self, run: &LongRun) -> impl FnMut(usize) -> Option<Range<usize>> {
        let (mut words, least) = (self.around(run), run.least as usize);
        move |from| loop {
            let rest = |word: &Range<u32>| from.max(word.start as usize)..word.end as usize;
            words = &words[words.iter().position(|word| rest(word).len() >= least)?..];
            let Range { start, end } = rest(words.first()?);
            let units = &self.units[start..end];
            match runs::long(units.len(), least, |at| run.holds(units[at])).next() {
                Some(found) => return Some(start + found.start..start + found.end - least + 1),
                None => words = &words[1..],
            }
        }
    }
}
