//! Decides which way each rule has moved.

use std::collections::{BTreeMap, BTreeSet};

use super::candidates::Fragments;
use super::settings::Setting;
use super::sketch::Sketcher;
use super::versions::{Version, versions};
use super::witness::{Hunt, Target};
use super::{Change, Comparison, Pair, Shift, Witness, describe, memory};
use crate::review::prover::Demand;
use crate::review::seeds::Seed;
use crate::review::stance::Stance;
use crate::review::terms::TermId;

/// The candidates for all rules together, and the fewest and the most for one.
const CANDIDATES: [usize; 3] = [60_000, 800, 24_000];

type Versions<'a> = Pair<Option<Version<'a>>>;

/// Whether one side catches anything that the other does not.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Excess {
    No,
    Maybe,
    Yes,
}

impl<'a> Comparison<'a> {
    pub(super) fn rule_changes(&mut self, settings: &[Setting<'a>]) -> Vec<Change> {
        let (mut changes, mut seen) = (Vec::new(), BTreeSet::new());
        for setting in settings {
            let mut all = versions(self.policies, setting, &mut self.prover.terms, self.now);
            all.retain(|&id, pair| {
                let [old, new] = pair.each_ref().map(|version| version.as_ref().map(Version::behaviour));
                let is_on = pair.iter().flatten().any(|version| version.stance.strictest().is_some());
                old != new && (is_on || setting.name.is_none()) && seen.insert((id, old, new))
            });
            let found = self.changes_under(setting, all);
            changes
                .extend(found.into_iter().map(|change| Change { profile: setting.name.clone(), ..change }));
        }
        let reworded = self.reworded_rules();
        let listed: BTreeSet<_> = changes.iter().map(|change| change.rule.clone()).collect();
        changes.extend(
            reworded
                .into_iter()
                .filter(|change| change.effect != Shift::Neutral || !listed.contains(&change.rule)),
        );
        changes
    }

    fn changes_under(&mut self, setting: &Setting, mut all: BTreeMap<&str, Versions<'a>>) -> Vec<Change> {
        let mut changes = renames(&mut all);
        let (followers, edited): (Vec<_>, Vec<_>) =
            all.iter().partition(|(_, pair)| self.edits(pair).is_empty());
        let most = (CANDIDATES[0] / edited.len().max(1)).clamp(CANDIDATES[1], CANDIDATES[2]);
        // The terms of each edited rule, with how strict a rule it answers for.
        let mut answering = Vec::new();
        for (id, pair) in edited {
            let change = self.compare(id, pair, setting, most);
            let strictest = pair.iter().flatten().filter_map(|version| version.stance.strictest()).max();
            let reach = if change.effect < Shift::Tightens {
                Some(crate::Effect::Block)
            } else {
                strictest.filter(|_| change.effect == Shift::Tightens)
            };
            answering.extend(pair.iter().flatten().map(|version| (version.term, reach)));
            changes.push(change);
        }
        // A rule that only follows those that it finds is worth a line if they do not already tell the story.
        for (id, pair) in followers {
            let within: Vec<_> = pair
                .iter()
                .flatten()
                .flat_map(|version| self.prover.terms.within(version.term, true))
                .collect();
            let mut reaches = answering
                .iter()
                .filter(|(term, _)| within.contains(term))
                .map(|(_, reach)| *reach)
                .peekable();
            let own = pair.iter().flatten().filter_map(|version| version.stance.strictest()).max();
            let is_told = reaches.peek().is_some()
                && reaches.all(|reach| reach >= own || (reach.is_some() && self.cannot_lose(pair)));
            if !is_told {
                changes.extend(
                    Some(self.compare(id, pair, setting, CANDIDATES[1]))
                        .filter(|change| change.effect != Shift::Neutral),
                );
            }
        }
        changes
    }

    fn cannot_lose(&mut self, pair: &Versions) -> bool {
        self.excess(pair, 0) == Excess::No
    }

    /// What was edited, in words. Empty if only the rules that it finds were.
    fn edits(&self, pair: &Versions) -> Vec<String> {
        let (old, new) = match pair {
            [Some(old), Some(new)] => (old, new),
            [Some(old), None] => return vec![format!("removed: {}", old.rule.message)],
            [None, new] => return new.iter().map(|new| format!("added: {}", new.rule.message)).collect(),
        };
        let mut edits = old.edits(new);
        edits.extend(describe::edits(&self.prover.terms, [old.term, new.term]).words);
        if edits.is_empty() && self.conditions[0].get(&old.rule.id) != self.conditions[1].get(&new.rule.id) {
            edits.push(describe::RESHAPED.to_owned());
        }
        for (own, other, verb) in [(new, old, "added"), (old, new, "removed")] {
            for excuse in own.excuses.iter().filter(|excuse| !other.excuses.contains(excuse)) {
                let find = |side: &Version| {
                    side.excuses.iter().find(|it| it.reason == excuse.reason).map(|it| it.until())
                };
                let (verb, dates) = match [old, new].map(find) {
                    [Some(before), Some(after)] if before != after => {
                        let [before, after] = [before, after].map(|day| day.unwrap_or("no end".to_owned()));
                        ("changed", Some(format!("{before} → {after}")))
                    }
                    [Some(_), Some(_)] => ("changed", None),
                    _ => (verb, excuse.until()),
                };
                let dates = dates.map(|dates| format!(" (until {dates})")).unwrap_or_default();
                edits.push(format!("exception {verb}: {}{dates}", excuse.reason));
            }
        }
        edits.dedup();
        edits
    }

    fn compare(&mut self, id: &str, pair: &Versions, setting: &Setting, most: usize) -> Change {
        let mut excess = [0, 1].map(|side| self.excess(pair, side));
        let memories: Vec<_> =
            pair.iter().flatten().filter_map(|version| version.rule.memory.as_deref()).collect();
        // No one input shows what a count or a label does.
        let witnesses =
            if memories.is_empty() { self.hunt(id, pair, setting, excess, most) } else { [None, None] };
        for side in (0..2).filter(|&side| witnesses[side].is_some()) {
            excess[side] = Excess::Yes;
        }
        let edits = pair[0].as_ref().zip(pair[1].as_ref()).filter(|(old, new)| old.term != new.term);
        let edits = edits.map(|(old, new)| describe::edits(&self.prover.terms, [old.term, new.term]));
        let has_pattern = edits.as_ref().is_some_and(|edits| edits.has_pattern);
        let is_rewritten =
            edits.is_some_and(|edits| edits.words.iter().all(|words| words == describe::RESHAPED));
        let effect = match excess {
            [Excess::No, Excess::No] => Shift::Neutral,
            [Excess::Yes, Excess::Yes] => Shift::Both,
            [Excess::Yes, _] => Shift::Loosens,
            [Excess::No, Excess::Yes] => Shift::Tightens,
            // A longer list or another threshold says which way it goes. A pattern must be shown to.
            [Excess::Maybe, Excess::No] if !has_pattern && !is_rewritten => Shift::Loosens,
            [Excess::No, Excess::Maybe] if !has_pattern => Shift::Tightens,
            _ => Shift::Unknown,
        };
        let may_vouch = memories.iter().any(|memory| self.may_vouch(memory));
        let effect = if effect == Shift::Tightens && may_vouch { Shift::Unknown } else { effect };
        let mut edits = self.edits(pair);
        edits.extend(edits.is_empty().then(|| "the rules that it finds changed".to_owned()));
        edits.extend(
            pair.iter()
                .flatten()
                .any(|version| version.is_dormant)
                .then(|| "no profile has it on".to_owned()),
        );
        Change::new(id, effect, edits.join("; ")).shown_by(witnesses)
    }

    /// What can be proved of whether `side` catches more than the other.
    fn excess(&mut self, pair: &Versions, side: usize) -> Excess {
        let Some(own) = pair[side].as_ref().filter(|own| own.stance.strictest().is_some()) else {
            return Excess::No;
        };
        let Some(other) =
            pair[1 - side].as_ref().filter(|other| !own.stance.is_ever_stricter_than(&other.stance))
        else {
            return Excess::Yes;
        };
        if memory::exceeds(own.rule.memory.as_deref(), other.rule.memory.as_deref()) != Some(false) {
            return Excess::Yes;
        }
        // Nothing is handed on once the other side stops the event.
        let demand = if own.has_spans() && other.has_spans() { Demand::Covers } else { Demand::Holds };
        let mut excess =
            if self.prover.proves(own.term, other.term, demand) { Excess::No } else { Excess::Maybe };
        for excuse in &other.excuses {
            let mut lasting = own.excuses.iter().filter(|known| known.expiry >= excuse.expiry).peekable();
            let doubt = if lasting.peek().is_none() { Excess::Yes } else { Excess::Maybe };
            if doubt > excess
                && !lasting.any(|known| self.prover.proves(excuse.term, known.term, Demand::Holds))
            {
                excess = doubt;
            }
        }
        excess
    }

    fn hunt(
        &mut self,
        id: &str,
        pair: &Versions,
        setting: &Setting,
        excess: Pair<Excess>,
        most: usize,
    ) -> Pair<Option<Witness>> {
        if excess == [Excess::No; 2] {
            return [None, None];
        }
        let terms = pair.each_ref().map(|version| {
            let roots = version
                .iter()
                .flat_map(|version| version.excuses.iter().map(|excuse| excuse.term).chain([version.term]));
            roots.flat_map(|root| self.prover.terms.within(root, true)).collect::<Vec<TermId>>()
        });
        let (examples, mut seeds) = (self.seeds(|other| other == id), Vec::new());
        for version in pair.iter().flatten() {
            let text = Sketcher { prover: &mut self.prover, changed: &[], fragment: None, random: None }
                .text(version.term);
            let plain: Vec<_> = version
                .rule
                .kinds
                .iter()
                .map(|&kind| Seed::plain(kind, &text))
                .filter(|seed| !seeds.contains(seed))
                .collect();
            seeds.extend(plain);
        }
        // An author's own example reads best, unless the change is in the condition or the example holds a secret.
        let is_same = matches!(pair, [Some(old), Some(new)] if old.term == new.term)
            || pair.iter().any(Option::is_none);
        let is_secret = pair.iter().flatten().any(|version| version.rule.is_secret());
        let at = if is_same && !is_secret { 0 } else { seeds.len() };
        seeds.splice(at..at, examples.iter().cloned());
        let terms = if pair.iter().any(Option::is_none) { Default::default() } else { terms };
        let outside = pair.each_ref().map(|version| {
            version.as_ref().map_or((Stance::none(), Vec::new()), |version| {
                (version.stance.clone(), version.behaviour().2)
            })
        });
        let target = Target::Rule {
            ids: pair.each_ref().map(|version| version.as_ref().map(|version| version.id)),
            has_spans: pair.iter().flatten().all(Version::has_spans),
            is_condition_only: outside[0] == outside[1],
            is_dormant: pair.iter().flatten().any(|version| version.is_dormant),
        };
        let wanted = excess.map(|excess| excess > Excess::No);
        let roots: Vec<_> = pair.iter().flatten().map(|version| version.term).collect();
        let mut found = [None, None];
        // Most witnesses are found at once, so the wider search comes second.
        for (others, sketches, most) in [(0, 40, most / 8), (10, most / 8, most)] {
            let mut fragments = Fragments::new(&mut self.prover, &terms, others);
            fragments.sketch(&mut self.prover, &roots, &terms, sketches);
            let sketched =
                fragments.sketches.iter().take(others).map(|text| seeds[0].with_text(text.clone()));
            let seeds: Vec<_> = seeds.iter().cloned().chain(sketched).collect();
            let more = Hunt::new(self, setting, target).quoting(&examples).run(
                fragments.candidates(&seeds),
                wanted,
                most,
            );
            found.iter_mut().zip(more).for_each(|(known, more)| *known = known.take().or(more));
            if found.iter().zip(wanted).all(|(found, is_wanted)| found.is_some() || !is_wanted) {
                break;
            }
        }
        found
    }
}

/// Takes out each removed rule that came back under another id.
fn renames(all: &mut BTreeMap<&str, Versions>) -> Vec<Change> {
    let only = |side: usize| {
        all.iter()
            .filter(move |(_, pair)| pair[1 - side].is_none())
            .filter_map(move |(&id, pair)| Some((pair[side].as_ref()?.behaviour(), id)))
    };
    let mut added: BTreeMap<_, _> = only(1).collect();
    let renamed: Vec<_> =
        only(0).filter_map(|(behaviour, old)| Some((old, added.remove(&behaviour)?))).collect();
    let change = |(old, new)| {
        all.remove(old);
        all.remove(new);
        Change::new(old, Shift::Neutral, format!("renamed to {new}"))
    };
    renamed.into_iter().map(change).collect()
}
