//! Works out which literals a text must hold before a regex can match in it.

use regex_syntax::hir::{Hir, HirKind, Repetition};

use super::fold::{self, SPACE};
use super::long_run::LongRun;
use super::need::{LONGEST, Literals, Need, SHORTEST, Sign};
use super::reach::Reach;
use super::stored::ranges;

pub(super) fn need(hir: &Hir) -> Need<Literals> {
    describe(hir).into_need(Reach::of(hir)).pruned()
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

    /// `reach` is that of the whole part.
    fn into_need(self, reach: Reach) -> Need<Literals> {
        match self {
            Self::Exactly(strings) => Need::one_of(&strings, Reach::default()),
            Self::Open { starts, inside, ends } => {
                Need::all(vec![Need::one_of(&starts, Reach::default()), inside, Need::one_of(&ends, reach)])
            }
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
        HirKind::Repetition(repetition) => describe_repetition(repetition, Reach::of(hir)),
        HirKind::Concat(parts) => describe_sequence(parts.iter().map(measured)),
        HirKind::Alternation(parts) => describe_choice(parts.iter().map(measured).collect()),
    }
}

fn measured(hir: &Hir) -> (Shape, Reach) {
    (describe(hir), Reach::of(hir))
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

fn describe_repetition(&Repetition { min, max, ref sub, .. }: &Repetition, reach: Reach) -> Shape {
    const MOST_COPIES: u32 = 4;
    let (body, once) = measured(sub);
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
        _ if let Some(run) = LongRun::of(sub, min) => Shape::unknown(Need::all(vec![
            Need::Near(Sign::Run(run), Reach::default()),
            body.into_need(once),
        ])),
        // As in `\d{4,5}`, whose digits all fold to one.
        Shape::Exactly(strings)
            if let Some(max @ ..=8) = max
                && strings.len() == 1 =>
        {
            let copies = std::iter::successors(Some(strings.clone()), |some| Some(product(some, &strings)));
            Shape::Exactly(copies.take(max as usize).skip(min as usize - 1).flatten().collect())
        }
        Shape::Exactly(strings) => {
            // Several spellings multiply with each copy. A single one, as of `\d{13}`, only grows longer and rarer.
            let copies = min.min(if strings.len() == 1 { LONGEST as u32 } else { MOST_COPIES });
            let copied = || (0..copies).map(|_| (Shape::Exactly(strings.clone()), once));
            if max == Some(copies) {
                return describe_sequence(copied());
            }
            // The first copies and the last may be the same ones, so the stretch between can be of any length.
            describe_sequence(copied().chain([(Shape::unknown(Need::Nothing), reach)]).chain(copied()))
        }
        open => open,
    }
}

/// Multiplies neighbouring parts into longer literals for as long as their number stays small.
fn describe_sequence(parts: impl Iterator<Item = (Shape, Reach)>) -> Shape {
    // Each set of literals goes with how far in it can start.
    let (mut closed, mut current) = (Vec::new(), (empty_string(), Reach::default()));
    let (mut needs, mut before) = (Vec::new(), Reach::default());
    for (part, reach) in parts {
        let (next, rest) = match part {
            Shape::Exactly(strings) => (strings, None),
            Shape::Open { starts, inside, ends } => (starts, Some((inside, ends))),
        };
        if is_worth_joining(&current.0, &next) {
            current.0 = product(&current.0, &next);
        } else {
            let spaced = current.0.iter().all(|units| units.last() == Some(&SPACE));
            let next = if spaced { product(&Literals::from([vec![SPACE]]), &next) } else { next };
            closed.push(std::mem::replace(&mut current, (next, before)));
        }
        if let Some((inside, ends)) = rest {
            closed.push(std::mem::replace(&mut current, (ends, before.then(reach))));
            needs.push(inside.after(before));
        }
        before = before.then(reach);
    }
    let mut closed = closed.into_iter();
    let Some((starts, _)) = closed.next() else { return Shape::Exactly(current.0) };
    needs.extend(closed.map(|(strings, lead)| Need::one_of(&strings, lead)));
    Shape::Open { starts, inside: Need::all(needs), ends: current.0 }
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

fn describe_choice(parts: Vec<(Shape, Reach)>) -> Shape {
    if parts.iter().any(|(part, _)| matches!(part, Shape::Open { .. })) {
        let (mut starts, mut ends) = (Literals::new(), Literals::new());
        for (part, _) in &parts {
            let (Shape::Exactly(first) | Shape::Open { starts: first, .. }) = part;
            let (Shape::Exactly(last) | Shape::Open { ends: last, .. }) = part;
            starts.extend(first.iter().cloned());
            ends.extend(last.iter().cloned());
        }
        return match Need::any(parts.into_iter().map(|(part, reach)| part.into_need(reach)).collect()) {
            // The edges are worth their place in the index only when the branches have nothing better.
            Need::Nothing => Shape::Open { starts, inside: Need::Nothing, ends },
            inside => Shape::unknown(inside),
        };
    }
    let strings = parts
        .into_iter()
        .filter_map(|(part, _)| if let Shape::Exactly(all) = part { Some(all) } else { None });
    Shape::Exactly(strings.flatten().collect())
}
