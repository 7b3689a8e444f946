//! The kinds of character that a pattern can start or end with, and the word boundaries that suit them.

use regex_syntax::hir::{Capture, Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look};

use crate::scoring::is_unspaced;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Start,
    End,
}

/// A set of kinds.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Edges(u8);

const LATIN: u8 = 1;
/// A letter of another script that spaces its words.
const LETTER: u8 = 2;
const UNSPACED: u8 = 4;
/// Punctuation, white space, or the end of a line.
const MARK: u8 = 8;

impl Edges {
    pub(super) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(super) fn are_spaced(self) -> bool {
        self.0 & (UNSPACED | MARK) == 0
    }

    pub(super) fn are_marks(self) -> bool {
        self.0 == MARK
    }

    pub(super) fn has_unspaced(self) -> bool {
        self.0 & UNSPACED != 0
    }
}

/// A letter of the rest of a word. All of Unicode's letters would make each pattern many times larger.
pub(super) fn ending() -> Hir {
    let ranges = [('A', 'Z'), ('a', 'z'), ('\u{c0}', '\u{1fff}')];
    Hir::class(Class::Unicode(ClassUnicode::new(
        ranges.map(|(first, last)| ClassUnicodeRange::new(first, last)),
    )))
}

fn kind(c: char) -> u8 {
    match c {
        _ if is_unspaced(c) || ('가'..='힣').contains(&c) => UNSPACED,
        // Vowel signs count as no letters, and are part of a word all the same.
        '\u{900}'..='\u{dff}' => LETTER,
        _ if !c.is_alphanumeric() && c != '_' => MARK,
        // Case folding brings in the Kelvin and Ångström signs.
        ..='\u{24f}' | '\u{1e00}'..='\u{1eff}' | '\u{212a}' | '\u{212b}' => LATIN,
        _ => LETTER,
    }
}

pub(super) fn of(hir: &Hir, side: Side) -> Edges {
    Edges(match hir.kind() {
        HirKind::Look(
            Look::Start | Look::End | Look::StartLF | Look::EndLF | Look::StartCRLF | Look::EndCRLF,
        ) => MARK,
        HirKind::Literal(literal) => {
            let text = String::from_utf8_lossy(&literal.0);
            if side == Side::Start { text.chars().next() } else { text.chars().next_back() }.map_or(0, kind)
        }
        HirKind::Class(_) if *hir == ending() => 0,
        HirKind::Class(Class::Unicode(class)) => {
            class.iter().fold(0, |all, it| all | kind(it.start()) | kind(it.end()))
        }
        HirKind::Concat(parts) => {
            let (mut all, mut parts) = (0, parts.iter());
            while let Some(part) = if side == Side::Start { parts.next() } else { parts.next_back() } {
                all |= of(part, side).0;
                if part.properties().minimum_len() != Some(0)
                    || matches!(part.kind(), HirKind::Look(_)) && all != 0
                {
                    break;
                }
            }
            all
        }
        other => other.subs().iter().fold(0, |all, part| all | of(part, side).0),
    })
}

/// Keeps a match from starting or ending inside a word. Latin letters get ASCII boundaries, which are much faster.
pub(super) fn bounded(hir: &Hir) -> Hir {
    bound(&bound(hir, Side::Start), Side::End)
}

fn bound(hir: &Hir, side: Side) -> Hir {
    let edges = of(hir, side);
    let look = match (edges.0 & (LATIN | LETTER), side) {
        (0, _) => return hir.clone(),
        _ if !edges.are_spaced() => return bound_each_way(hir, side),
        (LATIN, Side::Start) => Look::WordStartHalfAscii,
        (LATIN, Side::End) => Look::WordEndHalfAscii,
        (_, Side::Start) => Look::WordStartHalfUnicode,
        (_, Side::End) => Look::WordEndHalfUnicode,
    };
    join(Hir::look(look), hir.clone(), side)
}

/// For a pattern of which only some ways of matching have a letter on this side.
fn bound_each_way(hir: &Hir, side: Side) -> Hir {
    match hir.kind() {
        HirKind::Alternation(parts) => Hir::alternation(parts.iter().map(|part| bound(part, side)).collect()),
        HirKind::Capture(capture) => {
            Hir::capture(Capture { sub: Box::new(bound(&capture.sub, side)), ..capture.clone() })
        }
        HirKind::Concat(parts) => {
            let split = if side == Side::Start { parts.split_first() } else { parts.split_last() };
            let Some((outer, rest)) = split else { return hir.clone() };
            let rest = Hir::concat(rest.to_vec());
            match outer.kind() {
                HirKind::Repetition(it) if (it.min, it.max) == (0, Some(1)) => {
                    Hir::alternation(vec![join(bound(&it.sub, side), rest.clone(), side), bound(&rest, side)])
                }
                _ => join(bound(outer, side), rest, side),
            }
        }
        _ => hir.clone(),
    }
}

fn join(outer: Hir, rest: Hir, side: Side) -> Hir {
    Hir::concat(if side == Side::Start { vec![outer, rest] } else { vec![rest, outer] })
}
