//! Works out which literals a text must hold before a regex can match in it.

use std::collections::BTreeSet;

use regex_syntax::hir::{Hir, HirKind, Repetition};
use serde::{Deserialize, Serialize};

use super::fold::{self, SPACE};
use super::stored::ranges;

pub(super) const SHORTEST: usize = 3;
pub(super) const LONGEST: usize = 16;
/// Runs of so many bytes are rare enough to stand in for a literal, as tokens have no other.
pub(super) const LONG_RUNS: [usize; 2] = [16, 24];

/// Folded strings, of which a match holds at least one.
pub(super) type Literals = BTreeSet<Vec<u8>>;

/// A condition that every match satisfies. `Set` is the literals themselves, or later their number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Need<Set> {
    Nothing,
    OneOf(Set),
    /// A word as long as this one of the [`LONG_RUNS`].
    LongWord(usize),
    /// Likewise, of bytes that [`is_in_token`] allows. Paths, links and code have far fewer of these.
    LongToken(usize),
    /// A character from one of these Unicode blocks.
    Blocks(u64),
    /// One rare symbol, where no longer literal can be had.
    Symbol(u8),
    All(Vec<Self>),
    Any(Vec<Self>),
}

impl<Set> Need<Set> {
    pub(super) fn map<'n, New>(&'n self, convert: &mut impl FnMut(&'n Set) -> New) -> Need<New> {
        match self {
            Self::Nothing => Need::Nothing,
            Self::OneOf(set) => Need::OneOf(convert(set)),
            Self::LongWord(size) => Need::LongWord(*size),
            Self::LongToken(size) => Need::LongToken(*size),
            Self::Blocks(blocks) => Need::Blocks(*blocks),
            Self::Symbol(unit) => Need::Symbol(*unit),
            Self::All(parts) => Need::All(parts.iter().map(|part| part.map(convert)).collect()),
            Self::Any(parts) => Need::Any(parts.iter().map(|part| part.map(convert)).collect()),
        }
    }
}

pub(super) fn need(hir: &Hir) -> Need<Literals> {
    describe(hir).into_need()
}

/// What is known about the strings that part of a regex matches.
enum Shape {
    /// All of them.
    Exactly(Literals),
    Open {
        /// Every match starts with one of these.
        starts: Literals,
        inside: Need<Literals>,
        /// Every match ends with one of these.
        ends: Literals,
    },
}

impl Shape {
    fn unknown(inside: Need<Literals>) -> Self {
        Self::Open { starts: empty_string(), inside, ends: empty_string() }
    }

    fn into_need(self) -> Need<Literals> {
        match self {
            Self::Exactly(strings) => one_of(&strings),
            Self::Open { starts, inside, ends } => all(vec![one_of(&starts), inside, one_of(&ends)]),
        }
    }
}

fn empty_string() -> Literals {
    Literals::from([Vec::new()])
}

fn describe(hir: &Hir) -> Shape {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => Shape::Exactly(empty_string()),
        HirKind::Literal(literal) => {
            let mut units = Vec::new();
            String::from_utf8_lossy(&literal.0).chars().for_each(|c| fold::push_char(&mut units, c));
            Shape::Exactly(Literals::from([units]))
        }
        HirKind::Class(class) => describe_class(&ranges(class)),
        HirKind::Capture(capture) => describe(&capture.sub),
        HirKind::Repetition(repetition) => describe_repetition(repetition),
        HirKind::Concat(parts) => describe_sequence(parts.iter().map(describe)),
        HirKind::Alternation(parts) => describe_choice(parts.iter().map(describe).collect()),
    }
}

fn describe_class(ranges: &[(char, char)]) -> Shape {
    const MOST_SPELLINGS: usize = 8;
    let mut spellings = Literals::new();
    for c in ranges.iter().flat_map(|&(first, last)| first..=last) {
        let mut units = Vec::new();
        fold::push_char(&mut units, c);
        spellings.insert(units);
        if spellings.len() > MOST_SPELLINGS {
            return Shape::unknown(blocks(ranges));
        }
    }
    Shape::Exactly(spellings)
}

