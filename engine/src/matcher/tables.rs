//! Everything about a policy's patterns that is worked out ahead of time.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::PatternId;
use super::analysis::Analysed;
use super::prefilter::Prefilter;
use super::reach::Reach;
use super::stored::Stored;
use crate::Kind;
use crate::archive::{ArchiveWriter, Lazy, Slot};

/// The patterns that events of one kind can be searched for.
#[derive(Default)]
pub(crate) struct Demand {
    pub all: BTreeSet<PatternId>,
    /// Those for whole texts. The others only ever see a few words, and need no literal pass.
    pub sifted: BTreeSet<PatternId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Tables {
    pub(super) patterns: Vec<Entry>,
    pub(super) kinds: BTreeMap<Kind, ForKind>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ForKind {
    pub patterns: Slot<Vec<PatternId>>,
    pub prefilter: Lazy<Prefilter>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub regex: Slot<Stored>,
    pub first_twin: PatternId,
    /// From [`Analysed::blocks`].
    pub blocks: Option<u64>,
    pub reach: Reach,
    pub is_trimmed: bool,
    /// Has a Unicode word boundary, which the set cannot test.
    pub approximate: bool,
}

impl Tables {
    pub(crate) fn build(
        analysed: &[Analysed],
        demands: BTreeMap<Kind, Demand>,
        archive: &mut ArchiveWriter,
    ) -> Self {
        let mut known = HashMap::new();
        let mut entry = |number, pattern: &Analysed| Entry {
            regex: archive.put_encoded(&pattern.packed.0),
            first_twin: number,
            blocks: pattern.blocks(),
            reach: pattern.reach,
            is_trimmed: pattern.is_trimmed,
            approximate: pattern.has_unicode_boundary,
        };
        let numbered = analysed.iter().enumerate();
        let patterns = Vec::from_iter(
            numbered.map(|(number, it)| known.entry(&it.packed).or_insert_with(|| entry(number, it)).clone()),
        );
        let distinct = |numbers: BTreeSet<PatternId>| {
            Vec::from_iter(BTreeSet::from_iter(numbers.into_iter().map(|number| patterns[number].first_twin)))
        };
        let for_kind = |(kind, Demand { all, sifted }): (Kind, _)| {
            let prefilter = Prefilter::build(distinct(sifted), analysed, kind.can_be_disguised(), archive);
            (
                kind,
                ForKind { patterns: archive.put(&distinct(all)), prefilter: Lazy::new(prefilter, archive) },
            )
        };
        Self { kinds: demands.into_iter().map(for_kind).collect(), patterns }
    }
}
