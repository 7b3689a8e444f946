//! Tells the strings in a tool's result that only give it shape from those that can say something to a model.

const LONGEST_WORD: usize = 32;

/// Such as a field's name, or a type.
pub(crate) fn is_word(text: &str) -> bool {
    text.len() <= LONGEST_WORD
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-/".contains(&byte))
}

pub(crate) fn is_base64(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}
