//! Where the literals are in one text, and so where each pattern could start.

use std::ops::Range;

use memchr::memchr;
use memchr::memmem::Finder;

use super::fold::Folded;
use super::long_run::LongWords;
use super::need::{Need, Sign};
use super::reach::Reach;
use crate::views::disguises;

/// Stretches of a folded text, in order and apart.
type Stretches = Vec<Range<usize>>;

/// The positions at which each set of literals was seen, as the literal pass finds them.
pub(super) struct Sightings {
    /// A set and a position, nearly in the order of positions.
    all: Vec<(u32, u32)>,
    /// For each set, how many it has.
    counts: Vec<u32>,
    /// The sets that have any.
    sets: Vec<u32>,
    /// A set with this many counts as being everywhere, which bounds memory on stuffed text.
    saturation: u32,
}

impl Sightings {
    pub(super) fn new(text: &Folded, sets: usize) -> Self {
        let all = Vec::with_capacity(text.units.len().min(1 << 13) / 2);
        Self {
            all,
            counts: vec![0; sets],
            sets: Vec::with_capacity(64),
            saturation: 256 + text.units.len() as u32 / 32,
        }
    }

    #[inline]
    pub(super) fn add(&mut self, set: u32, at: u32) {
        if let Some(count) = self.counts.get_mut(set as usize).filter(|count| **count < self.saturation) {
            self.sets.extend((*count == 0).then_some(set));
            self.all.push((set, at));
            *count += 1;
        }
    }
}

pub(super) struct Hits<'f> {
    text: &'f Folded,
    /// For each set, its place in `sets` counted from 1, or 0.
    places: Vec<u32>,
    /// The sets that were seen, each with its part of `positions`.
    sets: Vec<(u32, Range<u32>)>,
    positions: Vec<u32>,
    saturation: u32,
    long_words: LongWords<'f>,
}

impl<'f> Hits<'f> {
    pub(super) fn new(
        text: &'f Folded,
        Sightings { all, counts: mut places, sets, saturation }: Sightings,
    ) -> Self {
        // A counting sort by set.
        let (mut positions, mut total) = (vec![0; all.len()], 0);
        let mut sets = Vec::from_iter((1..).zip(sets).map(|(place, set)| {
            let start = total;
            total += std::mem::replace(&mut places[set as usize], place);
            (set, start..start)
        }));
        for (set, at) in all {
            let (_, part) = &mut sets[places[set as usize] as usize - 1];
            // A literal is found by a key inside it, so a short one can be found before a long one that starts earlier.
            let mut index = part.end as usize;
            while index > part.start as usize && positions[index - 1] > at {
                (positions[index], index) = (positions[index - 1], index - 1);
            }
            (positions[index], part.end) = (at, part.end + 1);
        }
        Self { text, places, sets, positions, saturation, long_words: LongWords::new(&text.units) }
    }

    pub(super) fn sets_seen(&self) -> impl Iterator<Item = u32> {
        self.sets.iter().map(|&(set, _)| set)
    }

    /// `None` if the set could be anywhere.
    #[inline]
    fn sightings(&self, set: u32) -> Option<&[u32]> {
        let Some(place) = self.places.get(set as usize)?.checked_sub(1) else { return Some(&[]) };
        let (_, part) = &self.sets[place as usize];
        (part.end - part.start < self.saturation)
            .then(|| &self.positions[part.start as usize..part.end as usize])
    }

    /// The stretches of the original text in which every match of a pattern starts.
    pub(super) fn windows(&self, need: &Need<u32>) -> impl Iterator<Item = Range<usize>> {
        let starts =
            if self.count(need) > 0 { self.narrow(need, &[self.text.everywhere()]) } else { Vec::new() };
        starts.into_iter().map(|stretch| self.text.original(stretch))
    }

    /// The lines around each sighting of a set, as far as a disguise is undone.
    pub(super) fn lines_with(&self, set: u32) -> Stretches {
        let Some(positions) = self.sightings(set) else {
            return vec![self.text.original(self.text.everywhere())];
        };
        let mut lines = Stretches::new();
        for at in positions.iter().map(|&at| at as usize) {
            let Range { start, end } = self.text.lines_around(at);
            extend(
                &mut lines,
                start.max(at.saturating_sub(disguises::REACH))..end.min(at + disguises::REACH),
            );
        }
        lines.into_iter().map(|stretch| self.text.original(stretch)).collect()
    }

