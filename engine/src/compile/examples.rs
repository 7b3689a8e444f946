//! A policy's own tests: each rule's examples, and the scenarios.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::packs::{Unit, declarations};
use super::{Compilation, Compiler};
use crate::diagnostic::suggest;
use crate::evaluate::Probe;
use crate::policy::field::EventField;
use crate::policy::program::{Judging, Profile, RuleId};
use crate::state::{Label, Ledger};
use crate::syntax::ast::{self, Item, Memory};
use crate::{Action, Code, Context, Event, Facts, Kind, Policy, Span};

#[derive(Debug)]
pub(super) struct Trial {
    name: String,
    span: Span,
    event: Event,
    premises: Premises,
    expected: Expected,
}

/// What an example supposes, besides its event.
#[derive(Debug)]
struct Premises {
    profile: Option<String>,
    /// The labels of its session, and what a judge says.
    facts: Facts,
}

#[derive(Debug)]
enum Expected {
    Hit(RuleId),
    Miss(RuleId),
    Verdict(Action),
}

/// One `hit` or `miss`.
pub(crate) struct Example<'c> {
    pub rule: RuleId,
    pub is_hit: bool,
    pub is_own: bool,
    pub span: Span,
    pub event: &'c Event,
    pub facts: &'c Facts,
    profile: Option<&'c str>,
}

impl Example<'_> {
    /// `base`, with what the example supposes.
    pub(crate) fn context(&self, base: &Context) -> Context {
        Context { profile: self.profile.map(String::from), facts: self.facts.clone(), ..base.clone() }
    }
}

/// The result of one example, or of one event of a scenario.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TestOutcome {
    /// The rule's id, or the scenario's name.
    pub name: String,
    /// The example or event.
    pub span: Span,
    /// What went wrong, if anything.
    pub failure: Option<String>,
}

impl Compilation {
    /// Runs the examples and scenarios of the files that were given; those of imported packs are left out.
    /// An event's `time` takes the place of the context's. Each scenario starts with no counts and no labels.
    pub fn run_tests(&self, context: &Context) -> Vec<TestOutcome> {
        let Some(policy) = &self.policy else { return Vec::new() };
        let mut outcomes = Vec::new();
        for run in self.trials.chunk_by(|a, b| a.name == b.name && a.span.file == b.span.file) {
            let (mut ledger, mut context) = (Ledger::default(), context.clone());
            for trial in run.iter().filter(|trial| self.is_own(trial.span)) {
                let failure = trial.run(policy, &mut context, &mut ledger);
                outcomes.push(TestOutcome { name: trial.name.clone(), span: trial.span, failure });
            }
        }
        outcomes
    }

    /// The events of those examples and scenarios, each named after its rule or scenario and numbered, with the facts
    /// that it supposes.
    pub fn example_events(&self) -> impl Iterator<Item = (String, &Event, &Facts)> {
        let own = self.trials.chunk_by(|a, b| a.name == b.name).filter(|run| self.is_own(run[0].span));
        own.flat_map(|run| (1..).zip(run)).map(|(number, trial): (usize, _)| {
            (format!("{} {number}", trial.name), &trial.event, &trial.premises.facts)
        })
    }

    /// Those of imported packs too, in order of rule.
    pub(crate) fn examples(&self) -> impl Iterator<Item = Example<'_>> {
        self.trials.iter().filter_map(|Trial { span, event, premises, expected, .. }| {
            let (&Expected::Hit(rule) | &Expected::Miss(rule)) = expected else { return None };
            let is_hit = matches!(expected, Expected::Hit(_));
            Some(Example {
                rule,
                is_hit,
                is_own: self.is_own(*span),
                span: *span,
                event,
                facts: &premises.facts,
                profile: premises.profile.as_deref(),
            })
        })
    }
}

impl Trial {
    fn run(&self, policy: &Policy, context: &mut Context, ledger: &mut Ledger) -> Option<String> {
        let is_scenario = matches!(self.expected, Expected::Verdict(_));
        context.now = self.event.time.filter(|_| is_scenario).unwrap_or(context.now);
        let profile = self.premises.profile.clone().or(context.profile.clone().filter(|_| is_scenario));
        let context = Context {
            now: self.event.time.unwrap_or(context.now),
            profile,
            facts: self.premises.facts.clone(),
            ..context.clone()
        };
        match self.expected {
            Expected::Hit(rule) | Expected::Miss(rule) => {
                match (
                    Probe { policy, event: &self.event, context: &context }
                        .places(rule)
                        .map(|places| places.is_some()),
                    &self.expected,
                ) {
                    (Ok(false), Expected::Hit(_)) => {
                        Some("missing: the rule does not fire on this `hit`".to_owned())
                    }
                    (Ok(true), Expected::Miss(_)) => Some("noisy: the rule fires on this `miss`".to_owned()),
                    (Ok(_), _) => None,
                    (Err(refusal), _) => Some(refusal.to_string()),
                }
            }
            Expected::Verdict(expected) => {
                let verdict = policy.replay(&self.event, &context, ledger);
                let rules: Vec<_> = verdict.findings.iter().map(|finding| finding.rule.as_str()).collect();
                let cause = if rules.is_empty() { "no rule fired".to_owned() } else { rules.join(", ") };
                (verdict.action != expected)
                    .then(|| format!("expected {expected}, got {} ({cause})", verdict.action))
            }
        }
    }
}

