//! Assigns variables and expands them.

use super::expansion::{Fields, Quoting};
use super::lexer::{self, is_name_char};
use super::script::Anchor;
use super::variables::Value;
use super::word::Word;
use super::{Frame, Shell, Step};

/// The variable that holds `$1`, `$2` and so on.
pub(super) const POSITIONAL: &str = "@";

/// The name in `NAME=`, `NAME+=` or `NAME[0]=`, whether it adds to the old value, and the text after the `=`.
pub(super) fn split_assignment(word: &str) -> Option<(&str, bool, &str)> {
    let (name, rest) = word.split_at(word.find(|c| !is_name_char(c))?);
    name.chars().next().filter(|first| !first.is_ascii_digit())?;
    let after_index = if rest.starts_with('[') { rest.split_once(']')?.1 } else { rest };
    let value = after_index.strip_prefix('+').unwrap_or(after_index).strip_prefix('=')?;
    Some((name, !rest.starts_with('='), value))
}

impl Shell<'_, '_> {
    /// The name and new value, if `written` is an assignment.
    pub(super) fn assignment(
        &mut self,
        written: &str,
        anchor: &Anchor,
        frame: &Frame,
    ) -> Step<Option<(String, Value)>> {
        let Some((name, adds, text)) = split_assignment(written) else { return Ok(None) };
        let start = written.len() - text.len();
        // An index can hold a substitution.
        self.word(&written[name.len()..start], Quoting::Heredoc, &anchor.part(name.len()..start), frame)?;
        let anchor = anchor.part(start..written.len());
        let mut value = if adds { self.variables.get(name).cloned().unwrap_or_default() } else { Vec::new() };
        if let Some(items) = text.strip_prefix('(').and_then(|items| items.strip_suffix(')')) {
            for token in lexer::tokens(items).0.into_iter().filter(|token| token.syntax.is_none()) {
                value.extend(self.words(&items[token.span], &anchor.derived(), frame)?);
            }
        } else {
            let word = self.word(text, Quoting::Whole, &anchor, frame)?;
            match value.as_mut_slice() {
                [only] if written[name.len()..].starts_with('+') => only.push(&word),
                _ => value.push(word),
            }
        }
        Ok(Some((name.to_owned(), value)))
    }

    /// Expands what stands between `${` and `}`.
    pub(super) fn parameter(
        &mut self,
        text: &str,
        quoting: Quoting,
        anchor: &Anchor,
        frame: &Frame,
        fields: &mut Fields,
    ) -> Step<()> {
        let length = text.find(|c| !is_name_char(c)).unwrap_or(text.len()).max(text.ceil_char_boundary(1));
        let (name, rest) = text.split_at(length);
        let (index, operation) = match rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((index @ ("@" | "*"), operation)) => (index, operation),
            Some((index, operation)) if index.parse::<usize>().is_ok() => (index, operation),
            _ => ("0", rest),
        };
        let (value, index) = match (name, name.parse::<usize>()) {
            ("@" | "*", _) => (self.variables.get(POSITIONAL), None),
            (_, Ok(number @ 1..)) => (self.variables.get(POSITIONAL), Some(number - 1)),
            _ => (self.variables.get(name), index.parse().ok()),
        };
        let value: Option<Value> = match index {
            Some(index) => value.map(|value| value.get(index).into_iter().cloned().collect()),
            None => value.cloned(),
        };
        if value.is_none() {
            self.unknown_variables.push(name.to_owned());
        }
        let (operator, operand) = split_operation(operation);
        let (anchor, frame) = (anchor.part(text.len() - operand.len()..text.len()), frame.deeper()?);
        let is_set = value.as_ref().is_some_and(|value| value.iter().any(|word| !word.text.is_empty()));
        if (operator, is_set) == ("=", false) {
            let assigned = self.word(operand, Quoting::Whole, &anchor, &frame)?;
            self.add_value(&assigned, quoting, fields)?;
            self.variables.set_word(name, assigned);
            return Ok(());
        }
        if matches!((operator, is_set), ("-", false) | ("+", true)) {
            return self.scan(operand, quoting, &anchor, &frame, fields);
        }
        let operand = self.word(operand, Quoting::Whole, &anchor, &frame)?;
        let unknown = || Word::unknown(if name.chars().all(is_name_char) { name } else { "parameter" });
        for (number, word) in value.unwrap_or_else(|| vec![unknown()]).iter().enumerate() {
            if number > 0 {
                fields.close();
            }
            let changed = apply(operator, &operand.text, &word.text).map(|text| word.with_text(text));
            let word = changed.unwrap_or_else(|| Word { sources: word.sources.clone(), ..unknown() });
            self.add_value(&word, quoting, fields)?;
        }
        Ok(())
    }
}

fn split_operation(operation: &str) -> (&str, &str) {
    let defaulting = operation.strip_prefix(':').filter(|rest| rest.starts_with(['-', '=', '+', '?']));
    let operation = defaulting.unwrap_or(operation);
    let is_operator = operation.starts_with(['-', '=', '+', '?', '%', '#', ':']);
    if is_operator || operation.is_empty() {
        operation.split_at(is_operator.into())
    } else {
        ("other", operation)
    }
}

/// The result of the simple operations. That of any other is unknown.
fn apply<'v>(operator: &str, operand: &str, value: &'v str) -> Option<&'v str> {
    let is_plain = !operand.contains(['*', '?', '[', '$', '%', '#']);
    match operator {
        "" | "-" | "=" | "?" => Some(value),
        "%" if is_plain => Some(value.strip_suffix(operand).unwrap_or(value)),
        "#" if is_plain => Some(value.strip_prefix(operand).unwrap_or(value)),
        ":" if !value.contains("${") => {
            let (start, length) = operand.split_once(':').unwrap_or((operand, ""));
            let rest = value.get(start.parse().ok()?..)?;
            if length.is_empty() { Some(rest) } else { rest.get(..rest.len().min(length.parse().ok()?)) }
        }
        _ => None,
    }
}
