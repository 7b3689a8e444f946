//! Proves that one condition holds wherever another does. It may fail to prove what is true.
//!
//! `diff` and the lint for redundant rules both ask it whether a *narrow* condition implies a *wide* one.
//!
//! 1. [`terms`](super::terms) has resolved every name, so equal conditions have one number, and most proofs end there.
//! 2. `by_logic` takes `and` and `or` apart, and proves the implication clause by clause.
//! 3. `by_form` compares two clauses of one shape: lists by their entries, thresholds by their numbers, and `not` the
//!    other way round.
//! 4. For two patterns, [`regexes`] searches their automata for a text that only the narrow one matches.
//!
//! A rule that redacts or counts also depends on *where* it matches, which a [`Demand`] asks about. A proof only rules a
//! direction of change out. That something is lost takes a witness, on which both policies have been run.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use regex_syntax::hir::Hir;

use super::regexes::{self, Inclusion, Sample};
use super::terms::{Pattern, Term, TermId, Terms, Value};
use crate::policy::field::Field;
use crate::policy::list::{glob_matches, is_glob};
use crate::policy::program::Operator;

/// Pairs of terms that one proof may look at.
const BUDGET: usize = 200_000;

/// What the wider condition must do wherever the narrower holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Demand {
    Holds,
    /// Hold, and take in each span that the narrower gives.
    Covers,
    /// Hold, and give each of those spans as it is.
    Keeps,
}

#[derive(Default)]
pub(super) struct Prover {
    pub terms: Terms,
    /// By the narrow pattern, the wide one, whether their text is normalised, and the demand.
    inclusions: HashMap<(Pattern, Pattern, bool, Demand), Rc<Inclusion>>,
    /// What the proof under way has settled.
    known: HashMap<(TermId, TermId, Demand), bool>,
}

impl Prover {
    pub(super) fn proves(&mut self, narrow: TermId, wide: TermId, demand: Demand) -> bool {
        self.known.clear();
        // A redaction with no span takes the whole text.
        let takes_less = demand != Demand::Holds && !self.has_spans(narrow) && self.has_spans(wide);
        !takes_less && self.implies(narrow, wide, demand)
    }

    pub(super) fn inclusion(
        &mut self,
        narrow: Pattern,
        wide: Pattern,
        field: &Field,
        demand: Demand,
    ) -> Rc<Inclusion> {
        let search = || {
            let [narrow, wide] = [narrow, wide].map(|pattern| self.terms.regex(pattern));
            Rc::new(match demand {
                Demand::Holds => regexes::inclusion(&narrow, &wide, field.is_prose()),
                _ => regexes::span_inclusion(&narrow, &wide, field.is_prose(), demand == Demand::Keeps),
            })
        };
        self.inclusions.entry((narrow, wide, field.is_prose(), demand)).or_insert_with(search).clone()
    }

    /// The pattern that matches nothing.
    pub(super) fn nothing(&mut self) -> Pattern {
        self.terms.add_pattern(b"nothing", Hir::fail)
    }

    /// A short text that `pattern` matches.
    pub(super) fn sample(&mut self, pattern: Pattern, field: &Field) -> Option<Sample> {
        let nothing = self.nothing();
        if let Inclusion::Refuted(sample) = &*self.inclusion(pattern, nothing, field, Demand::Holds) {
            Some(sample.clone())
        } else {
            None
        }
    }

    /// The texts in which an earlier proof found that a span of `narrow` may be lost.
    pub(super) fn lost_spans(&self, narrow: Pattern, wide: Pattern, field: &Field) -> Vec<Sample> {
        let sample = |demand| match &**self.inclusions.get(&(narrow, wide, field.is_prose(), demand))? {
            Inclusion::Refuted(sample) => Some(sample.clone()),
            _ => None,
        };
        [Demand::Covers, Demand::Keeps].into_iter().filter_map(sample).collect()
    }

