//! Compiles patterns into the matcher's tables.

use std::collections::HashMap;

use regex_syntax::hir::Hir;
use serde::{Deserialize, Serialize};

use super::PatternId;
use super::index::Index;
use super::reach::Reach;
use super::required::{self, Literals, Need};
use super::stored::Stored;
use crate::archive::{ArchiveWriter, Slot};

/// Shorter words turn up reversed or rotated in honest text.
const SHORTEST_CUE: usize = 5;

/// Everything about a policy's patterns that is worked out ahead of time.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Tables {
    pub(super) patterns: Vec<Entry>,
    /// The patterns that the literal pass looks for. The others only ever see a few words.
    pub(super) sifted: Vec<PatternId>,
    pub(super) index: Index,
    /// How many sets of literals there are. The last two are the cues for rot13 and for reversal.
    pub(super) sets: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub regex: Slot<Stored>,
    pub need: Need<u32>,
    pub reach: Reach,
    /// Has a Unicode word boundary, which the set cannot test.
    pub approximate: bool,
}

/// A pattern and the literals that it needs.
pub(crate) struct Analysed {
    hir: Hir,
    need: Need<Literals>,
    pub is_sifted: bool,
}

impl Analysed {
    /// The only capture groups in `hir` are those that mark a secret.
    pub(crate) fn new(hir: Hir) -> Self {
        Self { need: required::need(&hir), hir, is_sifted: false }
    }

    /// Whether the pattern has to be run over the whole of every text.
    pub(crate) fn lacks_literal(&self) -> bool {
        self.need == Need::Nothing
    }
}

impl Tables {
    pub(crate) fn build(patterns: Vec<Analysed>, archive: &mut ArchiveWriter) -> Self {
        let mut sets = Vec::new();
        let mut numbers = HashMap::new();
        let mut number = |set: Literals| {
            *numbers.entry(set).or_insert_with_key(|set| {
                sets.push(set.clone());
                sets.len() as u32 - 1
            })
        };
        let sifted = (0..patterns.len()).filter(|&pattern| patterns[pattern].is_sifted).collect();
        let patterns = (patterns.into_iter())
            .map(|Analysed { hir, need, is_sifted }| Entry {
                regex: archive.put(&Stored::from(&hir)),
                need: if is_sifted || matches!(need, Need::Blocks(_)) {
                    need.map(&mut number)
                } else {
                    Need::Nothing
                },
                reach: Reach::of(&hir),
                approximate: hir.properties().look_set().contains_word_unicode(),
            })
            .collect();
        let cues = cues(&sets);
        sets.extend(cues);
        Self { patterns, sifted, index: Index::build(&sets, archive), sets: sets.len() as u32 }
    }
}

/// The policy's own words, in rot13 and backwards. Seeing one is the reason to undo that disguise.
fn cues(sets: &[Literals]) -> [Literals; 2] {
    let is_letter = |unit: &u8| unit.is_ascii_lowercase() || !unit.is_ascii();
    let words: Literals = (sets.iter().flatten())
        .flat_map(|literal| literal.split(|unit| !is_letter(unit)))
        .filter(|word| word.len() >= SHORTEST_CUE)
        .map(|word| word[..word.len().min(SHORTEST_CUE + 1)].to_vec())
        .collect();
    let rotated = words.iter().map(|word| word.iter().map(|&unit| crate::views::rot13(unit)).collect());
    let reversed = words.iter().map(|word| word.iter().rev().copied().collect());
    let unlike = |cue: &Vec<u8>| !words.contains(cue);
    [rotated.filter(unlike).collect(), reversed.filter(unlike).collect()]
}
