//! Runs an event's rules one at a time, so that a caller with a clock can tell what each costs.

use std::cell::RefCell;

use super::judgement::Judgement;
use crate::policy::program::{Condition, Operand, Trigger};
use crate::{Context, Event, Facts, Policy, Rule};

impl Policy {
    /// Calls `lap(None)` after the work that the rules share (reading, cleaning and sifting the event), and then
    /// `lap(Some(rule))` after each rule in force. Work that two rules need falls to the first. A refusal ends the laps.
    pub fn laps<'p>(&'p self, event: &Event, context: &Context, lap: impl FnMut(Option<&'p Rule>)) {
        let lap = RefCell::new(lap);
        let run = |judgement: &Judgement| {
            let evaluation = &judgement.evaluation;
            evaluation.text.unfolded(&evaluation.searcher)?;
            let mut rules =
                Vec::from_iter(evaluation.open_rules().filter(|&rule| judgement.effect(rule).is_some()));
            // A rule that finds others, or a mark or limit that reads `flagged`, would be charged for them all.
            rules.sort_by_cached_key(|&id| {
                let Rule { memory, trigger, .. } = &self.rules()[id];
                let finds =
                    matches!(trigger, Trigger::When(when) if when.get(&self.archive).is_ok_and(finds_rules));
                (memory.is_some(), finds)
            });
            lap.borrow_mut()(None);
            for rule in rules {
                evaluation.evidence(rule)?;
                lap.borrow_mut()(self.rules().get(rule));
            }
            Ok(())
        };
        self.open(event, context).each_judgement(&Facts::alone(), run).ok();
    }
}

fn finds_rules(condition: &Condition) -> bool {
    match condition {
        Condition::All(parts) | Condition::AtLeast(_, parts) => parts.iter().any(finds_rules),
        Condition::Not(inner) | Condition::AnyMatch(_, inner) | Condition::AnyItem(_, inner) => {
            finds_rules(inner)
        }
        Condition::Finds(_)
        | Condition::Compare(Operand::CountFinds(_), ..)
        | Condition::Compare(.., Operand::CountFinds(_)) => true,
        _ => false,
    }
}
