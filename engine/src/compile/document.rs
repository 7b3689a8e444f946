//! A policy as JSON, for other tools and for the digest. It says what the files say, in one order.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::Source;
use super::packs::{LANGUAGE, Unit, declarations};
use crate::syntax::ast::{self, Item, Memory, Subject, Trigger};
use crate::units::{dollars, duration};
use crate::{Action, Effect, Hook, Kind, Severity, Span};

/// Raised when a field is removed or changes its meaning.
const FORMAT: u32 = 1;

/// A Ravelin policy. Conditions, regexes and statements are written as in a rule file.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[schemars(title = "Policy")]
pub struct Document {
    /// The version of this JSON format.
    #[schemars(range(min = FORMAT, max = FORMAT))]
    format: u32,
    /// The version of the rule language.
    language: u32,
    packs: BTreeSet<Pack>,
    lists: Vec<Declared<List>>,
    patterns: Vec<Declared<Pattern>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    scorers: Vec<Declared<Scorer>>,
    tools: Vec<Declared<Bindings>>,
    programs: Vec<Declared<Bindings>>,
    rules: Vec<Declared<Rule>>,
    limits: Vec<Declared<Limit>>,
    prices: Vec<Declared<Price>>,
    exceptions: Vec<Declared<Exception>>,
    profiles: Vec<Declared<Profile>>,
    /// At most one.
    hooks: Vec<Declared<Hooks>>,
    tests: Vec<Declared<Scenario>>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
struct Pack {
    name: String,
    version: String,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "{T}")]
struct Declared<T> {
    #[serde(flatten)]
    item: T,
    /// The pack that declares it.
    pack: String,
    /// Its `##` comment.
    #[serde(skip_serializing_if = "Option::is_none")]
    doc: Option<String>,
    #[serde(skip)]
    span: Span,
}

#[derive(Debug, Serialize, JsonSchema)]
struct List {
    id: String,
    /// True if it adds to a list declared elsewhere.
    extends: bool,
    items: BTreeSet<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Pattern {
    id: String,
    regex: String,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Scorer {
    id: String,
    /// In hundredths, by term. The empty term holds the bias.
    weights: BTreeMap<String, i16>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Bindings {
    #[schemars(inner(pattern(r"\S")))]
    names: BTreeSet<String>,
    bindings: BTreeSet<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Rule {
    id: String,
    on: Vec<Kind>,
    #[serde(flatten)]
    trigger: RuleTrigger,
    /// The label that it sets in place of raising a finding. Its `message` then has the whole clause.
    #[serde(skip_serializing_if = "Option::is_none")]
    mark: Option<String>,
    action: Effect,
    severity: Severity,
    #[schemars(pattern(r"\S"))]
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"\S"))]
    fix: Option<String>,
    /// Tags are compared exactly, so they have no capitals or spaces.
    #[schemars(inner(pattern(r"^[^A-Z\s]+$")))]
    tags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"\S"))]
    owner: Option<String>,
    shadow: bool,
    hit: Vec<Example>,
    miss: Vec<Example>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum RuleTrigger {
    When(String),
    Clean(String),
}

#[derive(Debug, Serialize, JsonSchema)]
struct Limit {
    id: String,
    on: Vec<Kind>,
    when: String,
    /// Without one, it counts events.
    #[serde(skip_serializing_if = "Option::is_none")]
    sum: Option<String>,
    per: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    over: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warn: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ask: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    block: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"\S"))]
    fix: Option<String>,
    #[schemars(inner(pattern(r"^[^A-Z\s]+$")))]
    tags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"\S"))]
    owner: Option<String>,
    shadow: bool,
}

