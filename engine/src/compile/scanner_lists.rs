//! Keeps the lists that the scanners read by name.

use super::Compiler;
use super::packs::{Unit, declarations};
use crate::policy::scanner_lists::{NAMES, ScannerLists};
use crate::syntax::ast::{Item, Statement};

impl Compiler<'_> {
    pub(super) fn scanner_lists(&mut self, units: &[Unit]) -> ScannerLists {
        let mut lists = ScannerLists::new();
        for name in NAMES {
            let Some(items) = self.names.items(name) else { continue };
            lists.insert((name.to_owned(), None), items.keys().cloned().collect());
            self.names.used.insert(name.to_owned());
        }
        for (unit, declaration) in declarations(units) {
            let Item::Profile(profile) = &declaration.item else { continue };
            for statement in &profile.statements {
                if let Statement::List(list) = statement
                    && let id = unit.id(&list.name)
                    && NAMES.contains(&id.as_str())
                {
                    let added = lists.entry((id, Some(profile.name.value.clone()))).or_default();
                    added.extend(list.items.iter().cloned());
                }
            }
        }
        lists
    }
}