    fn implies(&mut self, narrow: TermId, wide: TermId, demand: Demand) -> bool {
        let demand = if demand != Demand::Holds && self.has_spans(narrow) { demand } else { Demand::Holds };
        if narrow == wide || self.known.len() > BUDGET {
            return narrow == wide;
        }
        if let Some(&known) = self.known.get(&(narrow, wide, demand)) {
            return known;
        }
        let holds = self.by_logic(narrow, wide, demand) || self.by_form(narrow, wide, demand);
        *self.known.entry((narrow, wide, demand)).or_insert(holds)
    }

    /// Whether any of `wide` is implied. An equal one is looked for first, as it needs no search.
    fn implies_any(&mut self, narrow: TermId, wide: &[TermId], demand: Demand) -> bool {
        wide.contains(&narrow) || wide.iter().any(|&part| self.implies(narrow, part, demand))
    }

    fn by_logic(&mut self, narrow: TermId, wide: TermId, demand: Demand) -> bool {
        let (any_of, all_of) = (self.parts(narrow, false), self.parts(wide, true));
        let (given, choices) = (self.parts(narrow, true), self.parts(wide, false));
        if any_of.len() > 1 {
            return any_of.iter().all(|&part| choices.contains(&part) || self.implies(part, wide, demand));
        }
        if choices.len() > 1
            && (self.implies_any(narrow, &choices, demand)
                || demand == Demand::Holds && self.by_union(narrow, &choices))
        {
            return true;
        }
        if given.len() == 1 && all_of.len() == 1 {
            return false;
        }
        let follows = |prover: &mut Self, part: TermId| match all_of.len() {
            _ if given.contains(&part) => true,
            1 => given.iter().any(|&known| prover.implies(known, part, Demand::Holds)),
            _ => prover.implies(narrow, part, Demand::Holds),
        };
        all_of.iter().all(|&part| follows(self, part))
            && (demand == Demand::Holds
                || given.iter().all(|&part| !self.has_spans(part) || self.implies_any(part, &all_of, demand)))
    }

    /// The parts of nested `and`s, or of nested `or`s. Any other term is its own one part.
    fn parts(&self, term: TermId, of_and: bool) -> Vec<TermId> {
        match &*self.terms.get(term) {
            Term::AtLeast(needed, parts) if *needed == if of_and { parts.len() } else { 1 } => {
                parts.iter().flat_map(|&part| self.parts(part, of_and)).collect()
            }
            Term::Not(inner)
                if let Term::Not(twice) = *self.terms.get(*inner)
                    && !self.has_spans(twice) =>
            {
                self.parts(twice, of_and)
            }
            _ => vec![term],
        }
    }

    /// One pattern may be within several others together. That says nothing of spans, as each is searched on its own.
    fn by_union(&mut self, narrow: TermId, choices: &[TermId]) -> bool {
        let Term::Matches(field, pattern) = &*self.terms.get(narrow) else { return false };
        let of_field = |&choice: &TermId| match &*self.terms.get(choice) {
            Term::Matches(other, pattern) if other == field => Some(*pattern),
            _ => None,
        };
        let patterns: Vec<_> = choices.iter().filter_map(of_field).collect();
        let regexes: Vec<_> =
            patterns.iter().map(|&pattern| Hir::clone(&self.terms.regex(pattern))).collect();
        let union =
            self.terms.add_pattern(format!("any of {patterns:?}").as_bytes(), || Hir::alternation(regexes));
        patterns.len() > 1 && self.pattern_implies(*pattern, union, field, Demand::Holds)
    }

