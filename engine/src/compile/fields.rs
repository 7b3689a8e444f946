//! Checks the fields that a condition names against the event schema.

use strum::VariantArray;

use super::Compiler;
use super::packs::Unit;
use crate::diagnostic::{either, suggest};
use crate::policy::field::{EventField, Field, MatchField};
use crate::policy::item::{CommandField, ItemField, ItemKind};
use crate::policy::program::RuleId;
use crate::syntax::ast::Memory;
use crate::{Code, Kind, Span};

/// Where a condition stands.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a, 'k> {
    pub unit: &'a Unit,
    pub kinds: &'k [Kind],
    /// The rule that it belongs to, or `None` in an exception.
    pub rule: Option<RuleId>,
    pub in_match: bool,
    /// Whether a bare name is a key of the element that `any args.NAME` is testing.
    pub in_element: bool,
    /// Whether a condition that holds here can only make a rule fire.
    pub may_judge: bool,
    /// The `any ...` that it stands in, innermost first.
    pub items: &'k [ItemKind],
}

impl Compiler<'_> {
    pub(super) fn field(&mut self, scope: Scope, name: &str, span: Span) -> Option<Field> {
        let is_of_match =
            scope.in_match && MatchField::VARIANTS.iter().any(|field| field.to_string() == name);
        if let Some(keys) = name.strip_prefix("args.").map(keys) {
            if keys.len() > 1 && name.ends_with(".length") {
                let help = format!(
                    "write `count({})`; for a key of that name, write `.\"length\"`",
                    name.trim_end_matches(".length")
                );
                self.report.add(Code::ArrayLength, span, "an array has no `length`", help);
            }
            return self.available(scope, Field::Argument(keys), name, span);
        } else if scope.in_element && !is_of_match {
            return Some(Field::Element(keys(name)));
        }
        let of_match = MatchField::VARIANTS.iter().map(|&field| (field.to_string(), Field::Match(field)));
        let of_event = EventField::VARIANTS.iter().map(|&field| (field.to_string(), Field::Event(field)));
        let stats =
            self.names.stats.iter().map(|&stat| (format!("stats.{stat}"), Field::Stat(stat.to_owned())));
        let of_items =
            scope.items.iter().flat_map(|kind| kind.fields()).map(|(name, field)| (name, Field::Item(field)));
        let mut known: Vec<_> = of_match.chain(of_items).chain(of_event).chain(stats).collect();
        let is_mark = scope
            .rule
            .is_some_and(|id| matches!(self.names.rules[id].rule.memory, Some(Memory::Mark { .. })));
        let elsewhere = [ItemKind::Command, ItemKind::Path, ItemKind::Url];
        let has_it = |kind: &ItemKind| kind.fields().iter().any(|(known, _)| known == name);
        let help = match known.iter().find(|(known, _)| known == name) {
            Some((_, Field::Match(_))) if !scope.in_match => {
                format!("`{name}` belongs to a match: use it inside `any match P (...)`")
            }
            Some((_, Field::Event(EventField::Flagged) | Field::Match(MatchField::Distance))) if !is_mark => {
                format!(
                    "`{name}` comes of the verdict, so only a rule that marks can read it; others use `finds`"
                )
            }
            Some((_, field)) => {
                self.reads.unclear |=
                    scope.rule.is_some() && *field == Field::Item(ItemField::Command(CommandField::Unclear));
                self.reads.fields.extend(if let Field::Event(field) = field { Some(*field) } else { None });
                return self.available(scope, field.clone(), name, span);
            }
            None if name == "args" => {
                "name one argument, as in `args.command`; `text` is each string argument".to_owned()
            }
            None if let Some(kind) = elsewhere.into_iter().find(has_it) => {
                format!("`{name}` belongs to a {kind}: use it inside `any {kind} (...)`")
            }
            None => {
                known.retain(|(_, field)| {
                    scope.has(field)
                        && (is_mark || *field != Field::Event(EventField::Flagged))
                        && (scope.in_match || !matches!(field, Field::Match(_)))
                });
                let names: Vec<_> = known.iter().map(|(name, _)| name.as_str()).collect();
                suggest(name, names.iter().copied(), &format!("the fields here are {}", names.join(", ")))
            }
        };
        self.report.fail(Code::UnknownField, span, format!("there is no field `{name}` here"), help)
    }

    pub(super) fn is_field(&self, scope: Scope, name: &str) -> bool {
        name.starts_with("args.")
            || scope.items.iter().flat_map(|kind| kind.fields()).any(|(known, _)| known == name)
            || EventField::VARIANTS.iter().any(|field| field.to_string() == name)
    }

    pub(super) fn available(&mut self, scope: Scope, field: Field, name: &str, span: Span) -> Option<Field> {
        if scope.has(&field) {
            return Some(field);
        }
        let lacking: Vec<_> =
            scope.kinds.iter().filter(|&&kind| !field.is_in(kind)).map(|kind| format!("`{kind}`")).collect();
        let message = format!("an event of kind {} has no `{name}`", either(&lacking));
        self.report.fail(
            Code::UnknownField,
            span,
            message,
            "use another field, or put the rule `on` a kind that has this one",
        )
    }
}

/// The keys in `items.0."dry-run"`.
pub(super) fn keys(mut path: &str) -> Vec<String> {
    let mut keys = Vec::new();
    while !path.is_empty() {
        let mut quoted = serde_json::Deserializer::from_str(path).into_iter::<String>();
        let (key, length) = match quoted.next() {
            Some(Ok(key)) => (key, quoted.byte_offset()),
            _ => path.split('.').next().map(|key| (key.to_owned(), key.len())).unwrap_or_default(),
        };
        keys.push(key);
        path = path.get(length + 1..).unwrap_or_default();
    }
    keys
}

impl Scope<'_, '_> {
    /// A rule reads only fields that all its kinds have. An exception may cover rules of many kinds.
    fn has(&self, field: &Field) -> bool {
        let mut kinds = self.kinds.iter();
        match self.rule {
            Some(_) => kinds.all(|&kind| field.is_in(kind)),
            None => self.kinds.is_empty() || kinds.any(|&kind| field.is_in(kind)),
        }
    }
}
