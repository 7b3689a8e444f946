//! Runs a scorer on the field that a condition names.

use super::conditions::{Evaluator, Scope};
use super::target::{Found, Place};
use crate::limits::Refusal;
use crate::policy::field::Field;
use crate::scoring::Scorer;
use crate::views::View;

impl<'a> Evaluator<'a> {
    /// The best window in any view of the field, and its score.
    pub(super) fn best_window(
        &self,
        scorer: &Scorer,
        field: &'a Field,
        scope: Scope,
    ) -> Result<Option<(f64, Found)>, Refusal> {
        let (table, target) = (self.policy.archive.bytes(&scorer.table)?, self.target(field, scope));
        let views = if field.is_prose() {
            target.unfolded(&self.searcher)?.readable.clone()
        } else {
            target
                .passages
                .iter()
                .map(|passage| (passage.field.clone(), View::new(passage.text.clone())))
                .collect()
        };
        let mut best = None;
        for (field, view) in views {
            self.searcher.budget.spend(view.text.len())?;
            let window =
                scorer.best_window(table, &view.text).filter(|window| view.reveals(window.span.clone()));
            if let Some(window) =
                window.filter(|window| best.as_ref().is_none_or(|(most, _)| window.score > *most))
            {
                let place = Place::new(field, view.original(window.span.clone()));
                best = Some((window.score, Found { place, text: view.text, span: window.span }));
            }
        }
        Ok(best)
    }
}
