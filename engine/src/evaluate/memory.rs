//! Works out what an event adds to counters and labels, and reads the labels that its session has.

use std::collections::BTreeSet;

use super::conditions::{Evaluator, Scope};
use super::decision::{Counted, Decision};
use super::findings::Findings;
use super::target::Place;
use super::values::Value;
use crate::limits::Refusal;
use crate::policy::field::Field;
use crate::policy::memory::Memory;
use crate::state::{Charge, Label, Mark, fingerprint, session_key};
use crate::units::LARGEST_AMOUNT;
use crate::{Action, Effect, Finding, Kind, Limit, Policy, Rule, Verdict};

/// A cause names no more of the rules that flagged its event.
const RULES_NAMED: usize = 3;

impl Evaluator<'_> {
    /// `policy` is the one that is judged with, for as long as the decision needs it.
    pub(super) fn decision<'p>(
        &self,
        policy: &'p Policy,
        findings: Findings,
    ) -> Result<Decision<'p>, Refusal> {
        let mut verdict = self.verdict(findings)?;
        self.layer.relocate(&mut verdict);
        let flagging = flagging(&verdict).filter_map(|finding| policy.rule_named(&finding.rule));
        let tags: BTreeSet<_> = flagging.flat_map(|rule| &rule.tags).collect();
        self.flagged.get_or_init(|| tags.into_iter().cloned().collect());
        let mut decision = Decision::from(verdict);
        let remembers =
            |rule: &Rule| rule.memory.is_some() && (self.event.session.is_some() || rule.limit().is_some());
        let mut occasion: Option<String> = None;
        for (id, effect, place) in self.firings(remembers)? {
            let rule = &policy.rules()[id];
            let effect = if self.is_report_only { effect.min(Effect::Warn) } else { effect };
            match rule.memory.as_deref() {
                _ if self.excuse(id, place.as_ref())?.is_some() => {}
                Some(Memory::Limit(limit))
                    if decision.counted.last().is_none_or(|last| last.rule.id != rule.id) =>
                {
                    let ceiling = (effect >= Effect::Redact && effect != Effect::Ask && !rule.shadow)
                        .then(|| limit.highest());
                    decision.counted.push(Counted {
                        rule,
                        limit,
                        effect,
                        charge: Charge { ceiling, ..self.charge(limit) },
                    });
                }
                Some(Memory::Mark { label, per, lifetime }) if !rule.shadow => {
                    let names =
                        self.labels_to_set(label, per.as_ref(), place.as_ref(), decision.verdict.action);
                    let sessions = self
                        .event
                        .session
                        .iter()
                        .flat_map(|session| names.iter().map(move |name| (session, name)));
                    for (session, name) in sessions {
                        let occasion = occasion.get_or_insert_with(|| self.occasion(&decision.verdict));
                        let label = Label {
                            name: name.clone(),
                            cause: format!("{} on {occasion}", rule.id),
                            lifetime: *lifetime,
                        };
                        decision.marks.push(Mark { session: session_key(session), label });
                    }
                }
                _ => {}
            }
        }
        Ok(decision)
    }

    fn charge(&self, limit: &Limit) -> Charge {
        let amount = match &limit.sum {
            None => 1,
            Some(_) if limit.is_money() => self.policy.cost(self.event).unwrap_or(0),
            Some((_, field)) => amount(&self.read(field, self.scope())),
        };
        let values: Vec<_> =
            limit.per.iter().map(|(_, field)| self.read(field, self.scope()).to_json()).collect();
        let group = if values.is_empty() {
            String::new()
        } else {
            fingerprint(&serde_json::Value::from(values).to_string())
        };
        Charge { counter: format!("{}{group}", limit.counters), amount, window: limit.window, ceiling: None }
    }

    /// What was stopped did not happen, though blocked text may have been read before the verdict came. A label
    /// for one value vouches for it, so it waits for a call that needs nobody's approval.
    fn labels_to_set(
        &self,
        label: &str,
        per: Option<&Field>,
        place: Option<&Place>,
        action: Action,
    ) -> Vec<String> {
        match per {
            None if action < Action::Block || self.event.kind() == Kind::Inbound => vec![label.to_owned()],
            Some(field) if action < Action::Ask => {
                let items = place.and_then(|place| place.item).map(|item| self.scope().items.with(item));
                self.names_for(label, field, Scope { items: items.unwrap_or_default(), ..self.scope() })
            }
            _ => Vec::new(),
        }
    }

    fn names_for(&self, label: &str, field: &Field, scope: Scope) -> Vec<String> {
        self.read(field, scope)
            .into_texts()
            .iter()
            .map(|value| format!("{label}:{}", fingerprint(value)))
            .collect()
    }

    pub(super) fn has_label(&self, label: &str, per: Option<&Field>, scope: Scope) -> bool {
        let is_set = |name: &str| self.label(name).is_some();
        match per {
            Some(field) => {
                self.names_for(label, field, scope).iter().any(|name| is_set(name)) || is_set(label)
            }
            None => is_set(label),
        }
    }

    fn label(&self, name: &str) -> Option<&Label> {
        let labels = &self.call.facts.labels;
        labels.binary_search_by(|label| label.name.as_str().cmp(name)).ok().map(|at| &labels[at])
    }

    /// The event and the rules that flag it, for a label's cause.
    fn occasion(&self, verdict: &Verdict) -> String {
        let event = match self.layer.source {
            Some(source) => format!("text from {source}"),
            None => format!("a {}", self.event.kind().to_string().replace('_', " ")),
        };
        let flagged: BTreeSet<_> = flagging(verdict).map(|finding| finding.rule.as_str()).collect();
        let named = Vec::from_iter(flagged.into_iter().take(RULES_NAMED)).join(", ");
        format!("{event}{}{named}", if named.is_empty() { "" } else { " flagged by " })
    }

    /// Says what set each label that `rule` reads, for the person who is asked.
    pub(super) fn label_causes(&self, rule: &Rule) -> String {
        let causes = rule.labels.iter().filter_map(|name| self.label(name)).filter(|it| !it.cause.is_empty());
        let causes: Vec<_> =
            causes.map(|Label { name, cause, .. }| format!("`{name}` was set by {cause}")).collect();
        if causes.is_empty() { String::new() } else { format!(" ({})", causes.join("; ")) }
    }

    /// The tags of the rules that flag the event. An example has no verdict, so there each rule acts as written.
    pub(super) fn flagged(&self) -> &[String] {
        self.flagged.get_or_init(|| {
            let flags = |&id: &usize| {
                let rule = &self.policy.rules()[id];
                rule.memory.is_none()
                    && !rule.shadow
                    && rule.action > Effect::Note
                    && matches!(self.evidence(id), Ok(Some(_)))
            };
            self.open_rules().filter(flags).flat_map(|id| self.policy.rules()[id].tags.clone()).collect()
        })
    }
}

fn flagging(verdict: &Verdict) -> impl Iterator<Item = &Finding> {
    verdict.findings.iter().filter(|finding| finding.flags())
}

/// Rounded up. What is there and is no amount is more than any limit allows, so that it is never free.
fn amount(value: &Value) -> u64 {
    let number = match value {
        Value::Absent => Some(0.0),
        Value::Many(items) => Some(items.iter().map(|item| amount(item) as f64).sum()),
        single => single.number(),
    };
    number
        .filter(|number| *number >= 0.0)
        .map_or(LARGEST_AMOUNT, |number| (number.ceil() as u64).min(LARGEST_AMOUNT))
}
