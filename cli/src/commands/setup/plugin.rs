//! The OpenClaw plugin: its files, and its entries in `openclaw.json`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use ravelin_hosts::agents::expand_home;
use ravelin_hosts::agents::openclaw::HOOKS;
use serde_json::{Value, json};

use super::disk;
use super::document::{self, Document};
use super::invocation::{self, Choices, Invocation, SHARED_OPTIONS};

pub(super) const ID: &str = "ravelin";
const ENTRY: [&str; 3] = ["plugins", "entries", ID];
const PATHS: [&str; 3] = ["plugins", "load", "paths"];
const ALLOWED: [&str; 2] = ["plugins", "allow"];
const GATE: [&str; 2] = ["security", "installPolicy"];

/// OpenClaw gives the gate no other variables, and these say where the policy and the state are.
const GATE_VARIABLES: [&str; 8] = [
    "HOME",
    "XDG_CONFIG_HOME",
    "XDG_CACHE_HOME",
    "XDG_STATE_HOME",
    "XDG_DATA_HOME",
    "RAVELIN_POLICY",
    "RAVELIN_CONFIG",
    "RAVELIN_STATE",
];

pub(super) fn folder() -> Result<PathBuf> {
    Ok(disk::data_folder()?.join("openclaw"))
}

/// The files that are not in the folder as this binary has them.
pub(super) fn stale_files() -> Result<Vec<(PathBuf, &'static str)>> {
    let folder = folder()?;
    let files = ravelin_openclaw::FILES.iter().map(|&(name, text)| (folder.join(name), text));
    Ok(files.filter(|(path, text)| fs::read_to_string(path).ok().as_deref() != Some(text)).collect())
}

/// What the settings say of the plugin, if they have it.
pub(super) fn find(settings: &Value) -> Option<Choices> {
    let config = settings["plugins"]["entries"][ID]["config"].as_object()?;
    let text = |name: &str| invocation::text(&expand_home(config.get(name)?.as_str()?.as_ref())).ok();
    let options = SHARED_OPTIONS.iter().filter_map(|&name| Some((name.to_owned(), Some(text(name)?))));
    let named = config.get("hooks").and_then(Value::as_array);
    Some(Choices {
        invocation: Invocation {
            program: text("command").unwrap_or_else(|| ID.into()),
            options: options.collect(),
        },
        events: HOOKS
            .iter()
            .copied()
            .filter(|hook| named.is_none_or(|named| named.contains(&json!(hook))))
            .collect(),
        has_tools: config.get("tools").and_then(Value::as_bool),
    })
}

/// Links, permits and configures the plugin. `key_variable` holds the judge's key, which the gate needs.
pub(super) fn install(settings: &Document, choices: &Choices, key_variable: Option<&str>) -> Result<()> {
    let Choices { invocation, events, has_tools } = choices;
    for name in invocation.options.keys() {
        ensure!(SHARED_OPTIONS.contains(&name.as_str()), "the plugin has no setting for --{name}");
    }
    let (before, folder) = (settings.value(), json!(invocation::text(&folder()?)?));
    if !lists(&before["plugins"]["load"]["paths"], &folder) {
        document::list(&settings.object(&["plugins", "load"])?, "paths")?.append(document::input(&folder));
    }
    // To start a list would shut every other plugin out.
    if is_shut_out(&before) {
        document::list(&settings.object(&["plugins"])?, "allow")?.append(ID.into());
    }
    document::set(&settings.object(&ENTRY)?, "enabled", &json!(true))?;
    let permissions = settings.object(&["plugins", "entries", ID, "hooks"])?;
    document::set(&permissions, "allowConversationAccess", &json!(true))?;

    let config = settings.object(&["plugins", "entries", ID, "config"])?;
    document::set(&config, "command", &json!(invocation.program))?;
    for name in SHARED_OPTIONS {
        match invocation.option(name) {
            Some(value) => document::set(&config, name, &json!(value))?,
            None => config.get(name).into_iter().for_each(|old| old.remove()),
        }
    }
    has_tools.iter().try_for_each(|has_tools| document::set(&config, "tools", &json!(has_tools)))?;
    match config.get("hooks") {
        _ if events != HOOKS => document::set(&config, "hooks", &json!(events))?,
        Some(some) => some.remove(),
        None => {}
    }

    if !has_other_gate(&before) {
        let gate = settings.object(&GATE)?;
        document::set(&gate, "enabled", &json!(true))?;
        let exec = json!({
            "source": "exec",
            "command": invocation.program,
            "args": invocation.without_state().arguments(&["install-gate"]),
            "passEnv": GATE_VARIABLES.into_iter().chain(key_variable).collect::<Vec<_>>(),
        });
        let members = settings.object(&["security", "installPolicy", "exec"])?;
        exec.as_object()
            .into_iter()
            .flatten()
            .try_for_each(|(name, value)| document::set(&members, name, value))?;
        if let Some(state) = invocation.option("state") {
            let variables = settings.object(&["security", "installPolicy", "exec", "env"])?;
            document::set(&variables, "RAVELIN_STATE", &json!(state))?;
        }
    }
    Ok(())
}

pub(super) fn remove(settings: &Document) -> Result<()> {
    let (before, folder) = (settings.value(), json!(invocation::text(&folder()?)?));
    // A copy that the user installed by other means is not ours to remove.
    if !lists(&before["plugins"]["load"]["paths"], &folder) {
        return Ok(());
    }
    let take = |path: &[&str], ours: &Value| {
        let items = settings.find(path).and_then(|member| member.array_value()).map(|list| list.elements());
        let items = items.into_iter().flatten().filter(|item| item.to_serde_value().as_ref() == Some(ours));
        items.for_each(|item| item.remove());
    };
    take(&PATHS, &folder);
    // An empty list would let every plugin in.
    if before["plugins"]["allow"] != json!([ID]) {
        take(&ALLOWED, &json!(ID));
    }
    settings.find(&ENTRY).into_iter().for_each(|entry| entry.remove());
    settings.prune(&PATHS);
    settings.prune(&ENTRY);
    if gate(&before).is_some() {
        settings.find(&GATE).into_iter().for_each(|gate| gate.remove());
        settings.prune(&GATE);
    }
    Ok(())
}

/// The program and arguments of the install policy, if that is Ravelin's.
pub(super) fn gate(settings: &Value) -> Option<(&str, Vec<&str>)> {
    let exec = &settings["security"]["installPolicy"]["exec"];
    let arguments: Vec<_> = exec["args"].as_array()?.iter().filter_map(Value::as_str).collect();
    let program = exec["command"].as_str().filter(|program| invocation::is_ravelin(program))?;
    arguments.contains(&"install-gate").then_some((program, arguments))
}

/// OpenClaw runs only one.
pub(super) fn has_other_gate(settings: &Value) -> bool {
    !settings["security"]["installPolicy"].is_null() && gate(settings).is_none()
}

pub(super) fn is_shut_out(settings: &Value) -> bool {
    settings["plugins"]["allow"]
        .as_array()
        .is_some_and(|names| !names.is_empty() && !names.contains(&json!(ID)))
}

pub(super) fn lists(list: &Value, item: &Value) -> bool {
    list.as_array().is_some_and(|items| items.contains(item))
}
