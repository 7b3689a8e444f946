//! What each name and selector refers to.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::Report;
use super::packs::{Unit, declarations};
use crate::diagnostic::suggest;
use crate::policy::field::stat;
use crate::policy::glob_matches;
use crate::policy::program::{ListId, RuleId};
use crate::syntax::ast::{self, Cleaning, Item, Selector, Spanned, Trigger};
use crate::{Code, Span};

pub(super) struct Names<'a> {
    /// Lists, patterns and scorers, by id.
    pub values: BTreeMap<String, Value<'a>>,
    /// In order of id, so that a position is a [`RuleId`].
    pub rules: Vec<DeclaredRule<'a>>,
    pub stats: BTreeSet<&'a str>,
    pub used: BTreeSet<String>,
    /// The named lists that conditions read, by id.
    pub list_ids: BTreeMap<String, ListId>,
    /// The rules of each tag and each pack.
    groups: BTreeMap<&'a str, Vec<RuleId>>,
    /// Names whose declarations did not parse.
    broken: BTreeSet<&'a str>,
}

pub(super) struct Value<'a> {
    pub definition: Definition<'a>,
    span: Span,
}

pub(super) enum Definition<'a> {
    /// Each entry, with the name of the declaration that gave it.
    List(BTreeMap<String, Span>),
    Pattern(&'a Unit, &'a ast::Regex),
    Scorer(&'a ast::Scorer),
}

pub(super) struct DeclaredRule<'a> {
    pub id: String,
    pub unit: &'a Unit,
    pub rule: &'a ast::Rule,
    pub span: Span,
}

impl<'a> Names<'a> {
    pub(super) fn new(units: &'a [Unit], report: &mut Report) -> Self {
        let mut names = Self {
            values: BTreeMap::new(),
            rules: Vec::new(),
            stats: stat::BUILT_IN.into(),
            used: BTreeSet::new(),
            list_ids: BTreeMap::new(),
            groups: BTreeMap::new(),
            broken: units.iter().flat_map(|unit| &unit.tree.broken).map(String::as_str).collect(),
        };
        for (unit, declaration) in declarations(units) {
            match &declaration.item {
                Item::List(list) if !list.extends => {
                    names.define(unit, &list.name, Definition::List(entries(list).collect()), report);
                }
                Item::Pattern(pattern) => {
                    names.define(unit, &pattern.name, Definition::Pattern(unit, &pattern.regex), report)
                }
                Item::Scorer(scorer) => names.define(unit, &scorer.name, Definition::Scorer(scorer), report),
                Item::Rule(rule) => {
                    if let Trigger::Clean(step) = &rule.trigger
                        && let Cleaning::Remove { stat, .. } = &step.value
                    {
                        names.stats.insert(&stat.value);
                    }
                    names.rules.push(DeclaredRule {
                        id: unit.id(&rule.name),
                        unit,
                        rule,
                        span: declaration.span,
                    });
                }
                _ => {}
            }
        }
        names.rules.sort_by(|a, b| a.id.cmp(&b.id));
        for (id, &DeclaredRule { unit, rule, .. }) in names.rules.iter().enumerate() {
            for group in rule.tags.iter().map(String::as_str).chain([unit.pack()]) {
                names.groups.entry(group).or_default().push(id);
            }
        }
        for [first, second] in names.rules.array_windows().filter(|[a, b]| a.id == b.id) {
            report.duplicate(&format!("rule `{}`", first.id), second.rule.name.span, first.rule.name.span);
        }
        for (unit, declaration) in declarations(units) {
            if let Item::List(list @ ast::List { extends: true, .. }) = &declaration.item
                && let Some(id) = names.list_to_extend(unit, list, report)
                && let Some(Value { definition: Definition::List(items), .. }) = names.values.get_mut(&id)
            {
                items.extend(entries(list));
            }
        }
        names
    }

    fn define(&mut self, unit: &Unit, name: &ast::Name, definition: Definition<'a>, report: &mut Report) {
        if name.value.contains('.') {
            return report.add(
                Code::Syntax,
                name.span,
                "a new list takes a plain name",
                "to add to another pack's list, write `+=`",
            );
        }
        match self.values.entry(unit.id(name)) {
            Entry::Occupied(first) => {
                report.duplicate(&format!("`{}`", first.key()), name.span, first.get().span)
            }
            Entry::Vacant(vacant) => drop(vacant.insert(Value { definition, span: name.span })),
        }
    }

    /// The id of the list or pattern that `name` means in `unit`.
    fn find(&self, unit: &Unit, name: &ast::Name, report: &mut Report) -> Option<String> {
        let id = unit.id(name);
        if self.values.contains_key(&id) {
            return Some(id);
        }
        if self.is_broken(&name.value) {
            return None;
        }
        let help = match self.values.keys().find(|id| local(id) == name.value) {
            Some(elsewhere) => format!("did you mean `{elsewhere}`?"),
            None => {
                let known = self.values.keys().map(|id| shortened(id, unit));
                suggest(
                    &name.value,
                    known,
                    "declare it with `list` or `pattern`, or import the pack that has it",
                )
            }
        };
        report.fail(Code::UnknownName, name.span, format!("there is no list or pattern `{name}`"), help)
    }

