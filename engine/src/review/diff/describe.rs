//! Says in words how a condition was edited.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::Pair;
use crate::review::terms::{Term, TermId, Terms, Value};

const MOST_ENTRIES: usize = 5;
/// Said of an edit that has no better words.
pub(super) const RESHAPED: &str = "condition changed";

pub(super) struct Edits {
    /// Empty if only the rules that it finds have changed.
    pub words: Vec<String>,
    pub has_pattern: bool,
}

pub(super) fn edits(terms: &Terms, versions: Pair<TermId>) -> Edits {
    let all = versions.map(|term| terms.within(term, false));
    let [old, new] = [0, 1].map(|side| {
        all[side]
            .iter()
            .filter(|term| !all[1 - side].contains(term))
            .map(|&term| terms.get(term))
            .collect::<Vec<Rc<_>>>()
    });
    let patterns = all.map(|all| {
        let pattern = |&term: &TermId| {
            if let Term::Matches(_, pattern) | Term::AnyMatch(_, pattern, _) = *terms.get(term) {
                Some(pattern)
            } else {
                None
            }
        };
        all.iter().filter_map(pattern).collect::<BTreeSet<_>>()
    });
    let has_pattern = !patterns[0].is_subset(&patterns[1]) && !patterns[1].is_subset(&patterns[0]);
    let in_place: Option<Vec<_>> = old.iter().zip(&new).map(|(old, new)| edit(old, new)).collect();
    let mut words: Vec<_> = match in_place.filter(|_| old.len() == new.len()) {
        Some(edits) => edits.into_iter().filter(|edit| !edit.is_empty()).collect(),
        None => vec![RESHAPED.to_owned()],
    };
    words.dedup();
    Edits { words, has_pattern }
}

/// Empty if the difference is further in, and `None` if the two are not alike.
fn edit(old: &Term, new: &Term) -> Option<String> {
    use Term::*;
    Some(match (old, new) {
        (Matches(field, first), Matches(other, second))
        | (AnyMatch(field, first, _), AnyMatch(other, second, _))
            if field == other =>
        {
            if first == second {
                String::new()
            } else {
                "pattern changed".to_owned()
            }
        }
        (Compare(left, operator, Value::Number(first)), Compare(other, same, Value::Number(second)))
            if left == other || matches!((left, other), (Value::Count(_), Value::Count(_))) =>
        {
            let [before, after] = [first, second].map(|bits| f64::from_bits(*bits));
            if (operator, first) == (same, second) {
                String::new()
            } else {
                format!("threshold {operator} {before} → {same} {after}")
            }
        }
        (In(value, first), In(other, second)) | (Under(value, first), Under(other, second))
            if value == other =>
        {
            let parts = [("gains", second.difference(first)), ("loses", first.difference(second))].map(
                |(verb, entries)| {
                    let all: Vec<_> =
                        entries.map(|entry| serde_json::Value::from(entry.as_str()).to_string()).collect();
                    let more = all
                        .len()
                        .checked_sub(MOST_ENTRIES)
                        .filter(|&more| more > 0)
                        .map(|more| format!(" and {more} more"));
                    (!all.is_empty()).then(|| {
                        format!(
                            "{verb} {}{}",
                            all[..all.len().min(MOST_ENTRIES)].join(", "),
                            more.unwrap_or_default()
                        )
                    })
                },
            );
            format!("a list {}", parts.into_iter().flatten().collect::<Vec<_>>().join(" and "))
        }
        (AtLeast(many, first), AtLeast(few, second)) if (many, first.len()) == (few, second.len()) => {
            String::new()
        }
        (AnyItem(kind, _), AnyItem(other, _)) if kind == other => String::new(),
        (Finds(field, _), Finds(other, _)) if field == other => String::new(),
        (Not(_), Not(_)) => String::new(),
        _ => return None,
    })
}
