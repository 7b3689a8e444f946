//! Detectors and policies, as rules and the statements of a profile.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Deserialize;

use super::Importer;
use super::config::{HIDDEN, Table};
use crate::commands::authoring::import::pack::{string, strings};

const COUNTERPARTS: &str = include_str!("detectors.toml");
pub(super) const JUDGED_HIT: &str = "A text to which the judge says yes";
pub(super) const MISS: &str = "Good morning";

/// detectors.toml describes each field.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Counterpart {
    uses: Vec<String>,
    mode: Option<String>,
    on: Option<String>,
    finds: Option<String>,
    hit: Option<String>,
    question: Option<String>,
    message: String,
}

impl Importer<'_> {
    pub(super) fn detectors(&mut self, mut table: Table) -> Result<Vec<String>> {
        let known: BTreeMap<String, Counterpart> = toml::from_str(COUNTERPARTS)?;
        let (mut uses, mut blocking, mut statements) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for name in table.keys() {
            let mut options = table.table(&name)?;
            match options.flag("enabled")? {
                Some(true) => {}
                Some(false) => continue,
                None => {
                    self.leave_out(&options.path, "it does not say `enabled: true`");
                    continue;
                }
            }
            let (mut names, mut question) = (vec![name.clone()], None);
            match name.as_str() {
                "pii" => names = entities(&mut options, &known)?,
                "keyword_detector" => statements.extend(self.keywords(&mut options)?),
                "topic_detector" => question = Some(options.texts("topic")?.join(", ")),
                "policy_violation" => question = options.text("policy_text")?.map(|text| breach(&text)),
                _ => {}
            }
            for name in names {
                let Some(mut counterpart) = known.get(&name).cloned() else {
                    self.leave_out(&table.place(&name), "it has no counterpart");
                    continue;
                };
                counterpart.question =
                    counterpart.question.or(question.take().filter(|words| !words.is_empty()));
                match self.detector_rule(&format!("detect_{name}"), &counterpart, &format!("detector:{name}"))
                {
                    Some(rule) => drop(uses.insert(rule)),
                    None if counterpart.uses.is_empty() => {
                        self.leave_out(&options.path, "it says nothing to look for")
                    }
                    None => self.wants_judge |= name != "keyword_detector",
                }
                uses.extend(counterpart.uses.clone());
                match counterpart.mode {
                    Some(mode) => statements.push(format!("inbound {mode}")),
                    None => blocking.extend(counterpart.uses),
                }
            }
            self.close(&options);
        }
        if uses.is_empty() {
            return Ok(Vec::new());
        }
        let using = format!("use {}", Vec::from_iter(uses).join(", "));
        let setting = blocking.iter().map(|selector| format!("set {selector} block"));
        Ok([using].into_iter().chain(setting).chain(statements).collect())
    }

    /// The rule that asks about a policy that Enkrypt keeps.
    pub(super) fn policy_rule(&mut self, name: &str) -> String {
        if !self.policies.contains_key(name) {
            let tag = self.pack.name(&format!("enkrypt_{name}"));
            self.policies.insert(name.to_owned(), tag);
        }
        let counterpart = Counterpart {
            on: Some("inbound, outbound, tool_call".to_owned()),
            question: Some(format!("Breaks the policy called {name}")),
            message: format!("Breaks the policy {name}"),
            ..Counterpart::default()
        };
        let tag = format!("policy:{}", self.policies[name]);
        self.detector_rule(&format!("breaks_{name}"), &counterpart, &tag).unwrap_or_default()
    }

    fn keywords(&mut self, options: &mut Table) -> Result<Option<String>> {
        let words = options.texts("banned_keywords")?.into_iter();
        let (secrets, words): (Vec<_>, _) = words.partition(|word| word.contains(HIDDEN));
        if !secrets.is_empty() {
            self.leave_out(
                &options.place("banned_keywords"),
                "those that are secrets, which no policy may hold",
            );
        }
        Ok((!words.is_empty()).then(|| format!("list keywords.banned += {}", strings(&words))))
    }

    /// The rule for what the standard ones leave unjudged, if anything.
    fn detector_rule(&mut self, wish: &str, counterpart: &Counterpart, tag: &str) -> Option<String> {
        let Counterpart { on, finds, hit, question, message, .. } = counterpart;
        let on = on.as_ref()?;
        let condition = match (finds, question.as_deref().map(string)) {
            (Some(finds), Some(question)) => format!("{finds} or judge exists and judge {question}"),
            (Some(finds), None) => finds.clone(),
            (None, question) => format!("judge {}", question?),
        };
        self.wants_judge |= question.is_some();
        self.needs_judge |= finds.is_none();
        let tags = if question.is_some() { format!("tags [{}]\n", string(tag)) } else { String::new() };
        let hit = hit.clone().unwrap_or_else(|| string(JUDGED_HIT));
        let body = format!(
            "on {on} {{\nwhen {condition}\nblock high {}\n{tags}hit {hit}\nmiss {}\n}}",
            string(message),
            string(MISS)
        );
        if !self.hook_rules.contains_key(&body) {
            let name = self.rule(wish, &body);
            self.hook_rules.insert(body.clone(), name);
        }
        self.hook_rules.get(&body).cloned()
    }
}

/// With none listed, all.
fn entities(options: &mut Table, known: &BTreeMap<String, Counterpart>) -> Result<Vec<String>> {
    let listed =
        Vec::from_iter(options.texts("entities")?.iter().map(|name| format!("pii.{}", name.to_lowercase())));
    let all = known.keys().filter(|name| name.starts_with("pii.")).cloned();
    Ok(if listed.is_empty() { all.collect() } else { listed })
}

/// A `judge` condition says what to catch, and a policy's text says what is allowed.
pub(super) fn breach(policy: &str) -> String {
    format!("Breaks this policy: {policy}")
}
