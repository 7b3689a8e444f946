//! What a judge is shown of an event.

use ravelin_engine::{Body, Event, Json};
use serde_json::{Value, json};

use super::NoVerdict;
use crate::Mask;

/// Enough for a long document, and as many as one question can have under way together.
pub(super) const MOST_PARTS: usize = super::AT_ONCE;
/// Each part repeats this fraction of the one before, so that no passage is seen only in halves.
const OVERLAP: usize = 16;

/// The event's text with its secrets masked, in parts of about `max_bytes`. Nothing is left out.
pub(super) fn parts(event: &Event, mask: Mask, max_bytes: usize) -> Result<Vec<String>, NoVerdict> {
    let (text, mut start, mut parts) = (masked(event, mask, max_bytes)?, 0_usize, Vec::new());
    while parts.len() < MOST_PARTS {
        let end = text.floor_char_boundary(start.saturating_add(max_bytes));
        parts.push(text[start..end].to_owned());
        if end == text.len() {
            return Ok(parts);
        }
        start = text.floor_char_boundary(end.saturating_sub(max_bytes / OVERLAP));
    }
    Err(NoVerdict::TooLong(max_bytes))
}

fn masked(event: &Event, mask: Mask, max_bytes: usize) -> Result<String, NoVerdict> {
    let most = max_bytes.saturating_mul(MOST_PARTS);
    let fits = |text: &str| if text.len() > most { Err(NoVerdict::TooLong(max_bytes)) } else { Ok(()) };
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
