//! Compiles `score(...)`, and the table of each scorer that a condition reads.

use super::Compiler;
use super::fields::Scope;
use super::names::Definition;
use crate::policy::program::Operand;
use crate::scoring::Scorer;
use crate::syntax::ast::Name;

impl Compiler<'_> {
    pub(super) fn score(&mut self, scope: Scope, name: &Name, field: Option<&Name>) -> Option<Operand> {
        let field = self.searched_field(scope, field, name.span);
        let id = self.names.resolve(scope.unit, name, &mut self.report)?;
        let Definition::Scorer(declared) = self.names.values.get(&id)?.definition else {
            return self.mismatch(
                name.span,
                &format!("`{id}` is no scorer"),
                "count a pattern's matches with `count(...)`",
            );
        };
        let scorer =
            self.scorers.entry(id).or_insert_with(|| Scorer::new(&declared.weights, &mut self.archive));
        Some(Operand::Score(scorer.clone(), field?))
    }
}
