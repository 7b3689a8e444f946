//! Runs both policies on candidates until one shows a difference.

use std::ops::Range;

use super::settings::Setting;
use super::{Comparison, Pair, Witness};
use crate::evaluate::Probe;
use crate::policy::program::RuleId;
use crate::review::seeds::Seed;
use crate::{Action, Context, Effect, Event, Hook, Policy};

/// Once a rule is seen to differ, this many more candidates may try to show the whole verdict differ.
const PATIENCE: usize = 150;
const MOST_WORDS_TO_SHRINK: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum Target {
    Verdict,
    Rule {
        ids: Pair<Option<RuleId>>,
        /// Whether a span that is no longer found counts as a difference.
        has_spans: bool,
        /// Only its condition differs, which is quick to test alone.
        is_condition_only: bool,
        /// No profile has it on, so no verdict can show it.
        is_dormant: bool,
    },
}

/// How firmly a policy catches an event, and where.
type Catch = Option<(Effect, Vec<Range<usize>>)>;

pub(super) struct Hunt<'a> {
    policies: Pair<&'a Policy>,
    contexts: Pair<Context>,
    agent: Option<String>,
    hook: Option<Hook>,
    target: Target,
    secrets: &'a dyn Fn(&str) -> Vec<Range<usize>>,
    /// The examples' texts, whose secrets are not to be repeated.
    quoted: Vec<&'a str>,
}

impl<'a> Hunt<'a> {
    pub(super) fn new(comparison: &Comparison<'a>, setting: &Setting, target: Target) -> Self {
        let Comparison { policies, secrets, now, .. } = *comparison;
        Self {
            policies,
            contexts: setting.contexts(now),
            agent: setting.agent.clone(),
            hook: setting.hook,
            target,
            secrets,
            quoted: Vec::new(),
        }
    }

    /// A witness for each side that catches more than the other. It stops early once it has those that are `wanted`.
    pub(super) fn run(
        &self,
        candidates: impl Iterator<Item = Seed>,
        wanted: Pair<bool>,
        most: usize,
    ) -> Pair<Option<Witness>> {
        let (mut best, mut last): (Pair<Option<(Seed, bool)>>, _) = (Default::default(), most);
        for (number, seed) in candidates.enumerate() {
            for (side, shown) in self.shows(&seed).into_iter().enumerate() {
                if let Some(is_plain) =
                    shown.filter(|&is_plain| best[side].as_ref().is_none_or(|(_, was)| is_plain && !was))
                {
                    best[side] = Some((seed.clone(), is_plain));
                }
            }
            let sought =
                || best.iter().zip(wanted).filter(|(_, is_wanted)| *is_wanted).map(|(found, _)| found);
            if sought().all(Option::is_some) {
                last = last.min(if sought().flatten().all(|(_, is_plain)| *is_plain) {
                    number
                } else {
                    number + PATIENCE
                });
            }
            if number >= last {
                break;
            }
        }
        [0, 1].map(|side| {
            let (seed, is_plain) = best[side].take()?;
            let still_shows = |seed: &Seed| self.shows(seed)[side] >= Some(is_plain);
            let seed = self.without_secrets(shrink(seed, still_shows), still_shows)?;
            let event = self.event(&seed);
            let [before, after] =
                [0, 1].map(|side| self.policies[side].judge(&event, &self.context(side, &seed)).action);
            let text = if seed.text.is_empty() && event.text().is_none() {
                let json = serde_json::to_string(&event).ok()?;
                crate::redact(&json, (self.secrets)(&json))
            } else {
                seed.text
            };
            Some(Witness { text, event, before, after })
        })
    }

    fn context(&self, side: usize, seed: &Seed) -> Context {
        Context { facts: seed.facts.clone(), ..self.contexts[side].clone() }
    }

    fn event(&self, seed: &Seed) -> Event {
        let event = seed.event();
        Event { agent: self.agent.clone().or(event.agent), hook: self.hook.or(event.hook), ..event }
    }

