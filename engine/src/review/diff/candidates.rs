//! Makes inputs on which two versions of a condition are likely to differ.
//!
//! A fragment is a text on which the changed part differs. The rest of the condition must hold too, so each
//! fragment is also tried in each place of each example.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use regex_syntax::hir::Hir;
use serde_json::Value as Json;

use super::Pair;
use super::sketch::{self, Sketcher};
use crate::policy::field::Field;
use crate::review::prover::{Demand, Prover};
use crate::review::regexes::{self, Groups, Inclusion, Sample};
use crate::review::seeds::Seed;
use crate::review::terms::{Pattern, Term, TermId, Value};
use crate::views;

const VARIATIONS: usize = 3;
const MOST_ENTRIES: usize = 8;
const MOST_PATTERNS: usize = 4;
const MOST_REPEATS: usize = 1000;

#[derive(Default)]
pub(super) struct Fragments {
    /// The plainest first.
    texts: Vec<String>,
    /// How many of them are not variations.
    plain: usize,
    /// The patterns that changed.
    patterns: Vec<Rc<Hir>>,
    /// Counts near a threshold.
    repeats: BTreeSet<usize>,
    /// Values that the event's own fields are compared with.
    fields: Vec<(String, Json)>,
    /// Whole inputs, written from the conditions.
    pub sketches: Vec<String>,
}

impl Fragments {
    /// `terms` are all that stand in each version. Each changed pattern gives up to `others` more texts than one.
    pub(super) fn new(prover: &mut Prover, terms: &Pair<Vec<TermId>>, others: usize) -> Self {
        let changed = [0, 1].map(|side| {
            let own = terms[side].iter().filter(|term| !terms[1 - side].contains(term));
            own.map(|&term| prover.terms.get(term)).collect::<Vec<_>>()
        });
        let mut fragments = Self::default();
        let samples = fragments.compare_patterns(prover, &changed, others);
        fragments.texts.extend(samples.iter().map(Sample::plain));
        for side in [0, 1] {
            changed[side].iter().for_each(|term| fragments.add_constants(term, &changed[1 - side]));
        }
        fragments.plain = fragments.texts.len();
        let mut random = fastrand::Rng::with_seed(0);
        fragments.texts.extend(
            samples.iter().cycle().take(VARIATIONS * samples.len()).map(|sample| sample.varied(&mut random)),
        );
        for term in terms.iter().flatten().map(|&term| prover.terms.get(term)) {
            if let Term::Compare(Value::Count(_) | Value::Field(Field::Stat(_)), _, Value::Number(bits)) =
                *term
            {
                let count = f64::from_bits(bits) as usize;
                fragments.repeats.extend(
                    [count, count.saturating_add(1)]
                        .into_iter()
                        .filter(|count| (2..MOST_REPEATS).contains(count)),
                );
            }
        }
        fragments
    }

    fn compare_patterns(
        &mut self,
        prover: &mut Prover,
        changed: &Pair<Vec<Rc<Term>>>,
        others: usize,
    ) -> Vec<Sample> {
        let searches =
            changed.each_ref().map(|terms| terms.iter().filter_map(|term| search(term)).collect::<Vec<_>>());
        let own = [0, 1].map(|side| {
            searches[side].iter().filter(|search| !searches[1 - side].contains(search)).collect::<Vec<_>>()
        });
        let mut samples = Vec::new();
        for side in [0, 1] {
            for (number, &&(field, pattern)) in own[side].iter().enumerate().take(MOST_PATTERNS) {
                self.patterns.push(prover.terms.regex(pattern));
                let partner = own[1 - side].get(number).or(own[1 - side].last()).map(|&&(_, other)| other);
                let other = partner.unwrap_or_else(|| prover.nothing());
                match &*prover.inclusion(pattern, other, field, Demand::Holds) {
                    Inclusion::Refuted(sample)
                        if !field.is_prose() || views::is_normalised(&sample.plain()) =>
                    {
                        samples.push(sample.clone());
                        samples.extend(
                            regexes::others(
                                &prover.terms.regex(pattern),
                                &prover.terms.regex(other),
                                field.is_prose(),
                                sample,
                            )
                            .take(others),
                        );
                    }
                    _ => {}
                }
                samples.extend(prover.lost_spans(pattern, other, field));
            }
        }
        samples
    }