    fn by_form(&mut self, narrow: TermId, wide: TermId, demand: Demand) -> bool {
        use Term::*;
        match (&*self.terms.get(narrow), &*self.terms.get(wide)) {
            (AtLeast(many, first), AtLeast(few, second)) if many >= few => {
                let mut unused = second.clone();
                first.iter().all(|&part| {
                    let equal = unused.iter().position(|&other| other == part);
                    let found =
                        equal.or_else(|| unused.iter().position(|&other| self.implies(part, other, demand)));
                    found.map(|at| unused.remove(at)).is_some()
                })
            }
            (Not(first), Not(second)) => self.implies(*second, *first, Demand::Holds),
            (AnyElement(field, first), AnyElement(other, second)) => {
                field == other && self.implies(*first, *second, demand)
            }
            (AnyItem(kind, first), AnyItem(other, second)) => {
                kind == other && self.implies(*first, *second, Demand::Holds)
            }
            (Matches(field, first) | AnyMatch(field, first, _), Matches(other, second)) => {
                field == other && self.pattern_implies(*first, *second, field, demand)
            }
            (AnyMatch(field, first, test), AnyMatch(other, second, wider)) => {
                field == other
                    && self.implies(*test, *wider, Demand::Holds)
                    && self.pattern_implies(*first, *second, field, Demand::Keeps)
            }
            (Finds(field, first), Finds(other, second)) => {
                // A rule's new form is the one that the other side lacks.
                let changed: Vec<_> = second.iter().copied().filter(|rule| !first.contains(rule)).collect();
                field == other
                    && first
                        .iter()
                        .all(|rule| second.contains(rule) || self.implies_any(*rule, &changed, demand))
            }
            (In(value, first), In(other, second)) => {
                value == other && first.iter().all(|entry| is_listed(entry, second))
            }
            (Under(value, first), Under(other, second)) => value == other && first.is_subset(second),
            (Compare(value, Operator::Equal, Value::Text(text)), In(other, list)) => {
                value == other && is_listed(text, list)
            }
            (Compare(value, operator, Value::Number(bound)), Compare(other, wider, Value::Number(limit))) => {
                is_within((*operator, f64::from_bits(*bound)), (*wider, f64::from_bits(*limit)))
                    && match (value, other, operator) {
                        (Value::Count(first), Value::Count(second), Operator::AtLeast) => {
                            self.implies(*first, *second, Demand::Keeps)
                        }
                        (Value::Count(first), Value::Count(second), _) => {
                            self.implies(*second, *first, Demand::Keeps)
                                && (*operator != Operator::Equal && demand == Demand::Holds
                                    || self.implies(*first, *second, Demand::Keeps))
                        }
                        _ => value == other,
                    }
            }
            (Compare(Value::Count(counted), Operator::AtLeast, Value::Number(least)), _) => {
                f64::from_bits(*least) > 0.0 && self.implies(*counted, wide, demand)
            }
            _ => false,
        }
    }

    fn pattern_implies(&mut self, narrow: Pattern, wide: Pattern, field: &Field, demand: Demand) -> bool {
        let is_proved = |demand| matches!(*self.inclusion(narrow, wide, field, demand), Inclusion::Proved);
        narrow == wide || [Demand::Holds, demand].into_iter().all(is_proved)
    }

    /// Whether it points at spans of text when it holds.
    fn has_spans(&self, term: TermId) -> bool {
        match &*self.terms.get(term) {
            Term::AtLeast(_, parts) => parts.iter().any(|&part| self.has_spans(part)),
            Term::Matches(..) | Term::AnyMatch(..) | Term::Finds(..) => true,
            Term::Compare(left, _, right) => [left, right].iter().any(|side| matches!(side, Value::Count(_))),
            _ => false,
        }
    }
}

/// Whether all that fits `entry` fits the list. A `*` in the list takes in the entry's own wildcards, and a `?` does not.
fn is_listed(entry: &str, list: &BTreeSet<String>) -> bool {
    // A network stands for addresses that no glob over its text need fit.
    let is_network = entry.parse::<ipnet::IpNet>().is_ok();
    list.contains(entry)
        || list
            .iter()
            .any(|glob| !is_network && (!is_glob(entry) || !glob.contains('?')) && glob_matches(glob, entry))
}

