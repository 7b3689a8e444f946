//! Compares the rules that each hook runs, and what it does with stops and failures.

use super::settings::{Setting, token_change};
use super::witness::{Hunt, Target};
use super::{Change, Comparison, Pair, Shift};
use crate::policy::hooks::NO_RULES;
use crate::policy::program::Profile;
use crate::review::stance::Stance;
use crate::state::duration;
use crate::{Context, Event, Hook, Services};

/// An edit in words, and whether it loosens and whether it tightens.
type Edit = (String, Pair<bool>);

impl<'a> Comparison<'a> {
    pub(super) fn at_hook(&self, hook: Hook) -> Option<Setting<'a>> {
        let [old, new] =
            self.policies.map(|policy| policy.profile(&at(Some(hook)), &Context::at(self.now)).ok());
        let profiles = [old?, new?];
        Some(Setting {
            name: profiles[1].map(|new| new.name().to_owned()),
            agent: None,
            hook: Some(hook),
            profiles,
        })
    }

    pub(super) fn hook_changes(&self) -> Vec<Change> {
        let services = |hook| self.policies.map(|policy| policy.services(&at(hook)));
        let shared = service_edits(services(None));
        let mut changes = Vec::from_iter(change("hooks", &shared));
        for setting in Hook::all().filter_map(|hook| self.at_hook(hook)) {
            let name = Vec::from_iter(setting.hook.map(|hook| format!("hook {hook}"))).concat();
            let mut edits = service_edits(services(setting.hook));
            edits.retain(|edit| !shared.contains(edit));
            let is_off = self.policies.map(|policy| {
                policy
                    .program
                    .hooks
                    .as_ref()
                    .zip(setting.hook)
                    .is_some_and(|(hooks, hook)| hooks.is_off(hook))
            });
            if setting.names()[0] != setting.names()[1] {
                edits.push(self.choice_edit(&setting));
                let mut own = Vec::from_iter(token_change(&name, &setting));
                own.extend(self.mode_change(&name, &setting));
                changes.extend(own.into_iter().filter(|_| !setting.names().contains(&Some(NO_RULES))));
            } else if is_off[0] != is_off[1] {
                // A skipped hook still runs an agent's own profile.
                let words = if is_off[1] { "turned off" } else { "no longer off" };
                edits.push((words.to_owned(), [is_off[1], is_off[0]]));
            }
            changes.extend(change(&name, &edits).map(|change| {
                let wanted = [0, 1].map(|side| edits.iter().any(|(_, moves)| moves[side]));
                let seeds = self.seeds(|_| true);
                let most = seeds.len();
                change.shown_by(Hunt::new(self, &setting, Target::Verdict).run(
                    seeds.into_iter(),
                    wanted,
                    most,
                ))
            }));
        }
        changes
    }

    pub(super) fn choice_edit(&self, setting: &Setting) -> Edit {
        let stance = |side: usize, id: &str| {
            let at = self.policies[side].rules().iter().position(|rule| rule.id == id);
            at.map_or_else(Stance::none, |at| {
                Stance::of(self.policies[side], at, setting.profiles[side], None)
            })
        };
        let stricter = [0, 1].map(|side| {
            let ids = self.policies[side].rules().iter().map(|rule| &rule.id);
            ids.filter(|id| stance(side, id).is_ever_stricter_than(&stance(1 - side, id))).count()
        });
        // A list that a profile adds to can allow or forbid.
        let has_lists = setting.profiles.iter().flatten().any(|profile| !profile.lists.is_empty())
            && !setting.names().contains(&Some(NO_RULES));
        let [old, new] = setting.profiles.map(|profile| profile.map_or("every rule", Profile::name));
        let words =
            format!("{old} → {new} (rules milder or off: {}, stricter or on: {})", stricter[0], stricter[1]);
        (words, [stricter[0] > 0 || has_lists, stricter[1] > 0 || has_lists])
    }
}

fn at(hook: Option<Hook>) -> Event {
    Event { hook, ..Event::outbound("") }
}

fn service_edits([old, new]: Pair<Services>) -> Vec<Edit> {
    let [before, after] = [old, new].map(|each| duration(each.timeout.as_millis() as u64));
    let stopping = if new.is_report_only { "now only reports" } else { "no longer only reports" };
    let edits = [
        (stopping.to_owned(), new.is_report_only.cmp(&old.is_report_only)),
        (format!("on_error {} → {}", old.on_error, new.on_error), old.on_error.cmp(&new.on_error)),
        (format!("timeout {before} → {after}"), old.timeout.cmp(&new.timeout)),
    ];
    let moved = edits.into_iter().filter(|(_, looser)| looser.is_ne());
    moved.map(|(words, looser)| (words, [looser.is_gt(), looser.is_lt()])).collect()
}

fn change(name: &str, edits: &[Edit]) -> Option<Change> {
    let effect = match [0, 1].map(|side| edits.iter().any(|(_, moves)| moves[side])) {
        [true, true] => Shift::Both,
        [true, false] => Shift::Loosens,
        [false, true] => Shift::Tightens,
        [false, false] => Shift::Neutral,
    };
    let summary = Vec::from_iter(edits.iter().map(|(words, _)| words.as_str())).join("; ");
    (!edits.is_empty()).then(|| Change::new(name, effect, summary))
}
