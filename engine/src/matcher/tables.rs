//! Everything about a policy's patterns that is worked out ahead of time.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::analysis::Analysed;
use super::prefilter::{self, Prefilter};
use super::stored::Stored;
use super::{PatternId, assembler};
use crate::Kind;
use crate::archive::{ArchiveWriter, Lazy, Slot};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Tables {
    pub(super) patterns: Vec<Entry>,
    pub(super) kinds: BTreeMap<Kind, Lazy<Prefilter>>,
    /// Without the patterns of the opt-in rules, for the kinds that have any.
    pub(super) by_default: BTreeMap<Kind, Lazy<Prefilter>>,
}

/// The patterns that whole texts of one kind can be searched for.
pub(crate) struct Demands {
    pub all: BTreeSet<PatternId>,
    /// Those that the rules of the default profile can ask for.
    pub by_default: BTreeSet<PatternId>,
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
    pub(crate) fn build(
        analysed: &[Analysed],
        demands: BTreeMap<Kind, Demands>,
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
        let (mut kinds, mut by_default) = (BTreeMap::new(), BTreeMap::new());
        for (kind, demands) in demands {
            let (all, fewer) = (distinct(demands.all), distinct(demands.by_default));
            // Both have the same cues, so that a rule sees the same views under any profile.
            let cues = if kind.can_be_disguised() { prefilter::cues(&all, analysed) } else { <_>::default() };
            let mut build =
                |patterns| Lazy::new(Prefilter::build(patterns, analysed, &cues, archive), archive);
            by_default.extend((fewer != all).then(|| (kind, build(&fewer))));
            kinds.insert(kind, build(&all));
        }
        Self { patterns, kinds, by_default }
    }
}
