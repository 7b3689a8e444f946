//! Splits a pattern into the branches that the literal pass looks for one by one.

use regex_syntax::hir::{Hir, HirKind, Look, Repetition};

use super::need::{Literals, Need};
use super::reach::Reach;
use super::required;
use super::stored::Packed;

/// A longer choice is a vocabulary, whose words are best looked for together.
const MOST_BRANCHES: usize = 24;

/// A pattern, and what each way of matching it needs.
pub(crate) struct Analysed {
    pub(super) packed: Packed,
    is_anchored: bool,
    pub(super) branches: Vec<Need<Literals>>,
    /// Whether the branches leave out an optional start. A match in their windows then only proves that there is one.
    pub(super) is_trimmed: bool,
}

impl Analysed {
    /// The only capture groups in `hir` are those that mark a secret.
    pub(crate) fn new(hir: &Hir) -> Self {
        let core = without_endless_start(hir);
        let whole = core.as_ref().unwrap_or(hir);
        let branches = match whole.kind() {
            HirKind::Alternation(parts) if parts.len() <= MOST_BRANCHES => parts,
            _ => std::slice::from_ref(whole),
        };
        let branches = branches.iter().map(required::need).collect();
        Self {
            packed: Packed::new(hir),
            is_anchored: hir.properties().look_set_prefix().contains(Look::Start),
            branches,
            is_trimmed: core.is_some(),
        }
    }

    /// Whether the pattern has to be run over the whole of every text.
    pub(crate) fn lacks_literal(&self) -> bool {
        !self.is_anchored && self.branches.contains(&Need::Nothing)
    }

    /// The Unicode blocks of which every match has a character, if that is all it needs.
    pub(super) fn blocks(&self) -> Option<u64> {
        let blocks = |need: &Need<_>| if let Need::Blocks(blocks) = need { Some(*blocks) } else { None };
        self.branches.iter().try_fold(0, |all, need| Some(all | blocks(need)?))
    }
}

/// `(?:context)?phrase` matches just where `phrase` does, however far the context can stretch.
fn without_endless_start(hir: &Hir) -> Option<Hir> {
    match hir.kind() {
        HirKind::Concat(parts) => {
            let (first, rest) = parts.split_first()?;
            let is_optional = matches!(first.kind(), HirKind::Repetition(Repetition { min: 0, .. }));
            (is_optional && Reach::of(first).is_endless()).then(|| Hir::concat(rest.to_vec()))
        }
        HirKind::Alternation(parts) if parts.len() <= MOST_BRANCHES => {
            let cores: Vec<_> = parts.iter().map(without_endless_start).collect();
            cores.iter().any(Option::is_some).then(|| {
                let cores = cores.into_iter().zip(parts);
                Hir::alternation(cores.map(|(core, part)| core.unwrap_or_else(|| part.clone())).collect())
            })
        }
        _ => None,
    }
}
