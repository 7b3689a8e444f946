//! What, in a host's settings, keeps it from calling a hook that works.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ravelin_hosts::agents::Host;
use serde_json::{Value, json};
use toml_edit::Item;

use crate::commands::hook::DEADLINE_SECONDS;
use crate::commands::setup::disk::{self, digest};
use crate::commands::setup::document;
use crate::commands::setup::entries::Entry;
use crate::commands::setup::invocation::OR_DENY;
use crate::commands::setup::plugin::{self, ID};
use crate::commands::setup::services;

/// The keys of a handler that keep it from some calls, or from stopping one.
const WEAKENING_KEYS: [&str; 4] = ["async", "asyncRewake", "if", "once"];

pub(super) fn in_coding_agent(host: Host, file: &Path, text: &str, entries: &[Entry]) -> Result<Vec<String>> {
    let mut problems = Vec::from_iter(document::unreadable(file, text, host));
    // Codex asks nobody to trust the administrator's hooks.
    let is_managed = host.managed_file().is_some_and(|managed| managed == file);
    problems.extend(entries.iter().flat_map(|entry| in_entry(host, entry)));
    problems.extend(super::switches::thrown(host, entries, is_managed)?);
    for config in host.switches()?.iter().filter(|_| host == Host::Codex && !is_managed) {
        problems.extend(in_codex(config, file, entries).with_context(|| config.display().to_string())?);
    }
    Ok(problems)
}

fn in_entry(host: Host, Entry { event, is_narrowed, handler, .. }: &Entry) -> Vec<String> {
    let mut problems =
        Vec::from_iter(is_narrowed.then(|| format!("a matcher keeps the {event} hook from some calls")));
    let handler = handler.to_serde_value().unwrap_or_default();
    let weakening =
        WEAKENING_KEYS.into_iter().filter(|&key| !matches!(handler[key], Value::Null | Value::Bool(false)));
    problems.extend(weakening.map(|key| format!("`{key}` keeps the {event} hook from stopping every call")));
    for (key, least) in (host.agent().handler)(DEADLINE_SECONDS).as_object().into_iter().flatten() {
        if handler[key].as_f64().zip(least.as_f64()).is_some_and(|(given, least)| given <= least) {
            problems.push(format!("`{key}` lets the host give up on the {event} hook before its deadline"));
        } else if key == "type" && handler[key] != *least {
            problems.push(format!("the {event} hook's `type` is not `command`"));
        }
    }
    problems
}

/// Whether a hook that cannot start lets calls through.
pub(super) fn fails_open(entries: &[Entry]) -> Option<String> {
    let note = "a hook that cannot start may let calls through; set it up again";
    entries.iter().any(|entry| !entry.command.ends_with(OR_DENY)).then(|| note.to_owned())
}

/// Codex runs a hook only while `config` holds the hash of it that the user approved.
fn in_codex(config: &Path, hooks_file: &Path, entries: &[Entry]) -> Result<Option<String>> {
    let settings = services::parse(&disk::read(config)?.unwrap_or_default())?;
    let at = |path: &[&str]| path.iter().try_fold(settings.as_item(), |item, key| item.get(key));
    let is_off = |path: &[&str]| at(path).and_then(Item::as_bool) == Some(false);
    // Codex may have followed the links to its folder.
    let real_folder = hooks_file.parent().and_then(|folder| folder.canonicalize().ok());
    let names: Vec<PathBuf> =
        real_folder.map(|it| it.join("hooks.json")).into_iter().chain([hooks_file.into()]).collect();
    let mut skipped = Vec::new();
    for entry in entries {
        let (event, (group, handler)) = (snake_case(entry.event), entry.position);
        let is_trusted = names.iter().any(|name| {
            let key = format!("{}:{event}:{group}:{handler}", name.display());
            at(&["hooks", "state", &key, "trusted_hash"]).and_then(Item::as_str) == Some(&codex_hash(entry))
                && !is_off(&["hooks", "state", &key, "enabled"])
        });
        skipped.extend((!is_trusted).then_some(entry.event));
    }
    let advice = "start it, and trust and enable them in /hooks";
    Ok((!skipped.is_empty()).then(|| format!("Codex skips {}: {advice}", skipped.join(", "))))
}

/// Of the handler with its defaults filled in, as JSON with sorted keys.
fn codex_hash(entry: &Entry) -> String {
    let mut handler = entry.handler.to_serde_value().unwrap_or_else(|| json!({}));
    // It hashes the command that it would run here.
    let for_windows = handler.as_object_mut().and_then(|members| members.remove("commandWindows"));
    if let Some(command) = for_windows.filter(|_| cfg!(windows)) {
        handler["command"] = command;
    }
    for (key, default) in [("async", json!(false)), ("timeout", json!(600))] {
        handler.as_object_mut().map(|members| members.entry(key).or_insert(default));
    }
    format!(
        "sha256:{}",
        digest(&json!({"event_name": snake_case(entry.event), "hooks": [handler]}).to_string())
    )
}

fn snake_case(name: &str) -> String {
    let words =
        name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase()));
    words.skip(1).collect()
}

pub(super) fn in_openclaw(settings: &Value) -> Result<Vec<String>> {
    let (plugins, entry) = (&settings["plugins"], &settings["plugins"]["entries"][ID]);
    let is_linked = plugin::lists(&plugins["load"]["paths"], &json!(plugin::folder()?.to_string_lossy()));
    let faults = [
        (plugins["enabled"] == false, "`plugins.enabled` turns plugins off"),
        (plugin::lists(&plugins["deny"], &json!(ID)), "`plugins.deny` names the plugin"),
        (plugin::is_shut_out(settings), "`plugins.allow` leaves the plugin out"),
        (entry["enabled"] == false, "the plugin is disabled"),
        (
            entry["hooks"]["allowConversationAccess"] != true,
            "the plugin lacks `hooks.allowConversationAccess`",
        ),
        (
            entry["hooks"]["allowPromptInjection"] == false,
            "`hooks.allowPromptInjection` keeps alerts from the agent",
        ),
        (!is_linked, "`plugins.load.paths` lacks the plugin's folder; run `ravelin setup openclaw`"),
        (
            is_linked && !plugin::stale_files()?.is_empty(),
            "the plugin's files are missing, changed or of another version; run `ravelin setup openclaw`",
        ),
    ];
    Ok(faults.into_iter().filter(|(is_found, _)| *is_found).map(|(_, fault)| fault.to_owned()).collect())
}

pub(super) fn missing_gate(settings: &Value) -> Option<String> {
    let is_on = plugin::gate(settings).is_some() && settings["security"]["installPolicy"]["enabled"] == true;
    (!is_on)
        .then(|| "installs are not vetted: `security.installPolicy` is off, or is not Ravelin's".to_owned())
}
