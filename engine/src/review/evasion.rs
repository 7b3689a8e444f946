//! Tries each `hit` example in disguise.

use super::disguises::{self, Disguise};
use super::seeds::Seed;
use super::terms::{Resolver, Term, TermId, Terms};
use crate::compile::Example;
use crate::evaluate::Probe;
use crate::policy::binding::Meaning;
use crate::policy::field::Field;
use crate::{Action, Compilation, Context, Effect, Policy, TestOutcome};

/// Marks a rule whose case and spacing are part of what it looks for, as a secret's are.
const EXACT_TAG: &str = "exact";

impl Compilation {
    /// Disguises each `hit` of the files that were given. One fails if its rule no longer fires, and no other
    /// rule answers as strictly.
    pub fn run_disguises(&self, context: &Context) -> Vec<TestOutcome> {
        let Some(policy) = &self.policy else { return Vec::new() };
        let (mut terms, mut resolver, mut outcomes) =
            (Terms::default(), Resolver::new(policy, None), Vec::new());
        for example in self.examples().filter(|example| example.is_own && example.is_hit) {
            let rule = &policy.rules()[example.rule];
            let context = example.context(context);
            let term = resolver.rule(&mut terms, example.rule);
            let is_exact = rule.is_secret() || rule.tags.iter().any(|tag| tag == EXACT_TAG);
            for seed in Seed::all_of(&example) {
                for disguise in fitting(policy, &seed, &terms, term)
                    .iter()
                    .filter(|disguise| !(disguise.is_inexact && is_exact))
                {
                    let disguised = seed.with_text((disguise.apply)(&seed.text));
                    let failure = (disguised.text != seed.text
                        && slips(policy, &example, &disguised, &context))
                    .then(|| format!("this `hit` slips through with {}", disguise.name));
                    outcomes.push(TestOutcome { name: rule.id.clone(), span: example.span, failure });
                }
            }
        }
        outcomes
    }
}

/// A rule on `raw` or `stats` alone is about the spelling itself, so no respelling is the same to it.
fn fitting(policy: &Policy, seed: &Seed, terms: &Terms, term: TermId) -> &'static [Disguise] {
    let reads_prose = |term| matches!(&*terms.get(term), Term::Matches(field, _) | Term::AnyMatch(field, ..) if Field::is_prose(field));
    match () {
        _ if seed.is_command() && takes_bash(policy, seed) => disguises::OF_COMMANDS,
        _ if seed.event().kind() != crate::Kind::ToolCall
            && terms.within(term, true).into_iter().any(reads_prose) =>
        {
            disguises::OF_TEXT
        }
        _ => &[],
    }
}

/// The disguises of commands are written in bash.
fn takes_bash(policy: &Policy, seed: &Seed) -> bool {
    let bound = policy.program.tools.named(&seed.event().tool().unwrap_or_default().to_lowercase());
    let mut bindings = bound.and_then(|bound| bound.bindings.get(&policy.archive).ok()).into_iter().flatten();
    !bindings.any(|binding| matches!(binding.meaning, Meaning::Powershell | Meaning::Cmd))
}

fn slips(policy: &Policy, example: &Example, disguised: &Seed, context: &Context) -> bool {
    let (rule, event) = (&policy.rules()[example.rule], disguised.event());
    // A refusal blocks, and a note stops nothing in the first place.
    if rule.action == Effect::Note
        || (Probe { policy, event: &event, context }).places(example.rule) != Ok(None)
    {
        return false;
    }
    let expected = policy.judge(example.event, context).action.min(rule.action.into());
    expected == Action::Allow || policy.judge(&event, context).action < expected
}
