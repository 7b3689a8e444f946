//! Records what the conditions of one rule looked at, for coverage.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::conditions::{Evaluation, Scope};
use super::membership;
use crate::limits::Refusal;
use crate::matcher::PatternId;
use crate::policy::list::List;
use crate::policy::program::{Condition, ListId, Operand, RuleId};
use crate::{Context, Event, Policy};

#[derive(Default)]
pub(crate) struct Trace {
    /// The texts in which each pattern matched.
    pub texts: BTreeMap<PatternId, BTreeSet<String>>,
    /// The entries that a value fitted.
    pub entries: BTreeSet<(ListId, String)>,
}

impl Policy {
    /// Whether `rule` fires. What it looks at is added to `trace`.
    pub(crate) fn trace(&self, rule: RuleId, event: &Event, context: &Context, trace: &mut Trace) -> bool {
        let shared = RefCell::new(trace);
        let run = |evaluation: &Evaluation| {
            evaluation.trace.replace(Some(Box::new(std::mem::take(*shared.borrow_mut()))));
            let places = evaluation.places_of(rule);
            **shared.borrow_mut() = *evaluation.trace.take().unwrap_or_default();
            places
        };
        self.open(event, context).bare(run).is_ok_and(|layers| layers.iter().any(Option::is_some))
    }
}

impl<'a> Evaluation<'a> {
    /// Notes what `condition`, which has just been decided, matched.
    pub(super) fn record(&self, condition: &'a Condition, scope: Scope) -> Result<(), Refusal> {
        let (mut texts, mut entries) = (Vec::new(), Vec::new());
        match condition {
            Condition::Matches(search)
            | Condition::AnyMatch(search, _)
            | Condition::Compare(Operand::CountMatches(search), ..) => {
                let found = self.search(search, scope)?;
                texts.extend(
                    found
                        .iter()
                        .flat_map(|found| found.iter())
                        .map(|found| (search.pattern, found.text.to_string())),
                );
            }
            Condition::In(operand, list) | Condition::Under(operand, list) => {
                let value = self.value(operand, scope, &mut Vec::new())?;
                let fits = |entry: &&String| {
                    let alone = List::new(vec![String::clone(entry)]);
                    match condition {
                        Condition::In(..) => membership::is_in(operand, &value, &alone),
                        _ => self.is_under(operand, &value, &alone, scope),
                    }
                };
                entries.extend(
                    self.policy.list(*list)?.items.iter().filter(fits).map(|entry| (*list, entry.clone())),
                );
            }
            _ => {}
        }
        if let Some(trace) = self.trace.borrow_mut().as_mut() {
            texts
                .into_iter()
                .for_each(|(pattern, text)| trace.texts.entry(pattern).or_default().extend([text]));
            trace.entries.extend(entries);
        }
        Ok(())
    }
}
