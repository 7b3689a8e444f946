//! `ravelin rules`

use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;
use ravelin_engine::{Effect, Event, Hook, Link, Rule};
use ravelin_runtime::Guard;
use serde_json::json;

use crate::Status;
use crate::options::{Options, word};
use crate::render::{escape, explanation};

#[derive(Args)]
pub(crate) struct Rules {
    /// List the rules as they stand at this hook
    #[arg(long, ignore_case = true, value_parser = word::<Hook>(Hook::WORDS))]
    hook: Option<Hook>,
}

/// A rule, its action unless it is off, and whether it is in shadow.
type Listed<'p> = (&'p Rule, Option<Effect>, bool);

impl Rules {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let guard = options.open(Default::default())?;
        let (chain, _) = choice(&guard, self.hook);
        let profile = chain.iter().find(|link| link.wins).and_then(|link| link.gives.as_deref());
        let trials = BTreeSet::from_iter(guard.policy().rules_in_shadow(profile).map(|rule| &rule.id));
        let rules = guard.policy().rules_under(profile);
        let rules = Vec::from_iter(
            rules.map(|(rule, action)| (rule, action, rule.shadow || trials.contains(&rule.id))),
        );
        let hooks =
            Hook::all().filter(|_| guard.policy().has_hooks()).map(|hook| (hook, choice(&guard, Some(hook))));
        if options.json {
            let hooks =
                hooks.map(|(hook, (chain, only))| json!({"hook": hook, "chain": chain, "report_only": only}));
            let (rules, hooks) = (Vec::from_iter(rules.iter().map(as_json)), Vec::from_iter(hooks));
            let all = json!({"rules": rules, "chain": chain, "hooks": hooks, "policy": guard.policy().organisation().unwrap_or(guard.policy()).digest()});
            return super::print(format!("{all}\n"));
        }
        let width = rules.iter().map(|(rule, ..)| rule.id.len()).max().unwrap_or(0);
        let hooks: String = hooks
            .map(|(hook, (chain, only))| format!("\n{hook:19}  {}", explanation::chain(&chain, only)))
            .collect();
        let end = if hooks.is_empty() { "" } else { "\n" };
        super::print(rules.iter().map(|rule| as_line(rule, width)).collect::<String>() + &hooks + end)
    }
}

/// The chain at a hook, and whether the hook only reports.
fn choice(guard: &Guard, hook: Option<Hook>) -> (Vec<Link>, bool) {
    let mut event = Event::outbound("");
    event.hook = hook;
    (guard.chain(&event), guard.policy().services(&event).is_report_only)
}

fn as_json(&(rule, action, shadow): &Listed) -> serde_json::Value {
    json!({
        "id": rule.id, "action": action.unwrap_or(rule.action), "severity": rule.severity, "message": rule.message,
        "on": rule.kinds, "tags": rule.tags, "shadow": shadow, "enabled": action.is_some(),
    })
}

fn as_line((rule, action, is_shadow): &Listed, width: usize) -> String {
    let (action, message) = (action.map_or("off", <&str>::from), escape::line(&rule.message));
    let shadow = if *is_shadow { " (shadow)" } else { "" };
    format!("{:width$}  {action:6}  {:8}  {message}{shadow}\n", rule.id, rule.severity)
}
