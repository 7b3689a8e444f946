//! Runs a scorer on the field that a condition names.

use std::collections::btree_map::Entry;
use std::rc::Rc;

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
        if !field.is_prose() {
            let views = target.passages.iter().map(|it| (it.field.clone(), View::new(it.text.clone())));
            return self.best_of(scorer, table, &Vec::from_iter(views));
        }
        let views = target.unfolded(&self.searcher)?;
        let mut scores = views.scores.borrow_mut();
        Ok(match scores.entry(table.as_ptr().addr()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(self.best_of(scorer, table, &views.readable)?).clone(),
        })
    }

    fn best_of(
        &self,
        scorer: &Scorer,
        table: &[u8],
        views: &[(Rc<str>, View)],
    ) -> Result<Option<(f64, Found)>, Refusal> {
        let mut best = None;
        for (field, view) in views {
            self.searcher.budget.spend(view.text.len())?;
            let window =
                scorer.best_window(table, &view.text).filter(|window| view.reveals(window.span.clone()));
            if let Some(window) =
                window.filter(|window| best.as_ref().is_none_or(|(most, _)| window.score > *most))
            {
                let place = Place::new(field.clone(), view.original(window.span.clone()));
                best = Some((window.score, Found { place, text: view.text.clone(), span: window.span }));
            }
        }
        Ok(best)
    }
}