/// Dollars for a million tokens.
#[derive(Debug, Serialize, JsonSchema)]
struct Price {
    #[schemars(pattern(r"\S"))]
    model: String,
    input: String,
    output: String,
    cached: String,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Example {
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    fields: Map<String, Value>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Exception {
    selector: String,
    when: String,
    #[schemars(pattern(r"\S"))]
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"\S"))]
    owner: Option<String>,
    /// The last day on which it applies, in UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^\d{4}-\d{2}-\d{2}$"))]
    until: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Profile {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    extends: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    /// They apply in order.
    statements: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Hooks {
    /// Those of the block itself.
    clauses: Vec<String>,
    at: BTreeMap<Hook, Vec<String>>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Scenario {
    #[schemars(pattern(r"\S"))]
    name: String,
    steps: Vec<Step>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Step {
    event: Map<String, Value>,
    expect: Action,
}

impl Document {
    pub(super) fn new(units: &[Unit], sources: &[Source]) -> Self {
        let headers = units.iter().filter_map(|unit| unit.tree.header.as_ref());
        let packs = headers
            .map(|header| Pack { name: header.pack.to_string(), version: header.version.to_string() })
            .collect();
        let [tools, programs] = [Subject::Tool, Subject::Program].map(|wanted| {
            section(units, sources, |_, item| match item {
                Item::Bindings(ast::Bindings { subject, names, bindings }) if *subject == wanted => {
                    Some(Bindings {
                        names: names.iter().cloned().collect(),
                        bindings: bindings.iter().map(ToString::to_string).collect(),
                    })
                }
                _ => None,
            })
        });
        Self {
            format: FORMAT,
            language: LANGUAGE,
            packs,
            tools,
            programs,
            lists: section(units, sources, |unit, item| {
                let Item::List(list) = item else { return None };
                Some(List {
                    id: unit.id(&list.name),
                    extends: list.extends,
                    items: list.items.iter().cloned().collect(),
                })
            }),
            patterns: section(units, sources, |unit, item| {
                let Item::Pattern(pattern) = item else { return None };
                Some(Pattern { id: unit.id(&pattern.name), regex: pattern.regex.to_string() })
            }),
            scorers: section(units, sources, |unit, item| {
                let Item::Scorer(scorer) = item else { return None };
                Some(Scorer { id: unit.id(&scorer.name), weights: scorer.weights.clone() })
            }),
            rules: section(units, sources, |unit, item| {
                if let Item::Rule(rule) = item { Rule::new(unit, rule) } else { None }
            }),
            limits: section(units, sources, |unit, item| {
                if let Item::Rule(rule) = item { Limit::new(unit, rule) } else { None }
            }),
            prices: section(units, sources, |_, item| {
                let Item::Price(price) = item else { return None };
                let [input, output, cached] = price.rates.map(dollars);
                Some(Price { model: price.glob.to_string(), input, output, cached })
            }),
            exceptions: section(units, sources, |_, item| {
                let Item::Exception(exception) = item else { return None };
                let ast::Exception { selector, when, reason, owner, until } = &**exception;
                let until = until.as_ref().map(ToString::to_string);
                Some(Exception {
                    selector: selector.to_string(),
                    when: when.to_string(),
                    reason: reason.clone(),
                    owner: owner.clone(),
                    until,
                })
            }),
            profiles: section(units, sources, |_, item| {
                let Item::Profile(ast::Profile { name, extends, agent, statements }) = item else {
                    return None;
                };
                let [extends, agent] = [extends, agent].map(|name| name.as_ref().map(ToString::to_string));
                Some(Profile {
                    name: name.to_string(),
                    extends,
                    agent,
                    statements: statements.iter().map(ToString::to_string).collect(),
                })
            }),
            hooks: section(units, sources, |_, item| {
                let Item::Hooks(hooks) = item else { return None };
                let at = hooks.own.iter().map(|(hook, stage)| (hook.value, stage.clauses())).collect();
                Some(Hooks { clauses: hooks.block.clauses(), at })
            }),
            tests: section(units, sources, |_, item| {
                let Item::Scenario(ast::Scenario { name, steps }) = item else { return None };
                let steps =
                    steps.iter().map(|(event, expect)| Step { event: event.value.clone(), expect: *expect });
                Some(Scenario { name: name.to_string(), steps: steps.collect() })
            }),
        }
    }

    pub(super) fn digest(&self) -> String {
        let hash = Sha256::digest(canonical(self));
        std::iter::once("sha256:".to_owned()).chain(hash.iter().map(|byte| format!("{byte:02x}"))).collect()
    }

    /// The declaration behind a JSON pointer such as `/rules/3/message`.
    pub fn locate(&self, pointer: &str) -> Option<Span> {
        let mut segments = pointer.split('/').skip(1);
        let (section, index) = (segments.next()?, segments.next()?.parse::<usize>().ok()?);
        Some(match section {
            "lists" => self.lists.get(index)?.span,
            "patterns" => self.patterns.get(index)?.span,
            "scorers" => self.scorers.get(index)?.span,
            "tools" => self.tools.get(index)?.span,
            "programs" => self.programs.get(index)?.span,
            "rules" => self.rules.get(index)?.span,
            "limits" => self.limits.get(index)?.span,
            "prices" => self.prices.get(index)?.span,
            "exceptions" => self.exceptions.get(index)?.span,
            "profiles" => self.profiles.get(index)?.span,
            "hooks" => self.hooks.get(index)?.span,
            "tests" => self.tests.get(index)?.span,
            _ => return None,
        })
    }
}

impl Rule {
    fn new(unit: &Unit, rule: &ast::Rule) -> Option<Self> {
        let mark = match &rule.memory {
            Some(Memory::Limit(_)) => return None,
            Some(Memory::Mark { label, .. }) => Some(label.to_string()),
            None => None,
        };
        let examples = |hit| {
            let examples =
                rule.examples.iter().map(|example| &example.value).filter(move |example| example.hit == hit);
            examples
                .map(|example| Example { text: example.text.clone(), fields: example.fields.clone() })
                .collect()
        };
        Some(Self {
            mark,
            id: unit.id(&rule.name),
            on: rule.kinds.clone(),
            trigger: match &rule.trigger {
                Trigger::When(when) => RuleTrigger::When(when.to_string()),
                Trigger::Clean(step) => RuleTrigger::Clean(step.to_string()),
            },
            action: rule.effect,
            severity: rule.severity,
            message: rule.message.clone(),
            fix: rule.fix.clone(),
            tags: rule.tags.clone(),
            owner: rule.owner.clone(),
            shadow: rule.shadow,
            hit: examples(true),
            miss: examples(false),
        })
    }
}

impl Limit {
    fn new(unit: &Unit, rule: &ast::Rule) -> Option<Self> {
        let (Some(Memory::Limit(limit)), Trigger::When(when)) = (&rule.memory, &rule.trigger) else {
            return None;
        };
        let [warn, ask, block] =
            [&limit.warn, &limit.ask, &limit.block].map(|amount| amount.as_ref().map(ToString::to_string));
        Some(Self {
            id: unit.id(&rule.name),
            on: rule.kinds.clone(),
            when: when.to_string(),
            sum: limit.sum.as_ref().map(ToString::to_string),
            per: limit.per.iter().map(ToString::to_string).collect(),
            over: limit.window.map(duration),
            warn,
            ask,
            block,
            fix: rule.fix.clone(),
            tags: rule.tags.clone(),
            owner: rule.owner.clone(),
            shadow: rule.shadow,
        })
    }
}

/// The declarations that `describe` accepts, in an order that owes nothing to the files.
fn section<T: Serialize>(
    units: &[Unit],
    sources: &[Source],
    describe: impl Fn(&Unit, &Item) -> Option<T>,
) -> Vec<Declared<T>> {
    let declared = declarations(units).filter_map(|(unit, ast::Declaration { item, span })| {
        let item = describe(unit, item)?;
        Some(Declared {
            item,
            pack: unit.pack().to_owned(),
            doc: unit.tree.doc(&sources[span.file].text, *span),
            span: *span,
        })
    });
    let mut declared: Vec<_> = declared.collect();
    declared.sort_by_cached_key(canonical);
    declared
}

fn canonical(value: &impl Serialize) -> Vec<u8> {
    // These types have string keys only, so they always serialise.
    serde_json::to_vec(value).unwrap_or_default()
}
