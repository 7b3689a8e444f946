//! Finds the edited declaration that is behind each change.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::declarations::SECTIONS;
use super::{Change, Comparison};
use crate::Span;
use crate::policy::DEFAULT_PROFILE;

struct Edited<'d> {
    section: &'static str,
    declared: &'d Value,
    span: Span,
    is_removed: bool,
}

impl Comparison<'_> {
    pub(super) fn place(&self, changes: &mut [Change]) {
        let edited = self.edited();
        let by_id =
            BTreeMap::from_iter(edited.iter().filter_map(|it| Some((it.declared["id"].as_str()?, it))));
        let others =
            Vec::from_iter(edited.iter().filter(|it| !["rules", "limits", "tests"].contains(&it.section)));
        for change in changes {
            let likeliest = || others.iter().copied().max_by_key(|it| self.likelihood(it, change));
            if let Some(found) = by_id.get(change.rule.as_str()).copied().or_else(likeliest).or(edited.last())
            {
                (change.span, change.is_removed) = (found.span, found.is_removed);
            }
        }
    }

    /// The declarations that only one side has, those of the old side first.
    fn edited(&self) -> Vec<Edited<'_>> {
        let mut edited = Vec::new();
        for (side, section) in [0, 1].into_iter().flat_map(|side| SECTIONS.map(|section| (side, section))) {
            let others: HashSet<&Value> = self.section(1 - side, section).iter().collect();
            let own = self.section(side, section).iter().enumerate().filter(|(_, it)| !others.contains(it));
            edited.extend(own.filter_map(|(index, declared)| {
                let span = self.compilations[side].document.locate(&format!("/{section}/{index}"))?;
                Some(Edited { section, declared, span, is_removed: side == 0 })
            }));
        }
        edited
    }

    fn likelihood(&self, Edited { section, declared, .. }: &Edited, change: &Change) -> u8 {
        let text = |key: &str| declared[key].as_str().unwrap_or_default();
        let (subject, name) = change.rule.split_once(' ').unwrap_or((&change.rule, ""));
        let is_named = || {
            let names = declared["names"]
                .as_array()
                .into_iter()
                .flatten()
                .chain([&declared["name"], &declared["model"]]);
            names.filter_map(Value::as_str).any(|it| it.eq_ignore_ascii_case(name))
        };
        let is_read = || {
            let when = self.conditions[1].get(&change.rule).and_then(Value::as_str).unwrap_or_default();
            text("id").rsplit('.').next().is_some_and(|name| when.contains(name))
        };
        match *section {
            "hooks" if ["hook", "hooks"].contains(&subject) => 5,
            _ if section.strip_suffix('s') == Some(subject) && is_named() => 5,
            "exceptions" if change.summary.contains(text("reason")) => 4,
            "lists" | "patterns" | "scorers" if is_read() => 3,
            "profiles" if text("name") == change.profile.as_deref().unwrap_or(DEFAULT_PROFILE) => 2,
            "lists" | "patterns" | "scorers" | "profiles" => 1,
            _ => 0,
        }
    }
}
