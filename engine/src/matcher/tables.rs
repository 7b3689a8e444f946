//! Everything about a policy's patterns that is worked out ahead of time.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::analysis::Analysed;
use super::prefilter::Prefilter;
use super::stored::Stored;
use super::{PatternId, assembler};
use crate::Kind;
use crate::archive::{ArchiveWriter, Lazy, Slot};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Tables {
    pub(super) patterns: Vec<Entry>,
    pub(super) kinds: BTreeMap<Kind, Lazy<Prefilter>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub regex: Slot<Stored>,
    pub code: Slot<[u8]>,
    pub first_twin: PatternId,
    /// From [`Analysed::blocks`].
    pub blocks: Option<u64>,
    pub is_trimmed: bool,
}

impl Tables {
    /// `demands` has the patterns that whole texts of each kind can be searched for.
    pub(crate) fn build(
        analysed: &[Analysed],
        demands: BTreeMap<Kind, BTreeSet<PatternId>>,
        archive: &mut ArchiveWriter,
    ) -> Self {
        let mut known = HashMap::new();
        let twins = Vec::from_iter(
            analysed.iter().enumerate().map(|(number, it)| *known.entry(&it.packed).or_insert(number)),
        );
        let firsts = || analysed.iter().enumerate().filter(|&(number, _)| twins[number] == number);
        let entries = BTreeMap::from_iter(firsts().map(|(first_twin, pattern)| {
            let regex = archive.put_encoded(&pattern.packed.0);
            let code = archive.put_encoded(&assembler::assemble(pattern.packed.stored()));
            (
                first_twin,
                Entry { regex, code, first_twin, blocks: pattern.blocks(), is_trimmed: pattern.is_trimmed },
            )
        }));
        let patterns = Vec::from_iter(twins.iter().map(|twin| entries[twin].clone()));
        let distinct = |numbers: BTreeSet<PatternId>| {
            Vec::from_iter(BTreeSet::from_iter(numbers.into_iter().map(|number| patterns[number].first_twin)))
        };
        let for_kind = |(kind, sifted): (Kind, _)| {
            let prefilter = Prefilter::build(distinct(sifted), analysed, kind.can_be_disguised(), archive);
            (kind, Lazy::new(prefilter, archive))
        };
        Self { kinds: demands.into_iter().map(for_kind).collect(), patterns }
    }
}
