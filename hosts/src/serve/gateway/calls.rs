//! Reads a model's call, in the shape of any of the APIs.

use ravelin_engine::Body;
use serde_json::{Map, Value, json};

use super::json::kind;
use crate::raw;

const APPROVAL: &str = "mcp_approval_request";
/// One black pixel.
const BLANK_SCREEN: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

pub(super) fn id(call: &Value) -> &str {
    call["call_id"].as_str().or(call["id"].as_str()).unwrap_or_default()
}

/// Whether an item of the Responses API is a call that the client is to run, or to approve.
pub(super) fn is_for_client(item: &Value) -> bool {
    let is_hosted = item["execution"] == "server" || kind(&item["environment"]).starts_with("container");
    match kind(item) {
        "function_call" | APPROVAL => true,
        "clock_call" => false,
        kind => kind.ends_with("_call") && item["call_id"].is_string() && !is_hosted,
    }
}

/// The item that tells the provider that a call was stopped.
pub(super) fn refusal(call: &Value, denial: &str) -> Value {
    let (kind, id) = (kind(call), id(call));
    let mut item = json!({"type": format!("{kind}_output"), "call_id": id, "output": denial});
    match kind {
        APPROVAL => {
            return json!({"type": "mcp_approval_response", "approval_request_id": id, "approve": false, "reason": denial});
        }
        "tool_search_call" => {
            return json!({"type": "tool_search_output", "call_id": id, "execution": "client", "tools": []});
        }
        "shell_call" => {
            item["output"] =
                json!([{"stdout": "", "stderr": denial, "outcome": {"type": "exit", "exit_code": 1}}])
        }
        "computer_call" => item["output"] = json!({"type": "computer_screenshot", "image_url": BLANK_SCREEN}),
        "local_shell_call" => item["id"] = id.into(),
        "apply_patch_call" => item["status"] = "failed".into(),
        _ => {}
    }
    item
}

/// What to judge, which is one event unless the call holds several commands. `None` if it cannot be read.
pub(super) fn bodies(call: &Value) -> Option<Vec<Body>> {
    let inner = [&call["function"], &call["custom"]].into_iter().find(|it| it.is_object()).unwrap_or(call);
    let tool = match (inner["name"].as_str(), call["namespace"].as_str()) {
        (Some(name), Some(server)) if server.starts_with("mcp__") => {
            format!("{}__{name}", server.trim_end_matches('_'))
        }
        (Some(name), _) if let Some(server) = call["server_label"].as_str() => {
            format!("mcp__{server}__{name}")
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
