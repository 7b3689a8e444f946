//! The settings and variables that turn a coding agent's hooks off.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use ravelin_hosts::agents::Host;
use serde_json::{Value, json};

use crate::commands::setup::document::Document;
use crate::commands::setup::entries::Entry;
use crate::commands::setup::{disk, plugin};

/// The administrator's hooks are turned off only by the administrator's files, but for Gemini's.
pub(super) fn thrown(host: Host, entries: &[Entry], is_managed: bool) -> Result<Vec<String>> {
    if is_managed && host != Host::Gemini {
        let in_file = |path: PathBuf| {
            let thrown =
                switches(&parse(&path, host).unwrap_or_default(), entries, host.agent().off_variables);
            let thrown = thrown.into_iter().filter(|key| !key.to_lowercase().contains("managed"));
            thrown.map(move |key| format!("`{key}` in {} turns hooks off", path.display()))
        };
        return Ok(system_files(host).into_iter().flat_map(in_file).collect());
    }
    let mut problems = Vec::new();
    let set = host
        .agent()
        .off_variables
        .iter()
        .filter(|name| env::var(name).is_ok_and(|value| is_on(&value.into())));
    problems.extend(set.map(|name| format!("the variable {name} turns hooks off")));
    let own = own_files(host)?;
    for path in own.union(&project_files(host)?) {
        let Some(settings) = parse(path, host) else { continue };
        // A project cannot set these variables.
        let variables = if own.contains(path) { host.agent().off_variables } else { &[] };
        let thrown = switches(&settings, entries, variables).into_iter();
        problems.extend(thrown.map(|key| format!("`{key}` in {} turns hooks off", path.display())));
    }
    Ok(problems)
}

/// The user's settings, and the administrator's.
fn own_files(host: Host) -> Result<BTreeSet<PathBuf>> {
    Ok(host.switches()?.into_iter().chain([host.file(false)?]).chain(system_files(host)).collect())
}

fn system_files(host: Host) -> Vec<PathBuf> {
    let with_entries =
        |path: PathBuf| fs::read_dir(&path).into_iter().flatten().flatten().map(|it| it.path()).chain([path]);
    host.agent().system_switches.iter().map(PathBuf::from).flat_map(with_entries).collect()
}

/// The settings in the working directory, and in each folder up to its repository's top.
fn project_files(host: Host) -> Result<BTreeSet<PathBuf>> {
    let (agent, here) = (host.agent(), env::current_dir()?);
    let depth = here.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    let names = || agent.project_switches.iter().chain(&agent.project_file);
    Ok(here.ancestors().take(depth + 1).flat_map(|folder| names().map(|name| folder.join(name))).collect())
}

/// A host passes over a file that it cannot read.
fn parse(path: &Path, host: Host) -> Option<Value> {
    Some(Document::parse(path, &disk::read(path).ok()??, host).ok()?.value())
}

/// The keys of `settings` that turn Ravelin's hooks off.
fn switches(settings: &Value, entries: &[Entry], variables: &[&str]) -> Vec<String> {
    let at = |key: &str| key.split('.').fold(settings, |value, name| &value[name]);
    let is_disabled = |entry: &Entry| {
        let name = entry.handler.to_serde_value().and_then(|handler| handler.get("name").cloned());
        plugin::lists(at("hooksConfig.disabled"), &name.unwrap_or_else(|| json!(entry.command)))
    };
    let on = ["disableAllHooks", "allowManagedHooksOnly", "allow_managed_hooks_only"]
        .map(|key| (key, at(key) == true));
    let off =
        ["hooksConfig.enabled", "features.hooks", "features.codex_hooks"].map(|key| (key, at(key) == false));
    let lists = [
        ("hooksConfig.disabled", entries.iter().any(is_disabled)),
        // Copilot names each hook there by a key of its own making, so any entry may be Ravelin's.
        ("disabledHooks", at("disabledHooks").as_array().is_some_and(|keys| !keys.is_empty())),
    ];
    let keys = on
        .into_iter()
        .chain(off)
        .chain(lists)
        .filter(|(_, is_thrown)| *is_thrown)
        .map(|(key, _)| key.to_owned());
    let variables = variables.iter().map(|name| format!("env.{name}")).filter(|key| is_on(at(key)));
    keys.chain(variables).collect()
}

fn is_on(variable: &Value) -> bool {
    let text = variable.as_str().map_or_else(|| variable.to_string(), str::to_lowercase);
    ["1", "true", "yes", "on"].contains(&text.trim())
}
