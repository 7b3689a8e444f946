//! Applies the profile, the inbound mode and the exceptions to what the rules find.

use std::ops::Range;

use super::cleaning::{Cleaned, Steps};
use super::conditions::Evaluation;
use super::splice::{REDACTED, splice};
use super::target::Place;
use super::{Context, tokens};
use crate::limits::Refusal;
use crate::policy::program::{Exception, Rule, RuleId};
use crate::{Body, Effect, Event, Finding, Mode, Verdict};

pub(super) struct Judgement<'a> {
    pub evaluation: Evaluation<'a>,
    /// `None` unless the event is inbound.
    pub mode: Option<Mode>,
    pub context: &'a Context,
    pub is_report_only: bool,
    steps: Steps<'a>,
    cleaned: Option<Cleaned>,
}

impl<'a> Judgement<'a> {
    pub(super) fn new(evaluation: Evaluation<'a>, context: &'a Context) -> Result<Self, Refusal> {
        let mode = if let Body::Inbound { source, .. } = &evaluation.event.body {
            Some(context.mode.or(evaluation.profile.map(|profile| profile.mode(*source))).unwrap_or_default())
        } else {
            None
        };
        let is_report_only = evaluation.policy.services(evaluation.event).is_report_only;
        let mut judgement =
            Self { evaluation, mode, context, is_report_only, steps: Vec::new(), cleaned: None };
        if mode != Some(Mode::Off) && judgement.evaluation.event.text().is_some() {
            let wanted =
                |rule| Ok(judgement.effect(rule).is_some() && judgement.excuse(rule, None)?.is_none());
            judgement.steps = judgement.evaluation.cleaning_steps(wanted)?;
            judgement.cleaned = judgement.evaluation.prepare(&judgement.steps)?;
        }
        Ok(judgement)
    }

