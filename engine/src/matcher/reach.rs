//! How far a match can stretch from any one of its words.

use regex_syntax::hir::{Hir, HirKind};
use serde::{Deserialize, Serialize};

use super::stored::ranges;

/// Three bounds on one match. Few patterns have one in bytes, since `\w+` and `\s+` have none; most have one of these.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Reach {
    /// The runs of white space that it can touch.
    pub words: Option<u32>,
    /// Those of them with a line break.
    pub lines: Option<u32>,
    pub length: Option<Length>,
}

/// So many characters, and besides them so many whole runs of white space and whole words.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Length {
    pub characters: u32,
    pub gaps: u32,
    pub words: u32,
}

impl Length {
    fn of(hir: &Hir) -> Option<Self> {
        let none = Self::default();
        match hir.kind() {
            HirKind::Empty | HirKind::Look(_) => Some(none),
            HirKind::Literal(literal) => Some(Self { characters: literal.0.len().try_into().ok()?, ..none }),
            HirKind::Class(_) => Some(Self { characters: 1, ..none }),
            HirKind::Capture(capture) => Self::of(&capture.sub),
            HirKind::Concat(parts) => {
                parts.iter().try_fold(none, |sum, part| sum.combine(Self::of(part)?, u32::checked_add))
            }
            HirKind::Alternation(parts) => {
                parts.iter().try_fold(none, |most, part| most.combine(Self::of(part)?, |a, b| Some(a.max(b))))
            }
            HirKind::Repetition(repetition) => match repetition.max {
                Some(max) => Self::of(&repetition.sub)?.combine(none, |each, _| each.checked_mul(max)),
                None if is_space(&repetition.sub) => Some(Self { gaps: 1, ..none }),
                None => (gaps(&repetition.sub, &SPACES)? == 0).then_some(Self { words: 1, ..none }),
            },
        }
    }

    fn combine(self, other: Self, with: impl Fn(u32, u32) -> Option<u32>) -> Option<Self> {
        Some(Self {
            characters: with(self.characters, other.characters)?,
            gaps: with(self.gaps, other.gaps)?,
            words: with(self.words, other.words)?,
        })
    }
}

impl Reach {
    pub(super) fn of(hir: &Hir) -> Self {
        Self { words: gaps(hir, &SPACES), lines: gaps(hir, &[('\n', '\n')]), length: Length::of(hir) }
    }

    pub(super) fn is_endless(self) -> bool {
        self.words.is_none() && self.lines.is_none()
    }

    /// An offset at or before the start of any match that ends where `text` does.
    pub(super) fn earliest_start(self, text: &str) -> usize {
        let mut rest = text;
        for _ in 0..self.words.map_or(usize::MAX, |gaps| gaps as usize + 1) {
            rest = rest.trim_end_matches(|c: char| !c.is_whitespace()).trim_end();
            if rest.is_empty() {
                break;
            }
        }
        rest.len()
    }
}

/// Unicode's `White_Space`, as `char::is_whitespace` has it.
pub(crate) const SPACES: [(char, char); 10] = [
    ('\t', '\r'),
    (' ', ' '),
    ('\u{85}', '\u{85}'),
    ('\u{a0}', '\u{a0}'),
    ('\u{1680}', '\u{1680}'),
    ('\u{2000}', '\u{200a}'),
    ('\u{2028}', '\u{2029}'),
    ('\u{202f}', '\u{202f}'),
    ('\u{205f}', '\u{205f}'),
    ('\u{3000}', '\u{3000}'),
];

/// The most runs of white space in a match that hold one of `marks`.
fn gaps(hir: &Hir, marks: &[(char, char)]) -> Option<u32> {
    let marked = |(first, last): (char, char)| marks.iter().any(|&(low, high)| first <= high && low <= last);
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => Some(0),
        HirKind::Literal(literal) => {
            String::from_utf8_lossy(&literal.0).chars().filter(|&c| marked((c, c))).count().try_into().ok()
        }
        HirKind::Class(class) => Some(ranges(class).into_iter().any(marked).into()),
        HirKind::Capture(capture) => gaps(&capture.sub, marks),
        HirKind::Concat(parts) => {
            parts.iter().try_fold(0u32, |sum, part| sum.checked_add(gaps(part, marks)?))
        }
        HirKind::Alternation(parts) => {
            parts.iter().try_fold(0, |most, part| Some(gaps(part, marks)?.max(most)))
        }
        HirKind::Repetition(repetition) => match gaps(&repetition.sub, marks)? {
            0 => Some(0),
            _ if is_space(&repetition.sub) => Some(1),
            each => each.checked_mul(repetition.max?),
        },
    }
}

fn is_space(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).chars().all(char::is_whitespace),
        HirKind::Class(class) => {
            ranges(class).into_iter().flat_map(|(first, last)| first..=last).all(char::is_whitespace)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_of_spaces_is_the_one_that_folding_uses() {
        let listed: Vec<_> = super::SPACES.iter().flat_map(|&(first, last)| first..=last).collect();
        assert_eq!(listed, ('\0'..=char::MAX).filter(|c| c.is_whitespace()).collect::<Vec<_>>());
    }
}
