//! Finds the ids in a line that is not handed on, so that nobody waits for an answer.
//!
//! Such a line may be too long to hold, or no JSON at all: Python writes `NaN` as it is. So no JSON parser can be used.

use std::io::BufRead;

use ravelin_engine::limits::NAME_BYTES;
use serde_json::Value;

/// The most messages of one batch that are answered.
const MOST: usize = 1024;

/// What can be told of one message.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Envelope {
    /// As JSON.
    pub id: Option<String>,
    pub has_method: bool,
}

/// One for each message of a batch, and none for a line that does not start as JSON does.
pub(super) fn read(line: impl BufRead) -> Vec<Envelope> {
    let mut bytes = line.bytes().map_while(Result::ok).skip_while(u8::is_ascii_whitespace).peekable();
    let level = match bytes.peek() {
        Some(b'{') => 1,
        Some(b'[') => 2,
        _ => return Vec::new(),
    };
    let (mut envelopes, mut envelope) = (Vec::new(), Envelope::default());
    let (mut key, mut token) = (Vec::new(), Vec::new());
    let (mut depth, mut is_quoted, mut is_escaped) = (0_usize, false, false);
    // The comma ends the last member of a line that was cut short.
    for byte in bytes.chain([b',']) {
        match byte {
            _ if is_quoted || byte == b'"' => {
                (is_quoted, is_escaped) =
                    (is_quoted != (byte == b'"' && !is_escaped), byte == b'\\' && !is_escaped);
                token.extend((depth == level && token.len() < NAME_BYTES).then_some(byte));
            }
            b'{' | b'[' => depth += 1,
            b':' if depth == level => key = std::mem::take(&mut token),
            b',' | b'}' if depth == level => {
                envelope.note(&std::mem::take(&mut key), &std::mem::take(&mut token));
                if byte == b'}' {
                    envelopes.push(std::mem::take(&mut envelope));
                    depth -= 1;
                }
            }
            b'}' | b']' => depth -= 1,
            _ => token.extend((depth == level && token.len() < NAME_BYTES).then_some(byte)),
        }
        if depth == 0 || envelopes.len() == MOST {
            return envelopes;
        }
    }
    envelopes.extend(envelope.id.is_some().then_some(envelope));
    envelopes
}

impl Envelope {
    fn note(&mut self, key: &[u8], value: &[u8]) {
        match (key.trim_ascii(), serde_json::from_slice(value)) {
            (br#""method""#, _) => self.has_method = true,
            (br#""id""#, Ok(Value::String(_) | Value::Number(_))) => {
                self.id = String::from_utf8(value.trim_ascii().to_vec()).ok();
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    fn read(line: &str) -> Vec<(String, bool)> {
        super::read(line.as_bytes())
            .into_iter()
            .map(|it| (it.id.unwrap_or_default(), it.has_method))
            .collect()
    }

    #[test]
    fn an_id_is_found_around_what_is_not_json() {
        let line = r#"{"result": {"id": 1, "x": [NaN, "}\\", "\"{"]}, "id": 18446744073709551617}"#;
        assert_eq!(read(line), [("18446744073709551617".to_owned(), false)]);
        assert_eq!(read(r#"{"id": "a,b", "result": {"cut"#), [(r#""a,b""#.to_owned(), false)]);
    }

    #[test]
    fn each_message_of_a_batch_is_found() {
        let line = r#"[{"id": 1, "method": "a"}, {"id": {"id": 3}}, {"id": 2}]"#;
        assert_eq!(read(line), [("1".to_owned(), true), (String::new(), false), ("2".to_owned(), false)]);
    }

    #[test]
    fn a_log_line_that_quotes_a_message_is_none() {
        assert_eq!(read(r#"sent {"id": 1}"#), []);
        assert_eq!(read(r#"[info] {"id": 1}"#), []);
    }
}
