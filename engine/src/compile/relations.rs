//! Type-checks comparisons, and `matches`, `contains`, `in` and `under`.

use super::conditions::describe;
use super::fields::Scope;
use super::{Compiler, every};
use crate::diagnostic::suggest_one_of;
use crate::policy::field::{Field, Type};
use crate::policy::glob_matches;
use crate::policy::item::ItemField;
use crate::policy::program::{Condition, ListId, Operand};
use crate::syntax::ast::{self, Name, Needle, Operator, Relation, Spanned};
use crate::{Code, Span};

/// The right side of an `in` or `under`.
pub(super) struct List {
    /// Unless it was written in place.
    pub id: Option<String>,
    pub items: Vec<String>,
    /// Where it is used.
    pub span: Span,
}

impl<'a> Compiler<'a> {
    pub(super) fn comparison(
        &mut self,
        scope: Scope<'a, '_>,
        left: &'a Spanned<ast::Operand>,
        operator: Operator,
        right: &'a Spanned<ast::Operand>,
    ) -> Option<Condition> {
        let second = self.operand(scope, right);
        self.compare(scope, left, operator, second, right.span)
    }

    fn compare(
        &mut self,
        scope: Scope<'a, '_>,
        left: &'a Spanned<ast::Operand>,
        operator: Operator,
        second: Option<(Operand, Type)>,
        right: Span,
    ) -> Option<Condition> {
        let (span, first) = (left.span.to(right), self.operand(scope, left));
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
        for (expected, operand, span) in [(first_type, &second, right), (second_type, &first, left.span)] {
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

    pub(super) fn relation(
        &mut self,
        scope: Scope<'a, '_>,
        left: &'a Spanned<ast::Operand>,
        relation: Relation,
        right: &'a Spanned<Needle>,
    ) -> Option<Condition> {
        // `"-f" in flags`: a field equals a value if any of its items does.
        if let (Relation::In, Needle::Named(name)) = (relation, &right.value)
            && (self.is_field(scope, name) || scope.in_element && matches!(left.value, ast::Operand::Text(_)))
            && (matches!(left.value, ast::Operand::Text(_)) || !self.names.is_declared(scope.unit, name))
        {
            let field = self.field(scope, name, right.span).map(|field| (field.value_type(), field));
            let second = field.map(|(found, field)| (Operand::Field(field), found));
            return self.compare(scope, left, Operator::Equal, second, right.span);
        }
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
            Needle::Strings(items) => Some(List { id: None, items: items.clone(), span: needle.span }),
            Needle::Named(name) => {
                let id = self.names.resolve(
                    scope.unit,
                    &Name { value: name.clone(), span: needle.span },
                    &mut self.report,
                )?;
                self.names.items(&id).map(|items| List {
                    items: items.keys().cloned().collect(),
                    id: Some(id),
                    span: needle.span,
                })
            }
        })
    }

    pub(super) fn add_list(&mut self, list: List) -> ListId {
        let next = self.lists.len();
        let number = list.id.clone().map_or(next, |id| *self.names.list_ids.entry(id).or_insert(next));
        if number == next {
            self.lists.push(list);
        }
        number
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
}
