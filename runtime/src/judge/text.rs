//! What a judge is shown of an event.

use ravelin_engine::{Body, Event, Json};
use serde_json::{Value, json};

use super::NoVerdict;
use crate::Mask;

/// All of the event's text with its secrets masked, or why not: a part would pass for the whole.
pub(super) fn masked(event: &Event, mask: Mask, max_bytes: usize) -> Result<String, NoVerdict> {
    let fits = |text: &str| if text.len() > max_bytes { Err(NoVerdict::TooLong(max_bytes)) } else { Ok(()) };
    let text = match &event.body {
        Body::ToolCall { tool, args, .. } => {
            let mut call = json!({"tool": tool, "args": args});
            fits(&call.to_string())?;
            // Quoting hides some secrets, and only an argument's name gives others away, so both forms are searched.
            mask_strings(&mut call, mask)?;
            return hide(&call.to_string(), mask);
        }
        // A key gives some secrets away, so the JSON is masked before its strings are taken out.
        _ if let Some(result) = event.result() => {
            fits(result.text())?;
            let masked = Json::parse(hide(result.as_str(), mask)?).or(Err(NoVerdict::Unmasked))?;
            return hide(masked.text(), mask);
        }
        Body::ModelCall { prompt, .. } => prompt.as_deref(),
        _ => event.text(),
    };
    let text = text.unwrap_or_default();
    fits(text).and_then(|()| hide(text, mask))
}

fn mask_strings(value: &mut Value, mask: Mask) -> Result<(), NoVerdict> {
    match value {
        Value::String(text) => hide(text, mask).map(|hidden| *text = hidden),
        Value::Array(items) => items.iter_mut().try_for_each(|item| mask_strings(item, mask)),
        Value::Object(object) => object.values_mut().try_for_each(|item| mask_strings(item, mask)),
        _ => Ok(()),
    }
}

fn hide(text: &str, mask: Mask) -> Result<String, NoVerdict> {
    Ok(ravelin_engine::redact(text, mask.search(text).map_err(|_| NoVerdict::Unmasked)?))
}
