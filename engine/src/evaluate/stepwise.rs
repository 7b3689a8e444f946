//! Runs an event's rules one at a time, so that a caller with a clock can tell what each costs.

use super::conditions::Evaluator;
use crate::policy::program::{Condition, Operand, Trigger};
use crate::{Context, Event, Policy, Rule};

/// Calls `done(None)` after the work that the rules share (reading, cleaning and prefiltering the event), and then
/// `done(Some(rule))` after each rule in force. Work that two rules need falls to the first. A refusal ends it.
pub fn rule_by_rule<'p>(
    policy: &'p Policy,
    event: &Event,
    context: &Context,
    mut done: impl FnMut(Option<&'p Rule>),
) {
    let Ok(profile) = policy.profile(event, context) else { return };
    let context = &Context { profile: profile.map(|profile| profile.name().to_owned()), ..context.clone() };
    let run = |evaluator: Evaluator| {
        let evaluator = evaluator.in_force_only().cleaned()?;
        evaluator.text.unfolded(&evaluator.searcher)?;
        let mut rules =
            Vec::from_iter(evaluator.open_rules().filter(|&rule| evaluator.effect(rule).is_some()));
        // A rule that finds others, or a mark or limit that reads `flagged`, would be charged for them all.
        rules.sort_by_cached_key(|&id| {
            let Rule { memory, trigger, .. } = &policy.rules()[id];
            let finds =
                matches!(trigger, Trigger::When(when) if when.get(&policy.archive).is_ok_and(finds_rules));
            (memory.is_some(), finds)
        });
        done(None);
        rules
            .into_iter()
            .try_for_each(|rule| evaluator.evidence(rule).map(|_| done(policy.rules().get(rule))))
    };
    super::Probe { policy, event, context }.each(run).ok();
}

fn finds_rules(condition: &Condition) -> bool {
    match condition {
        Condition::All(parts) | Condition::AtLeast(_, parts) => parts.iter().any(finds_rules),
        Condition::Not(inner)
        | Condition::AnyMatch(_, inner)
        | Condition::AnyItem(_, inner)
        | Condition::AnyElement(_, inner) => finds_rules(inner),
        Condition::Finds(_)
        | Condition::Compare(Operand::CountFinds(_), ..)
        | Condition::Compare(.., Operand::CountFinds(_)) => true,
        _ => false,
    }
}
