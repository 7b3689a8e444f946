//! A verdict that waits for the readings of its limits.

use crate::json::Edit;
use crate::state::{Charge, Intent, Mark, Reading, Transaction, duration};
use crate::{Action, Effect, Finding, Limit, PolicyLayer, Question, Rule, Verdict};

/// What the rules make of an event, and what it would add to the state.
#[derive(Debug)]
pub struct Decision<'p> {
    /// The verdict of the rules, before any limit.
    pub verdict: Verdict,
    /// The questions for a judge that could still change the verdict.
    pub questions: Vec<Question>,
    pub(super) counted: Vec<Counted<'p>>,
    pub(super) marks: Vec<Mark>,
    /// What was taken out of the event's text.
    pub(super) cuts: Vec<Edit>,
}

/// A limit that applies to the event.
#[derive(Debug)]
pub(super) struct Counted<'p> {
    pub rule: &'p Rule,
    pub limit: &'p Limit,
    /// What its highest threshold does under the profile.
    pub effect: Effect,
    pub charge: Charge,
    pub shadow: bool,
    pub is_report_only: bool,
    pub layer: Option<PolicyLayer>,
}

impl From<Verdict> for Decision<'_> {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, questions: Vec::new(), counted: Vec::new(), marks: Vec::new(), cuts: Vec::new() }
    }
}

impl Decision<'_> {
    pub(super) fn of_layer(mut self, layer: PolicyLayer) -> Self {
        let findings = self.verdict.findings.iter_mut().chain(&mut self.verdict.excused);
        findings.for_each(|finding| finding.layer = Some(layer));
        self.counted.iter_mut().for_each(|counted| counted.layer = Some(layer));
        self
    }

    /// Joins two decisions on one event, as on a call and the one that it wraps. A limit counts it once.
    pub(super) fn wrapping(mut self, mut inner: Self) -> Self {
        let firmness = |it: &Counted| (!it.shadow && !it.is_report_only, it.effect);
        for new in inner.counted {
            match self.counted.iter_mut().find(|known| known.charge.counter == new.charge.counter) {
                Some(known) if known.limit == new.limit && firmness(&new) > firmness(known) => {
                    *known = Counted { charge: Charge { amount: known.charge.amount, ..new.charge }, ..new }
                }
                Some(_) => {}
                None => self.counted.push(new),
            }
        }
        self.verdict.excused.append(&mut inner.verdict.excused);
        self.verdict.add(inner.verdict.findings);
        self.marks.append(&mut inner.marks);
        self
    }

    /// What to ask of a store. An event that the rules block is not counted, unless it has already happened.
    pub fn transaction(&self, intent: Intent) -> Transaction {
        let is_counted = intent == Intent::Record || self.verdict.action < Action::Block;
        let charges = self.counted.iter().filter(|_| is_counted).map(|counted| counted.charge.clone());
        Transaction {
            intent,
            charges: charges.collect(),
            marks: self.marks.clone(),
            ..Transaction::default()
        }
    }

    /// The verdict, given the store's reading for each charge of the transaction.
    pub fn conclude(mut self, readings: &[Reading]) -> Verdict {
        self.verdict
            .add(self.counted.iter().zip(readings).filter_map(|(counted, reading)| counted.finding(reading)));
        self.verdict
    }
}

impl Counted<'_> {
    fn finding(&self, &Reading { total, retry_after }: &Reading) -> Option<Finding> {
        let Self { rule, limit, effect, .. } = *self;
        let (threshold, action) = match (limit.highest(), limit.ask, limit.warn) {
            (highest, ..) if total > highest => (highest, effect),
            (_, Some(ask), _) if total > ask => (ask, effect.min(Effect::Ask)),
            (.., Some(warn)) if total > warn => (warn, effect.min(Effect::Warn)),
            _ => return None,
        };
        let retry_after = retry_after.map(|wait| wait.div_ceil(1000));
        let outlook = match retry_after {
            _ if action < Effect::Block || self.is_report_only => String::new(),
            Some(seconds) => format!("; retry in {}", duration(1000 * seconds)),
            None if self.charge.amount > threshold => {
                "; retrying will not help, as this one alone is above it".to_owned()
            }
            None => "; retrying will not help, as this limit has no window".to_owned(),
        };
        let message = format!(
            "Limit {}: {} is above {}{outlook}",
            rule.id,
            limit.describe(total),
            limit.show(threshold)
        );
        let action = if action == Effect::Redact { Effect::Block } else { action };
        Some(
            Finding {
                severity: rule.severity,
                fix: rule.fix.clone(),
                shadow: self.shadow,
                layer: self.layer,
                retry_after,
                ..Finding::new(&rule.id, action, message)
            }
            .reported_if(self.is_report_only),
        )
    }
}
