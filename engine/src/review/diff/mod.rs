//! Compares what two policies do.
//!
//! `settings` pairs their profiles, and `rules` compares each rule under each pair. The prover says which way
//! a rule cannot have moved; `candidates` and `witness` look for an input that shows the ways in which it can.

mod candidates;
mod declarations;
mod describe;
mod hooks;
mod memory;
mod places;
mod rules;
mod settings;
mod sketch;
mod versions;
mod witness;

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use serde_json::Value;

use super::prover::Prover;
use super::seeds::Seed;
use crate::{Action, Compilation, Event, Policy, Span, Timestamp};

/// What changes between two policies.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// The most worrying first.
    pub changes: Vec<Change>,
    /// Remarks that are not about verdicts.
    pub notes: Vec<String>,
}

/// What happened to one rule, or to one profile, hook, tool or program. Its texts may quote the files, so mask them.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The rule's id, or a declaration such as `profile default`.
    pub rule: String,
    /// Which way it moves.
    pub effect: Shift,
    /// What was edited, in words.
    pub summary: String,
    /// The profile under which this holds, if that is not the default one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// The text of `lost`, or else of `gained`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witness: Option<String>,
    /// An input that the old policy catches and the new one does not, or not as firmly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<Witness>,
    /// The same the other way round.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gained: Option<Witness>,
    /// The edited declaration behind it.
    #[serde(skip)]
    pub span: Span,
    /// Whether that declaration is gone, so that `span` points into the old policy's sources.
    #[serde(skip)]
    pub is_removed: bool,
}

/// An input that both policies were run on.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Witness {
    /// Its text, command or argument, or else all of it as JSON.
    pub text: String,
    /// The whole event.
    pub event: Event,
    /// The old policy's verdict, from all its rules.
    pub before: Action,
    /// The new policy's.
    pub after: Action,
}

words! {
    /// Which way a change moves a policy, the most worrying first.
    pub enum Shift {
        /// It catches less.
        Loosens,
        /// It catches less of some inputs and more of others.
        Both,
        /// It may catch less.
        Unknown,
        /// It catches no less.
        Tightens,
        /// It catches the same.
        Neutral,
    }
}

impl Diff {
    /// Whether any change loosens the policy, or may.
    pub fn may_loosen(&self) -> bool {
        self.changes.iter().any(|change| change.effect < Shift::Tightens)
    }
}

impl Change {
    fn new(rule: impl Into<String>, effect: Shift, summary: impl Into<String>) -> Self {
        Self {
            rule: rule.into(),
            effect,
            summary: summary.into(),
            profile: None,
            witness: None,
            lost: None,
            gained: None,
            span: Span::default(),
            is_removed: false,
        }
    }

    fn shown_by(self, [lost, gained]: [Option<Witness>; 2]) -> Self {
        Self {
            witness: lost.as_ref().or(gained.as_ref()).map(|witness| witness.text.clone()),
            lost,
            gained,
            ..self
        }
    }
}

/// The old and the new of something.
type Pair<T> = [T; 2];

struct Comparison<'a> {
    compilations: Pair<&'a Compilation>,
    policies: Pair<&'a Policy>,
    documents: Pair<Value>,
    /// Each rule's `when` as it is written, by id.
    conditions: Pair<BTreeMap<String, Value>>,
    now: Timestamp,
    secrets: &'a dyn Fn(&str) -> Vec<Range<usize>>,
    prover: Prover,
}

/// Compares two policies, or gives `None` if either has errors. `secrets` finds the secrets in a text, so that
/// no witness repeats one from an example.
pub fn diff(
    old: &Compilation,
    new: &Compilation,
    now: Timestamp,
    secrets: &dyn Fn(&str) -> Vec<Range<usize>>,
) -> Option<Diff> {
    let (compilations, policies) = ([old, new], [old.policy.as_ref()?, new.policy.as_ref()?]);
    if policies[0].digest() == policies[1].digest() {
        return Some(Diff::default());
    }
    let documents =
        compilations.map(|compilation| serde_json::to_value(&compilation.document).unwrap_or_default());
    let conditions = documents.each_ref().map(declarations::conditions);
    let mut comparison =
        Comparison { compilations, policies, documents, conditions, now, secrets, prover: Prover::default() };
    let settings = comparison.settings();
    let mut changes = comparison.rule_changes(&settings);
    changes.extend(comparison.profile_changes(&settings));
    changes.extend(comparison.hook_changes());
    changes.extend(comparison.binding_changes(&settings[0]));
    changes.extend(comparison.price_changes());
    if changes.is_empty() {
        changes = comparison.idle_changes();
    }
    changes.sort_by(|a, b| {
        (a.effect, a.witness.is_none(), &a.rule).cmp(&(b.effect, b.witness.is_none(), &b.rule))
    });
    comparison.place(&mut changes);
    Some(Diff { changes, notes: comparison.version_notes() })
}

impl Comparison<'_> {
    /// The examples of the rules whose ids pass `is_wanted`, on both sides.
    fn seeds(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Seed> {
        let mut seeds = Vec::new();
        for (compilation, policy) in self.compilations.iter().zip(self.policies) {
            let examples =
                compilation.examples().filter(|example| is_wanted(&policy.rules()[example.rule].id));
            let new: Vec<_> = examples
                .flat_map(|example| Seed::all_of(&example))
                .filter(|seed| !seeds.contains(seed))
                .collect();
            seeds.extend(new);
        }
        seeds
    }
}
