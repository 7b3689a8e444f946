//! How far a match can stretch from any one of its words.

use regex_syntax::hir::{Hir, HirKind};
use serde::{Deserialize, Serialize};

use super::stored::ranges;

/// The most runs of white space, and the most with a line break in them, that one match can touch.
/// Few patterns have a bound in bytes, since `\w+` and `\s+` have none; most have one of these.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Reach {
    pub words: Option<u32>,
    pub lines: Option<u32>,
}

impl Reach {
    pub(super) fn of(hir: &Hir) -> Self {
        Self { words: gaps(hir, &SPACES), lines: gaps(hir, &[('\n', '\n')]) }
    }
}

/// Unicode's `White_Space`, as `char::is_whitespace` has it.
const SPACES: [(char, char); 10] = [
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