impl Compiler<'_> {
    pub(super) fn trials(&mut self, units: &[Unit], profiles: &[Profile]) -> Vec<Trial> {
        let mut trials = Vec::new();
        for id in 0..self.names.rules.len() {
            self.add_examples(id, profiles, &mut trials);
        }
        let mut names = BTreeMap::new();
        for (unit, declaration) in declarations(units).filter(|(unit, _)| !unit.standard) {
            let Item::Scenario(ast::Scenario { name, steps }) = &declaration.item else { continue };
            if let Some(first) = names.insert((unit.pack(), &name.value), name.span) {
                self.report.duplicate("a test of this name", name.span, first);
            }
            for (fields, action) in steps {
                let event = self.event(fields.value.clone(), profiles, fields.span);
                trials.extend(event.map(|(event, premises)| Trial {
                    premises,
                    name: name.value.clone(),
                    span: fields.span,
                    event,
                    expected: Expected::Verdict(*action),
                }));
            }
        }
        trials
    }

    fn add_examples(&mut self, id: RuleId, profiles: &[Profile], trials: &mut Vec<Trial>) {
        let (name, rule) = (self.names.rules[id].id.clone(), self.names.rules[id].rule);
        if matches!(rule.memory, Some(Memory::Limit(_))) {
            return;
        }
        for (hit, word, purpose) in [(true, "hit", "catch"), (false, "miss", "leave alone")] {
            if !rule.examples.iter().any(|example| example.value.hit == hit) {
                let help = format!("add `{word} \"...\"` with a text that it must {purpose}");
                self.report.add(
                    Code::MissingExample,
                    rule.name.span,
                    format!("`{name}` has no `{word}` example"),
                    help,
                );
            }
        }
        let needs_judge = super::rules::judging(rule).is_some_and(|judging| judging != Judging::Helps);
        // A standard pack can be imported without the profiles that its examples name.
        let is_standard = self.names.rules[id].unit.standard;
        for example in rule
            .examples
            .iter()
            .filter(|example| !is_standard || !example.value.fields.contains_key("profile"))
        {
            let Some((event, mut premises)) =
                self.event(example_fields(&example.value, &rule.kinds), profiles, example.span)
            else {
                continue;
            };
            if !rule.kinds.contains(&event.kind()) {
                self.report.add(
                    Code::InvalidEvent,
                    example.span,
                    format!("`{name}` does not judge this kind of event"),
                    "give a `kind` that the rule is `on`",
                );
            }
            premises.facts.upholds_all |= example.value.hit && needs_judge;
            let expected = if example.value.hit { Expected::Hit(id) } else { Expected::Miss(id) };
            trials.push(Trial { name: name.clone(), span: example.span, event, premises, expected });
        }
    }

    fn event(
        &mut self,
        mut fields: Map<String, Value>,
        profiles: &[Profile],
        span: Span,
    ) -> Option<(Event, Premises)> {
        let profile =
            fields.remove("profile").map(|name| name.as_str().map_or_else(|| name.to_string(), String::from));
        if let Some(name) = profile.as_ref().filter(|&name| profiles.iter().all(|known| known.name() != name))
        {
            let help = suggest(name, profiles.iter().map(Profile::name), "declare it, or remove the key");
            return self.report.fail(Code::UnknownName, span, format!("there is no profile `{name}`"), help);
        }
        let help = "`ravelin schema event` gives the fields of each kind";
        let facts = supposed_facts(&mut fields);
        serde_json::from_value(Value::Object(fields))
            .and_then(|event| Ok((event, Premises { profile, facts: facts? })))
            .map_err(|error| {
                self.report.add(Code::InvalidEvent, span, format!("this is not an event: {error}"), help)
            })
            .ok()
    }
}

/// Takes what is supposed of the world out of an example's fields.
fn supposed_facts(fields: &mut Map<String, Value>) -> serde_json::Result<Facts> {
    let names: BTreeSet<_> = fields.remove("labels").map_or(Ok(BTreeSet::new()), serde_json::from_value)?;
    let labels = names.into_iter().map(|name| Label { name, cause: String::new(), lifetime: 0 }).collect();
    let upholds_all = fields.remove("judge").map_or(Ok(false), serde_json::from_value)?;
    let mut supposed = BTreeMap::new();
    for field in [EventField::Repository, EventField::Branch, EventField::KubeContext] {
        supposed.extend(
            fields.remove(&field.to_string()).map(serde_json::from_value).transpose()?.map(|it| (field, it)),
        );
    }
    Ok(Facts { labels, upholds_all, supposed, ..Facts::alone() })
}

/// The example's own fields, over placeholders for those that its kind requires.
fn example_fields(example: &ast::Example, kinds: &[Kind]) -> Map<String, Value> {
    let given = example.fields.get("kind").and_then(|kind| kind.as_str()?.parse().ok());
    let kind = given.or(kinds.first().copied()).unwrap_or(Kind::Inbound);
    let text = example.text.as_deref();
    let defaults = match kind {
        Kind::Inbound if example.fields.contains_key("result") => json!({}),
        Kind::Inbound | Kind::Outbound => json!({"text": text.unwrap_or_default()}),
        Kind::ToolCall => {
            json!({"tool": "exec", "args": text.map_or(json!({}), |command| json!({"command": command}))})
        }
        Kind::ModelCall => json!({"model": "", "caller": "", "input_tokens": 0, "prompt": text}),
        Kind::File => json!({"path": "", "role": "workspace", "text": text.unwrap_or_default()}),
    };
    let defaults = defaults.as_object().cloned().unwrap_or_default();
    defaults.into_iter().chain([("kind".to_owned(), json!(kind))]).chain(example.fields.clone()).collect()
}
