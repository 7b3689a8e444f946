//! Works out what a judge would have to be asked, which is only what the other conditions leave open.

use std::collections::BTreeSet;

use super::conditions::{Evaluator, Scope};
use crate::limits::Refusal;
use crate::policy::program::{Condition, RuleId, Trigger};
use crate::{Finding, Question};

/// The questions of all layers, each once.
pub(super) fn open(evaluators: &[Evaluator]) -> Result<Vec<Question>, Refusal> {
    let mut questions = BTreeSet::new();
    for evaluator in evaluators.iter().filter(|evaluator| evaluator.has_judge()) {
        for id in evaluator.judged_rules() {
            let (rule, policy) = (evaluator.rule(id), evaluator.policy);
            let Trigger::When(when) = &rule.trigger else { continue };
            let open = evaluator.open_in(when.get(&policy.archive)?, evaluator.scope_of(id))?;
            if open.is_some() && evaluator.excuse(id, None)?.is_none() {
                let question = |policy: &str| Question {
                    rule: rule.id.clone(),
                    policy: policy.to_owned(),
                    shadow: evaluator.is_in_shadow(id),
                };
                questions.extend(open.into_iter().flatten().map(question));
            }
        }
    }
    Ok(questions.into_iter().collect())
}

impl<'a> Evaluator<'a> {
    /// A rule that cannot be run must not pass for one that did not fire.
    pub(super) fn missing_judge(&self) -> Option<Finding> {
        let rules = self
            .judged_rules()
            .filter(|&id| !self.is_tried_by_profile(id))
            .map(|id| &self.policy.rules()[id]);
        let rule = rules.take_while(|_| !self.has_judge()).find(|rule| rule.is_judge_only())?;
        let message = format!("The rule {} needs a judge, and none is configured", rule.id);
        Some(Finding::stop("judge.missing".to_owned(), message))
    }

    fn judged_rules(&self) -> impl Iterator<Item = RuleId> {
        let asks = |&id: &RuleId| self.policy.rules()[id].judging.is_some();
        self.open_rules().filter(asks).filter(|&id| self.effect(id).is_some())
    }

    pub(super) fn has_judge(&self) -> bool {
        self.call.facts.has_judge
    }

    /// The scope in which a rule hears its judge. To a rule that finds it, the judge says no.
    pub(super) fn scope_of(&self, rule: RuleId) -> Scope<'_> {
        Scope { judged: Some(rule), ..self.scope() }
    }

    pub(super) fn is_upheld(&self, policy: &str, scope: Scope) -> bool {
        let is_asked = |rule: RuleId, question: &Question| {
            question.rule == self.policy.rules()[rule].id && question.policy == policy
        };
        scope.judged.is_some_and(|rule| {
            self.call.facts.upholds_all
                || self.call.facts.upheld.iter().any(|question| is_asked(rule, question))
        })
    }

    /// The questions on which `condition` hangs: none if it holds already, and `None` if it cannot.
    fn open_in(&self, condition: &'a Condition, scope: Scope) -> Result<Option<Vec<&'a str>>, Refusal> {
        let (needed, parts) = match condition {
            Condition::All(parts) => (parts.len(), parts),
            Condition::AtLeast(needed, parts) => (*needed, parts),
            Condition::Judge(Some(policy)) if !self.is_upheld(policy, scope) => {
                return Ok(Some(vec![policy]));
            }
            other => return Ok(self.holds(other, scope, &mut Vec::new())?.then(Vec::new)),
        };
        let parts: Vec<_> = parts.iter().map(|part| self.open_in(part, scope)).collect::<Result<_, _>>()?;
        let possible: Vec<_> = parts.into_iter().flatten().collect();
        let is_settled = possible.iter().filter(|open| open.is_empty()).count() >= needed;
        Ok((possible.len() >= needed).then(|| if is_settled { Vec::new() } else { possible.concat() }))
    }
}
