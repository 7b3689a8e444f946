//! Tells what holds for every call of a tool, whatever its arguments and its session.

use super::conditions::Evaluator;
use crate::Effect;
use crate::limits::Refusal;
use crate::policy::field::{EventField, Field};
use crate::policy::program::{Condition, Operand, Search, Trigger};

impl<'a> Evaluator<'a> {
    pub(super) fn is_always_blocked(&self) -> Result<bool, Refusal> {
        for id in self.open_rules() {
            let rule = self.rule(id);
            let blocks = self.effect(id) == Some(Effect::Block) && !self.is_report_only;
            let (Trigger::When(when), true) =
                (&rule.trigger, blocks && !self.is_in_shadow(id) && rule.memory.is_none())
            else {
                continue;
            };
            let mut is_certain = self.certainty(when.get(&self.policy.archive)?)? == Some(true);
            for exception in self.policy.program.exceptions.iter().filter(|it| it.rules.contains(&id)) {
                is_certain &= self.certainty(&exception.when)? == Some(false);
            }
            if is_certain {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the condition holds, or `None` if that depends on the call.
    fn certainty(&self, condition: &'a Condition) -> Result<Option<bool>, Refusal> {
        use EventField::{Agent, Hook, Kind, McpServer, McpTool, Profile, Tool, Words};
        let is_name = |field: &Field| {
            matches!(field, Field::Event(Agent | Hook | Kind | McpServer | McpTool | Profile | Tool | Words))
        };
        let is_fixed = |operand: &Operand| match operand {
            Operand::Field(field) => is_name(field),
            other => matches!(other, Operand::Text(_) | Operand::Number(_) | Operand::Boolean(_)),
        };
        let (needed, parts) = match condition {
            Condition::All(parts) => (parts.len(), parts),
            Condition::AtLeast(needed, parts) => (*needed, parts),
            Condition::Not(inner) => return Ok(self.certainty(inner)?.map(|holds| !holds)),
            leaf => {
                let is_known = match leaf {
                    Condition::Matches(Search { field, .. }) | Condition::Exists(field) => is_name(field),
                    Condition::Compare(left, _, right) => is_fixed(left) && is_fixed(right),
                    Condition::In(operand, _) => is_fixed(operand),
                    _ => false,
                };
                return is_known.then(|| self.holds(leaf, self.scope(), &mut Vec::new())).transpose();
            }
        };
        let parts = parts.iter().map(|part| self.certainty(part)).collect::<Result<Vec<_>, _>>()?;
        let count = |answer| parts.iter().filter(|&&part| part == answer).count();
        let holding = count(Some(true));
        Ok((holding >= needed).then_some(true).or((holding + count(None) < needed).then_some(false)))
    }
}
