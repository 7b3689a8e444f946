//! `in` and `under`, whose meaning depends on the kind of value.

use super::conditions::{Evaluator, Scope};
use super::item_fields;
use super::values::Value;
use crate::policy::field::Field;
use crate::policy::item::ItemField;
use crate::policy::list::List;
use crate::policy::program::Operand;

fn item_field(operand: &Operand) -> Option<ItemField> {
    if let Operand::Field(Field::Item(field)) = operand { Some(*field) } else { None }
}

pub(super) fn is_in(operand: &Operand, value: &Value, list: &List) -> bool {
    match item_field(operand) {
        Some(ItemField::ADDRESS) => value.any_text(|address| list.has_address(address)),
        Some(field) if field.ignores_case() => value.any_text(|text| list.has_in_any_case(text)),
        _ => value.any(&|value| match value {
            Value::Text(text) => list.has(text),
            Value::Number(number) => list.has(&number.to_string()),
            _ => false,
        }),
    }
}

impl Evaluator<'_> {
    pub(super) fn is_under(&self, operand: &Operand, value: &Value, list: &List, scope: Scope) -> bool {
        let mut entries = list.items.iter();
        match (item_field(operand), scope.items.command, scope.items.path) {
            (Some(ItemField::ADDRESS), ..) => is_in(operand, value, list),
            (Some(ItemField::LINE), Some(command), _) => {
                entries.any(|entry| item_fields::starts_with(self.call.call, command, entry))
            }
            (Some(ItemField::RESOLVED), _, Some(path)) => {
                entries.any(|folder| self.call.is_under(&self.call.paths[path].resolved, folder))
            }
            _ => entries
                .any(|folder| value.any_text(|path| is_under(&self.expanded(path), &self.expanded(folder)))),
        }
    }

    fn expanded(&self, path: &str) -> String {
        let rest = path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
        rest.map_or_else(|| path.to_owned(), |rest| format!("{}{rest}", self.context.machine.home))
    }
}

/// Whether `path` is `folder` or inside it, by whole components, with `.` and `..` taken as written.
fn is_under(path: &str, folder: &str) -> bool {
    fn components(path: &str) -> Vec<&str> {
        let mut kept = Vec::new();
        for component in path.split('/') {
            match component {
                "" | "." => {}
                ".." if kept.last().is_some_and(|last| *last != "..") => drop(kept.pop()),
                ".." if path.starts_with('/') => {}
                _ => kept.push(component),
            }
        }
        kept
    }
    path.starts_with('/') == folder.starts_with('/') && components(path).starts_with(&components(folder))
}
