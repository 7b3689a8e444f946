//! Which of the standard protections the installed policy leaves out. The probe proves only its own rule.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use ravelin_engine::{Body, Effect, Event, Hook, Kind, Origin};
use ravelin_runtime::Guard;
use serde_json::Map;

use crate::commands::setup::invocation::Invocation;

/// The rule that stops the probe, and nothing else.
const PROBE_RULE: &str = "commands.guard_probe";

/// A note for each kind of event that is judged more weakly than by the standard packs. Fails if no call can be stopped.
pub(super) fn gaps(invocation: &Invocation, sees_replies: bool) -> Result<Vec<String>> {
    let (guard, standard) =
        (invocation.common_options()?.open(Default::default())?, Guard::from(ravelin_rules::policy()?));
    let call = Event::from(Body::ToolCall { tool: "exec".to_owned(), args: Map::new(), cwd: None });
    let mut notes = Vec::new();
    for (what, mut event, hook) in [
        ("tool calls", call, Hook::BeforeToolCall),
        ("prompts", Event::inbound(Origin::User, ""), Hook::BeforePromptBuild),
        ("results", Event::inbound(Origin::Tool, ""), Hook::AfterToolCall),
    ] {
        (event.hook, event.agent) = (Some(hook), invocation.option("agent").map(String::from));
        let own = in_force(&guard, &event);
        let is_trial = guard
            .policy()
            .rules_in_shadow(None)
            .any(|rule| !rule.shadow && rule.kinds.contains(&event.kind()));
        let can_stop = is_trial || own.iter().any(|(&id, &effect)| effect >= Effect::Ask && id != PROBE_RULE);
        ensure!(
            can_stop || event.kind() != Kind::ToolCall,
            "no rule that stops a tool call is in force, but the probe's"
        );
        let weakened =
            in_force(&standard, &event).into_iter().filter(|(id, effect)| own.get(id) < Some(effect));
        let weakened = Vec::from_iter(weakened.map(|(id, _)| id));
        if own.is_empty() {
            notes.push(format!("not in force: any rule on {what}"));
        } else if !weakened.is_empty() {
            notes.push(format!("not in force, or weakened, on {what}: {}", summary(&weakened)));
        }
    }
    let only_on_replies =
        guard.policy().rules_under(invocation.option("profile")).filter(|(rule, effect)| {
            let is_own = standard.policy().rule_named(&rule.id).is_none();
            is_own
                && effect.is_some()
                && rule.kinds == [Kind::Outbound]
                && !rule.tags.iter().any(|tag| tag == "secret")
        });
    let idle = Vec::from_iter(only_on_replies.map(|(rule, _)| rule.id.as_str()));
    if !sees_replies && !idle.is_empty() {
        let advice = "add `tool_call` to the kinds, to judge what the agent sends";
        notes
            .push(format!("never run, as this host shows no `outbound` reply: {}; {advice}", summary(&idle)));
    }
    Ok(notes)
}

/// The rules that act on such an event, by id.
fn in_force<'g>(guard: &'g Guard, event: &Event) -> BTreeMap<&'g str, Effect> {
    let chain = guard.chain(event);
    let winner = chain.iter().find(|link| link.wins);
    if guard.policy().services(event).is_report_only {
        return BTreeMap::new();
    }
    let profile = winner.and_then(|link| link.gives.as_deref());
    let trials = BTreeSet::from_iter(guard.policy().rules_in_shadow(profile).map(|rule| &rule.id));
    let acting = guard
        .policy()
        .rules_under(profile)
        .filter(|(rule, _)| !trials.contains(&rule.id) && rule.kinds.contains(&event.kind()));
    acting.filter_map(|(rule, effect)| Some((rule.id.as_str(), effect?))).collect()
}

/// A pack's one rule by its id, and several by their number.
fn summary(ids: &[&str]) -> String {
    let pack = |id: &str| id.split('.').next().unwrap_or_default().to_owned();
    let describe = |ids: &[&str]| match ids {
        [id] => (*id).to_owned(),
        _ => format!("{} rules of {}", ids.len(), pack(ids[0])),
    };
    Vec::from_iter(ids.chunk_by(|a, b| pack(a) == pack(b)).map(describe)).join(", ")
}
