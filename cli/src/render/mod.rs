//! Output for people. Whatever came from a user is masked and escaped on its way here.

#[cfg(feature = "authoring")]
pub(crate) mod changes;
pub(crate) mod code_scanning;
mod diagnostics;
mod excerpt;
pub(crate) mod explanation;
#[cfg(feature = "authoring")]
pub(crate) mod markdown;
pub(crate) mod scans;
#[cfg(feature = "authoring")]
pub(crate) mod traffic;
pub(crate) mod verdict;

pub(crate) use ravelin_hosts::escape;
pub(crate) use ravelin_hosts::render::json_line;
use ravelin_runtime::Mask;
use serde::Serialize;
use serde_json::Value;

pub(crate) use self::diagnostics::Diagnostics;

/// `value` as JSON, with the secrets in its strings masked.
pub(crate) fn masked(value: &impl Serialize, mask: Mask) -> serde_json::Result<Value> {
    fn walk(value: &mut Value, mask: Mask) {
        match value {
            Value::String(text) => *text = mask.apply(text),
            Value::Array(items) => items.iter_mut().for_each(|item| walk(item, mask)),
            Value::Object(members) => members.values_mut().for_each(|member| walk(member, mask)),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(value)?;
    walk(&mut value, mask);
    Ok(value)
}

/// "1 error", "2 errors".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ies"),
        None => format!("{count} {noun}{}", if noun.ends_with("ch") { "es" } else { "s" }),
    }
}
