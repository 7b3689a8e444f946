//! Compiles limits, marks, `session has` and prices.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::fields::Scope;
use super::packs::{Unit, declarations};
use super::{Compiler, every};
use crate::diagnostic::suggest;
use crate::policy::field::{Field, Type};
use crate::policy::item::ItemKind;
use crate::policy::memory::Memory;
use crate::policy::prices::Price;
use crate::policy::program::Condition;
use crate::state::duration;
use crate::syntax::ast::{self, Amount, Item, Name, Spanned};
use crate::{Code, Limit};

impl Compiler<'_> {
    pub(super) fn memory(&mut self, scope: Scope, id: &str, memory: &ast::Memory) -> Option<Memory> {
        Some(match memory {
            ast::Memory::Limit(limit) => Memory::Limit(self.limit(scope, id, limit)?),
            ast::Memory::Mark { label, per, lifetime } => {
                let items = [ItemKind::Url, ItemKind::Room, ItemKind::Path, ItemKind::Command];
                let per = every(per.iter().map(|name| {
                    self.field(
                        Scope { items: &items, in_match: name.value == "value", ..scope },
                        &name.value,
                        name.span,
                    )
                }))?;
                Memory::Mark { label: label.value.clone(), per: per.into_iter().next(), lifetime: *lifetime }
            }
        })
    }

    fn limit(&mut self, scope: Scope, id: &str, written: &ast::Limit) -> Option<Limit> {
        let mut named = |name: &Name| Some((name.value.clone(), self.field(scope, &name.value, name.span)?));
        let (sum, per) =
            (every(written.sum.iter().map(&mut named)), every(written.per.iter().map(&mut named)));
        let (sum, mut per): (Option<(String, Field)>, _) = (sum?.pop(), per?);
        per.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some((name, (_, field))) = written.sum.as_ref().zip(sum.as_ref())
            && !matches!(field.value_type(), Type::Number | Type::Unknown)
        {
            return self.mismatch(
                name.span,
                &format!("`{name}` is not a number"),
                "write `count` to count events",
            );
        }
        // A limit that counts something else, or over another time, starts afresh.
        let measure = sum.as_ref().map_or("count", |(name, _)| name);
        let counters = format!("limit/{id}/{measure}/{}/", written.window.map(duration).unwrap_or_default());
        let limit = Limit { counters, window: written.window, warn: None, ask: None, block: None, sum, per };
        let mut threshold = |amount: &Spanned<Amount>| match (amount.value, limit.is_money()) {
            (Amount::Money(amount), true) | (Amount::Whole(amount), false) => Some(amount),
            (_, true) => self.mismatch(amount.span, "`cost` is money", "write it with `$`"),
            (_, false) => self.mismatch(amount.span, "only `sum cost` is money", "remove the `$`"),
        };
        let [warn, ask, block] = [&written.warn, &written.ask, &written.block]
            .map(|amount| every(amount.iter().map(&mut threshold)));
        let (warn, ask, block) = (warn?.pop(), ask?.pop(), block?.pop());
        if let Some(written) = written.ask.as_ref().filter(|_| block.is_some() && ask >= block) {
            return self.report.fail(
                Code::InvalidValue,
                written.span,
                "this would block before it asks",
                "ask at a lower total",
            );
        }
        if let Some(written) =
            written.warn.as_ref().filter(|_| ask.or(block).is_some() && warn >= ask.or(block))
        {
            return self.report.fail(
                Code::InvalidValue,
                written.span,
                "this would stop before it warns",
                "warn at a lower total",
            );
        }
        Some(Limit { warn, ask, block, ..limit })
    }

    pub(super) fn has_label(&mut self, scope: Scope, label: &Name, per: Option<&Name>) -> Option<Condition> {
        let marks = self.names.rules.iter().filter_map(|declared| match &declared.rule.memory {
            Some(ast::Memory::Mark { label, per, .. }) => Some((label.value.as_str(), per.is_some())),
            _ => None,
        });
        let marks: Vec<_> = marks.collect();
        if marks.contains(&(&label.value, per.is_none())) && !marks.contains(&(&label.value, per.is_some())) {
            return self.mismatch(
                label.span,
                &format!("`{label}` is marked in another way"),
                "give `per FIELD` in both places, or in neither",
            );
        }
        if !marks.contains(&(&label.value, per.is_some())) && !self.names.has_broken() {
            let help = suggest(
                &label.value,
                marks.iter().map(|(known, _)| *known),
                "add a rule with `mark LABEL for 30m`",
            );
            return self.report.fail(Code::UnknownName, label.span, format!("no rule marks `{label}`"), help);
        }
        self.reads.labels.entry(scope.rule).or_default().insert(label.value.clone());
        let per = every(per.iter().map(|name| self.field(scope, &name.value, name.span)))?;
        Some(Condition::HasLabel(label.value.clone(), per.into_iter().next()))
    }

    /// In order of precedence: the user's, then the most specific, then the dearest.
    pub(super) fn prices(&mut self, units: &[Unit]) -> Vec<Price> {
        let (mut prices, mut seen) = (Vec::new(), BTreeMap::new());
        for (unit, declaration) in declarations(units) {
            let Item::Price(ast::Price { glob, rates }) = &declaration.item else { continue };
            let price = Price { glob: glob.value.to_lowercase(), rates: *rates };
            if let Some(first) = seen.insert((unit.standard, price.glob.clone()), glob.span) {
                self.report.duplicate("a price for this model", glob.span, first);
            }
            prices.push((unit.standard, price));
        }
        let fixed = |glob: &str| glob.chars().filter(|c| !matches!(c, '*' | '?')).count();
        prices.sort_by_cached_key(|(standard, Price { glob, rates })| {
            (*standard, Reverse((fixed(glob), *rates)), glob.clone())
        });
        prices.into_iter().map(|(_, price)| price).collect()
    }
}
