//! Type-checks conditions and turns them into what the evaluator runs.

use super::fields::Scope;
use super::{Compiler, every};
use crate::diagnostic::suggest_one_of;
use crate::policy::field::{EventField, Field, Type};
use crate::policy::glob_matches;
use crate::policy::item::{ItemField, ItemKind};
use crate::policy::program::{Condition, Finds, ListId, Operand, Search};
use crate::syntax::ast::{self, Name, Needle, Operator, Relation, Selector, Spanned, Test, Trigger};
use crate::{Code, Span};

/// The right side of an `in` or `under`.
pub(super) struct List {
    /// Unless it was written in place.
    pub id: Option<String>,
    pub items: Vec<String>,
}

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
            Test::Not(inner) => Condition::Not(Box::new(self.condition(scope, inner)?)),
            Test::AnyMatch(..) if scope.in_match => {
                return self.mismatch(
                    condition.span,
                    "`any match` cannot stand inside another",
                    "test the match with `value matches P`",
                );
            }
            Test::AnyMatch(search, test) => {
                let search = self.search(scope, search);
                let test = self.condition(Scope { in_match: true, ..scope }, test);
                Condition::AnyMatch(search?, Box::new(test?))
            }
            Test::AnyItem(kind, test) => self.any_item(scope, kind, test)?,
            Test::Finds(finds) => Condition::Finds(self.finds(scope, finds)?),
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
        self.available(scope, Field::Item(ItemField::PROGRAM), &format!("any {kind}"), kind.span)?;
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
            Box::new(self.condition(Scope { items: &items, ..scope }, test)?),
        ))
    }

    fn comparison(
        &mut self,
        scope: Scope<'a, '_>,
        left: &'a Spanned<ast::Operand>,
        operator: Operator,
        right: &'a Spanned<ast::Operand>,
    ) -> Option<Condition> {
        let span = left.span.to(right.span);
        let (first, second) = (self.operand(scope, left), self.operand(scope, right));
        let ((first, first_type), (second, second_type)) = (first?, second?);
        let types =
            [first_type, second_type].map(|found| if let Type::Word(_) = found { Type::Text } else { found });
        if !matches!(operator, Operator::Equal | Operator::NotEqual)
            && types.iter().any(|found| matches!(found, Type::Text | Type::Boolean))
        {
            return self.mismatch(
                span,
                &format!("`{operator}` compares only numbers"),
                "use `==`, `!=`, `in` or `matches`",
            );
        }
        if types[0] != types[1] && !types.contains(&Type::Unknown) {
            let message = format!("this compares {} with {}", describe(first_type), describe(second_type));
            return self.mismatch(
                span,
                &message,
                "text takes double quotes; numbers, `true` and `false` take none",
            );
        }
        for (expected, operand, span) in [(first_type, &second, right.span), (second_type, &first, left.span)]
        {
            if let Operand::Text(text) = operand {
                self.check_word(expected, text, span, |word| word == text)?;
            }
        }
        // Programs and hosts are held in lower case.
        let cased = |operand: Operand, other: &Operand| match (operand, other) {
            (Operand::Text(text), Operand::Field(Field::Item(field)))
                if field.ignores_case() && !matches!(field, ItemField::Path(_)) =>
            {
                Operand::Text(text.to_lowercase())
            }
            (operand, _) => operand,
        };
        let first = cased(first, &second);
        let second = cased(second, &first);
        Some(Condition::Compare(first, operator, second))
    }

    fn relation(
        &mut self,
        scope: Scope<'a, '_>,
        left: &'a Spanned<ast::Operand>,
        relation: Relation,
        right: &'a Spanned<Needle>,
    ) -> Option<Condition> {
        let subject = self.operand(scope, left).and_then(|(operand, found)| {
            let is_search = matches!(relation, Relation::Matches | Relation::Contains);
            if matches!(found, Type::Number | Type::Boolean)
                || (is_search && !matches!(operand, Operand::Field(_)))
            {
                return self.mismatch(
                    left.span,
                    &format!("`{relation}` needs a text field on its left"),
                    format!("write `text {relation} ...`").as_str(),
                );
            }
            Some((operand, found))
        });
        let list = self.literal_list(scope, right)?;
        match (relation, list) {
            (Relation::Matches, Some(_)) => self.mismatch(
                right.span,
                "`matches` takes a regex or a pattern",
                "use `contains` for a string or a list",
            ),
            (Relation::Contains | Relation::In | Relation::Under, None) => self.mismatch(
                right.span,
                &format!("`{relation}` takes a string or a list"),
                "use `matches` for a regex or a pattern",
            ),
            (Relation::Matches | Relation::Contains, _) => {
                let field = if let Some((Operand::Field(field), _)) = subject { Some(field) } else { None };
                self.search_in(scope, field, right).map(Condition::Matches)
            }
            (Relation::In | Relation::Under, Some(list)) => {
                let (operand, found) = subject?;
                every(
                    list.items.iter().map(|glob| {
                        self.check_word(found, glob, right.span, |word| glob_matches(glob, word))
                    }),
                )?;
                let is = |field| matches!(operand, Operand::Field(Field::Item(own)) if own == field);
                let is_bad_network =
                    |item: &&String| item.contains('/') && item.parse::<ipnet::IpNet>().is_err();
                if let Some(item) = list.items.iter().find(is_bad_network).filter(|_| is(ItemField::ADDRESS))
                {
                    let message = format!("`{item}` is not a network");
                    return self.report.fail(
                        Code::InvalidValue,
                        right.span,
                        message,
                        "write one as \"10.0.0.0/8\"",
                    );
                }
                let list = self.add_list(list);
                if is(ItemField::RESOLVED) {
                    self.reads.path_lists.insert(list);
                    self.reads.folder_lists.extend(matches!(relation, Relation::Under).then_some(list));
                }
                Some(if let Relation::In = relation {
                    Condition::In(operand, list)
                } else {
                    Condition::Under(operand, list)
                })
            }
        }
    }

    /// The strings that `needle` stands for, or `Some(None)` if it is a regex.
    fn literal_list(&mut self, scope: Scope, needle: &Spanned<Needle>) -> Option<Option<List>> {
        Some(match &needle.value {
            Needle::Regex(_) => None,
            Needle::Strings(items) => Some(List { id: None, items: items.clone() }),
            Needle::Named(name) => {
                let id = self.names.resolve(
                    scope.unit,
                    &Name { value: name.clone(), span: needle.span },
                    &mut self.report,
                )?;
                self.names
                    .items(&id)
                    .map(|items| List { items: items.iter().cloned().collect(), id: Some(id) })
            }
        })
    }

    pub(super) fn add_list(&mut self, list: List) -> ListId {
        self.lists.iter().position(|known| known.id.is_some() && known.id == list.id).unwrap_or_else(|| {
            self.lists.push(list);
            self.lists.len() - 1
        })
    }

    /// A field with a closed set of values can never equal a misspelt one.
    fn check_word(
        &mut self,
        expected: Type,
        written: &str,
        span: Span,
        fits: impl Fn(&str) -> bool,
    ) -> Option<()> {
        match expected {
            Type::Word(words) if !words.iter().any(|word| fits(word)) => self.report.fail(
                Code::InvalidValue,
                span,
                format!("this field is never `{written}`"),
                suggest_one_of(written, words),
            ),
            _ => Some(()),
        }
    }

    fn operand(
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
            ast::Operand::CountMatches(search) => {
                (Operand::CountMatches(self.search(scope, search)?), Type::Number)
            }
            ast::Operand::CountFinds(finds) => (Operand::CountFinds(self.finds(scope, finds)?), Type::Number),
        })
    }

    fn search(&mut self, scope: Scope<'a, '_>, search: &'a ast::Search) -> Option<Search> {
        let field = self.searched_field(scope, search.field.as_ref(), search.needle.span);
        self.search_in(scope, field, &search.needle)
    }

    fn search_in(
        &mut self,
        scope: Scope<'a, '_>,
        field: Option<Field>,
        needle: &'a Spanned<Needle>,
    ) -> Option<Search> {
        let (pattern, field) = (self.pattern(scope.unit, needle)?, field?);
        // Other fields are short, and need no literal pass. An exception runs only after a finding.
        let reads_whole_text = field.is_prose() || field == Field::Event(EventField::Raw);
        if reads_whole_text && !self.patterns.sift(pattern) && scope.rule.is_some() {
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
            rules.retain(|id| !left_out.contains(id));
        }
        // A group leaves out the rule that asks, and rules on trial, which must change nothing.
        rules.retain(|&id| is_named || (Some(id) != scope.rule && !self.names.rules[id].rule.shadow));
        rules.retain(|&id| matches!(self.names.rules[id].rule.trigger, Trigger::When(_)));
        if is_named && rules.is_empty() {
            return self.mismatch(
                finds.selector.span,
                "a cleaning rule has no matches to find",
                "read its count under `stats.`",
            );
        }
        Some(Finds { field: field?, rules })
    }

    /// The field after `in`, or else `text`.
    fn searched_field(&mut self, scope: Scope, name: Option<&Name>, otherwise: Span) -> Option<Field> {
        let (name, span) = name.map_or(("text", otherwise), |name| (&name.value, name.span));
        let field = self.field(scope, name, span)?;
        match field.value_type() {
            found @ (Type::Number | Type::Boolean) => {
                self.mismatch(span, &format!("`{name}` is {}", describe(found)), "only text can be searched")
            }
            _ => Some(field),
        }
    }

    fn mismatch<T>(&mut self, span: Span, message: &str, help: &str) -> Option<T> {
        self.report.fail(Code::TypeMismatch, span, message, help)
    }
}

fn describe(found: Type) -> &'static str {
    match found {
        Type::Text | Type::Word(_) => "text",
        Type::Number => "a number",
        Type::Boolean => "true or false",
        Type::Unknown => "an argument",
    }
}
