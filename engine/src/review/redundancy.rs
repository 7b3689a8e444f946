//! Finds rules that another rule makes redundant.

use super::prover::{Demand, Prover};
use super::stance::Stance;
use super::terms::{Resolver, Term};
use crate::evaluate::Probe;
use crate::policy::program::{RuleId, Trigger};
use crate::{Code, Compilation, Context, Diagnostic, Effect, Policy, Timestamp};

/// Each rule is tried against every other, so a larger policy is not checked.
const MOST_RULES: usize = 3_000;

impl Compilation {
    /// A warning for each given rule that can be proved to add nothing to another. It takes longer than compiling.
    pub fn redundant_rules(&self) -> Vec<Diagnostic> {
        let Some(policy) = self.policy.as_ref().filter(|policy| policy.rules().len() <= MOST_RULES) else {
            return Vec::new();
        };
        let (mut prover, mut resolver) = (Prover::default(), Resolver::new(policy, None));
        let terms: Vec<_> =
            (0..policy.rules().len()).map(|rule| resolver.rule(&mut prover.terms, rule)).collect();
        let within = terms.iter().flat_map(|&term| prover.terms.within(term, false));
        let found: Vec<_> = within
            .filter_map(|term| {
                if let Term::Finds(_, rules) = &*prover.terms.get(term) { Some(rules.clone()) } else { None }
            })
            .collect();
        let (context, mut redundant, mut warnings) =
            (Context::at(Timestamp::UNIX_EPOCH), Vec::new(), Vec::new());
        // Of two equal rules, the later one is reported.
        for (narrow, span) in self.own_rules().rev() {
            let rule = &policy.rules()[narrow];
            let mut hits = self.examples().filter(|example| example.rule == narrow && example.is_hit);
            let others = hits.next().map_or_else(
                || (0..terms.len()).collect(),
                |hit| {
                    Probe {
                        policy,
                        event: hit.event,
                        context: &Context { facts: hit.facts.clone(), ..context.clone() },
                    }
                    .firing()
                },
            );
            let demand = if rule.action == Effect::Redact { Demand::Covers } else { Demand::Holds };
            let replaces = |&wide: &RuleId| {
                wide != narrow
                    && !redundant.contains(&wide)
                    && is_as_strict(policy, wide, narrow)
                    && found
                        .iter()
                        .all(|rules| !rules.contains(&terms[narrow]) || rules.contains(&terms[wide]))
                    && self.shares_examples(policy, narrow, wide, &context)
                    && prover.proves(terms[narrow], terms[wide], demand)
            };
            if let Some(wide) = others.into_iter().find(replaces) {
                let message = format!(
                    "`{}` adds nothing to `{}`, which fires wherever it does",
                    rule.id,
                    policy.rules()[wide].id
                );
                warnings.push(Diagnostic::new(
                    Code::RedundantRule,
                    span,
                    message,
                    "remove it, or give it a stricter action",
                ));
                redundant.push(narrow);
            }
        }
        warnings
    }

    /// A quick test before the proof. With no examples to try, only a small policy is worth proving.
    fn shares_examples(&self, policy: &Policy, narrow: RuleId, wide: RuleId, context: &Context) -> bool {
        const SMALL: usize = 50;
        let mut hits = self.examples().filter(|example| example.rule == narrow && example.is_hit).peekable();
        (hits.peek().is_some() || policy.rules().len() <= SMALL)
            && hits.all(|hit| {
                let context = &Context { facts: hit.facts.clone(), ..context.clone() };
                matches!(Probe { policy, event: hit.event, context }.places(wide), Ok(Some(_)))
            })
    }
}

fn is_as_strict(policy: &Policy, wide: RuleId, narrow: RuleId) -> bool {
    let [own, other] = [narrow, wide].map(|rule| &policy.rules()[rule]);
    let mut profiles = policy.program.profiles.iter().map(Some).chain([None]);
    let stance = |rule, profile| Stance::of(policy, rule, profile, profile);
    [own, other]
        .iter()
        .all(|rule| matches!(rule.trigger, Trigger::When(_)) && !rule.shadow && rule.memory.is_none())
        && (other.is_secret() || !own.is_secret())
        && policy.program.exceptions.iter().all(|exception| !exception.rules.contains(&wide))
        && profiles.all(|profile| !stance(narrow, profile).is_ever_stricter_than(&stance(wide, profile)))
}
