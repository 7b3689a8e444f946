//! Runs an event's rules one at a time, so that a caller with a clock can tell what each costs.

use std::cell::RefCell;

use super::judgement::Judgement;
use crate::{Context, Event, Facts, Policy, Rule};

impl Policy {
    /// Calls `lap(None)` after the work that the rules share (reading, cleaning and sifting the event), and then
    /// `lap(Some(rule))` after each rule in force. Work that two rules need falls to the first. A refusal ends the laps.
    pub fn laps<'p>(&'p self, event: &Event, context: &Context, lap: impl FnMut(Option<&'p Rule>)) {
        let lap = RefCell::new(lap);
        let run = |judgement: &Judgement| {
            let evaluation = &judgement.evaluation;
            evaluation.text.unfolded(&evaluation.searcher)?;
            lap.borrow_mut()(None);
            for rule in evaluation.open_rules().filter(|&rule| judgement.effect(rule).is_some()) {
                evaluation.evidence(rule)?;
                lap.borrow_mut()(self.rules().get(rule));
            }
            Ok(())
        };
        self.open(event, context).each_judgement(&Facts::alone(), run).ok();
    }
}
