//! Reads the labels that a session has, and works out those that an event sets.

use std::collections::BTreeSet;

use super::conditions::{Evaluator, Scope};
use super::target::Place;
use super::values::Value;
use crate::limits;
use crate::policy::field::{Field, MatchField};
use crate::state::{Label, fingerprint};
use crate::{Action, Kind, Rule, Verdict};

/// A cause names no more of the rules that flagged its event.
const RULES_NAMED: usize = 3;
/// The longest name of a tool, or id of a call, that a cause repeats.
const LONGEST_NAME: usize = 64;

impl Evaluator<'_> {
    /// The names of the labels that a rule sets, given the places where it fired.
    pub(super) fn labels_to_set(
        &self,
        (rule, label, per): (&Rule, &str, Option<&Field>),
        places: &[Option<Place>],
        action: Action,
    ) -> Vec<String> {
        // What was stopped did not happen, though blocked text may have been read before the verdict came. A label
        // for one value may vouch for it, so it waits for a call that needs nobody's approval.
        if self.event.kind() != Kind::Inbound
            && action >= if per.is_some() { Action::Ask } else { Action::Block }
        {
            return Vec::new();
        }
        let Some(field) = per else { return vec![label.to_owned()] };
        let names = places.iter().flat_map(|place| match (field, place.as_ref()) {
            (Field::Match(_), place) => {
                Vec::from_iter(place.and_then(|it| it.value.as_ref()).map(|it| of_match(label, it)))
            }
            (_, place) => {
                let items = place.and_then(|place| place.item).map(|item| self.scope().items.with(item));
                self.names_for(label, field, Scope { items: items.unwrap_or_default(), ..self.scope() })
            }
        });
        let (mut names, new): (Vec<_>, Vec<_>) =
            BTreeSet::from_iter(names).into_iter().partition(|name| self.label(name).is_some());
        // An address keeps the cause of its first sighting.
        names.retain(|_| !matches!(field, Field::Match(_)));
        let room = limits::LABEL_VALUES.saturating_sub(self.count_values(label));
        // Otherwise a flood of addresses would hide the one that matters.
        names.extend((new.len() > room && rule.has_tag("wary")).then(|| label.to_owned()));
        names.extend(new.into_iter().take(room));
        names
    }

    fn count_values(&self, label: &str) -> usize {
        let before = |end: char| {
            let bound = format!("{label}{end}");
            self.call.facts.labels.partition_point(|known| known.name < bound)
        };
        // The character after the colon.
        before(';') - before(':')
    }

    fn names_for(&self, label: &str, field: &Field, scope: Scope) -> Vec<String> {
        let name = |value: &str| match field {
            Field::Match(MatchField::Value) => of_match(label, value),
            _ => format!("{label}:{}", fingerprint(value)),
        };
        match self.read(field, scope) {
            Value::Number(number) => vec![name(&number.to_string())],
            other => other.into_texts().iter().map(|value| name(value)).collect(),
        }
    }

    pub(super) fn has_label(&self, label: &str, per: Option<&Field>, scope: Scope) -> bool {
        let is_set = |name: &str| self.label(name).is_some();
        is_set(label)
            || per.is_some_and(|field| self.names_for(label, field, scope).iter().any(|name| is_set(name)))
    }

    pub(super) fn label(&self, name: &str) -> Option<&Label> {
        let labels = &self.call.facts.labels;
        labels.binary_search_by(|label| label.name.as_str().cmp(name)).ok().map(|at| &labels[at])
    }

    /// The event and the rules that flag it, for a label's cause.
    pub(super) fn occasion(&self, verdict: &Verdict) -> String {
        // A cause is shown to the model, and a server chooses the names of its tools.
        let is_plain = |name: &&str| {
            name.len() <= LONGEST_NAME
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte))
        };
        let call = self
            .event
            .call
            .as_deref()
            .filter(is_plain)
            .map(|id| format!(" in call {id}"))
            .unwrap_or_default();
        let event = match (self.layer.source, self.event.tool().filter(is_plain)) {
            (Some(_), Some(tool)) => format!("the result of {tool}{call}"),
            (Some(source), None) => format!("text from {source}{call}"),
            (None, _) => format!("a {}", self.event.kind().to_string().replace('_', " ")),
        };
        let flagging = verdict.findings.iter().filter(|finding| finding.flags());
        let flagged: BTreeSet<_> = flagging.map(|finding| finding.rule.as_str()).collect();
        let named = Vec::from_iter(flagged.into_iter().take(RULES_NAMED)).join(", ");
        format!("{event}{}{named}", if named.is_empty() { "" } else { " flagged by " })
    }

    /// Says what set each label that `rule` reads, for the person who is asked. Those of the matched value say most.
    pub(super) fn label_causes(&self, rule: &Rule, place: Option<&Place>) -> String {
        let causes = |key: &dyn Fn(&str) -> String| {
            let set = rule.labels.iter().filter_map(|name| Some((name, &self.label(&key(name))?.cause)));
            let causes = set.filter(|(_, cause)| !cause.is_empty());
            Vec::from_iter(causes.map(|(name, cause)| format!("`{name}` was set by {cause}"))).join("; ")
        };
        let of_value =
            place.and_then(|it| it.value.as_ref()).map(|value| causes(&|name| of_match(name, value)));
        let causes = of_value.filter(|causes| !causes.is_empty()).unwrap_or_else(|| causes(&str::to_owned));
        if causes.is_empty() { causes } else { format!(" ({causes})") }
    }
}

/// An address is the same in any case, a host with or without its scheme and `www`, and a number however it is grouped.
pub(super) fn of_match(label: &str, value: &str) -> String {
    let value = value.to_lowercase();
    let bare = value.split_once("://").map_or(&*value, |(_, rest)| match rest.split_once('@') {
        Some((login, host)) if !login.contains(['/', '\\', '?', '#']) => host,
        _ => rest,
    });
    let mut value = bare.strip_prefix("www.").unwrap_or(bare).to_owned();
    let is_number = value.contains(|c: char| c.is_ascii_digit()) && !value.contains(['.', '@']);
    value.retain(|c| !(c.is_whitespace() || is_number && "-+()".contains(c)));
    format!("{label}:{}", fingerprint(&value))
}