    /// As [`find`](Self::find), and it counts as a use.
    pub(super) fn resolve(&mut self, unit: &Unit, name: &ast::Name, report: &mut Report) -> Option<String> {
        let id = self.find(unit, name, report)?;
        self.used.insert(id.clone());
        Some(id)
    }

    pub(super) fn list_to_extend(
        &self,
        unit: &Unit,
        list: &ast::List,
        report: &mut Report,
    ) -> Option<String> {
        let id = self.find(unit, &list.name, report)?;
        if self.items(&id).is_none() {
            return report.fail(
                Code::TypeMismatch,
                list.name.span,
                format!("`{id}` is a pattern"),
                "`+=` adds to a list",
            );
        }
        Some(id)
    }

    /// The items of `id`, if it is a list.
    pub(super) fn items(&self, id: &str) -> Option<&BTreeMap<String, Span>> {
        match &self.values.get(id)?.definition {
            Definition::List(items) => Some(items),
            Definition::Pattern(..) | Definition::Scorer(_) => None,
        }
    }

    pub(super) fn is_declared(&self, unit: &Unit, name: &str) -> bool {
        self.values.contains_key(name) || self.values.contains_key(&format!("{}.{name}", unit.pack()))
    }

    pub(super) fn has_broken(&self) -> bool {
        !self.broken.is_empty()
    }

    pub(super) fn is_broken(&self, name: &str) -> bool {
        self.broken.contains(local(name))
    }

    /// The rules that a selector picks, in order. Inside a pack, its own rules need no prefix.
    pub(super) fn select(
        &self,
        unit: &Unit,
        selector: &Spanned<Selector>,
        report: &mut Report,
    ) -> Vec<RuleId> {
        let picks = |declared: &DeclaredRule| {
            picks(&selector.value, unit, declared.unit, &declared.id, declared.rule)
        };
        let picked: Vec<_> = self
            .candidates(unit, &selector.value)
            .into_iter()
            .filter(|&rule| picks(&self.rules[rule]))
            .collect();
        // A rule that did not parse may be the one that was meant.
        if picked.is_empty() && self.broken.is_empty() {
            let message = format!("`{selector}` selects no rule");
            match &selector.value {
                Selector::Tag(tag) => {
                    let known =
                        self.rules.iter().flat_map(|declared| &declared.rule.tags).map(String::as_str);
                    report.add(
                        Code::UnusedTag,
                        selector.span,
                        message,
                        suggest(tag, known, "tag a rule with it, or remove this"),
                    );
                }
                Selector::Ids(glob) => {
                    let known =
                        self.rules.iter().flat_map(|declared| [declared.id.as_str(), declared.unit.pack()]);
                    let help = suggest(
                        glob,
                        known,
                        "`ravelin rules` lists the ids; a standard pack needs `import std`",
                    );
                    report.add(Code::EmptySelector, selector.span, message, help);
                }
            }
        }
        picked
    }

    /// Every rule that `selector` picks, and few others.
    fn candidates(&self, unit: &Unit, selector: &Selector) -> BTreeSet<RuleId> {
        let (Selector::Tag(name) | Selector::Ids(name)) = selector;
        let mut candidates: BTreeSet<RuleId> =
            self.groups.get(name.as_str()).into_iter().flatten().copied().collect();
        if let Selector::Ids(glob) = selector {
            let own = format!("{}.{glob}", unit.pack());
            for prefix in [glob.split(['*', '?']).next().unwrap_or_default(), own.as_str()] {
                let first = self.rules.partition_point(|declared| declared.id.as_str() < prefix);
                let count = self.rules[first..].partition_point(|declared| declared.id.starts_with(prefix));
                candidates.extend(first..first + count);
            }
        }
        candidates
    }

    pub(super) fn report_unused(&self, report: &mut Report) {
        // A declaration that did not parse may hold the only use.
        for (id, value) in
            self.values.iter().filter(|(id, _)| self.broken.is_empty() && !self.used.contains(*id))
        {
            report.add(
                Code::UnusedName,
                value.span,
                format!("`{}` is never used", local(id)),
                "use it in a rule, or remove it",
            );
        }
    }
}

/// Whether `selector`, written in `unit`, picks the rule `id` that `owner` declares.
pub(super) fn picks(selector: &Selector, unit: &Unit, owner: &Unit, id: &str, rule: &ast::Rule) -> bool {
    match selector {
        Selector::Tag(tag) => rule.tags.contains(tag),
        Selector::Ids(glob) => owner.pack() == glob || glob_matches(glob, id) || shortened(id, unit) == glob,
    }
}

fn entries(list: &ast::List) -> impl Iterator<Item = (String, Span)> {
    list.items.iter().map(|item| (item.clone(), list.name.span))
}

fn local(id: &str) -> &str {
    id.rsplit('.').next().unwrap_or(id)
}

/// An id as `unit` would write it.
fn shortened<'i>(id: &'i str, unit: &Unit) -> &'i str {
    id.strip_prefix(unit.pack()).and_then(|rest| rest.strip_prefix('.')).unwrap_or(id)
}
