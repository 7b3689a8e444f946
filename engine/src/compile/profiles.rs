//! Flattens each profile and those it extends into one table.

use std::collections::BTreeMap;

use super::Compiler;
use super::packs::{Unit, declarations};
use super::patterns::Additions;
use super::relations::List;
use crate::diagnostic::suggest;
use crate::policy::DEFAULT_PROFILE;
use crate::policy::program::Profile;
use crate::syntax::ast::{self, Item, Statement};
use crate::{Code, limits};

/// The declarations of each name: one, or a standard one and then the user's amendment.
type Declared<'a> = BTreeMap<&'a str, Vec<(&'a Unit, &'a ast::Profile)>>;

fn names_its_rules(name: &str, declared: &Declared) -> bool {
    let mut statements = declared[name].iter().flat_map(|(_, part)| &part.statements);
    statements.any(|statement| matches!(statement, Statement::Use(_)))
}

impl<'a> Compiler<'a> {
    pub(super) fn profiles(&mut self, units: &'a [Unit]) -> Vec<Profile> {
        let (mut declared, mut agents) = (Declared::new(), BTreeMap::new());
        for (unit, declaration) in declarations(units) {
            let Item::Profile(profile) = &declaration.item else { continue };
            let parts = declared.entry(&profile.name.value).or_default();
            if let Some((_, first)) = parts.iter().find(|(other, _)| other.standard == unit.standard) {
                self.report.duplicate(
                    &format!("profile `{}`", profile.name),
                    profile.name.span,
                    first.name.span,
                );
            }
            parts.push((unit, profile));
            if let Some(agent) = &profile.agent
                && let Some(first) = agents.insert(&agent.value, agent.span)
            {
                self.report.duplicate("a profile for this agent", agent.span, first);
            }
        }
        let mut profiles = Vec::from_iter(declared.keys().map(|name| self.profile(name, &declared)));
        // With no profile, the inherited rules would be in force too.
        if !declared.contains_key(DEFAULT_PROFILE) && units.iter().any(|unit| unit.is_inherited) {
            profiles.push(self.bare_profile(vec![DEFAULT_PROFILE.to_owned()], true));
        }
        profiles
    }

    /// Every rule as written, and all on or all off.
    pub(super) fn bare_profile(&self, chain: Vec<String>, is_full: bool) -> Profile {
        Profile {
            chain,
            enabled: self.names.rules.iter().map(|declared| is_full && !declared.unit.is_inherited).collect(),
            effects: self.names.rules.iter().map(|declared| declared.rule.effect).collect(),
            ..Profile::default()
        }
    }

    fn profile(&mut self, name: &'a str, declared: &Declared<'a>) -> Profile {
        let chain = self.chain(name, declared);
        let starts_full = chain.last().is_some_and(|root| !names_its_rules(root, declared));
        let mut profile = self.bare_profile(chain.iter().map(|&name| name.to_owned()).collect(), starts_full);
        profile.agent =
            declared[name].iter().find_map(|(_, part)| part.agent.as_ref()).map(ToString::to_string);
        let mut additions = Additions::new();
        for (unit, part) in chain.iter().rev().flat_map(|name| &declared[name]) {
            part.statements
                .iter()
                .for_each(|statement| self.apply(unit, statement, &mut profile, &mut additions));
        }
        profile.patterns = self.patterns_with(&additions);
        for (id, added) in additions {
            if let Some(&shared) = self.names.list_ids.get(&id) {
                let items = self.lists[shared].items.iter().cloned().chain(added).collect();
                profile
                    .lists
                    .push((shared, self.add_list(List { id: None, items, span: self.lists[shared].span })));
            }
        }
        profile
    }

    /// `name`, then each profile that it extends, as far as they are sound.
    fn chain(&mut self, name: &'a str, declared: &Declared<'a>) -> Vec<&'a str> {
        let parent_of = |name| declared[name].iter().rev().find_map(|(_, part)| part.extends.as_ref());
        let mut chain = vec![name];
        while let Some(parent) = chain.last().and_then(|&child| parent_of(child)) {
            let (span, parent) = (parent.span, parent.value.as_str());
            if chain.contains(&parent) {
                self.report.add(
                    Code::Cycle,
                    span,
                    format!("profile `{parent}` extends itself, directly or through others"),
                    "remove one `extends`",
                );
            } else if chain.len() >= limits::NESTING {
                self.report.add(
                    Code::OverLimit,
                    span,
                    "profiles extend each other more than 64 levels deep",
                    "shorten the chain",
                );
            } else if declared.contains_key(parent) {
                chain.push(parent);
                continue;
            } else if !self.names.is_broken(parent) {
                let help = suggest(
                    parent,
                    declared.keys().copied(),
                    "declare it; the standard profiles need `import std`",
                );
                self.report.add(Code::UnknownName, span, format!("there is no profile `{parent}`"), help);
            }
            break;
        }
        // Left to stand alone, `profile p { inbound off }` would switch off every rule.
        let is_adjustment =
            chain.last().is_some_and(|&root| parent_of(root).is_none() && !names_its_rules(root, declared));
        if is_adjustment && !chain.contains(&DEFAULT_PROFILE) && declared.contains_key(DEFAULT_PROFILE) {
            let defaults = self.chain(DEFAULT_PROFILE, declared);
            if !defaults.iter().any(|default| chain.contains(default)) {
                chain.extend(defaults);
            }
        }
        chain
    }

    fn apply(
        &mut self,
        unit: &Unit,
        statement: &Statement,
        profile: &mut Profile,
        additions: &mut Additions,
    ) {
        let is_inherited = |rule: usize| self.names.rules[rule].unit.is_inherited;
        let mut select = |selector| {
            let rules = self.names.select(unit, selector, &mut self.report).into_iter();
            Vec::from_iter(rules.filter(|&rule| !unit.standard || !is_inherited(rule)))
        };
        match statement {
            Statement::Use(selectors) | Statement::Off(selectors) => {
                selectors
                    .iter()
                    .flat_map(select)
                    .for_each(|rule| profile.enabled[rule] = matches!(statement, Statement::Use(_)));
            }
            Statement::Set(selector, effect) => {
                for rule in select(selector) {
                    if let Some(effect) = effect {
                        profile.effects[rule] = *effect;
                        profile.enabled[rule] |= is_inherited(rule);
                        profile.trials.remove(&rule);
                    } else {
                        profile.trials.insert(rule);
                    }
                }
            }
            Statement::Inbound(mode, origins) => profile.modes.push((*mode, origins.clone())),
            Statement::Tokens(most) => profile.tokens = Some(*most),
            Statement::List(list) => {
                if let Some(id) = self.names.list_to_extend(unit, list, &mut self.report) {
                    additions.entry(id).or_default().extend(list.items.iter().cloned());
                }
            }
        }
    }
}
