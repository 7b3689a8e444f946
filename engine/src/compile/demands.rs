//! Which patterns the whole texts of each kind of event can be searched for. The others only ever see a few words.

use std::collections::{BTreeMap, BTreeSet};

use strum::VariantNames;

use crate::Kind;
use crate::matcher::PatternId;
use crate::policy::program::{Condition, Operand, Program, Rule, RuleId, Search, Trigger};

type Demand = BTreeSet<PatternId>;

pub(super) fn of(program: &Program) -> BTreeMap<Kind, Demand> {
    let kinds = Kind::VARIANTS.iter().filter_map(|name| name.parse().ok());
    kinds.map(|kind| (kind, for_kind(program, kind))).collect()
}

fn for_kind(program: &Program, kind: Kind) -> Demand {
    let mut walk = Walk { program, seen: BTreeSet::new(), demand: Demand::default() };
    let judges = |rule: &Rule| rule.kinds.contains(&kind) || (kind == Kind::Inbound && rule.hides_secrets());
    for (id, rule) in program.rules.iter().enumerate() {
        // Masking runs the rules for secrets on outbound text, whatever they are on.
        if judges(rule) || (kind == Kind::Outbound && rule.is_secret()) {
            walk.rule(id);
        }
    }
    for exception in &program.exceptions {
        if exception.rules.iter().any(|&rule| judges(&program.rules[rule])) {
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
