//! Which rules a command's program can set off, so that the others are never run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::field::Field;
use super::item::{ItemField, ItemKind};
use super::list::List;
use super::program::{Condition, ListId, Operand, Profile, Rule, RuleId, Trigger};
use crate::syntax::ast::Operator;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Gates {
    /// For each rule, whether it can fire whatever the programs are.
    is_open: Vec<bool>,
    /// In order of name.
    by_name: Vec<(String, Vec<RuleId>)>,
    /// For globs, by what they start with.
    by_start: Vec<(String, Vec<RuleId>)>,
}

impl Gates {
    pub(crate) fn new(rules: &[Rule], lists: &[List], profiles: &[Profile]) -> Self {
        let names = |list: ListId| {
            let stand_ins =
                profiles.iter().flat_map(|profile| &profile.lists).filter(|(shared, _)| *shared == list);
            let all = std::iter::once(list).chain(stand_ins.map(|&(_, own)| own));
            all.flat_map(|list| &lists[list].items).map(|name| name.to_lowercase()).collect()
        };
        let (mut by_name, mut by_start): (BTreeMap<_, Vec<_>>, BTreeMap<_, Vec<_>>) = Default::default();
        let mut is_open = Vec::new();
        for (id, rule) in rules.iter().enumerate() {
            let needed = if let Trigger::When(when) = &rule.trigger { programs(when, &names) } else { None };
            is_open.push(needed.is_none());
            for name in needed.into_iter().flatten() {
                match name.split_once(['*', '?']) {
                    Some((start, _)) => by_start.entry(start.to_owned()).or_default().push(id),
                    None => by_name.entry(name).or_default().push(id),
                }
            }
        }
        Self { is_open, by_name: by_name.into_iter().collect(), by_start: by_start.into_iter().collect() }
    }

    /// For each rule, whether it can fire on a call of these programs.
    pub(crate) fn open_for<'p>(&self, programs: impl Iterator<Item = &'p str>) -> Vec<bool> {
        let mut is_open = self.is_open.clone();
        for program in programs {
            let named = self
                .by_name
                .binary_search_by(|(name, _)| name.as_str().cmp(program))
                .map(|at| &self.by_name[at]);
            let started = self.by_start.iter().filter(|(start, _)| program.starts_with(start));
            for &rule in named.into_iter().chain(started).flat_map(|(_, rules)| rules) {
                is_open.get_mut(rule).into_iter().for_each(|is_open| *is_open = true);
            }
        }
        is_open
    }
}

/// Programs of which one must be in the call for `condition` to hold, if there are any.
fn programs(condition: &Condition, names: &impl Fn(ListId) -> Vec<String>) -> Option<Vec<String>> {
    const PROGRAM: Field = Field::Item(ItemField::PROGRAM);
    match condition {
        Condition::All(parts) => parts.iter().find_map(|part| programs(part, names)),
        Condition::AtLeast(_, parts) => {
            parts.iter().map(|part| programs(part, names)).collect::<Option<Vec<_>>>().map(|all| all.concat())
        }
        Condition::AnyItem(kind, test) if *kind != ItemKind::Room => programs(test, names),
        Condition::In(Operand::Field(field), list) if *field == PROGRAM => Some(names(*list)),
        Condition::Compare(Operand::Field(field), Operator::Equal, Operand::Text(name))
            if *field == PROGRAM =>
        {
            Some(vec![name.clone()])
        }
        _ => None,
    }
}