    fn add_constants(&mut self, term: &Term, others: &[Rc<Term>]) {
        let (subject, values): (_, Vec<Json>) = match term {
            Term::In(subject, entries) | Term::Under(subject, entries) => {
                let is_kept = |entry: &&String| {
                    others.iter().any(|other| matches!(&**other, Term::In(_, list) | Term::Under(_, list) if list.contains(*entry)))
                };
                (
                    subject,
                    entries
                        .iter()
                        .filter(|entry| !is_kept(entry))
                        .take(MOST_ENTRIES)
                        .map(|entry| instance(entry).into())
                        .collect(),
                )
            }
            Term::Compare(subject, _, Value::Text(text)) => (subject, vec![text.as_str().into()]),
            Term::Compare(subject, _, Value::Boolean(value)) => (subject, vec![(*value).into()]),
            Term::Compare(subject, _, Value::Number(bits)) => {
                let number = f64::from_bits(*bits) as u64;
                (subject, vec![number.into(), number.saturating_add(1).into()])
            }
            _ => return,
        };
        match subject {
            Value::Field(Field::Event(name)) => {
                self.fields.extend(values.into_iter().map(|value| (name.to_string(), value)))
            }
            _ => self.texts.extend(values.iter().filter_map(Json::as_str).map(String::from)),
        }
    }

    pub(super) fn plain(&self) -> &[String] {
        &self.texts[..self.plain]
    }

    /// Writes about `count` inputs that lead to the changed tests of `roots`.
    pub(super) fn sketch(
        &mut self,
        prover: &mut Prover,
        roots: &[TermId],
        terms: &Pair<Vec<TermId>>,
        count: usize,
    ) {
        let is_leaf = |term: TermId| {
            matches!(
                *prover.terms.get(term),
                Term::Matches(..) | Term::AnyMatch(..) | Term::In(..) | Term::Under(..)
            )
        };
        let is_changed = |term: &TermId| terms.iter().any(|side| !side.contains(term));
        let changed: Vec<_> =
            terms.iter().flatten().copied().filter(|term| is_changed(term) && is_leaf(*term)).collect();
        let (mut random, mut seen) = (fastrand::Rng::with_seed(0), BTreeSet::new());
        for (number, &root) in roots.iter().cycle().take(count).enumerate() {
            let fragment = self.texts.get(number / roots.len() % self.texts.len().max(1)).map(String::as_str);
            let text = Sketcher {
                prover,
                changed: &changed,
                fragment,
                random: (number >= roots.len()).then_some(&mut random),
            }
            .text(root);
            self.sketches.extend(seen.insert(text.clone()).then_some(text));
        }
    }

