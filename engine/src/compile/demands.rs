//! Which patterns the whole texts of each kind of event can be searched for. The others only ever see a few words.

use std::collections::{BTreeMap, BTreeSet};

use strum::VariantNames;

use crate::Kind;
use crate::matcher::{Demands, PatternId};
use crate::policy::DEFAULT_PROFILE;
use crate::policy::program::{Condition, Operand, Profile, Program, Rule, RuleId, Search, Trigger};

type Demand = BTreeSet<PatternId>;

pub(super) fn of(program: &Program) -> BTreeMap<Kind, Demands> {
    let default = default_profile(&program.profiles);
    let demands = |kind| Demands {
        all: for_kind(program, kind, |_| true),
        by_default: for_kind(program, kind, |rule| default.is_none_or(|it| it.effect(rule).is_some())),
    };
    kinds().map(|kind| (kind, demands(kind))).collect()
}

/// Fills in [`Profile::within_default`].
pub(super) fn compare_with_default(profiles: &mut [Profile], rules: &[Rule]) {
    let Some(default) = default_profile(profiles) else { return };
    let opt_in = Vec::from_iter((0..rules.len()).filter(|&id| default.effect(id).is_none()));
    for profile in profiles {
        let added = || opt_in.iter().filter(|&&id| profile.effect(id).is_some());
        profile.within_default =
            kinds().filter(|&kind| !added().any(|&id| judges(&rules[id], kind))).collect();
    }
}

fn default_profile(profiles: &[Profile]) -> Option<&Profile> {
    profiles.iter().find(|profile| profile.name() == DEFAULT_PROFILE)
}

fn kinds() -> impl Iterator<Item = Kind> {
    Kind::VARIANTS.iter().filter_map(|name| name.parse().ok())
}

fn judges(rule: &Rule, kind: Kind) -> bool {
    rule.kinds.contains(&kind) || (kind == Kind::Inbound && rule.hides_secrets())
}

fn for_kind(program: &Program, kind: Kind, is_on: impl Fn(RuleId) -> bool) -> Demand {
    let mut walk = Walk { program, seen: BTreeSet::new(), demand: Demand::default() };
    for (id, rule) in program.rules.iter().enumerate().filter(|&(id, _)| is_on(id)) {
        // Masking runs the rules for secrets on outbound text, whatever they are on.
        if judges(rule, kind) || (kind == Kind::Outbound && rule.is_secret()) {
            walk.rule(id);
        }
    }
    for exception in &program.exceptions {
        if exception.rules.iter().any(|&rule| judges(&program.rules[rule], kind)) {
            walk.condition(&exception.when);
        }
    }
    let mut demand = walk.demand;
    for &(shared, own) in program.profiles.iter().flat_map(|profile| &profile.patterns) {
        demand.extend(demand.contains(&shared).then_some(own));
    }
    demand
}

struct Walk<'p> {
    program: &'p Program,
    seen: BTreeSet<RuleId>,
    demand: Demand,
}

impl Walk<'_> {
    fn rule(&mut self, id: RuleId) {
        if let Trigger::When(when) = &self.program.rules[id].trigger
            && self.seen.insert(id)
        {
            when.built().into_iter().for_each(|when| self.condition(when))
        }
    }

    fn condition(&mut self, condition: &Condition) {
        match condition {
            Condition::All(parts) | Condition::AtLeast(_, parts) => {
                parts.iter().for_each(|part| self.condition(part))
            }
            Condition::Not(inner) | Condition::AnyItem(_, inner) | Condition::AnyElement(_, inner) => {
                self.condition(inner)
            }
            Condition::Matches(search) => self.search(search),
            Condition::AnyMatch(search, test) => {
                self.search(search);
                self.condition(test)
            }
            Condition::Finds(finds) => finds.rules.iter().for_each(|&rule| self.rule(rule)),
            Condition::Compare(left, _, right) => {
                [left, right].into_iter().for_each(|side| self.operand(side))
            }
            Condition::In(operand, _) | Condition::Under(operand, _) => self.operand(operand),
            Condition::HasLabel(..) | Condition::Judge(_) | Condition::Exists(_) => {}
        }
    }

    fn operand(&mut self, operand: &Operand) {
        match operand {
            Operand::CountMatches(search) => self.search(search),
            Operand::CountFinds(finds) => finds.rules.iter().for_each(|&rule| self.rule(rule)),
            Operand::Score(..)
            | Operand::Field(_)
            | Operand::Text(_)
            | Operand::Number(_)
            | Operand::Boolean(_) => {}
        }
    }

    fn search(&mut self, Search { field, pattern }: &Search) {
        self.demand.extend(field.is_sifted().then_some(pattern));
    }
}
