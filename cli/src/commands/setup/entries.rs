//! Ravelin's entries among a coding agent's hooks.

use anyhow::Result;
use jsonc_parser::cst::CstObject;
use ravelin_hosts::agents::Host;
use serde_json::{Value, json};

use super::document::{self, Document};
use super::invocation::{Invocation, OR_DENY};
use super::windows;

/// Longer than the hook's own deadline, since most hosts let a call through when they tire of waiting.
pub(super) const TIMEOUT_SECONDS: u64 = 15;

pub(super) struct Entry {
    pub event: &'static str,
    pub command: String,
    pub invocation: Invocation,
    /// Its group's place in the event's list, and its own place in the group.
    pub position: (usize, usize),
    /// Whether a matcher keeps it from some tools.
    pub is_narrowed: bool,
    pub handler: CstObject,
    group: CstObject,
}

pub(super) fn find(settings: &Document, host: Host) -> Vec<Entry> {
    let mut entries = Vec::new();
    for event in host.events() {
        let groups = settings.find(&["hooks", event]).and_then(|member| member.array_value());
        for (outer, group) in groups.iter().flat_map(|groups| groups.elements()).enumerate() {
            let Some(object) = group.as_object() else { continue };
            let handlers = object.array_value("hooks").map_or_else(|| vec![group], |list| list.elements());
            entries.extend(handlers.iter().enumerate().filter_map(|(inner, handler)| {
                let command = windows::posix_command(&handler.to_serde_value()?, host.agent())?;
                let matcher = object.get("matcher").and_then(|matcher| matcher.to_serde_value());
                Some(Entry {
                    event,
                    invocation: Invocation::parse(&command, &["hook", &host.to_string()])?,
                    command,
                    position: (outer, inner),
                    is_narrowed: matcher
                        .is_some_and(|matcher| !matches!(matcher.as_str(), Some("" | "*" | ".*"))),
                    handler: handler.as_object()?,
                    group: object.clone(),
                })
            }));
        }
    }
    entries
}

/// Leaves one entry for each of `events`, and none for the others.
pub(super) fn install(
    settings: &Document,
    host: Host,
    events: &[&str],
    invocation: &Invocation,
) -> Result<()> {
    if !host.agent().has_groups && settings.root.get("version").is_none() {
        document::set(&settings.root, "version", &json!(1))?;
    }
    let (hooks, mut old) = (settings.object(&["hooks"])?, find(settings, host));
    for event in events {
        let (list, handler) = (document::list(&hooks, event)?, handler(host, event, events, invocation));
        // An entry stays where it is, since Codex keeps its trust in hooks by their places.
        match old.iter().position(|entry| entry.event == *event && !entry.is_narrowed) {
            Some(index) => {
                let kept = old.remove(index).handler;
                if kept.to_serde_value().as_ref() != Some(&handler) {
                    kept.replace_with(document::input(&handler));
                }
            }
            None if host.agent().has_groups => {
                drop(list.append(document::input(&json!({"hooks": [handler]}))))
            }
            None => drop(list.append(document::input(&handler))),
        }
    }
    remove_entries(settings, host, old);
    Ok(())
}

pub(super) fn remove(settings: &Document, host: Host) {
    remove_entries(settings, host, find(settings, host));
}

fn remove_entries(settings: &Document, host: Host, entries: Vec<Entry>) {
    for Entry { event, handler, group, .. } in entries {
        handler.remove();
        if group.array_value("hooks").is_some_and(|rest| document::is_bare(&rest.into())) {
            group.remove();
        }
        settings.prune(&["hooks", event]);
        // A file with a version must have hooks, if none.
        if !host.agent().has_groups {
            settings.root.object_value_or_create("hooks");
        }
    }
}

fn handler(host: Host, event: &str, events: &[&str], invocation: &Invocation) -> Value {
    let mut invocation = invocation.clone();
    // Copilot's payload does not name its event.
    invocation.options.extend((host == Host::Copilot).then(|| ("event".to_owned(), Some(event.to_owned()))));
    let is_paired = match event {
        "preToolUse" => {
            ["beforeShellExecution", "beforeMCPExecution"].iter().all(|twin| events.contains(twin))
        }
        "beforeReadFile" => events.contains(&"preToolUse"),
        _ => false,
    };
    invocation.options.extend(is_paired.then(|| ("paired".to_owned(), None)));
    let mut handler = (host.agent().handler)(TIMEOUT_SECONDS);
    let subcommand = ["hook", &host.to_string()];
    handler[host.agent().command_key] = (invocation.command(&subcommand) + OR_DENY).into();
    windows::add(
        &mut handler,
        host.agent(),
        &invocation.program,
        &invocation.arguments(&subcommand),
        cfg!(windows),
    );
    handler
}
