//! A policy's own rules, list entries and regex alternatives, each with its place, for coverage.

use std::collections::{BTreeMap, BTreeSet};

use regex_syntax::hir::Hir;

use super::names::Definition;
use super::{Compilation, Compiler, Report, packs};
use crate::matcher::PatternId;
use crate::policy::program::{ListId, RuleId};
use crate::{Gap, Span, Untested};

pub(crate) struct Blueprint {
    pub rules: Vec<(RuleId, Untested)>,
    /// What the rules search for, with a numbered group around each choice.
    pub patterns: BTreeMap<PatternId, Hir>,
    /// By the number of its group.
    pub choices: Vec<(u32, Untested)>,
    /// The entries of the lists that values are compared with.
    pub lists: Vec<(ListId, Untested)>,
}

/// Compiles the rules again, which numbers their patterns and lists as before.
pub(crate) fn blueprint(compilation: &Compilation) -> Blueprint {
    let (own, standard) = compilation.sources.split_at(compilation.own_files);
    let (organisation, standard) = standard.split_at(compilation.inherited_files);
    let (mut sources, mut report) = (own.to_vec(), Report::default());
    let units = packs::load(&mut sources, organisation, standard, &mut report);
    let mut compiler = Compiler::new(&units, report);
    compiler.rules(&sources);
    let is_own = |span: &Span| span.file < own.len();
    let (patterns, marks) = compiler.marked_patterns();
    let choices = marks.into_iter().filter(|(_, span, _)| is_own(span)).map(|(number, span, entry)| {
        let gap = if entry.is_some() { Gap::Entry } else { Gap::Alternative };
        (
            number,
            Untested {
                gap,
                span,
                text: entry.unwrap_or_else(|| sources[span.file].text[span.range()].to_owned()),
            },
        )
    });
    let mut lists = Vec::new();
    for (number, list) in compiler.lists.iter().enumerate() {
        let declared = list.id.as_ref().and_then(|id| compiler.names.values.get(id));
        let places: BTreeSet<_> = match declared.map(|value| &value.definition) {
            Some(Definition::List(entries)) => entries.iter().map(|(entry, span)| (entry, *span)).collect(),
            _ => list.items.iter().map(|entry| (entry, list.span)).collect(),
        };
        let entries = places.into_iter().filter(|(_, span)| is_own(span));
        lists.extend(
            entries.map(|(entry, span)| (number, Untested { gap: Gap::Entry, span, text: entry.clone() })),
        );
    }
    let rules = compilation.own_rules().map(|(rule, span)| {
        (rule, Untested { gap: Gap::Rule, span, text: compiler.names.rules[rule].id.clone() })
    });
    Blueprint { rules: rules.collect(), patterns, choices: choices.collect(), lists }
}