    /// For each side that catches more: whether its whole verdict is stricter too.
    fn shows(&self, seed: &Seed) -> Pair<Option<bool>> {
        let (event, contexts) = (self.event(seed), [0, 1].map(|side| self.context(side, seed)));
        if let Target::Rule { ids, is_condition_only, is_dormant, .. } = self.target
            && (is_condition_only || is_dormant)
        {
            let bare = |side: usize| {
                let places = Probe { policy: self.policies[side], event: &event, context: &contexts[side] }
                    .places(ids[side]?)
                    .ok()?;
                Some((Effect::Note, places?))
            };
            let exceeds = self.exceeds([0, 1].map(bare));
            if is_dormant || exceeds == [false; 2] {
                return exceeds.map(|exceeds| exceeds.then_some(true));
            }
        }
        let verdicts = [0, 1].map(|side| self.policies[side].judge(&event, &contexts[side]));
        let catch = |side: usize| {
            let is_target = |rule: &str| match self.target {
                Target::Verdict => true,
                Target::Rule { ids, .. } => {
                    ids[side].is_some_and(|id| self.policies[side].rules()[id].id == rule)
                }
            };
            let findings =
                verdicts[side].findings.iter().filter(|finding| !finding.shadow && is_target(&finding.rule));
            let spans = findings.clone().filter_map(|finding| finding.span).map(|[start, end]| start..end);
            Some((findings.map(|finding| finding.action).max()?, spans.collect()))
        };
        let exceeds = self.exceeds([0, 1].map(catch));
        [0, 1].map(|side| {
            let (own, other) = (&verdicts[side], &verdicts[1 - side]);
            let is_plain = own.action > other.action
                || (own.action == Action::Redact && (&own.text, &own.result) != (&other.text, &other.result));
            (exceeds[side] && (is_plain || !matches!(self.target, Target::Verdict))).then_some(is_plain)
        })
    }

    fn exceeds(&self, catches: Pair<Catch>) -> Pair<bool> {
        let has_spans = matches!(self.target, Target::Rule { has_spans: true, .. });
        [0, 1].map(|side| match (&catches[side], &catches[1 - side]) {
            (Some((effect, spans)), Some((other, covers))) => {
                let is_covered =
                    |at: usize| covers.is_empty() || covers.iter().any(|cover| cover.contains(&at));
                effect > other
                    || (effect == other && has_spans && !spans.iter().cloned().flatten().all(is_covered))
            }
            (own, _) => own.is_some(),
        })
    }

    pub(super) fn quoting(self, seeds: &'a [Seed]) -> Self {
        Self { quoted: seeds.iter().map(|seed| seed.text.as_str()).collect(), ..self }
    }

    /// An example's token may be a real one, so each of its characters that the witness can do without is changed.
    fn without_secrets(&self, mut seed: Seed, still_shows: impl Fn(&Seed) -> bool) -> Option<Seed> {
        const TELLING: usize = 6;
        let is_quoted = |secret: &str| {
            let tail = secret
                .get(secret.floor_char_boundary(secret.len().saturating_sub(TELLING))..)
                .unwrap_or(secret);
            matches!(self.target, Target::Verdict) || self.quoted.iter().any(|text| text.contains(tail))
        };
        let spans: Vec<_> = (self.secrets)(&seed.text)
            .into_iter()
            .filter(|span| is_quoted(&seed.text[span.clone()]))
            .collect();
        let (original, mut random) = (seed.text.clone(), fastrand::Rng::with_seed(0));
        for at in spans.iter().cloned().flatten() {
            let alike = ['0'..='9', 'a'..='f', 'g'..='z', 'A'..='F', 'G'..='Z']
                .into_iter()
                .find(|alike| alike.contains(&char::from(original.as_bytes()[at])));
            let Some(alike) = alike else { continue };
            let mut text = seed.text.clone();
            text.replace_range(at..=at, random.char(alike).encode_utf8(&mut [0; 4]));
            seed = Some(seed.with_text(text)).filter(&still_shows).unwrap_or(seed);
        }
        spans.into_iter().all(|span| seed.text[span.clone()] != original[span]).then_some(seed)
    }
}

/// Drops each word that the witness can do without.
fn shrink(seed: Seed, still_shows: impl Fn(&Seed) -> bool) -> Seed {
    let mut words: Vec<_> = seed.text.split_inclusive(char::is_whitespace).collect();
    let text = |words: &[&str]| seed.with_text(words.concat());
    for at in (0..words.len().min(MOST_WORDS_TO_SHRINK)).rev() {
        let fewer = [&words[..at], &words[at + 1..]].concat();
        if !fewer.is_empty() && still_shows(&text(&fewer)) {
            words = fewer;
        }
    }
    let shrunk = text(&words);
    Some(shrunk.with_text(shrunk.text.trim().to_owned())).filter(still_shows).unwrap_or(shrunk)
}
