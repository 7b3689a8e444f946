//! Compiles rules, and checks how they depend on each other.

mod exceptions;

use super::fields::Scope;
use super::names::DeclaredRule;
use super::packs::Unit;
use super::{Compiler, Source, every};
use crate::archive::Lazy;
use crate::policy::field::Field;
use crate::policy::program::{Cleaning, Condition, Judging, Notes, Operand, Outline, Rule, RuleId, Trigger};
use crate::syntax::ast::{self, Spanned, Test};
use crate::{Code, Effect, Lines, limits};

impl<'a> Compiler<'a> {
    pub(super) fn rules(&mut self, sources: &[Source]) -> Option<Vec<Rule>> {
        let lines: Vec<_> = sources.iter().map(|source| Lines::new(&source.text)).collect();
        let rules: Vec<_> = (0..self.names.rules.len()).map(|id| self.rule(id, sources, &lines)).collect();
        let mut depths = vec![Depth::Unknown; rules.len()];
        for id in 0..rules.len() {
            self.check_depth(&rules, id, 0, &mut depths);
        }
        every(rules.into_iter())
    }

    fn rule(&mut self, id: RuleId, sources: &[Source], lines: &[Lines]) -> Option<Rule> {
        let DeclaredRule { unit, rule, span, .. } = self.names.rules[id];
        let may_judge = rule.memory.is_none();
        let scope = Scope {
            unit,
            kinds: &rule.kinds,
            rule: Some(id),
            in_match: false,
            in_element: false,
            may_judge,
            items: &[],
        };
        let full_id = self.names.rules[id].id.clone();
        let memory = every(rule.memory.iter().map(|memory| self.memory(scope, &full_id, memory)));
        let (trigger, outline) = match &rule.trigger {
            ast::Trigger::When(when) => {
                (Trigger::When(Lazy::new(self.condition(scope, when)?, &mut self.archive)), outline(when))
            }
            ast::Trigger::Clean(step) => (
                Trigger::Clean(self.cleaning(unit, rule, step)?),
                Outline { text: format!("clean {step}"), parts: Vec::new() },
            ),
        };
        let source = &sources[span.file];
        let location = format!("{}:{}", source.name, lines[span.file].number(span.start));
        Some(Rule {
            id: full_id,
            kinds: rule.kinds.clone(),
            action: rule.effect,
            severity: rule.severity,
            message: rule.message.clone(),
            fix: rule.fix.clone(),
            tags: rule.tags.clone(),
            shadow: rule.shadow,
            trigger,
            judging: judging(rule),
            memory: memory?.pop().map(Box::new),
            labels: self.reads.labels.get(&Some(id)).into_iter().flatten().cloned().collect(),
            notes: self.archive.put(&Notes {
                location,
                source: source.text[span.range()].to_owned(),
                outline,
            }),
        })
    }

    fn cleaning(
        &mut self,
        unit: &'a Unit,
        rule: &ast::Rule,
        step: &'a Spanned<ast::Cleaning>,
    ) -> Option<Cleaning> {
        let has_text = rule.kinds.iter().all(|&kind| Field::Stat(String::new()).is_in(kind));
        if !has_text || rule.shadow || rule.effect == Effect::Redact || rule.memory.is_some() {
            let help = "a cleaning rule is `on inbound`, `outbound` or `file`, does not `redact`, and is not `shadow`";
            return self.report.fail(Code::TypeMismatch, step.span, "this rule cannot clean", help);
        }
        Some(match &step.value {
            ast::Cleaning::Invisible => Cleaning::Invisible,
            ast::Cleaning::Entities => Cleaning::Entities,
            ast::Cleaning::Lookalikes => Cleaning::Lookalikes,
            ast::Cleaning::MarksAbove(kept) => Cleaning::MarksAbove(*kept),
            ast::Cleaning::Remove { needle, stat } => {
                Cleaning::Remove { pattern: self.pattern(unit, needle)?, stat: stat.value.clone() }
            }
        })
    }

