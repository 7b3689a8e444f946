//! The literal pass for one kind of event: from a text to the windows in which each pattern could match.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::PatternId;
use super::analysis::Analysed;
use super::fold::Folded;
use super::hits::{Hits, Sightings};
use super::index::{self, Index};
use super::need::{Literals, Need};
use crate::archive::{Archive, ArchiveWriter, Lazy};
use crate::limits::Refusal;

/// Shorter words turn up reversed or rotated in honest text.
const SHORTEST_CUE: usize = 5;

/// What the literal pass learnt about a text.
#[derive(Default)]
pub(crate) struct Sifted {
    /// Where matches can start. In order of pattern, then of position. Those of one pattern lie apart.
    pub windows: Vec<(PatternId, Range<usize>)>,
    /// Stretches that hold one of the patterns' words in rot13.
    pub rotated: Vec<Range<usize>>,
    /// Stretches that hold one of them backwards.
    pub reversed: Vec<Range<usize>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Prefilter {
    /// By pattern, whether it is looked for.
    pub is_sifted: Vec<bool>,
    /// In order of pattern.
    branches: Vec<Lazy<Branch>>,
    /// A branch is tested only if one of its sets was seen. These are the branches of each set in turn.
    triggered: Vec<u32>,
    /// Where each set's branches start, and where the last one's end.
    triggers: Vec<u32>,
    /// The branches that no set triggers.
    constant: Vec<u32>,
    index: Index,
    /// How many sets of literals there are. The last two are the cues for rot13 and for reversal.
    sets: u32,
}

#[derive(Debug, Serialize, Deserialize)]
struct Branch {
    pattern: PatternId,
    need: Need<u32>,
}

impl Prefilter {
    pub(super) fn build(
        patterns: &[PatternId],
        analysed: &[Analysed],
        cues: &[Literals; 2],
        archive: &mut ArchiveWriter,
    ) -> Self {
        let (mut sets, mut numbers) = (Vec::new(), HashMap::new());
        let mut number = |set| {
            *numbers.entry(set).or_insert_with(|| {
                sets.push(set);
                sets.len() as u32 - 1
            })
        };
        let (mut branches, mut triggers, mut constant) = (Vec::new(), Vec::new(), Vec::new());
        for &pattern in patterns {
            for need in &analysed[pattern].branches {
                let branch = branches.len() as u32;
                match need.rarest_sets() {
                    Some(sets) => triggers.extend(sets.into_iter().map(|set| (number(set), branch))),
                    None => constant.push(branch),
                }
                branches.push(Lazy::new(Branch { pattern, need: need.numbered(&mut number) }, archive));
            }
        }
        triggers.sort_unstable();
        let sets: Vec<_> = sets.into_iter().chain(cues).collect();
        let index = Index::build(&sets, archive);
        let start = |set| triggers.partition_point(|&(other, _)| (other as usize) < set) as u32;
        let (triggered, triggers) =
            (triggers.iter().map(|it| it.1).collect(), (0..=sets.len()).map(start).collect());
        let is_sifted = (0..analysed.len()).map(|pattern| patterns.binary_search(&pattern).is_ok()).collect();
        Self { is_sifted, branches, triggered, triggers, constant, index, sets: sets.len() as u32 }
    }

    pub(super) fn sift(&self, archive: &Archive, text: &str) -> Result<Sifted, Refusal> {
        let mut folded = Folded::new(text);
        let (mut sightings, length) = (Sightings::new(&folded, self.sets as usize), folded.units.len());
        folded.units.extend([0; index::PADDING]);
        self.index.search(archive, &folded.units, |set, at| sightings.add(set, at))?;
        folded.units.truncate(length);
        let hits = Hits::new(&folded, sightings);

        let (mut branches, mut windows) = (self.constant.clone(), Vec::new());
        for set in hits.sets_seen() {
            let part = self.triggers.get(set as usize..).and_then(<[_]>::first_chunk);
            let triggered = part.and_then(|&[start, end]| self.triggered.get(start as usize..end as usize));
            branches.extend(triggered.ok_or(Refusal::DamagedPolicy)?);
        }
        branches.sort_unstable();
        branches.dedup();
        for branch in branches {
            let Branch { pattern, need } =
                self.branches.get(branch as usize).ok_or(Refusal::DamagedPolicy)?.get(archive)?;
            windows.extend(hits.windows(need).map(|window| (*pattern, window)));
        }
        join_overlaps(&mut windows);
        let cue = |from_end| {
            let whole_characters =
                |part: Range<usize>| text.floor_char_boundary(part.start)..text.ceil_char_boundary(part.end);
            hits.lines_with(self.sets.saturating_sub(from_end)).into_iter().map(whole_characters).collect()
        };
        Ok(Sifted { windows, rotated: cue(2), reversed: cue(1) })
    }
}

fn join_overlaps(windows: &mut Vec<(PatternId, Range<usize>)>) {
    windows.sort_by_key(|(pattern, window)| (*pattern, window.start));
    windows.dedup_by(|(pattern, next), (kept_pattern, kept)| {
        let overlaps = pattern == kept_pattern && next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
}

/// The patterns' own words, in rot13 and backwards. Seeing one is the reason to undo that disguise.
pub(super) fn cues(patterns: &[PatternId], analysed: &[Analysed]) -> [Literals; 2] {
    let sets = patterns.iter().flat_map(|&pattern| &analysed[pattern].branches).flat_map(Need::sets);
    let is_letter = |unit: &u8| unit.is_ascii_lowercase() || !unit.is_ascii();
    let words: Literals = sets
        .flatten()
        .flat_map(|literal| literal.split(|unit| !is_letter(unit)))
        .filter(|word| word.len() >= SHORTEST_CUE)
        .map(|word| word[..word.len().min(SHORTEST_CUE + 1)].to_vec())
        .collect();
    let rotated = words.iter().map(|word| word.iter().map(|&unit| crate::views::rot13(unit)).collect());
    let reversed = words.iter().map(|word| word.iter().rev().copied().collect());
    let unlike = |cue: &Vec<u8>| !words.contains(cue);
    [rotated.filter(unlike).collect(), reversed.filter(unlike).collect()]
}
