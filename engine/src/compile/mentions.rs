//! Every place where a declaration writes a name.

use crate::Span;
use crate::policy::item::ItemKind;
use crate::syntax::ast::{
    Cleaning, Condition, Finds, Item, List, Name, Needle, Operand, Regex, Relation, Search, Selector,
    Spanned, Statement, Test, Trigger,
};

pub(super) enum Mention<'a> {
    /// The name that the declaration gives.
    Itself,
    /// A list or a pattern.
    Value(&'a str),
    /// With the `any ...` that it stands in, innermost first.
    Field(&'a str, Vec<ItemKind>),
    /// What follows `in`.
    ValueOrField(&'a str, Vec<ItemKind>),
    Rules(&'a Selector),
    Profile(&'a str),
}

pub(super) fn of(item: &Item) -> Vec<(Span, Mention<'_>)> {
    let mut walk = Walk::default();
    walk.item(item);
    walk.found
}

#[derive(Default)]
struct Walk<'a> {
    found: Vec<(Span, Mention<'a>)>,
    items: Vec<ItemKind>,
}

impl<'a> Walk<'a> {
    fn item(&mut self, item: &'a Item) {
        match item {
            Item::List(list) => self.list(list),
            Item::Pattern(pattern) => {
                self.found.push((pattern.name.span, Mention::Itself));
                self.regex(&pattern.regex);
            }
            Item::Scorer(scorer) => self.found.push((scorer.name.span, Mention::Itself)),
            Item::Rule(rule) => {
                self.found.push((rule.name.span, Mention::Itself));
                match &rule.trigger {
                    Trigger::When(when) => self.condition(when),
                    Trigger::Clean(step) => {
                        if let Cleaning::Remove { needle, .. } = &step.value {
                            self.needle(needle);
                        }
                    }
                }
            }
            Item::Exception(exception) => {
                self.selector(&exception.selector);
                self.condition(&exception.when);
            }
            Item::Profile(profile) => {
                self.found.push((profile.name.span, Mention::Itself));
                self.found
                    .extend(profile.extends.iter().map(|name| (name.span, Mention::Profile(&name.value))));
                profile.statements.iter().for_each(|statement| self.statement(statement));
            }
            Item::Hooks(hooks) => {
                for stage in hooks.own.iter().map(|(_, stage)| stage).chain([&hooks.block]) {
                    self.found
                        .extend(stage.profile.iter().map(|name| (name.span, Mention::Profile(&name.value))));
                    stage.uses.iter().for_each(|selector| self.selector(selector));
                }
            }
            Item::Bindings(bindings) => bindings
                .bindings
                .iter()
                .flat_map(|binding| &binding.pattern)
                .for_each(|each| self.needle(each)),
            Item::Import(_) | Item::Price(_) | Item::Scenario(_) => {}
        }
    }

    fn statement(&mut self, statement: &'a Statement) {
        match statement {
            Statement::Use(selectors) | Statement::Off(selectors) => {
                selectors.iter().for_each(|selector| self.selector(selector))
            }
            Statement::Set(selector, _) => self.selector(selector),
            Statement::List(list) => self.list(list),
            Statement::Inbound(..) | Statement::Tokens(_) => {}
        }
    }

    fn condition(&mut self, condition: &'a Condition) {
        match &condition.value {
            Test::Or(parts) | Test::And(parts) | Test::Quorum(_, parts) => {
                parts.iter().for_each(|part| self.condition(part))
            }
            Test::Not(inner) => self.condition(inner),
            Test::AnyMatch(search, test) => {
                self.search(search);
                self.condition(test);
            }
            Test::AnyItem(kind, test) => {
                self.items.insert(0, kind.value);
                self.condition(test);
                self.items.remove(0);
            }
            // The names inside are the element's own keys, and no fields.
            Test::AnyElement(_, test) => {
                let first = self.found.len();
                self.condition(test);
                let inside = self.found.split_off(first);
                self.found.extend(inside.into_iter().filter(|(_, it)| !matches!(it, Mention::Field(..))));
            }
            Test::Finds(finds) => self.finds(finds),
            Test::HasLabel(..) | Test::Judge(_) => {}
            Test::Exists(operand) | Test::Bare(operand) => self.operand(operand),
            Test::Relation(operand, Relation::In, Spanned { value: Needle::Named(name), span }) => {
                self.operand(operand);
                self.found.push((*span, Mention::ValueOrField(name, self.items.clone())));
            }
            Test::Relation(operand, _, needle) => {
                self.operand(operand);
                self.needle(needle);
            }
            Test::Compare(left, _, right) => [left, right].into_iter().for_each(|side| self.operand(side)),
        }
    }

    fn operand(&mut self, operand: &'a Spanned<Operand>) {
        match &operand.value {
            Operand::Field(name) => self.found.push((operand.span, Mention::Field(name, self.items.clone()))),
            Operand::CountMatches(search) => self.search(search),
            Operand::CountFinds(finds) => self.finds(finds),
            Operand::Sum(field) => self.within(Some(field)),
            Operand::Score(scorer, field) => {
                self.found.push((scorer.span, Mention::Value(&scorer.value)));
                self.within(field.as_ref());
            }
            Operand::Text(_) | Operand::Number(_) | Operand::Boolean(_) => {}
        }
    }

    fn search(&mut self, search: &'a Search) {
        self.needle(&search.needle);
        self.within(search.field.as_ref());
    }

    fn finds(&mut self, finds: &'a Finds) {
        finds.without.iter().chain([&finds.selector]).for_each(|selector| self.selector(selector));
        self.within(finds.field.as_ref());
    }

    fn within(&mut self, field: Option<&'a Name>) {
        self.found.extend(field.map(|name| (name.span, Mention::Field(&name.value, self.items.clone()))));
    }

    fn needle(&mut self, needle: &'a Spanned<Needle>) {
        match &needle.value {
            Needle::Regex(regex) => self.regex(regex),
            Needle::Named(name) => self.found.push((needle.span, Mention::Value(name))),
            Needle::Strings(_) => {}
        }
    }

    fn regex(&mut self, regex: &'a Regex) {
        self.found.extend(regex.splices.iter().map(|name| (name.span, Mention::Value(&name.value))));
    }

    fn list(&mut self, list: &'a List) {
        let mention = if list.extends { Mention::Value(&list.name.value) } else { Mention::Itself };
        self.found.push((list.name.span, mention));
    }

    fn selector(&mut self, selector: &'a Spanned<Selector>) {
        self.found.push((selector.span, Mention::Rules(&selector.value)));
    }
}
