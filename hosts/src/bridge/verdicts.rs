//! Verdicts on what the host has already let happen.

use std::collections::BTreeSet;
use std::path::Path;

use ravelin_runtime::{Alerts, Effect, Event, Finding, Guard, Verdict};

const MOST_RULES_NAMED: usize = 3;

/// Judges the event, and queues an alert if it is flagged.
pub(super) fn observe(guard: &Guard, event: &Event) -> Verdict {
    let mut verdict = guard.judge(event);
    let flags = verdict.findings.iter().filter(|finding| finding.flags());
    let severity = flags.clone().map(|finding| finding.severity).max();
    let Some(severity) = severity.filter(|_| Alerts::new(guard).is_left_to_caller(event, &verdict)) else {
        return verdict;
    };

    let rules = BTreeSet::from_iter(flags.map(|finding| finding.rule.as_str()));
    let rules = Vec::from_iter(rules.into_iter().take(MOST_RULES_NAMED)).join(", ");
    let place = event.hook.map_or_else(|| event.kind().to_string(), |hook| hook.to_string());
    let message = format!(
        "Ravelin: text at {place} was flagged by {rules} ({severity}). `ravelin log` has the details."
    );
    let failure = Alerts::new(guard).raise(Path::new(&place), severity, &message).err();
    verdict.add(failure.map(|error| {
        Finding::new("audit.alert", Effect::Note, format!("The alert was not raised: {error}"))
    }));
    verdict
}