    /// Evaluation recurses through `finds`, so a chain of rules must end, and soon. Returns the levels below `id`.
    fn check_depth(
        &mut self,
        rules: &[Option<Rule>],
        id: RuleId,
        above: usize,
        depths: &mut [Depth],
    ) -> usize {
        let Some((name, when)) =
            rules[id].as_ref().and_then(|rule| Some((&rule.id, rule.built_condition()?)))
        else {
            return 0;
        };
        let span = self.names.rules[id].rule.name.span;
        let depth = match depths[id] {
            Depth::Known(depth) => depth,
            Depth::Open => {
                let help = "move what the rules share into a `pattern`, or narrow the selector";
                self.report.add(
                    Code::Cycle,
                    span,
                    format!("`{name}` finds itself, directly or through other rules"),
                    help,
                );
                0
            }
            Depth::Unknown if above > limits::NESTING => 0,
            Depth::Unknown => {
                depths[id] = Depth::Open;
                let mut found = Vec::new();
                found_rules(when, 1, &mut found);
                let below = found
                    .into_iter()
                    .map(|(other, level)| level + self.check_depth(rules, other, above + level, depths));
                let depth = below.max().unwrap_or(0);
                depths[id] = Depth::Known(depth);
                depth
            }
        };
        if above == 0 && depth > limits::NESTING {
            let message = "with the rules that it finds, this is nested deeper than 64 levels";
            self.report.add(Code::OverLimit, span, message, "shorten the chain of `finds`");
        }
        depth
    }
}

#[derive(Clone, Copy)]
enum Depth {
    Unknown,
    Open,
    Known(usize),
}

/// Each rule that `condition` finds, with the level at which it does.
fn found_rules(condition: &Condition, level: usize, found: &mut Vec<(RuleId, usize)>) {
    match condition {
        Condition::All(parts) | Condition::AtLeast(_, parts) => {
            parts.iter().for_each(|part| found_rules(part, level + 1, found))
        }
        Condition::Not(inner)
        | Condition::AnyMatch(_, inner)
        | Condition::AnyItem(_, inner)
        | Condition::AnyElement(_, inner) => found_rules(inner, level + 1, found),
        Condition::Finds(finds) => found.extend(finds.rules.iter().map(|&rule| (rule, level))),
        Condition::Compare(left, _, right) => {
            for operand in [left, right] {
                if let Operand::CountFinds(finds) = operand {
                    found.extend(finds.rules.iter().map(|&rule| (rule, level)));
                }
            }
        }
        Condition::Matches(_)
        | Condition::HasLabel(..)
        | Condition::Judge(_)
        | Condition::Exists(_)
        | Condition::In(..)
        | Condition::Under(..) => {}
    }
}

pub(super) fn judging(rule: &ast::Rule) -> Option<Judging> {
    let ast::Trigger::When(when) = &rule.trigger else { return None };
    let is_any = |test: &Test| matches!(test, Test::Judge(_));
    if !mentions(when, is_any) {
        None
    } else if can_hold_without(when, is_any) {
        Some(Judging::Helps)
    } else if can_hold_without(when, |test| matches!(test, Test::Judge(None))) {
        Some(Judging::Required)
    } else {
        Some(Judging::IfPresent)
    }
}

/// The parts of `and`, `or` and `of`, and how many of them must hold.
fn logic(condition: &ast::Condition) -> (usize, &[ast::Condition]) {
    match &condition.value {
        Test::And(parts) => (parts.len(), parts),
        Test::Or(parts) => (1, parts),
        Test::Quorum(needed, parts) => (needed.value, parts),
        _ => (0, &[]),
    }
}

fn mentions(condition: &ast::Condition, is_it: fn(&Test) -> bool) -> bool {
    is_it(&condition.value) || logic(condition).1.iter().any(|part| mentions(part, is_it))
}

fn can_hold_without(condition: &ast::Condition, is_it: fn(&Test) -> bool) -> bool {
    let (needed, parts) = logic(condition);
    !is_it(&condition.value) && parts.iter().filter(|part| can_hold_without(part, is_it)).count() >= needed
}

fn outline(condition: &ast::Condition) -> Outline {
    let (text, parts) = match &condition.value {
        Test::And(parts) => ("all of".to_owned(), parts.as_slice()),
        Test::Or(parts) => ("any of".to_owned(), parts.as_slice()),
        Test::Quorum(needed, parts) => (format!("{needed} of"), parts.as_slice()),
        Test::AnyItem(kind, test) => (format!("any {kind}"), std::slice::from_ref(&**test)),
        other => (other.to_string(), [].as_slice()),
    };
    Outline { text, parts: parts.iter().map(outline).collect() }
}
