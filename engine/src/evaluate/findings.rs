//! Applies the profile, the inbound mode and the exceptions to what the rules find.

use super::conditions::Evaluator;
use super::redaction;
use super::target::Place;
use crate::json::Edit;
use crate::limits::Refusal;
use crate::policy::program::{Exception, Rule, RuleId};
use crate::{Effect, Finding, Mode, Verdict};

/// What the rules make of one layer.
pub(super) struct Findings {
    /// It has no text yet.
    pub verdict: Verdict,
    /// What to take out of the event's text.
    pub cuts: Vec<Edit>,
    /// The approvals that would settle its questions for the rest of the session.
    pub remembered: Vec<String>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn rule(&self, id: RuleId) -> &'a Rule {
        &self.policy.rules()[id]
    }

    /// What a rule does here, or `None` if it is not in force.
    pub(super) fn effect(&self, id: RuleId) -> Option<Effect> {
        let rule = Some(self.rule(id)).filter(|rule| rule.judges(self.event))?;
        let effect = self.profile.map_or(Some(rule.action), |profile| profile.effect(id))?;
        self.mode.filter(|_| rule.is_injection()).map_or(Some(effect), |mode| mode.adjust(effect))
    }

    pub(super) fn is_in_shadow(&self, id: RuleId) -> bool {
        self.policy.is_in_shadow(id, self.profile)
    }

    pub(super) fn is_tried_by_profile(&self, id: RuleId) -> bool {
        self.profile.is_some_and(|profile| profile.trials.contains(&id))
    }

    /// Each wanted rule in force that fires, with what it does and where; `None` stands for no particular place.
    pub(super) fn firings(
        &self,
        is_wanted: impl Fn(&Rule) -> bool,
    ) -> Result<Vec<(RuleId, Effect, Option<Place>)>, Refusal> {
        let mut firings = Vec::new();
        for id in self.open_rules().filter(|&id| is_wanted(self.rule(id))) {
            let Some(effect) = self.effect(id) else { continue };
            match self.evidence(id)? {
                Some(places) if !places.is_empty() => {
                    // Beside a match in the content, one in another field is a guard and not something to hide.
                    let hides = effect == Effect::Redact && places.iter().any(Place::is_in_content);
                    let places = places.iter().filter(|place| !hides || place.is_in_content());
                    firings.extend(places.map(|place| (id, effect, Some(place.clone()))));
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
            next == kept
                && new.as_ref().zip(old.as_ref()).is_some_and(|(new, old)| {
                    new.looks_like(old) && (new.value == old.value || self.rule(*next).memory.is_none())
                })
        });
        Ok(firings)
    }

    pub(super) fn excuse(
        &self,
        rule: RuleId,
        place: Option<&Place>,
    ) -> Result<Option<&'a Exception>, Refusal> {
        for exception in &self.policy.program.exceptions {
            let applies = exception.rules.binary_search(&rule).is_ok()
                && exception.expiry.is_none_or(|expiry| self.context.now < expiry);
            if applies && self.excuses(&exception.when, place)? {
                return Ok(Some(exception));
            }
        }
        Ok(None)
    }

    pub(super) fn findings(&self) -> Result<Findings, Refusal> {
        let (mut remembered, mut excused) = (Vec::new(), Vec::new());
        let (mut findings, mut cuts) = (Vec::new(), Vec::new());
        for (id, mut effect, place) in self.firings(|rule| rule.memory.is_none())? {
            let (rule, shadow) = (self.rule(id), self.is_in_shadow(id));
            if self.excuse(id, place.as_ref())?.is_some() {
                excused.extend(
                    (effect > Effect::Note).then(|| Finding { shadow, ..finding(rule, effect, place, "") }),
                );
                continue;
            }
            let in_text = self.event.text().and_then(|text| match &place {
                Some(place) => place.is_in_text().then(|| place.span.clone()),
                None => Some(0..text.len()),
            });
            match (effect, in_text) {
                // A verdict can hand back only the content, so a match anywhere else has to stop the event.
                (Effect::Redact, None) => effect = Effect::Block,
                _ if shadow => {}
                // A stricter action must not hand on what redaction would have hidden.
                (Effect::Redact | Effect::Ask | Effect::Block, Some(span))
                    if effect == Effect::Redact || rule.action == Effect::Redact =>
                {
                    cuts.push((span, redaction::marker(rule, self.event)))
                }
                (Effect::Warn | Effect::Ask | Effect::Block, Some(span))
                    if self.mode == Some(Mode::Strip) && place.is_some() && rule.is_injection() =>
                {
                    cuts.push((span, String::new()))
                }
                _ => {}
            }
            let mut remark = self.label_causes(rule, place.as_ref());
            let command = place.as_ref().and_then(|place| self.command_of(place.item?));
            if command.is_some_and(|number| self.call.call.commands[number].is_settled.is_some()) {
                remark.insert_str(0, ", in a script that it runs");
            }
            match self.approval(rule, place.as_ref()).filter(|_| effect == Effect::Ask && !shadow) {
                Some(approval) if self.label(&approval).is_some() => {
                    (effect, remark) = (Effect::Note, " (approved earlier in this session)".to_owned());
                }
                approval => remembered.extend(approval),
            }
            findings.push(Finding { shadow, ..finding(rule, effect, place, &remark) });
        }
        findings.extend(self.unclear_commands());
        let findings = findings.into_iter().map(|finding| finding.reported_if(self.is_report_only));
        let findings = findings.chain(self.missing_judge()).collect();
        Ok(Findings {
            verdict: Verdict {
                excused,
                ..Verdict::new(self.event.id.clone(), findings, self.policy.digest())
            },
            cuts,
            remembered,
        })
    }

    /// Whether the profile has rules in shadow, and no other rule on calls in force.
    fn is_only_trying_calls(&self) -> bool {
        let mut in_force = (0..self.policy.rules().len()).filter(|&id| self.effect(id).is_some());
        self.profile.is_some_and(|profile| !profile.trials.is_empty())
            && in_force.all(|id| self.is_in_shadow(id))
    }

    /// A policy that judges commands must not pass one that it could not read.
    fn unclear_commands(&self) -> Option<Finding> {
        let command = self.call.call.commands.iter().find(|command| command.unclear.is_some())?;
        let message =
            "The command cannot be parsed, is too large or too deep, or runs a program that cannot be known";
        self.policy.program.overlooks_unclear.then(|| Finding {
            action: Effect::Ask,
            shadow: self.is_only_trying_calls(),
            field: Some(command.location.field.to_string()),
            ..Finding::stop("limit.unclear_command".to_owned(), message.to_owned())
        })
    }
}

fn finding(rule: &Rule, action: Effect, place: Option<Place>, remark: &str) -> Finding {
    Finding {
        rule: rule.id.clone(),
        action,
        severity: rule.severity,
        message: [&rule.message, remark].concat(),
        field: place.as_ref().map(|place| place.field.to_string()),
        span: place
            .filter(|place| place.item.is_none() || !place.span.is_empty())
            .map(|place| [place.span.start, place.span.end]),
        fix: rule.fix.clone(),
        shadow: false,
        would: None,
        layer: None,
        retry_after: None,
    }
}