    /// Roughly at how many places `need` is met. It is 0 only if there is none.
    #[inline]
    fn count(&self, need: &Need<u32>) -> usize {
        match need {
            Need::Near(Sign::OneOf(set), _) if let Some(positions) = self.sightings(*set) => positions.len(),
            _ => self.count_other(need),
        }
    }

    /// Kept out of line so that [`count`](Self::count) is inlined here, and most leaves cost no call.
    #[inline(never)]
    fn count_other(&self, need: &Need<u32>) -> usize {
        let unknown = self.text.units.len();
        match need {
            Need::Near(Sign::Run(run), _) => self.long_words.around(run).len(),
            Need::Blocks(blocks) if self.text.blocks & blocks == 0 => 0,
            Need::Nothing | Need::Blocks(_) | Need::Near(..) => unknown,
            Need::All(parts) => parts
                .iter()
                .try_fold(unknown, |least, part| Some(least.min(self.count(part))).filter(|&it| it > 0))
                .unwrap_or(0),
            Need::Any(parts) => parts.iter().map(|part| self.count(part)).sum(),
        }
    }

    /// The parts of `starts` from which `need` is met. Its [`count`](Self::count) is not 0.
    fn narrow(&self, need: &Need<u32>, starts: &[Range<usize>]) -> Stretches {
        match need {
            Need::All(parts) => {
                let mut parts = Vec::from_iter(parts);
                parts.sort_by_key(|part| self.count(part));
                let narrowed =
                    |starts: Stretches, part| Some(self.narrow(part, &starts)).filter(|it| !it.is_empty());
                parts.into_iter().try_fold(starts.to_vec(), narrowed).unwrap_or_default()
            }
            Need::Any(parts) => {
                let live = parts.iter().filter(|part| self.count(part) > 0);
                let (mut all, mut joined) =
                    (Vec::from_iter(live.flat_map(|part| self.narrow(part, starts))), Vec::new());
                all.sort_by_key(|stretch| stretch.start);
                all.into_iter().for_each(|stretch| extend(&mut joined, stretch));
                joined
            }
            Need::Near(Sign::Short(units), lead) if let &[unit] = units.as_slice() => {
                self.before(starts, *lead, |from| {
                    Some(only(from + memchr(unit, self.text.units.get(from..)?)?))
                })
            }
            Need::Near(Sign::Short(units), lead) => {
                let finder = Finder::new(units);
                self.before(starts, *lead, |from| {
                    Some(only(from + finder.find(self.text.units.get(from..)?)?))
                })
            }
            Need::Near(Sign::Run(run), lead) => self.before(starts, *lead, self.long_words.finder(run)),
            Need::Near(Sign::OneOf(set), lead) if let Some(mut positions) = self.sightings(*set) => {
                let first_from = |from| {
                    positions = match positions {
                        [_, next, ..] if *next as usize >= from => {
                            &positions[usize::from((positions[0] as usize) < from)..]
                        }
                        _ => &positions[positions.partition_point(|&at| (at as usize) < from)..],
                    };
                    positions.first().map(|&at| only(at as usize))
                };
                self.before(starts, *lead, first_from)
            }
            _ => starts.to_vec(),
        }
    }

    /// The parts of `starts` that have a sign within `lead`. `first_from` finds the next positions in a row that each
    /// have one, and is never asked to go back.
    fn before(
        &self,
        starts: &[Range<usize>],
        lead: Reach,
        mut first_from: impl FnMut(usize) -> Option<Range<usize>>,
    ) -> Stretches {
        // The starts that reach the next sign.
        let (mut kept, mut reaching) = (Stretches::new(), 0..0);
        for mut starts in starts.iter().cloned() {
            while !starts.is_empty() {
                if reaching.end <= starts.start {
                    let Some(signs) = first_from(starts.start) else { return kept };
                    reaching = self.text.back(starts.start..signs.start, lead)..signs.end;
                }
                extend(&mut kept, reaching.start.max(starts.start)..reaching.end.min(starts.end));
                starts.start = reaching.end;
            }
        }
        kept
    }
}

fn only(position: usize) -> Range<usize> {
    position..position + 1
}

/// Adds a stretch that starts no earlier than the last.
fn extend(stretches: &mut Stretches, next: Range<usize>) {
    match stretches.last_mut() {
        _ if next.is_empty() => {}
        Some(last) if next.start <= last.end => last.end = last.end.max(next.end),
        _ => stretches.push(next),
    }
}
