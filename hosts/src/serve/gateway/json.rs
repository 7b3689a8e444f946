//! Changes a provider's JSON, whatever shape it turns out to have.

use serde_json::Value;

/// Does nothing unless `object` is one.
pub(super) fn set(object: &mut Value, key: &str, value: impl Into<Value>) {
    if let Some(object) = object.as_object_mut() {
        object.insert(key.to_owned(), value.into());
    }
}

/// Removes a member. One that is `null` counts as absent, and stays.
pub(super) fn take(object: &mut Value, key: &str) -> Option<Value> {
    object.as_object_mut().filter(|object| object.get(key).is_some_and(|value| !value.is_null()))?.remove(key)
}

/// The items of a member that is an array.
pub(super) fn items<'v>(object: &'v mut Value, key: &str) -> impl Iterator<Item = &'v mut Value> + use<'v> {
    object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

/// A member that is a string.
pub(super) fn string<'v>(object: &'v mut Value, key: &str) -> Option<&'v mut String> {
    if let Value::String(text) = object.get_mut(key)? { Some(text) } else { None }
}

/// The `type` of an event, an item or a block.
pub(super) fn kind(object: &Value) -> &str {
    object["type"].as_str().unwrap_or_default()
}
