//! Type-checks conditions and turns them into what the evaluator runs.

use super::fields::Scope;
use super::{Compiler, every};
use crate::policy::field::{Field, Type};
use crate::policy::item::{ItemField, ItemKind};
use crate::policy::program::{Condition, Finds, Operand, Search};
use crate::syntax::ast::{self, Name, Needle, Operator, Selector, Spanned, Test, Trigger};
use crate::{Code, Span};

impl<'a> Compiler<'a> {
    pub(super) fn condition(
        &mut self,
        scope: Scope<'a, '_>,
        condition: &'a ast::Condition,
    ) -> Option<Condition> {
        let mut each =
            |parts: &'a [ast::Condition]| every(parts.iter().map(|part| self.condition(scope, part)));
        Some(match &condition.value {
            Test::And(parts) => Condition::All(each(parts)?),
            Test::Or(parts) => Condition::AtLeast(1, each(parts)?),
            Test::Quorum(needed, parts) => {
                let parts = each(parts)?;
                if needed.value > parts.len() {
                    let help = format!("ask for {} or fewer", parts.len());
                    return self.report.fail(
                        Code::InvalidValue,
                        needed.span,
                        "this asks for more conditions than it lists",
                        help,
                    );
                }
                Condition::AtLeast(needed.value, parts)
            }
            Test::Not(inner) => {
                Condition::Not(Box::new(self.condition(Scope { may_judge: false, ..scope }, inner)?))
            }
            Test::AnyMatch(..) if scope.in_match => {
                return self.mismatch(
                    condition.span,
                    "`any match` cannot stand inside another",
                    "test the match with `value matches P`",
                );
            }
            Test::AnyMatch(search, test) => {
                let search = self.search(scope, search);
                let test = self.condition(Scope { in_match: true, may_judge: false, ..scope }, test);
                Condition::AnyMatch(search?, Box::new(test?))
            }
            Test::AnyItem(kind, test) => self.any_item(scope, kind, test)?,
            Test::AnyElement(name, test) => {
                let field = self.array(scope, &name.value, name.span);
                let test = self
                    .condition(Scope { in_element: true, in_match: false, may_judge: false, ..scope }, test);
                Condition::AnyElement(field?, Box::new(test?))
            }
            Test::Finds(finds) => Condition::Finds(self.finds(scope, finds)?),
            Test::HasLabel(label, per) => self.has_label(scope, label, per.as_ref())?,
            Test::Judge(_) if !scope.may_judge => {
                let help = "a judge only raises a verdict: keep it out of `not`, `any`, exceptions, limits and marks";
                return self.mismatch(condition.span, "`judge` cannot stand here", help);
            }
            Test::Judge(Some(policy)) if policy.trim().is_empty() => {
                let help = "say in plain words what the judge should look for";
                return self.report.fail(
                    Code::InvalidValue,
                    condition.span,
                    "this asks the judge nothing",
                    help,
                );
            }
            Test::Judge(policy) => Condition::Judge(policy.clone()),
            Test::Exists(operand) => match self.operand(scope, operand)? {
                (Operand::Field(field), _) => Condition::Exists(field),
                _ => {
                    return self.mismatch(
                        operand.span,
                        "only a field can be absent",
                        "put a field's name before `exists`",
                    );
                }
            },
            Test::Bare(operand) => match self.operand(scope, operand)? {
                (flag, Type::Boolean | Type::Unknown) => {
                    Condition::Compare(flag, Operator::Equal, Operand::Boolean(true))
                }
                (_, other) => {
                    let help =
                        "follow it with `matches`, `contains`, `in`, `exists` or a comparison such as `==`";
                    return self.mismatch(
                        operand.span,
                        &format!("this is {}, not a condition", describe(other)),
                        help,
                    );
                }
            },
            Test::Compare(left, operator, right) => self.comparison(scope, left, *operator, right)?,
            Test::Relation(left, relation, right) => self.relation(scope, left, *relation, right)?,
        })
    }

    fn any_item(
        &mut self,
        scope: Scope<'a, '_>,
        kind: &Spanned<ItemKind>,
        test: &'a ast::Condition,
    ) -> Option<Condition> {
        let field =
            if kind.value == ItemKind::Destination { ItemField::DestinationName } else { ItemField::PROGRAM };
        self.available(scope, Field::Item(field), &format!("any {kind}"), kind.span)?;
        if matches!(kind.value, ItemKind::Source | ItemKind::Author)
            && !scope.items.contains(&ItemKind::Command)
        {
            let message = format!("only a command has a {kind}");
            return self.mismatch(kind.span, &message, "put this inside `any command (...)`");
        }
        self.reads.items |= scope.rule.is_some() && kind.value != ItemKind::Room;
        let items = [&[kind.value], scope.items].concat();
        Some(Condition::AnyItem(
            kind.value,
            Box::new(
                self.condition(Scope { items: &items, in_element: false, may_judge: false, ..scope }, test)?,
            ),
        ))
    }

