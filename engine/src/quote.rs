//! Writes text for a shell to read.

/// One word that a shell reads as exactly `text`.
pub(crate) fn single_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
