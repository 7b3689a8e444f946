//! A policy after names and types are settled: what the evaluator runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::binding::Bindings;
use super::field::{EventField, Field};
use super::gates::Gates;
use super::globs::Listed;
use super::hooks::Hooks;
use super::item::ItemKind;
use super::list::List;
use super::memory::{Limit, Memory};
use super::prices::Price;
use super::scanner_lists::ScannerLists;
use crate::archive::{Lazy, Slot};
use crate::matcher::PatternId;
use crate::{Effect, Event, Kind, Origin, Severity};

pub(crate) const SECRET_TAG: &str = "secret";

pub(crate) type RuleId = usize;
pub(crate) type ListId = usize;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Program {
    pub digest: String,
    /// In order of id.
    pub rules: Vec<Rule>,
    /// Whether any of them comes from an import.
    pub has_standard_rules: bool,
    pub gates: Gates,
    pub lists: Vec<Lazy<List>>,
    /// The lists that paths are tested against, and those of them that stand after `under`.
    pub path_lists: Vec<ListId>,
    pub folder_lists: Vec<ListId>,
    /// The entries of `path_lists`, once a glob has needed them.
    #[serde(skip)]
    pub listed_paths: OnceLock<Vec<Listed>>,
    pub scanner_lists: Lazy<ScannerLists>,
    pub tools: Bindings,
    pub programs: Bindings,
    pub aliases: Lazy<BTreeMap<String, String>>,
    /// The fields of events that its conditions read.
    pub reads: BTreeSet<EventField>,
    /// Whether rules look into commands, and yet none says what to do about one that cannot be read.
    pub overlooks_unclear: bool,
    /// Whether an exception, or a rule that another finds, reads session labels.
    pub reads_labels_indirectly: bool,
    /// In order of precedence.
    pub prices: Lazy<Vec<Price>>,
    pub exceptions: Vec<Exception>,
    /// Those declared, then those that stand for the clauses of `hooks`.
    pub profiles: Vec<Profile>,
    pub hooks: Option<Hooks>,
}

/// One rule of a compiled policy.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rule {
    /// `pack.name`.
    pub id: String,
    /// The kinds of event that it judges.
    pub kinds: Vec<Kind>,
    /// What it asks for, unless a profile sets another action.
    pub action: Effect,
    /// How much its findings matter.
    pub severity: Severity,
    /// What its findings say.
    pub message: String,
    /// What to do about a finding.
    pub fix: Option<String>,
    /// Its tags.
    pub tags: Vec<String>,
    /// Whether it only reports what it would have done.
    pub shadow: bool,
    pub(crate) trigger: Trigger,
    pub(crate) judging: Option<Judging>,
    pub(crate) memory: Option<Box<Memory>>,
    /// The session labels that its condition reads.
    pub labels: Vec<String>,
    pub(crate) notes: Slot<Notes>,
}

impl Rule {
    /// What it counts, if it is a limit.
    pub fn limit(&self) -> Option<&Limit> {
        if let Memory::Limit(limit) = self.memory.as_deref()? { Some(limit) } else { None }
    }

    /// Whether it has a `clean` step in place of a condition.
    pub fn cleans(&self) -> bool {
        matches!(self.trigger, Trigger::Clean(_))
    }

    /// Its condition, if it has one and was compiled in this process.
    pub(crate) fn built_condition(&self) -> Option<&Condition> {
        if let Trigger::When(when) = &self.trigger { when.built() } else { None }
    }

    /// Whether it looks at events like this one.
    pub fn judges(&self, event: &Event) -> bool {
        self.kinds.contains(&event.kind()) || (event.is_result() && self.hides_secrets())
    }

    /// Whether it keeps secrets out of replies. It then judges results too, as they leave for the model's provider.
    pub(crate) fn hides_secrets(&self) -> bool {
        self.is_secret() && self.kinds.contains(&Kind::Outbound)
    }

    /// Whether it knows a secret only by the words around it.
    pub(crate) fn is_guess(&self) -> bool {
        self.has_tag("secret_context")
    }

    /// Whether one approval settles its question about a target for the rest of the session.
    pub(crate) fn is_remembered(&self) -> bool {
        self.has_tag("remembered")
    }

    pub(crate) fn reads_labels(&self) -> bool {
        !self.labels.is_empty()
            || self.is_remembered()
            || matches!(self.memory.as_deref(), Some(Memory::Mark { per: Some(_), .. }))
    }

    pub(crate) fn has_tag(&self, wanted: &str) -> bool {
        self.tags.iter().any(|tag| tag == wanted)
    }

    pub(crate) fn is_judge_only(&self) -> bool {
        self.judging == Some(Judging::Required)
    }

    /// Whether the inbound mode governs the rule.
    pub fn is_injection(&self) -> bool {
        self.has_tag("injection")
    }

    /// Whether what the rule finds must be masked wherever Ravelin shows text.
    pub(crate) fn is_secret(&self) -> bool {
        self.has_tag(SECRET_TAG)
    }
}

/// What a judge is to a rule that asks one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Judging {
    /// The rule can also fire without.
    Helps,
    /// It cannot, and says `judge exists`.
    IfPresent,
    Required,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Trigger {
    When(Lazy<Condition>),
    Clean(Cleaning),
}