/// Whether every number that passes the first test passes the second.
fn is_within((operator, bound): (Operator, f64), (wider, limit): (Operator, f64)) -> bool {
    use Operator::*;
    match (operator, wider) {
        (Greater, Greater | AtLeast) | (AtLeast | Equal, AtLeast) => bound >= limit,
        (AtLeast | Equal, Greater) => bound > limit,
        (Less, Less | AtMost) | (AtMost | Equal, AtMost) => bound <= limit,
        (AtMost | Equal, Less) => bound < limit,
        _ => operator == wider && bound == limit,
    }
}

#[cfg(test)]
mod tests {
    use super::Demand::{Covers, Holds, Keeps};
    use super::*;
    use crate::review::terms::Resolver;
    use crate::{Source, Timestamp, compile};

    fn proves(narrow: &str, wide: &str, demand: Demand) -> bool {
        let rule = |name, when| format!("rule {name} on outbound {{ when {when} warn low \"m\" }}");
        let rules = format!("pack t \"1.0.0\" language 1 {} {}", rule("a", narrow), rule("b", wide));
        let policy = compile(vec![Source::new("t.rvl", rules)], &[], Timestamp::UNIX_EPOCH).policy.unwrap();
        let (mut prover, mut resolver) = (Prover::default(), Resolver::new(&policy, None));
        let [narrow, wide] = [0, 1].map(|rule| resolver.rule(&mut prover.terms, rule));
        prover.proves(narrow, wide, demand)
    }

    #[test]
    fn an_implication_holds_one_way_only() {
        for (narrow, wide) in [
            ("text matches /kite/ and room exists", "text matches /kit/"),
            ("text matches /kite/", "text matches /kite/ or room exists"),
            ("not text matches /kite|owl/", "not text matches /kite/"),
            ("text matches /kite|owl/", "text matches /kite|hen/ or text matches /owl/"),
            ("count(/kite/) >= 3", "count(/kite/) > 1"),
            (r#"to == "ops""#, r#"to in ["op*"]"#),
        ] {
            assert!(proves(narrow, wide, Holds) && !proves(wide, narrow, Holds), "{narrow} => {wide}");
        }
    }

    #[test]
    fn a_pattern_that_matches_more_texts_can_cover_less_of_each() {
        let (narrow, wide) = ("text matches /kite/", "text matches /kit/");
        assert!(proves(narrow, wide, Holds) && !proves(narrow, wide, Covers));
        assert!(!proves(narrow, "text matches /kites?/", Keeps));
    }

    #[test]
    fn a_new_match_that_runs_into_an_old_one_loses_its_end() {
        let covers = |narrow, wide| {
            proves(&format!("text matches /{narrow}/"), &format!("text matches /{wide}/"), Covers)
        };
        assert!(!covers("heron", "heron|finch"));
        assert!(covers("heron", "heron|osprey") && covers("heron", "(?:grey )?heron"));
        assert!(covers(r"\bheron", r"\b(?:heron|finch)"));
    }

    #[test]
    fn a_question_mark_in_a_list_does_not_take_in_a_star() {
        let list = |entry: &str| BTreeSet::from([entry.to_owned()]);
        assert!(is_listed("a*", &list("*")) && is_listed("ab", &list("a?")));
        assert!(!is_listed("a*", &list("a?")) && !is_listed("10.0.0.0/8", &list("10.*")));
    }

    #[test]
    fn a_bound_is_within_another_at_the_same_number_only_if_that_takes_the_number_in() {
        assert!(is_within((Operator::Greater, 2.0), (Operator::AtLeast, 2.0)));
        assert!(!is_within((Operator::AtLeast, 2.0), (Operator::Greater, 2.0)));
        assert!(!is_within((Operator::Equal, 2.0), (Operator::Less, 2.0)));
    }
}
