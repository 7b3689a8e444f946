//! Reads a model's call, in the shape of any of the APIs.

use ravelin_engine::Body;
use serde_json::{Map, Value};

use super::json::kind;
use crate::raw;

pub(super) fn id(call: &Value) -> &str {
    call["call_id"].as_str().or(call["id"].as_str()).unwrap_or_default()
}

/// Whether an item of the Responses API is a call for the client to run. The provider's own have no `call_id`.
pub(super) fn is_for_client(item: &Value) -> bool {
    kind(item) == "function_call" || kind(item).ends_with("_call") && item["call_id"].is_string()
}

/// What to judge, which is one event unless the call holds several commands. `None` if it cannot be read.
pub(super) fn bodies(call: &Value) -> Option<Vec<Body>> {
    let inner = [&call["function"], &call["custom"]].into_iter().find(|it| it.is_object()).unwrap_or(call);
    let tool = match (inner["name"].as_str(), call["namespace"].as_str()) {
        (Some(name), Some(server)) if server.starts_with("mcp__") => {
            format!("{}__{name}", server.trim_end_matches('_'))
        }
        (Some(name), _) => name.to_owned(),
        // A tool that the API defines is named by its item, as in `shell_call`.
        (None, _) => kind(call).strip_suffix("_call").filter(|&tool| tool != "function")?.to_owned(),
    };
    let one = |key: &str, value: Value| Map::from_iter([(key.to_owned(), value)]);
    let given = ["arguments", "input", "action", "actions", "operation"].into_iter();
    let all = match given.map(|key| (key, &inner[key])).find(|(_, value)| !value.is_null()) {
        None => vec![Map::new()],
        Some(("arguments", Value::String(blank))) if blank.trim().is_empty() => vec![Map::new()],
        Some(("arguments", Value::String(json))) => {
            vec![serde_json::from_str(&raw::without_lone_surrogates(json)).ok()?]
        }
        Some(("action", action)) if let Some(commands) = action["commands"].as_array() => {
            commands.iter().map(|command| one("command", command.clone())).collect()
        }
        Some(("operation", operation)) if let Some(patch) = patch(operation) => {
            vec![one("input", patch.into())]
        }
        Some((_, Value::Object(args))) => vec![args.clone()],
        Some((key, other)) => vec![one(key, other.clone())],
    };
    Some(all.into_iter().map(|args| Body::ToolCall { tool: tool.clone(), args, cwd: None }).collect())
}

/// The operation of an `apply_patch_call`, as the free text that the same tool takes elsewhere.
fn patch(operation: &Value) -> Option<String> {
    let verb = match kind(operation) {
        "create_file" => "Add",
        "delete_file" => "Delete",
        _ => "Update",
    };
    let (path, diff) = (operation["path"].as_str()?, operation["diff"].as_str().unwrap_or_default());
    Some(format!("*** Begin Patch\n*** {verb} File: {path}\n{diff}\n*** End Patch"))
}
