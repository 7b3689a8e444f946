//! Groups the characters that an automaton cannot tell apart, and picks a readable one from each group.

use std::collections::{BTreeMap, BTreeSet};

use regex_syntax::hir::{HirKind, Look};

use super::automaton::{Automaton, Class};
use crate::matcher::class_ranges;
use crate::views;

/// What assertions can see on one side of a position.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Side {
    Edge,
    Word,
    Other,
    ForeignWord,
    LineFeed,
    Return,
}

impl Side {
    pub(super) fn of(c: Option<char>, knows_foreign: bool) -> Self {
        match c {
            None => Self::Edge,
            Some('\n') => Self::LineFeed,
            Some('\r') => Self::Return,
            Some(c) if c.is_ascii_alphanumeric() || c == '_' => Self::Word,
            Some(c) if knows_foreign && regex_syntax::is_word_character(c) => Self::ForeignWord,
            _ => Self::Other,
        }
    }
}

pub(super) fn holds(look: Look, before: Side, after: Side) -> bool {
    use {Look::*, Side::*};
    let is_unicode = regex_syntax::hir::LookSet::singleton(look).contains_word_unicode();
    let [left, right] = [before, after].map(|side| side == Word || (is_unicode && side == ForeignWord));
    match look {
        Start => before == Edge,
        End => after == Edge,
        StartLF => matches!(before, Edge | LineFeed),
        EndLF => matches!(after, Edge | LineFeed),
        StartCRLF => matches!(before, Edge | LineFeed) || (before == Return && after != LineFeed),
        EndCRLF => matches!(after, Edge | Return) || (after == LineFeed && before != Return),
        WordAscii | WordUnicode => left != right,
        WordAsciiNegate | WordUnicodeNegate => left == right,
        WordStartAscii | WordStartUnicode => !left && right,
        WordEndAscii | WordEndUnicode => left && !right,
        WordStartHalfAscii | WordStartHalfUnicode => !left,
        WordEndHalfAscii | WordEndHalfUnicode => !right,
    }
}

pub(super) struct Symbol {
    pub shown: char,
    /// For each class of the automaton, whether the symbol is in it.
    pub is_in: Vec<bool>,
}

/// The symbols of each side, the most readable first.
pub(super) struct Alphabet(pub Vec<(Side, Vec<Symbol>)>);

impl Alphabet {
    /// With `is_normalised`, characters that normalisation never leaves in a text are left out.
    pub(super) fn new(automaton: &Automaton, is_normalised: bool) -> Self {
        let words = automaton.has_unicode_words.then(word_characters).unwrap_or_default();
        let ranges = automaton.classes.iter().flatten().chain(&words);
        let edges = ranges.flat_map(|&(first, last)| [u32::from(first), u32::from(last) + 1]);
        // Latin letters and ideographs start ranges of their own, so that one of them can stand for the rest.
        let cuts: BTreeSet<u32> = edges.chain(0..=0x80).chain([0xe0, 0x4e00, 0x11_0000]).collect();
        let mut groups: BTreeMap<(Side, Vec<bool>), char> = BTreeMap::new();
        for &[from, to] in Vec::from_iter(cuts).array_windows() {
            let mut chars = (from..to).filter_map(char::from_u32);
            let Some(c) = chars.find(|c| !is_normalised || views::is_normalised(c.encode_utf8(&mut [0; 4])))
            else {
                continue;
            };
            let is_in = automaton.classes.iter().map(|class| contains(class, c)).collect();
            let shown = groups.entry((Side::of(Some(c), automaton.has_unicode_words), is_in)).or_insert(c);
            *shown = std::cmp::min_by_key(*shown, c, |&c| obscurity(c));
        }
        let mut sides: BTreeMap<Side, Vec<Symbol>> = BTreeMap::from([(Side::Edge, Vec::new())]);
        for ((side, is_in), shown) in groups {
            sides.entry(side).or_default().push(Symbol { shown, is_in });
        }
        sides.values_mut().for_each(|symbols| symbols.sort_by_key(|symbol| obscurity(symbol.shown)));
        Self(sides.into_iter().collect())
    }
}

pub(super) fn contains(class: &Class, c: char) -> bool {
    class.get(class.partition_point(|&(_, last)| last < c)).is_some_and(|&(first, _)| first <= c)
}

fn word_characters() -> Class {
    match regex_syntax::parse(r"\w").map(|hir| hir.into_kind()) {
        Ok(HirKind::Class(class)) => class_ranges(&class),
        _ => Vec::new(),
    }
}

fn obscurity(c: char) -> (u8, char) {
    let rank = match c {
        'a'..='z' | ' ' => 0,
        '0'..='9' | '.' | '-' => 1,
        '!'..='~' => 2,
        _ if c.is_lowercase() => 3,
        _ if c.is_alphanumeric() => 4,
        _ if !c.is_control() => 5,
        _ => 6,
    };
    (rank, c)
}