    pub(super) fn operand(
        &mut self,
        scope: Scope<'a, '_>,
        operand: &'a Spanned<ast::Operand>,
    ) -> Option<(Operand, Type)> {
        Some(match &operand.value {
            ast::Operand::Field(name) => {
                let field = self.field(scope, name, operand.span)?;
                let found = field.value_type();
                (Operand::Field(field), found)
            }
            ast::Operand::Text(text) => (Operand::Text(text.clone()), Type::Text),
            ast::Operand::Number(number) => (Operand::Number(*number), Type::Number),
            ast::Operand::Boolean(value) => (Operand::Boolean(*value), Type::Boolean),
            ast::Operand::Sum(name) => {
                (Operand::Field(Field::Sum(self.array(scope, &name.value, name.span)?.into())), Type::Number)
            }
            ast::Operand::CountMatches(ast::Search {
                needle: Spanned { value: Needle::Named(name), span },
                field: None,
            }) if name.starts_with("args.")
                || scope.in_element && !self.names.is_declared(scope.unit, name) =>
            {
                (Operand::Field(Field::Count(self.array(scope, name, *span)?.into())), Type::Number)
            }
            ast::Operand::CountMatches(search) => {
                (Operand::CountMatches(self.search(scope, search)?), Type::Number)
            }
            ast::Operand::Score(name, field) => (self.score(scope, name, field.as_ref())?, Type::Number),
            ast::Operand::CountFinds(finds) => (Operand::CountFinds(self.finds(scope, finds)?), Type::Number),
        })
    }

    fn array(&mut self, scope: Scope, name: &str, span: Span) -> Option<Field> {
        match self.field(scope, name, span)? {
            field @ (Field::Argument(_) | Field::Element(_)) => Some(field),
            _ => {
                self.mismatch(span, &format!("`{name}` is no array"), "name an argument, as in `args.items`")
            }
        }
    }

    fn search(&mut self, scope: Scope<'a, '_>, search: &'a ast::Search) -> Option<Search> {
        let field = self.searched_field(scope, search.field.as_ref(), search.needle.span);
        self.search_in(scope, field, &search.needle)
    }

    pub(super) fn search_in(
        &mut self,
        scope: Scope<'a, '_>,
        field: Option<Field>,
        needle: &'a Spanned<Needle>,
    ) -> Option<Search> {
        let (pattern, field) = (self.pattern(scope.unit, needle)?, field?);
        // An exception runs only after a finding.
        if field.is_sifted() && self.patterns.lacks_literal(pattern) && scope.rule.is_some() {
            let help = "give each alternative three or more fixed characters in a row";
            self.report.add(
                Code::NoLiteral,
                needle.span,
                "this has no usable literal, so it is run over all of every text",
                help,
            );
        }
        Some(Search { field, pattern })
    }

    fn finds(&mut self, scope: Scope, finds: &ast::Finds) -> Option<Finds> {
        let field = self.searched_field(scope, finds.field.as_ref(), finds.selector.span);
        let mut rules = self.names.select(scope.unit, &finds.selector, &mut self.report);
        let is_named = matches!(&finds.selector.value, Selector::Ids(glob) if rules.len() == 1 && {
            let declared = &self.names.rules[rules[0]];
            *glob == declared.id || *glob == declared.rule.name.value
        });
        for selector in &finds.without {
            let left_out = self.names.select(scope.unit, selector, &mut self.report);
            rules.retain(|id| left_out.binary_search(id).is_err());
        }
        // A group leaves out the rule that asks, and rules in shadow, which must change nothing.
        rules.retain(|&id| is_named || (Some(id) != scope.rule && !self.names.rules[id].rule.shadow));
        if is_named && rules.iter().any(|&id| self.names.rules[id].rule.memory.is_some()) {
            return self.mismatch(
                finds.selector.span,
                "a limit or a mark has no matches to find",
                "test a label with `session has LABEL`",
            );
        }
        rules.retain(|&id| self.names.rules[id].rule.memory.is_none());
        rules.retain(|&id| matches!(self.names.rules[id].rule.trigger, Trigger::When(_)));
        if is_named && rules.is_empty() {
            return self.mismatch(
                finds.selector.span,
                "a cleaning rule has no matches to find",
                "read its count under `stats.`",
            );
        }
        self.reads.found.extend(&rules);
        Some(Finds { field: field?, rules })
    }

    /// The field after `in`, or else `text`.
    pub(super) fn searched_field(
        &mut self,
        scope: Scope,
        name: Option<&Name>,
        otherwise: Span,
    ) -> Option<Field> {
        let (name, span) = name
            .map_or((if scope.in_element { "value" } else { "text" }, otherwise), |name| {
                (&name.value, name.span)
            });
        let field = self.field(scope, name, span)?;
        match field.value_type() {
            found @ (Type::Number | Type::Boolean) => {
                self.mismatch(span, &format!("`{name}` is {}", describe(found)), "only text can be searched")
            }
            _ => Some(field),
        }
    }

    pub(super) fn mismatch<T>(&mut self, span: Span, message: &str, help: &str) -> Option<T> {
        self.report.fail(Code::TypeMismatch, span, message, help)
    }
}

pub(super) fn describe(found: Type) -> &'static str {
    match found {
        Type::Text | Type::Word(_) => "text",
        Type::Number => "a number",
        Type::Boolean => "true or false",
        Type::Unknown => "an argument",
    }
}
