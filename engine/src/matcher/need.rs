//! What a text must hold for a pattern to match in it, and how soon after the match's start.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::fold;
use super::long_run::LongRun;
use super::reach::Reach;

pub(super) const SHORTEST: usize = 3;
pub(super) const LONGEST: usize = 16;

/// Folded strings, of which a match holds at least one.
pub(super) type Literals = BTreeSet<Vec<u8>>;

/// A condition that every match satisfies. `Set` is the literals themselves, or later their number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Need<Set> {
    Nothing,
    /// A character from one of these Unicode blocks.
    Blocks(u64),
    /// A sign that stands no further than this from the match's start.
    Near(Sign<Set>, Reach),
    All(Vec<Self>),
    Any(Vec<Self>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Sign<Set> {
    OneOf(Set),
    /// A unit or two, which the index cannot hold. They are searched for only where all else is met.
    Short(Vec<u8>),
    Run(LongRun),
}

impl Need<Literals> {
    /// One of `strings` starts no further than `lead` from the match's start.
    pub(super) fn one_of(strings: &Literals, lead: Reach) -> Self {
        const MOST_PAIRS: usize = 2;
        const MOST_MARKS: usize = 4;
        let (short, long): (Literals, Literals) =
            strings.iter().cloned().partition(|units| units.len() < SHORTEST);
        if !short.is_empty() {
            // A class such as `[#&?]` has no mark that all share, but each is quick to find.
            if (2..=MOST_MARKS).contains(&strings.len())
                && strings.iter().all(|it| it.len() == 1 && has_mark(it))
            {
                return Self::Any(
                    short.into_iter().map(|mark| Self::Near(Sign::Short(mark), lead)).collect(),
                );
            }
            let marks = Self::marks_in(strings, lead);
            let is_nearly_long =
                !long.is_empty() && short.len() <= MOST_PAIRS && short.iter().all(|it| it.len() == 2);
            if marks != Self::Nothing || !is_nearly_long {
                return marks;
            }
            // One name such as `7z` must not cost a vocabulary its place in the index.
            let pairs = short.into_iter().map(|pair| Self::Near(Sign::Short(pair), lead));
            return Self::Any(pairs.chain([Self::one_of(&long, lead)]).collect());
        }
        let mut kept = Literals::new();
        for units in strings {
            // In sorted order, a literal that starts with another comes right after it, and adds nothing.
            if !kept.last().is_some_and(|shorter| units.starts_with(shorter)) {
                kept.insert(units.iter().copied().take(LONGEST).collect());
            }
        }
        Self::Near(Sign::OneOf(kept), lead)
    }

    /// Only the marks that all of `strings` hold.
    fn marks_in(strings: &Literals, lead: Reach) -> Self {
        let through = strings.iter().map(|units| Reach::of_units(units)).fold(Reach::default(), Reach::or);
        shared_marks(strings)
            .map_or(Self::Nothing, |marks| Self::Near(Sign::Short(marks), lead.then(through)))
    }

    pub(super) fn all(parts: Vec<Self>) -> Self {
        let mut ranked = Vec::new();
        for part in parts {
            match part {
                Self::Nothing => {}
                Self::All(inner) => ranked.extend(inner.into_iter().map(|part| (part.chance(), part))),
                part => ranked.push((part.chance(), part)),
            }
        }
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.dedup();
        let mut kept = Vec::from_iter(ranked.into_iter().map(|(_, part)| part));
        if kept.len() > 1 { Self::All(kept) } else { kept.pop().unwrap_or(Self::Nothing) }
    }

    pub(super) fn any(parts: Vec<Self>) -> Self {
        let (mut literals, mut furthest, mut others) = (Literals::new(), Reach::default(), Vec::new());
        for part in parts {
            match part {
                Self::Nothing => return Self::Nothing,
                Self::Near(Sign::OneOf(strings), lead) if !lead.is_endless() => {
                    literals.extend(strings);
                    furthest = furthest.or(lead);
                }
                part => others.push(part),
            }
        }
        if others.is_empty() {
            return Self::one_of(&literals, furthest);
        }
        others.extend((!literals.is_empty()).then(|| Self::one_of(&literals, furthest)));
        Self::Any(others)
    }

    /// The need of the same part, where something that reaches as far as `before` comes first.
    pub(super) fn after(self, before: Reach) -> Self {
        let each = |parts: Vec<Self>| parts.into_iter().map(|part| part.after(before)).collect();
        match self {
            Self::Near(sign, lead) => Self::Near(sign, before.then(lead)),
            Self::All(parts) => Self::All(each(parts)),
            Self::Any(parts) => Self::Any(each(parts)),
            other => other,
        }
    }

    /// Without the literals that would cost more to list than they save: words such as `the`, beside rarer ones.
    pub(super) fn pruned(self) -> Self {
        const MOST_PARTS: usize = 5;
        const COMMON: f64 = 1.0 / 2048.0;
        match self {
            Self::Any(parts) => Self::Any(parts.into_iter().map(Self::pruned).collect()),
            Self::All(parts) => {
                let (mut kept, mut marks) = (Vec::<Self>::new(), Vec::new());
                for part in parts {
                    let is_cheap = !part.has_literals() || part.chance() < COMMON && kept.len() < MOST_PARTS;
                    let is_first = !kept.iter().any(Self::has_literals)
                        || part.places_start() && !kept.iter().any(Self::places_start);
                    if is_first || is_cheap {
                        kept.push(part.pruned());
                    } else if let Self::Near(Sign::OneOf(strings), lead) = part {
                        marks.push(Self::marks_in(&strings, lead));
                    }
                }
                Self::all([kept, marks].concat())
            }
            leaf => leaf,
        }
    }

    fn has_literals(&self) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(Self::has_literals),
            leaf => matches!(leaf, Self::Near(Sign::OneOf(_), _)),
        }
    }

    /// Whether it narrows down where a match can start.
    fn places_start(&self) -> bool {
        match self {
            Self::Near(Sign::Short(units), _) if units.len() == 1 => false,
            Self::Near(_, lead) => !lead.is_endless(),
            Self::All(parts) => parts.iter().any(Self::places_start),
            Self::Any(parts) => parts.iter().all(Self::places_start),
            Self::Nothing | Self::Blocks(_) => false,
        }
    }

    pub(super) fn sets(&self) -> Vec<&Literals> {
        match self {
            Self::Near(Sign::OneOf(set), _) => vec![set],
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::sets).collect(),
            _ => Vec::new(),
        }
    }

    /// Sets such that every match holds a literal of one, if there are such.
    pub(super) fn rarest_sets(&self) -> Option<Vec<&Literals>> {
        match self {
            Self::Near(Sign::OneOf(set), _) => Some(vec![set]),
            // The parts are in order of their chance.
            Self::All(parts) => parts.iter().find_map(Self::rarest_sets),
            Self::Any(parts) => {
                parts.iter().map(Self::rarest_sets).collect::<Option<Vec<_>>>().map(|all| all.concat())
            }
            _ => None,
        }
    }

    /// A rough chance that ordinary text satisfies it at one position.
    fn chance(&self) -> f64 {
        let of_literal =
            |units: &Vec<u8>| 0.5f64.powi(units.iter().map(|&unit| fold::rarity(unit) as i32).sum());
        match self {
            Self::Nothing => 1.0,
            Self::Blocks(_) => 1e-2,
            Self::Near(Sign::Short(units), _) => of_literal(units),
            Self::Near(Sign::Run(_), _) => 1e-3,
            Self::Near(Sign::OneOf(strings), _) => strings.iter().map(of_literal).sum(),
            Self::All(parts) => parts.iter().map(Self::chance).fold(1.0, f64::min),
            Self::Any(parts) => parts.iter().map(Self::chance).sum(),
        }
    }

    pub(super) fn numbered<'n>(&'n self, number: &mut impl FnMut(&'n Literals) -> u32) -> Need<u32> {
        match self {
            Self::Nothing => Need::Nothing,
            Self::Blocks(blocks) => Need::Blocks(*blocks),
            Self::Near(Sign::OneOf(set), lead) => Need::Near(Sign::OneOf(number(set)), *lead),
            Self::Near(Sign::Short(units), lead) => Need::Near(Sign::Short(units.clone()), *lead),
            Self::Near(Sign::Run(run), lead) => Need::Near(Sign::Run(run.clone()), *lead),
            Self::All(parts) => Need::All(parts.iter().map(|part| part.numbered(number)).collect()),
            Self::Any(parts) => Need::Any(parts.iter().map(|part| part.numbered(number)).collect()),
        }
    }
}

/// The rarest unit or two that all of `strings` hold, if a mark is among them.
fn shared_marks(strings: &Literals) -> Option<Vec<u8>> {
    let shortest = strings.iter().min_by_key(|units| units.len())?;
    let is_shared = |part: &&[u8]| strings.iter().all(|units| memchr::memmem::find(units, part).is_some());
    let parts = (1..SHORTEST).flat_map(|width| shortest.windows(width)).filter(|part| has_mark(part));
    let rarity = |part: &&[u8]| part.iter().map(|&unit| fold::rarity(unit)).sum::<u32>();
    parts.filter(is_shared).max_by_key(rarity).map(<[u8]>::to_vec)
}

fn has_mark(units: &[u8]) -> bool {
    units.iter().any(u8::is_ascii_punctuation)
}
