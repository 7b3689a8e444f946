//! Runs a policy's `clean` rules over a text.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use serde_json::Number;

use super::conditions::Evaluator;
use crate::Mode;
use crate::limits::{self, Refusal};
use crate::policy::field::stat;
use crate::policy::program::{Cleaning, RuleId, Trigger};
use crate::views::{View, entities, invisible, lookalikes, marks};

/// The values of `stats.*`.
pub(super) struct Stats<'p> {
    text: Rc<str>,
    counts: BTreeMap<&'p str, usize>,
}

impl Stats<'_> {
    pub(super) fn get(&self, name: &str) -> f64 {
        match name {
            stat::CHARACTERS => self.text.chars().count() as f64,
            stat::INVISIBLE_SHARE if self.get(stat::INVISIBLE) > 0.0 => {
                self.get(stat::INVISIBLE) / self.get(stat::CHARACTERS)
            }
            _ => self.counts.get(name).map_or(0.0, |&count| count as f64),
        }
    }

    pub(super) fn reported(&self) -> BTreeMap<String, Number> {
        let counts = self
            .counts
            .iter()
            .filter(|&(_, &count)| count > 0)
            .map(|(&name, &count)| (name.to_owned(), count.into()));
        let share =
            Number::from_f64(self.get(stat::INVISIBLE_SHARE)).filter(|share| share.as_f64() > Some(0.0));
        counts.chain(share.map(|share| (stat::INVISIBLE_SHARE.to_owned(), share))).collect()
    }
}

pub(super) struct Cleaned {
    pub view: View,
    /// The rules that changed something, and where each first did.
    pub fired: BTreeMap<RuleId, Range<usize>>,
    /// Whether characters that normalisation keeps were taken out.
    removed: bool,
}

/// In the order in which they run.
pub(super) type Steps<'p> = Vec<(&'p Cleaning, RuleId)>;

impl<'a> Evaluator<'a> {
    /// Runs the cleaning rules in force.
    pub(super) fn cleaned(mut self) -> Result<Self, Refusal> {
        if self.mode != Some(Mode::Off) && self.event.text().is_some() {
            self.steps = self.cleaning_steps(|rule| {
                Ok(self.effect(rule).is_some() && self.excuse(rule, None)?.is_none())
            })?;
            self.cleaned = self.prepare(&self.steps)?;
        }
        Ok(self)
    }

    /// The cleaning rules for this kind of event that are `wanted`.
    pub(super) fn cleaning_steps(
        &self,
        wanted: impl Fn(RuleId) -> Result<bool, Refusal>,
    ) -> Result<Steps<'a>, Refusal> {
        let mut steps = Vec::new();
        for (id, rule) in self.policy.rules().iter().enumerate() {
            if let Trigger::Clean(step) = &rule.trigger
                && rule.kinds.contains(&self.event.kind())
                && wanted(id)?
            {
                steps.push((step, id));
            }
        }
        steps.sort();
        Ok(steps)
    }

    /// Cleans the event's text, if it has one, so that conditions can read `stats` and search the result.
    pub(super) fn prepare(&self, steps: &Steps<'a>) -> Result<Option<Cleaned>, Refusal> {
        let Some(passage) = self.text.passages.first().filter(|_| self.event.text().is_some()) else {
            return Ok(None);
        };
        let (cleaned, stats) = self.clean(passage.text.clone(), steps)?;
        self.stats.get_or_init(|| stats);
        if cleaned.removed {
            self.text.add_cleaned(cleaned.view.clone());
        }
        Ok(Some(cleaned))
    }

    pub(super) fn clean(&self, text: Rc<str>, steps: &Steps<'a>) -> Result<(Cleaned, Stats<'a>), Refusal> {
        let counts = BTreeMap::from([(stat::INVISIBLE, invisible::needless(&text).count())]);
        let mut stats = Stats { text: text.clone(), counts };
        let mut cleaned = Cleaned { view: View::new(text), fired: BTreeMap::new(), removed: false };
        // One step can leave work for another: an entity may spell an invisible character.
        for _ in 0..=limits::DECODING_DEPTH {
            let mut changed = false;
            for &(step, rule) in steps {
                let (name, count) = self.apply(step, &mut cleaned.view)?;
                let Some(first) = cleaned.view.first_edit().filter(|_| count > 0) else { continue };
                changed = true;
                cleaned.removed |= matches!(step, Cleaning::Remove { .. });
                cleaned.fired.entry(rule).or_insert(first);
                if let Some(name) = name {
                    *stats.counts.entry(name).or_default() += count;
                }
            }
            if !changed {
                return Ok((cleaned, stats));
            }
        }
        Err(Refusal::DecodingDepth)
    }

    /// Returns the stat that the step adds to, and by how much.
    fn apply(&self, step: &'a Cleaning, view: &mut View) -> Result<(Option<&'a str>, usize), Refusal> {
        Ok(match step {
            // `stats.invisible` is measured whether or not anything is removed.
            Cleaning::Invisible => {
                view.rewrite(invisible::remove_byte_order_mark)?;
                (None, view.rewrite(invisible::remove_unneeded)?)
            }
            Cleaning::Entities => (Some(stat::ENTITIES), view.rewrite(entities::decode)?),
            Cleaning::MarksAbove(kept) => {
                (Some(stat::MARKS), view.rewrite(|rewriter| marks::limit(rewriter, *kept))?)
            }
            Cleaning::Lookalikes => (
                Some(stat::LOOKALIKES),
                view.rewrite(lookalikes::fold_styled_letters)?
                    + view.rewrite(lookalikes::fold_mixed_scripts)?,
            ),
            Cleaning::Remove { pattern, stat } => {
                let matches = self.searcher.find_all(self.pattern(*pattern), &view.text)?;
                let characters =
                    matches.iter().map(|each| view.text[each.focus.clone()].chars().count()).sum();
                view.rewrite(|rewriter| {
                    matches.into_iter().for_each(|each| rewriter.replace(each.focus, ""))
                })?;
                (Some(stat), characters)
            }
        })
    }
}
