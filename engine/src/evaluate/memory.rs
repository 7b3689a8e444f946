//! Works out what an event adds to counters and labels.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Range;

use super::conditions::Evaluator;
use super::decision::{Counted, Decision};
use super::findings::Findings;
use super::target::Place;
use super::values::Value;
use crate::limits::Refusal;
use crate::policy::memory::Memory;
use crate::state::{Charge, Label, Mark, fingerprint, session_key};
use crate::units::LARGEST_AMOUNT;
use crate::{Effect, Finding, Limit, Policy, Rule, Verdict};

impl Evaluator<'_> {
    /// `policy` is the one that is judged with, for as long as the decision needs it.
    pub(super) fn decision<'p>(
        &self,
        policy: &'p Policy,
        mut findings: Findings,
    ) -> Result<Decision<'p>, Refusal> {
        let questions = std::mem::take(&mut findings.remembered);
        let cuts = findings.cuts.clone();
        let mut verdict = self.verdict(findings)?;
        let is_trial = self.has_all_marks_in_shadow();
        let in_text = flagging(&verdict, is_trial)
            .filter(|finding| finding.field.as_deref().is_none_or(|it| it == "text"));
        let is_injection =
            |finding: &&Finding| policy.rule_named(&finding.rule).is_some_and(Rule::is_injection);
        self.suspect.get_or_init(|| suspect(in_text.filter(is_injection).map(|finding| finding.span)));
        self.layer.relocate(&mut verdict);
        let flagging = flagging(&verdict, is_trial).filter_map(|finding| policy.rule_named(&finding.rule));
        let tags: BTreeSet<_> = flagging.flat_map(traits).collect();
        self.flagged.get_or_init(|| tags.into_iter().collect());
        let mut decision = Decision { cuts, ..verdict.into() };
        let remembers =
            |rule: &Rule| rule.memory.is_some() && (self.event.session.is_some() || rule.limit().is_some());
        let (mut labels, occasion) =
            (self.approval_labels(decision.verdict.action, questions), OnceCell::new());
        for firings in self.firings(remembers)?.chunk_by(|a, b| a.0 == b.0) {
            let (id, effect) = (firings[0].0, firings[0].1);
            let rule = &policy.rules()[id];
            let mut places = Vec::new();
            for (.., place) in firings {
                places.extend(self.excuse(id, place.as_ref())?.is_none().then(|| place.clone()));
            }
            match rule.memory.as_deref().filter(|_| !places.is_empty()) {
                Some(Memory::Limit(limit)) => {
                    let (shadow, is_report_only) = (self.is_in_shadow(id), self.is_report_only);
                    let refuses =
                        matches!(effect, Effect::Redact | Effect::Block) && !shadow && !is_report_only;
                    let ceiling = refuses.then(|| limit.highest());
                    let charge = Charge { ceiling, ..self.charge(limit) };
                    decision.counted.push(Counted {
                        rule,
                        limit,
                        effect,
                        charge,
                        shadow,
                        is_report_only,
                        layer: None,
                    });
                }
                Some(Memory::Mark { label, per, lifetime }) if !rule.shadow => {
                    for name in
                        self.labels_to_set((rule, label, per.as_ref()), &places, decision.verdict.action)
                    {
                        let occasion = occasion.get_or_init(|| self.occasion(&decision.verdict));
                        labels.push(Label {
                            name,
                            cause: format!("{} on {occasion}", rule.id),
                            lifetime: *lifetime,
                        });
                    }
                }
                _ => {}
            }
        }
        if let Some(session) = self.event.session.as_deref().map(session_key) {
            decision.marks =
                labels.into_iter().map(|label| Mark { session: session.clone(), label }).collect();
        }
        Ok(decision)
    }

    /// A mark that a profile puts in shadow still labels, or the rules that read it would show nothing. When all are in
    /// shadow, they also heed the findings that are, as they would if everything were in force.
    fn has_all_marks_in_shadow(&self) -> bool {
        let Some(profile) = self.profile.filter(|profile| !profile.trials.is_empty()) else { return false };
        let is_mark = |id: usize| matches!(self.rule(id).memory.as_deref(), Some(Memory::Mark { .. }));
        (0..self.policy.rules().len())
            .filter(|&id| is_mark(id) && profile.effect(id).is_some())
            .all(|id| self.is_in_shadow(id))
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

    /// The tags and severities of the rules that flag the event. An example has no verdict, so there each rule acts as written.
    pub(super) fn flagged(&self) -> &[String] {
        self.flagged.get_or_init(|| {
            let flags = |&id: &usize| {
                let rule = &self.policy.rules()[id];
                rule.memory.is_none()
                    && !rule.shadow
                    && rule.action > Effect::Note
                    && matches!(self.evidence(id), Ok(Some(_)))
            };
            self.open_rules().filter(flags).flat_map(|id| traits(self.rule(id))).collect()
        })
    }

    /// The bytes between a place in the text and the nearest passage that was flagged as injection.
    pub(super) fn distance(&self, place: &Place) -> Value<'_> {
        let spans = self.suspect.get_or_init(|| {
            let flags = |&id: &usize| self.rule(id).is_injection() && self.rule(id).action > Effect::Note;
            let places = self.open_rules().filter(flags).filter_map(|id| self.evidence(id).ok()?);
            suspect(
                places
                    .flat_map(|places| places.to_vec())
                    .map(|place| Some([place.span.start, place.span.end])),
            )
        });
        let next = spans.partition_point(|span| span.end < place.span.start);
        let gap = |span: &Range<usize>| {
            span.start.saturating_sub(place.span.end).max(place.span.start.saturating_sub(span.end))
        };
        let nearest = spans[next.saturating_sub(1)..].iter().take(2).map(gap).min();
        nearest.filter(|_| place.is_in_text()).map_or(Value::Absent, |gap| Value::Number(gap as f64))
    }
}

fn traits(rule: &Rule) -> impl Iterator<Item = String> {
    rule.tags.iter().cloned().chain([rule.severity.to_string()])
}

/// The spans in order and apart. A finding with no span makes all of the text suspect.
fn suspect(spans: impl Iterator<Item = Option<[usize; 2]>>) -> Vec<Range<usize>> {
    let mut spans = Vec::from_iter(spans.map(|span| span.map_or(0..usize::MAX, |[start, end]| start..end)));
    spans.sort_by_key(|span| span.start);
    spans
        .dedup_by(|next, kept| (next.start <= kept.end).then(|| kept.end = kept.end.max(next.end)).is_some());
    spans
}

fn flagging(verdict: &Verdict, is_trial: bool) -> impl Iterator<Item = &Finding> {
    verdict
        .findings
        .iter()
        .filter(move |finding| finding.action > Effect::Note && (is_trial || !finding.shadow))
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
