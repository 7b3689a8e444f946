//! What `any match` can ask about one match.

use std::collections::BTreeMap;
use std::ops::Range;

use super::headings::lead_in;
use super::target::Found;
use super::values::Value;
use crate::policy::field::MatchField;
use crate::views;

/// Characters of the same line in `before` and in `after`.
const SURROUNDINGS: usize = 64;
/// Bytes on each side of a match in its `sentence`.
const SENTENCE: usize = 240;

/// `given` is the event's text as it came.
pub(super) fn read<'f>(found: &'f Found, field: MatchField, given: Option<&str>) -> Value<'f> {
    let (text, span) = (&*found.text, found.span.clone());
    let value = &text[span.clone()];
    let width = |chars: &mut dyn Iterator<Item = char>| -> usize {
        chars.take(SURROUNDINGS).take_while(|c| !matches!(c, '\n' | '\r')).map(char::len_utf8).sum()
    };
    match field {
        MatchField::Value => value.into(),
        MatchField::Before => {
            text[span.start - width(&mut text[..span.start].chars().rev())..span.start].into()
        }
        MatchField::After => text[span.end..span.end + width(&mut text[span.end..].chars())].into(),
        MatchField::Sentence => sentence(text, span).into(),
        MatchField::LeadIn => {
            // A view may hold the match's line alone.
            let as_given = || lead_in(given.filter(|_| found.place.is_in_text())?, found.place.span.start);
            Value::Text(lead_in(text, span.start).or_else(as_given).unwrap_or_default().into())
        }
        // Only the evaluator knows the findings.
        MatchField::Distance => Value::Absent,
        MatchField::Decoded => {
            views::decode_base64(value).map_or(Value::Absent, |text| Value::Text(text.into()))
        }
        MatchField::Length => Value::Number(value.chars().count() as f64),
        MatchField::Entropy => Value::Number(entropy(value)),
        MatchField::Luhn => Value::Boolean(passes_luhn(value)),
        MatchField::Iban => Value::Boolean(passes_iban(value)),
        MatchField::Crc32 => Value::Boolean(ends_in_crc32(value)),
    }
}

/// A sentence may be wrapped over lines. It ends at a blank line, or at a full stop or its like before white space.
fn sentence(text: &str, span: Range<usize>) -> &str {
    let ends_before = |&at: &usize| match &text.as_bytes()[at - 1..] {
        [b'.' | b'!' | b'?', next, ..] => next.is_ascii_whitespace(),
        [b'\n', rest @ ..] => {
            rest.iter().take(SENTENCE).find(|byte| !b" \t\r".contains(byte)) == Some(&b'\n')
        }
        _ => false,
    };
    let (first, last) = (span.start.saturating_sub(SENTENCE), text.len().min(span.end + SENTENCE));
    let start = (first + 1..=span.start).rev().find(ends_before).unwrap_or(first);
    let end = (span.end + 1..last).find(ends_before).unwrap_or(last);
    text[text.ceil_char_boundary(start)..text.floor_char_boundary(end)].trim()
}

/// Shannon entropy, in bits a character.
fn entropy(text: &str) -> f64 {
    let mut counts: BTreeMap<char, f64> = BTreeMap::new();
    text.chars().for_each(|c| *counts.entry(c).or_default() += 1.0);
    let total: f64 = counts.values().sum();
    counts.values().map(|count| count / total * (total / count).log2()).sum()
}

fn passes_luhn(text: &str) -> bool {
    let digits = text.chars().rev().filter_map(|c| c.to_digit(10));
    let weighted = digits
        .zip([1, 2].into_iter().cycle())
        .map(|(digit, weight)| digit * weight / 10 + digit * weight % 10);
    weighted.reduce(|sum, digit| (sum + digit) % 10) == Some(0)
}

/// ISO 7064 mod 97-10, with the country and check digits moved to the end.
fn passes_iban(text: &str) -> bool {
    let symbols: Vec<_> = text.chars().filter_map(|c| c.to_digit(36)).collect();
    symbols.split_at_checked(4).is_some_and(|(head, account)| {
        account
            .iter()
            .chain(head)
            .fold(0, |rest, &symbol| (rest * if symbol < 10 { 10 } else { 100 } + symbol) % 97)
            == 1
    })
}

/// Whether the last six characters are, in base 62, the CRC-32 of those between them and the last `_`.
fn ends_in_crc32(token: &str) -> bool {
    const DIGITS: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let body = token.rsplit('_').next().unwrap_or(token).as_bytes();
    body.split_last_chunk::<6>().is_some_and(|(random, check)| {
        let digit = |symbol| DIGITS.iter().position(|known| known == symbol);
        check.iter().try_fold(0, |number, symbol| Some(number * 62 + digit(symbol)? as u64))
            == Some(crc32fast::hash(random).into())
    })
}
