//! What a change to a policy does to a corpus, in sum.

use std::collections::BTreeMap;

use ravelin_engine::{Action, Verdict};
use serde::Serialize;

use super::counted;

const RULES_NAMED: usize = 5;

/// How many rows each rule decided, by the action.
type Counts = BTreeMap<Action, BTreeMap<String, usize>>;

#[derive(Default, Serialize)]
pub(crate) struct Traffic {
    rows: usize,
    /// The verdicts that became stricter, by their new action and rule.
    adds: Counts,
    /// Those that became milder, by their old.
    removes: Counts,
}

impl Traffic {
    pub(crate) fn add(&mut self, before: &Verdict, after: &Verdict) {
        self.rows += 1;
        let (counts, stricter) =
            if after.action > before.action { (&mut self.adds, after) } else { (&mut self.removes, before) };
        if let Some(finding) = stricter.decisive().filter(|_| before.action != after.action) {
            *counts.entry(stricter.action).or_default().entry(finding.rule.clone()).or_default() += 1;
        }
    }

    /// "on 40000 events this adds 12 asks, from acme.a (10), acme.b (2)".
    pub(super) fn sentences(&self, name: impl Fn(&str) -> String) -> Vec<String> {
        let (start, mut sentences) = (format!("on {} this", counted(self.rows, "event")), Vec::new());
        for (verb, counts) in [("adds", &self.adds), ("removes", &self.removes)] {
            for (action, rules) in counts.iter().rev() {
                let noun = match action {
                    Action::Warn => "warning",
                    Action::Redact => "redaction",
                    other => other.into(),
                };
                let (total, mut rules) = (counted(rules.values().sum(), noun), Vec::from_iter(rules));
                rules.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
                let named =
                    rules.iter().take(RULES_NAMED).map(|(rule, count)| format!("{} ({count})", name(rule)));
                let rest = rules.get(RULES_NAMED..).filter(|rest| !rest.is_empty());
                let all = Vec::from_iter(named.chain(rest.map(|rest| counted(rest.len(), "more rule"))));
                sentences.push(format!("{start} {verb} {total}, from {}", all.join(", ")));
            }
        }
        sentences.extend(sentences.is_empty().then(|| format!("{start} changes no verdict")));
        sentences
    }
}