    /// The likeliest and plainest first. The first of `seeds` is the plainest event.
    pub(super) fn candidates<'a>(&'a self, seeds: &'a [Seed]) -> impl Iterator<Item = Seed> {
        let alone =
            self.texts.iter().flat_map(|text| seeds.iter().take(1).map(|seed| seed.with_text(text.clone())));
        let with_fields = seeds.iter().flat_map(|seed| {
            let all = self.fields.iter().fold(seed.clone(), |seed, (name, value)| {
                seed.with_field(name, value.clone()).unwrap_or(seed)
            });
            let each = self.fields.iter().filter_map(|(name, value)| seed.with_field(name, value.clone()));
            each.chain((self.fields.len() > 1).then_some(all))
        });
        let repeated = alone.clone().chain(seeds.iter().cloned()).flat_map(|seed| {
            self.repeats.iter().map(move |&count| seed.with_text(vec![seed.text.as_str(); count].join(" ")))
        });
        let matchers: Vec<_> = self.patterns.iter().map(|pattern| Groups::new(pattern)).collect();
        let over_matches = seeds.iter().flat_map(move |seed| {
            let matches = matchers.iter().flat_map(|matcher| matcher.first_match(&seed.text));
            fill(seed, matches.chain(std::iter::once(0..seed.text.len())).collect(), &self.texts)
        });
        let beside = seeds.iter().flat_map(|seed| {
            let both = |text| {
                [
                    format!("{} {text}", seed.text),
                    format!("{text} {}", seed.text),
                    format!("{}\n{text}", seed.text),
                ]
            };
            self.texts.iter().flat_map(both).map(|text| seed.with_text(text))
        });
        let plain = &self.texts[..self.plain];
        let over_words = seeds.iter().flat_map(move |seed| fill(seed, slots(&seed.text), plain));
        let crossed = seeds.iter().flat_map(move |seed| plain.iter().flat_map(move |text| cross(seed, text)));
        let over_words_varied =
            seeds.iter().flat_map(|seed| fill(seed, slots(&seed.text), &self.texts[self.plain..]));
        let sketched = self
            .sketches
            .iter()
            .flat_map(|text| seeds.iter().take(1).map(|seed| seed.with_text(text.clone())));
        let simple = alone.chain(seeds.iter().cloned()).chain(sketched).chain(with_fields).chain(repeated);
        simple.chain(over_matches).chain(beside).chain(over_words).chain(crossed).chain(over_words_varied)
    }
}

fn search(term: &Term) -> Option<(&Field, Pattern)> {
    if let Term::Matches(field, pattern) | Term::AnyMatch(field, pattern, _) = term {
        Some((field, *pattern))
    } else {
        None
    }
}

/// A value that fits a list's entry.
pub(super) fn instance(entry: &str) -> String {
    entry
        .parse::<ipnet::IpNet>()
        .map_or_else(|_| entry.replace(['*', '?'], "x"), |network| network.addr().to_string())
}

fn fill<'a>(seed: &'a Seed, slots: Vec<Range<usize>>, texts: &'a [String]) -> impl Iterator<Item = Seed> {
    slots.into_iter().flat_map(move |slot| {
        let (before, after) = (&seed.text[..slot.start], &seed.text[slot.end..]);
        let quoted = texts
            .iter()
            .filter(|_| seed.is_command())
            .map(|text| sketch::quoted(text))
            .filter(|text| text.starts_with('\''));
        texts.iter().cloned().chain(quoted).map(move |text| seed.with_text([before, &text, after].concat()))
    })
}

/// The words of `text` by several measures, and the gaps at their ends.
fn slots(text: &str) -> Vec<Range<usize>> {
    let runs = |is_break: fn(char) -> bool| {
        let pieces = text.split(is_break).filter(|piece| !piece.is_empty());
        pieces
            .map(|piece| piece.as_ptr().addr() - text.as_ptr().addr())
            .zip(text.split(is_break).filter(|piece| !piece.is_empty()))
            .map(|(start, piece)| (start, start + piece.len()))
    };
    let breaks: [fn(char) -> bool; 4] = [
        char::is_whitespace,
        |c| "'\"\n".contains(c),
        |c| c.is_whitespace() || "'\"/:=@,;()".contains(c),
        |c| !c.is_alphanumeric(),
    ];
    let words: BTreeSet<_> = breaks.into_iter().flat_map(runs).collect();
    let gaps: BTreeSet<_> = words.iter().flat_map(|&(start, end)| [(start, start), (end, end)]).collect();
    words.into_iter().chain(gaps).map(|(start, end)| start..end).collect()
}

/// The start of one text with the end of the other, cut between words.
fn cross<'a>(seed: &'a Seed, text: &'a str) -> impl Iterator<Item = Seed> {
    let cuts =
        |text: &str| slots(text).into_iter().filter(Range::is_empty).map(|gap| gap.start).collect::<Vec<_>>();
    let own = cuts(text);
    cuts(&seed.text).into_iter().flat_map(move |at| {
        let (head, tail) = seed.text.split_at(at);
        own.clone()
            .into_iter()
            .flat_map(move |cut| [[head, &text[cut..]], [&text[..cut], tail]])
            .map(|parts| seed.with_text(parts.concat()))
    })
}
