//! How far part of a pattern can stretch in a folded text.

use regex_syntax::hir::{Hir, HirKind};
use serde::{Deserialize, Serialize};

use super::fold::{self, SPACE};
use super::stored::ranges;

/// Three upper bounds, of which any may be [`ENDLESS`]. `\w+` has one in words, and `.*` in lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Reach {
    pub units: u32,
    /// The runs of white space that it can touch.
    pub words: u32,
    /// Those of them with a line break.
    pub lines: u32,
}

pub(super) const ENDLESS: u32 = u32::MAX;

impl Reach {
    pub(super) fn of(hir: &Hir) -> Self {
        let none = Self::default();
        match hir.kind() {
            HirKind::Empty | HirKind::Look(_) => none,
            HirKind::Literal(literal) => {
                let each = |c| Self::of_class(&[(c, c)]);
                String::from_utf8_lossy(&literal.0).chars().map(each).fold(none, Self::then)
            }
            HirKind::Class(class) => Self::of_class(&ranges(class)),
            HirKind::Capture(capture) => Self::of(&capture.sub),
            HirKind::Concat(parts) => parts.iter().map(Self::of).fold(none, Self::then),
            HirKind::Alternation(parts) => parts.iter().map(Self::of).fold(none, Self::or),
            // Any amount of white space folds to one space.
            HirKind::Repetition(repetition) if is_space(&repetition.sub) => Self::of(&repetition.sub),
            HirKind::Repetition(repetition) => Self::of(&repetition.sub)
                .with(none, |each, _| each.saturating_mul(repetition.max.unwrap_or(ENDLESS))),
        }
    }

    fn of_class(ranges: &[(char, char)]) -> Self {
        let has = |marks: &[(char, char)]| {
            ranges.iter().any(|&(first, last)| marks.iter().any(|&(low, high)| first <= high && low <= last))
        };
        let units = ranges.iter().map(|&(first, last)| fold::most_units(first, last)).max().unwrap_or(0);
        Self { units, words: has(&SPACES).into(), lines: has(&[('\n', '\n')]).into() }
    }

    /// Of a folded string, in which any space may stand for a line break.
    pub(super) fn of_units(units: &[u8]) -> Self {
        let spaces = units.iter().filter(|&&unit| unit == SPACE).count() as u32;
        Self { units: units.len() as u32, words: spaces, lines: spaces }
    }

    pub(super) fn then(self, next: Self) -> Self {
        self.with(next, u32::saturating_add)
    }

    pub(super) fn or(self, other: Self) -> Self {
        self.with(other, u32::max)
    }

    fn with(self, other: Self, join: impl Fn(u32, u32) -> u32) -> Self {
        Self {
            units: join(self.units, other.units),
            words: join(self.words, other.words),
            lines: join(self.lines, other.lines),
        }
    }

    pub(super) fn is_endless(self) -> bool {
        self.words == ENDLESS && self.lines == ENDLESS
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