/// In the order in which they run.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Cleaning {
    Invisible,
    Remove { pattern: PatternId, stat: String },
    Lookalikes,
    MarksAbove(usize),
    Entities,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Condition {
    All(Vec<Condition>),
    AtLeast(usize, Vec<Condition>),
    Not(Box<Condition>),
    Matches(Search),
    AnyMatch(Search, Box<Condition>),
    AnyItem(ItemKind, Box<Condition>),
    AnyElement(Field, Box<Condition>),
    Finds(Finds),
    HasLabel(String, Option<Field>),
    /// `None` for `judge exists`.
    Judge(Option<String>),
    Exists(Field),
    Compare(Operand, Operator, Operand),
    In(Operand, ListId),
    Under(Operand, ListId),
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
pub(crate) enum Operator {
    #[strum(serialize = "==")]
    Equal,
    #[strum(serialize = "!=")]
    NotEqual,
    #[strum(serialize = "<")]
    Less,
    #[strum(serialize = "<=")]
    AtMost,
    #[strum(serialize = ">")]
    Greater,
    #[strum(serialize = ">=")]
    AtLeast,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Search {
    pub field: Field,
    pub pattern: PatternId,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Finds {
    pub field: Field,
    pub rules: Vec<RuleId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Operand {
    Field(Field),
    Text(String),
    Number(f64),
    Boolean(bool),
    CountMatches(Search),
    Score(crate::scoring::Scorer, Field),
    CountFinds(Finds),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Exception {
    /// In order.
    pub rules: Vec<RuleId>,
    pub when: Condition,
    pub reason: String,
    /// The first instant at which it no longer applies.
    pub expiry: Option<Timestamp>,
}

words! {
    /// What happens to inbound text. It governs cleaning and the rules tagged `injection`.
    #[derive(Default)]
    pub enum Mode {
        /// Clean the text, and let each rule act as written.
        #[default]
        Clean,
        /// Report, but never change or stop the text.
        Warn,
        /// As `clean`, and cut out what the rules found.
        Strip,
        /// As `clean`, and block on any warning.
        Reject,
        /// Neither clean nor run those rules.
        Off,
    }
}

impl Mode {
    /// What a rule tagged `injection` does in this mode, or `None` if it does not run.
    pub(crate) fn adjust(self, effect: Effect) -> Option<Effect> {
        match self {
            Self::Off => None,
            Self::Warn => Some(effect.min(Effect::Warn)),
            Self::Reject if effect >= Effect::Warn => Some(Effect::Block),
            _ => Some(effect),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Profile {
    /// Its name, then those of the profiles it extends.
    pub chain: Vec<String>,
    pub agent: Option<String>,
    /// For each rule.
    pub enabled: Vec<bool>,
    /// For each rule.
    pub effects: Vec<Effect>,
    /// The rules that it puts in shadow.
    pub trials: BTreeSet<RuleId>,
    /// The last entry that names a source, or that names none, decides for it.
    pub modes: Vec<(Mode, Vec<Origin>)>,
    pub tokens: Option<usize>,
    /// Stand-ins for the lists that the profile adds to, and for the patterns built from them.
    pub lists: Vec<(ListId, ListId)>,
    pub patterns: Vec<(PatternId, PatternId)>,
    /// The kinds of event for which every rule that it has on is on in the default profile too.
    pub within_default: Vec<Kind>,
}

impl Profile {
    /// What a rule does under this profile, or `None` if it is off.
    pub(crate) fn effect(&self, rule: RuleId) -> Option<Effect> {
        self.effects.get(rule).copied().filter(|_| self.enabled.get(rule) == Some(&true))
    }

    /// Whether it has rules on, and every one of them in shadow.
    pub(crate) fn is_all_in_shadow(&self) -> bool {
        let mut on = self.enabled.iter().enumerate().filter(|(_, is_on)| **is_on);
        !self.trials.is_empty() && on.all(|(rule, _)| self.trials.contains(&rule))
    }

    pub(crate) fn mode(&self, source: Origin) -> Mode {
        let chosen = self.modes.iter().rfind(|(_, sources)| sources.is_empty() || sources.contains(&source));
        chosen.map(|(mode, _)| *mode).unwrap_or_default()
    }

    pub(crate) fn list(&self, shared: ListId) -> ListId {
        stand_in(&self.lists, shared)
    }

    pub(crate) fn pattern(&self, shared: PatternId) -> PatternId {
        stand_in(&self.patterns, shared)
    }

    /// Whether a rule file names it. The others stand for the clauses of `hooks`.
    pub(crate) fn is_declared(&self) -> bool {
        !self.name().contains(' ')
    }

    pub(crate) fn name(&self) -> &str {
        self.chain.first().map_or("", String::as_str)
    }
}

fn stand_in(stand_ins: &[(usize, usize)], number: usize) -> usize {
    stand_ins.iter().find(|(shared, _)| *shared == number).map_or(number, |(_, own)| *own)
}

/// What only `--explain` reads.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Notes {
    /// `file:line`.
    pub location: String,
    pub source: String,
    pub outline: Outline,
}

/// The text of a condition, in the shape of its logic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub text: String,
    pub parts: Vec<Outline>,
}