    fn rule(&self, id: RuleId) -> &'a Rule {
        &self.evaluation.policy.rules()[id]
    }

    /// What a rule does here, or `None` if it is not in force.
    pub(super) fn effect(&self, id: RuleId) -> Option<Effect> {
        let rule = Some(self.rule(id)).filter(|rule| rule.kinds.contains(&self.evaluation.event.kind()))?;
        let effect = self.evaluation.profile.map_or(Some(rule.action), |profile| profile.effect(id))?;
        self.mode.filter(|_| rule.is_injection()).map_or(Some(effect), |mode| mode.adjust(effect))
    }

    /// Each wanted rule in force that fires, with what it does and where; `None` stands for no particular place.
    pub(super) fn firings(
        &self,
        is_wanted: impl Fn(&Rule) -> bool,
    ) -> Result<Vec<(RuleId, Effect, Option<Place>)>, Refusal> {
        let mut firings = Vec::new();
        for id in self.evaluation.open_rules().filter(|&id| is_wanted(self.rule(id))) {
            let Some(effect) = self.effect(id) else { continue };
            match self.evaluation.evidence(id)? {
                // Beside a match in the text, one in another field is a guard and not something to hide.
                Some(places) if effect == Effect::Redact && places.iter().any(Place::is_in_text) => {
                    firings.extend(
                        places
                            .iter()
                            .filter(|place| place.is_in_text())
                            .map(|place| (id, effect, Some(place.clone()))),
                    );
                }
                Some(places) if !places.is_empty() => {
                    firings.extend(places.iter().map(|place| (id, effect, Some(place.clone()))))
                }
                Some(_) => firings.push((id, effect, None)),
                None => {
                    let first_change =
                        self.cleaned.as_ref().and_then(|cleaned| cleaned.fired.get(&id)).cloned();
                    firings
                        .extend(first_change.map(|span| (id, effect, Some(Place::new("text".into(), span)))));
                }
            }
        }
        firings.dedup_by(|(next, _, new), (kept, _, old)| {
            next == kept && new.as_ref().zip(old.as_ref()).is_some_and(|(new, old)| new.looks_like(old))
        });
        Ok(firings)
    }

    pub(super) fn excuse(
        &self,
        rule: RuleId,
        place: Option<&Place>,
    ) -> Result<Option<&'a Exception>, Refusal> {
        for exception in &self.evaluation.policy.program.exceptions {
            let applies = exception.rules.binary_search(&rule).is_ok()
                && exception.expiry.is_none_or(|expiry| self.context.now < expiry);
            if applies && self.evaluation.excuses(&exception.when, place)? {
                return Ok(Some(exception));
            }
        }
        Ok(None)
    }

    pub(super) fn verdict(&self) -> Result<Verdict, Refusal> {
        let Evaluation { event, policy, .. } = self.evaluation;
        let (mut findings, mut cuts) = (Vec::new(), Vec::new());
        for (id, mut effect, place) in self.firings(|rule| rule.memory.is_none())? {
            if self.excuse(id, place.as_ref())?.is_some() {
                continue;
            }
            let rule = self.rule(id);
            let in_text = event.text().and_then(|text| match &place {
                Some(place) => place.is_in_text().then(|| place.span.clone()),
                None => Some(0..text.len()),
            });
            match (effect, in_text) {
                // A verdict can hand back only `text`, so a match anywhere else has to stop the event.
                (Effect::Redact, None) => effect = Effect::Block,
                _ if rule.shadow => {}
                (Effect::Redact, Some(span)) => cuts.push((span, REDACTED)),
                // A stricter action must not hand on what redaction would have hidden.
                (Effect::Ask | Effect::Block, Some(span)) if rule.action == Effect::Redact => {
                    cuts.push((span, REDACTED))
                }
                (Effect::Warn | Effect::Ask | Effect::Block, Some(span))
                    if self.mode == Some(Mode::Strip) && place.is_some() && rule.is_injection() =>
                {
                    cuts.push((span, ""))
                }
                _ => {}
            }
            findings.push(finding(rule, effect, place, &self.evaluation.label_causes(rule)));
        }
        findings.extend(self.unclear_commands());
        let is_stripped = cuts.iter().any(|(_, replacement)| replacement.is_empty());
        let changed = event.text().map(|text| self.outgoing(text, cuts)).transpose()?.flatten();
        if let Some(text) = changed.as_deref().filter(|_| is_stripped) {
            findings.extend(self.left_after_stripping(text));
        }
        for finding in
            findings.iter_mut().filter(|finding| self.is_report_only && finding.action >= Effect::Ask)
        {
            finding.action = Effect::Warn;
        }
        findings.extend(self.missing_judge());
        let mut verdict = Verdict::new(event.id.clone(), findings, policy.digest());
        verdict.stats = self.evaluation.stats.get().map(|stats| stats.reported()).unwrap_or_default();
        verdict.text = changed.filter(|text| Some(text.as_str()) != event.text());
        self.truncate(&mut verdict);
        Ok(verdict)
    }

    /// A policy that judges commands must not pass one that it could not read.
    fn unclear_commands(&self) -> Option<Finding> {
        let Evaluation { policy, call, .. } = self.evaluation;
        let command = call.call.commands.iter().find(|command| command.unclear.is_some())?;
        let message =
            "The command cannot be parsed, is too large or too deep, or runs a program that cannot be known";
        policy.program.overlooks_unclear.then(|| Finding {
            action: Effect::Ask,
            field: Some(command.location.field.to_string()),
            ..Finding::stop("limit.unclear_command".to_owned(), message.to_owned())
        })
    }

    fn may_clean(&self) -> bool {
        !matches!(self.mode, Some(Mode::Warn | Mode::Off))
    }

    /// The text to hand on, if anything changes it. Cuts come first, since their spans are in the original.
    fn outgoing(&self, text: &str, cuts: Vec<(Range<usize>, &str)>) -> Result<Option<String>, Refusal> {
        let cut = (!cuts.is_empty()).then(|| splice(text, cuts));
        Ok(match cut {
            Some(cut) if self.may_clean() => {
                Some(self.evaluation.clean(cut.into(), &self.steps)?.0.view.text.to_string())
            }
            None if let Some(Cleaned { view, .. }) = &self.cleaned
                && self.may_clean()
                && !view.is_original() =>
            {
                Some(view.text.to_string())
            }
            cut => cut,
        })
    }

    /// Cutting can bring together the halves of another injection. That is no accident, so it blocks.
    fn left_after_stripping(&self, stripped: &str) -> Option<Finding> {
        let Evaluation { event, policy, .. } = self.evaluation;
        let Body::Inbound { source, .. } = event.body else { return None };
        let rest = Event { body: Body::Inbound { text: stripped.to_owned(), source }, ..event.clone() };
        let verdict = policy.judge(&rest, &Context { mode: Some(Mode::Reject), ..self.context.clone() });
        let left = verdict
            .findings
            .into_iter()
            .find(|finding| finding.action == Effect::Block && !finding.shadow)?;
        Some(Finding { field: None, span: None, ..left })
    }

    fn truncate(&self, verdict: &mut Verdict) {
        let most = self.context.max_tokens.or(self.evaluation.profile.and_then(|profile| profile.tokens));
        let Some(most) = most.filter(|_| self.mode.is_some() && self.may_clean()) else { return };
        let text = verdict.text.as_deref().or(self.evaluation.event.text()).unwrap_or_default();
        let (kept, dropped) = text.split_at(tokens::fitting(text, most));
        verdict.stats.insert("tokens".to_owned(), tokens::estimate(text).into());
        if !dropped.is_empty() {
            verdict.stats.insert("truncated".to_owned(), dropped.chars().count().into());
            verdict.text = Some(kept.to_owned());
        }
    }
}

fn finding(rule: &Rule, action: Effect, place: Option<Place>, causes: &str) -> Finding {
    Finding {
        rule: rule.id.clone(),
        action,
        severity: rule.severity,
        message: [&rule.message, causes].concat(),
        field: place.as_ref().map(|place| place.field.to_string()),
        span: place
            .filter(|place| place.item.is_none() || !place.span.is_empty())
            .map(|place| [place.span.start, place.span.end]),
        fix: rule.fix.clone(),
        shadow: rule.shadow,
        retry_after: None,
    }
}
