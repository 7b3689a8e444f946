//! Where a quoted string, an expansion or a substitution ends.

use super::lexer;
use crate::limits;
use crate::policy::item::Unclear;

/// Longer text between `((` and `))` is taken for two subshells, which hides nothing.
const LONGEST_ARITHMETIC: usize = 4096;

/// The end of the construct that starts at `at`, if one does.
pub(super) fn skip(text: &str, at: usize, in_quotes: bool, depth: usize) -> Result<Option<usize>, Unclear> {
    if depth > limits::NESTING {
        return Err(Unclear::Limit);
    }
    let end = match &text.as_bytes()[at..] {
        [b'\\', ..] => Ok(text.ceil_char_boundary(at + 2)),
        [b'`', ..] => unescaped(text, at + 1, b'`'),
        [b'$', b'(', b'(', ..] if let Some(end) = arithmetic(text, at + 1) => Ok(end),
        [b'$', b'(', ..] => lexer::end_of_substitution(text, at + 2, depth + 1),
        [b'$', b'{', ..] => closing(text, at + 2, None, b'}', depth + 1),
        [b'$', b'[', ..] => closing(text, at + 2, Some(b'['), b']', depth + 1),
        [b'$', b'$', ..] => Ok(at + 2),
        _ if in_quotes => return Ok(None),
        [b'<' | b'>', b'(', ..] => lexer::end_of_substitution(text, at + 2, depth + 1),
        [b'\'', rest @ ..] => {
            memchr::memchr(b'\'', rest).map(|length| at + length + 2).ok_or(Unclear::Syntax)
        }
        [b'$', b'\'', ..] => unescaped(text, at + 2, b'\''),
        [b'"', ..] => closing(text, at + 1, None, b'"', depth + 1),
        _ => return Ok(None),
    };
    end.map(Some)
}

/// The offset after the `close` that ends a construct whose inside starts at `at`.
pub(super) fn closing(
    text: &str,
    mut at: usize,
    open: Option<u8>,
    close: u8,
    depth: usize,
) -> Result<usize, Unclear> {
    let mut inner = 0usize;
    loop {
        match *text.as_bytes().get(at).ok_or(Unclear::Syntax)? {
            byte if byte == close && inner == 0 => return Ok(at + 1),
            byte if byte == close => inner -= 1,
            byte if Some(byte) == open => inner += 1,
            _ => {}
        }
        at = skip(text, at, close == b'"', depth)?.unwrap_or(at + 1);
    }
}

fn unescaped(text: &str, mut at: usize, close: u8) -> Result<usize, Unclear> {
    loop {
        match *text.as_bytes().get(at).ok_or(Unclear::Syntax)? {
            byte if byte == close => return Ok(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// The end of the `((` at `at`, unless it opens two subshells. It does not recurse, so a wrong guess costs little.
pub(super) fn arithmetic(text: &str, at: usize) -> Option<usize> {
    let mut bytes = (at + 2..).zip(text.as_bytes().get(at + 2..)?).take(LONGEST_ARITHMETIC);
    let (mut inner, mut quote) = (0usize, None);
    while let Some((offset, &byte)) = bytes.next() {
        match (byte, quote) {
            (b'\\', None | Some(b'"')) => drop(bytes.next()),
            (b'"' | b'\'', None) => quote = Some(byte),
            (_, Some(_)) => quote = quote.filter(|&open| open != byte),
            (b'(', _) => inner += 1,
            (b')', _) if inner > 0 => inner -= 1,
            (b')', _) => return (bytes.next()?.1 == &b')').then_some(offset + 2),
            _ => {}
        }
    }
    None
}

/// Undoes the backslash escapes of `$'...'`, `printf` and `echo -e`.
pub(super) fn unescape(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, after)) = text.split_once('\\') {
        plain.push_str(before);
        let number = |skipped: usize, radix: u32, most: usize| {
            let digits =
                after[skipped..].bytes().take(most).take_while(|&byte| char::from(byte).is_digit(radix));
            let length = skipped + digits.count();
            Some((char::from_u32(u32::from_str_radix(&after[skipped..length], radix).ok()?)?, length))
        };
        let escaped = after.chars().next().and_then(|first| match first {
            'x' => number(1, 16, 2),
            'u' => number(1, 16, 4),
            'U' => number(1, 16, 8),
            '0'..='7' => number(0, 8, if first == '0' { 4 } else { 3 }),
            'n' => Some(('\n', 1)),
            't' => Some(('\t', 1)),
            'r' => Some(('\r', 1)),
            '\\' | '\'' | '"' => Some((first, 1)),
            _ => None,
        });
        let (c, length) = escaped.unwrap_or(('\\', 0));
        plain.push(c);
        text = &after[length..];
    }
    plain + text
}

#[cfg(test)]
mod tests {
    use super::{Unclear, skip};

    #[test]
    fn a_closing_mark_inside_another_construct_ends_nothing() {
        for construct in [
            r#""a $(echo ")") b""#,
            r"'a\'",
            r"$'a\'b'",
            "${a:-'}'}",
            "$(case a in a) echo;; esac)",
            "$(echo a # )\n)",
            "$((1 + (2)))",
        ] {
            let end = skip(&format!("{construct} rest"), 0, false, 0);
            assert!(matches!(end, Ok(Some(end)) if end == construct.len()), "{construct}");
        }
    }

    #[test]
    fn what_never_ends_or_nests_too_deep_is_unclear() {
        assert!(matches!(skip("\"a", 0, false, 0), Err(Unclear::Syntax)));
        assert!(matches!(skip(&"${a:-".repeat(100), 0, false, 0), Err(Unclear::Limit)));
    }
}
