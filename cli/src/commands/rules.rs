//! `ravelin rules`

use anyhow::Result;
use ravelin_engine::{Effect, Rule};
use serde_json::json;

use crate::Status;
use crate::options::Options;
use crate::render::escape;

pub(super) fn run(options: &Options) -> Result<Status> {
    let guard = options.guard()?;
    let rules: Vec<_> = guard.policy().rules_under(options.profile.as_deref()).collect();
    if options.json {
        let describe = |&(rule, action): &(&Rule, Option<Effect>)| {
            json!({
                "id": rule.id, "action": action.unwrap_or(rule.action), "severity": rule.severity, "message": rule.message,
                "on": rule.kinds, "tags": rule.tags, "shadow": rule.shadow, "enabled": action.is_some(),
            })
        };
        return super::print(format!(
            "{}\n",
            json!({"rules": rules.iter().map(describe).collect::<Vec<_>>(), "policy": guard.policy().digest()})
        ));
    }
    let width = rules.iter().map(|(rule, _)| rule.id.len()).max().unwrap_or(0);
    let lines = rules.iter().map(|(rule, action)| {
        let action = action.map_or("off", <&str>::from);
        let shadow = if rule.shadow { " (shadow)" } else { "" };
        format!(
            "{:width$}  {action:6}  {:8}  {}{shadow}\n",
            rule.id,
            rule.severity,
            escape::line(&rule.message)
        )
    });
    super::print(lines.collect::<String>())
}