fn blocks(ranges: &[(char, char)]) -> Need<Literals> {
    if ranges.iter().any(|(first, _)| first.is_ascii()) {
        return Need::Nothing;
    }
    let pages = ranges.iter().flat_map(|&(first, last)| (first..=last).step_by(256).chain([last]));
    Need::Blocks(pages.fold(0, |bits, c| bits | fold::block_bit(c)))
}

fn describe_repetition(&Repetition { min, max, ref sub, .. }: &Repetition) -> Shape {
    let body = describe(sub);
    let only_space = |strings: &Literals| strings.iter().all(|units| units.iter().all(|&unit| unit == SPACE));
    match body {
        // Any amount of white space folds to one space.
        Shape::Exactly(mut strings) if max == Some(1) || only_space(&strings) => {
            if min == 0 {
                strings.insert(Vec::new());
            }
            Shape::Exactly(strings)
        }
        _ if min == 0 => Shape::unknown(Need::Nothing),
        _ if let Some(size) = LONG_RUNS.iter().rposition(|&bytes| bytes <= min as usize)
            && is_unbroken(sub) =>
        {
            let long = if is_token(sub) { Need::LongToken(size) } else { Need::LongWord(size) };
            Shape::unknown(all(vec![long, body.into_need()]))
        }
        Shape::Exactly(strings) => {
            let copies = min.min(4);
            let copied = || (0..copies).map(|_| Shape::Exactly(strings.clone()));
            match max == Some(copies) {
                true => describe_sequence(copied()),
                false => describe_sequence(copied().chain([Shape::unknown(Need::Nothing)]).chain(copied())),
            }
        }
        open => open,
    }
}

/// Letters outside ASCII count, since case folding adds some to `[a-z]`.
pub(super) fn is_in_token(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=' | b'_' | b'-' | 0x80..)
}

fn is_token(hir: &Hir) -> bool {
    let HirKind::Class(class) = hir.kind() else { return false };
    let ascii = ranges(class).into_iter().flat_map(|(first, last)| first..=last.min('\x7f'));
    ascii.map(|c| c as u8).all(is_in_token)
}

fn is_unbroken(hir: &Hir) -> bool {
    hir.properties().minimum_len() > Some(0) && super::reach::Reach::of(hir).words == Some(0)
}

/// Multiplies neighbouring parts into longer literals for as long as their number stays small.
fn describe_sequence(parts: impl Iterator<Item = Shape>) -> Shape {
    let mut closed: Vec<Literals> = Vec::new();
    let mut needs = Vec::new();
    let mut current = empty_string();
    for part in parts {
        let (next, rest) = match part {
            Shape::Exactly(strings) => (strings, None),
            Shape::Open { starts, inside, ends } => (starts, Some((inside, ends))),
        };
        if is_worth_joining(&current, &next) {
            current = product(&current, &next);
        } else {
            let spaced = current.iter().all(|units| units.last() == Some(&SPACE));
            closed.push(current);
            current = if spaced { product(&Literals::from([vec![SPACE]]), &next) } else { next };
        }
        if let Some((inside, ends)) = rest {
            closed.push(std::mem::replace(&mut current, ends));
            needs.push(inside);
        }
    }
    let mut closed = closed.into_iter();
    let Some(starts) = closed.next() else { return Shape::Exactly(current) };
    needs.extend(closed.map(|strings| one_of(&strings)));
    Shape::Open { starts, inside: all(needs), ends: current }
}

fn is_worth_joining(left: &Literals, right: &Literals) -> bool {
    let shortest = |strings: &Literals| strings.iter().map(Vec::len).min().unwrap_or(0);
    let (size, weaker) = (left.len() * right.len(), shortest(left).min(shortest(right)));
    match shortest(left) {
        LONGEST.. => false,
        _ if left.len() == 1 || right.len() == 1 => true,
        _ if weaker <= SHORTEST && shortest(left).max(shortest(right)) <= 5 => size <= 128,
        _ => size <= 12,
    }
}

fn product(left: &Literals, right: &Literals) -> Literals {
    let joined = |head: &Vec<u8>, tail: &Vec<u8>| {
        let mut units = head.clone();
        tail.iter().for_each(|&unit| fold::push_unit(&mut units, unit));
        units
    };
    left.iter().flat_map(|head| right.iter().map(move |tail| joined(head, tail))).collect()
}

