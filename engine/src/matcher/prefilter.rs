//! The literal pass for one kind of event: from a text to the windows in which each pattern could match.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::PatternId;
use super::analysis::Analysed;
use super::fold::Folded;
use super::hits::{Hits, Sightings};
use super::index::{self, Index};
use super::reach::Reach;
use super::required::{self, Literals, Need};
use crate::archive::{Archive, ArchiveWriter, Lazy};
use crate::limits::Refusal;

/// Shorter words turn up reversed or rotated in honest text.
const SHORTEST_CUE: usize = 5;

/// What the literal pass learnt about a text.
#[derive(Default)]
pub(crate) struct Sifted {
    /// In order of pattern, then of position. Those of one pattern lie apart.
    pub windows: Vec<(PatternId, Range<usize>)>,
    /// Stretches that hold one of the patterns' words in rot13.
    pub rotated: Vec<Range<usize>>,
    /// Stretches that hold one of them backwards.
    pub reversed: Vec<Range<usize>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Prefilter {
    /// In order.
    pub patterns: Vec<PatternId>,
    /// In order of pattern.
    branches: Vec<Lazy<Branch>>,
    /// A set and a branch, in order. A branch is tested only if one of its sets was seen.
    triggers: Vec<(u32, u32)>,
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
    reach: Reach,
}

impl Prefilter {
    pub(super) fn build(
        patterns: Vec<PatternId>,
        analysed: &[Analysed],
        with_cues: bool,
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
        for &pattern in &patterns {
            for (need, reach) in &analysed[pattern].branches {
                let branch = branches.len() as u32;
                match required::rarest_sets(need) {
                    Some(sets) => triggers.extend(sets.into_iter().map(|set| (number(set), branch))),
                    None => constant.push(branch),
                }
                branches
                    .push(Lazy::new(Branch { pattern, need: need.map(&mut number), reach: *reach }, archive));
            }
        }
        triggers.sort_unstable();
        let cues = if with_cues { cues(&sets) } else { Default::default() };
        let sets: Vec<_> = sets.into_iter().chain(&cues).collect();
        let index = Index::build(&sets, archive);
        Self { patterns, branches, triggers, constant, index, sets: sets.len() as u32 }
    }

    pub(super) fn sift(&self, archive: &Archive, text: &str) -> Result<Sifted, Refusal> {
        let mut folded = Folded::new(text, index::PADDING);
        folded.units.extend([0; index::PADDING]);
        let mut sightings = Sightings::new(&folded, self.sets as usize);
        self.index.search(archive, &folded.units, |set, word| sightings.add(set, word))?;
        let hits = Hits::new(text, &folded, sightings);

        let mut is_triggered = vec![false; self.branches.len()];
        let triggered = self.triggers.iter().filter(|&&(set, _)| hits.has(set)).map(|(_, branch)| branch);
        for &branch in triggered.chain(&self.constant) {
            *is_triggered.get_mut(branch as usize).ok_or(Refusal::DamagedPolicy)? = true;
        }
        let mut windows = Vec::new();
        for (branch, _) in self.branches.iter().zip(is_triggered).filter(|(_, is_triggered)| *is_triggered) {
            let Branch { pattern, need, reach } = branch.get(archive)?;
            windows.extend(hits.windows(need, *reach).into_iter().map(|window| (*pattern, window)));
        }
        join_overlaps(&mut windows);
        let cue = |from_end| {
            let set = self.sets.saturating_sub(from_end);
            hits.windows(&Need::OneOf(set), Reach { words: None, lines: Some(0), length: None })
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
fn cues(sets: &[&Literals]) -> [Literals; 2] {
    let is_letter = |unit: &u8| unit.is_ascii_lowercase() || !unit.is_ascii();
    let words: Literals = (sets.iter().copied().flatten())
        .flat_map(|literal| literal.split(|unit| !is_letter(unit)))
        .filter(|word| word.len() >= SHORTEST_CUE)
        .map(|word| word[..word.len().min(SHORTEST_CUE + 1)].to_vec())
        .collect();
    let rotated = words.iter().map(|word| word.iter().map(|&unit| crate::views::rot13(unit)).collect());
    let reversed = words.iter().map(|word| word.iter().rev().copied().collect());
    let unlike = |cue: &Vec<u8>| !words.contains(cue);
    [rotated.filter(unlike).collect(), reversed.filter(unlike).collect()]
}