fn describe_choice(parts: Vec<Shape>) -> Shape {
    if parts.iter().any(|part| matches!(part, Shape::Open { .. })) {
        let (mut starts, mut ends) = (Literals::new(), Literals::new());
        for part in &parts {
            let (Shape::Exactly(first) | Shape::Open { starts: first, .. }) = part;
            let (Shape::Exactly(last) | Shape::Open { ends: last, .. }) = part;
            starts.extend(first.iter().cloned());
            ends.extend(last.iter().cloned());
        }
        return match any(parts.into_iter().map(Shape::into_need).collect()) {
            // The edges are worth their place in the index only when the branches have nothing better.
            Need::Nothing => Shape::Open { starts, inside: Need::Nothing, ends },
            inside => Shape::unknown(inside),
        };
    }
    let strings =
        parts.into_iter().filter_map(|part| if let Shape::Exactly(all) = part { Some(all) } else { None });
    Shape::Exactly(strings.flatten().collect())
}

fn one_of(strings: &Literals) -> Need<Literals> {
    if strings.iter().any(|units| units.len() < SHORTEST) {
        let is_shared_symbol = |unit: &&u8| {
            unit.is_ascii_punctuation()
                && fold::rarity(**unit) > 5
                && strings.iter().all(|units| units.contains(unit))
        };
        return strings
            .iter()
            .take(1)
            .flatten()
            .find(is_shared_symbol)
            .map_or(Need::Nothing, |&unit| Need::Symbol(unit));
    }
    let mut kept = Literals::new();
    for units in strings {
        // In sorted order, a literal that starts with another comes right after it, and adds nothing.
        if !kept.last().is_some_and(|shorter| units.starts_with(shorter)) {
            kept.insert(units.iter().copied().take(LONGEST).collect());
        }
    }
    Need::OneOf(kept)
}

fn all(parts: Vec<Need<Literals>>) -> Need<Literals> {
    const MOST_PARTS: usize = 5;
    let mut flat = Vec::new();
    for part in parts {
        match part {
            Need::Nothing => {}
            Need::All(inner) => flat.extend(inner),
            part => flat.push(part),
        }
    }
    let mut ranked: Vec<_> = flat.into_iter().map(|part| (chance(&part), part)).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked.dedup();
    let mut kept: Vec<_> = ranked.into_iter().take(MOST_PARTS).map(|(_, part)| part).collect();
    if kept.len() > 1 { Need::All(kept) } else { kept.pop().unwrap_or(Need::Nothing) }
}

fn any(parts: Vec<Need<Literals>>) -> Need<Literals> {
    let (mut literals, mut others) = (Literals::new(), Vec::new());
    for part in parts {
        match part {
            Need::Nothing => return Need::Nothing,
            Need::OneOf(strings) => literals.extend(strings),
            part => others.push(part),
        }
    }
    if others.is_empty() {
        return one_of(&literals);
    }
    others.extend((!literals.is_empty()).then(|| one_of(&literals)));
    Need::Any(others)
}

/// Sets such that every match holds a literal of one, if there are such.
pub(super) fn rarest_sets(need: &Need<Literals>) -> Option<Vec<&Literals>> {
    match need {
        Need::OneOf(set) => Some(vec![set]),
        // The parts are in order of their chance.
        Need::All(parts) => parts.iter().find_map(rarest_sets),
        Need::Any(parts) => parts.iter().map(rarest_sets).collect::<Option<Vec<_>>>().map(|all| all.concat()),
        _ => None,
    }
}

/// A rough chance that ordinary text satisfies `need` at one position.
fn chance(need: &Need<Literals>) -> f64 {
    let of_literal = |units: &Vec<u8>| 0.5f64.powi(units.iter().map(|&unit| fold::rarity(unit) as i32).sum());
    match need {
        Need::Nothing => 1.0,
        Need::Blocks(_) | Need::Symbol(_) => 1e-2,
        Need::LongWord(_) | Need::LongToken(_) => 1e-4,
        Need::OneOf(strings) => strings.iter().map(of_literal).sum(),
        Need::All(parts) => parts.iter().map(chance).fold(1.0, f64::min),
        Need::Any(parts) => parts.iter().map(chance).sum(),
    }
}
