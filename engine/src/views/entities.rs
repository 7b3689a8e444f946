//! HTML character references.

use super::view::Rewriter;

/// `&CounterClockwiseContourIntegral;`, without its marks.
const LONGEST_NAME: usize = 31;

pub(crate) fn decode(rewriter: &mut Rewriter) {
    let text = rewriter.source;
    for start in memchr::memchr_iter(b'&', text.as_bytes()) {
        let (mut end, mut decoded) = (start + 1, "&".to_owned());
        // Text that was escaped again and again, as in `&amp;amp;lt;`, counts as one encoding.
        while decoded == "&"
            && let Some((length, next)) = reference(&text[end..])
        {
            (end, decoded) = (end + length, next);
        }
        if end > start + 1 {
            rewriter.replace(start..end, &decoded);
        }
    }
}

/// The length and meaning of the reference that `text` starts with, after its `&`.
fn reference(text: &str) -> Option<(usize, String)> {
    let Some(number) = text.strip_prefix('#') else {
        let length = text.bytes().take(LONGEST_NAME + 1).position(|byte| !byte.is_ascii_alphanumeric())?;
        let written = format!("&{}", text.get(..=length).filter(|name| name.ends_with(';'))?);
        let decoded = html_escape::decode_html_entities(&written);
        return (decoded != written).then(|| (length + 1, decoded.into_owned()));
    };
    // Browsers take any number of leading zeros, and do not insist on the semicolon.
    let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |digits| (digits, 16));
    let rest = digits.trim_start_matches(|c: char| c.is_digit(radix));
    let code = u32::from_str_radix(&digits[..digits.len() - rest.len()], radix).ok()?;
    Some((text.len() - rest.strip_prefix(';').unwrap_or(rest).len(), char::from_u32(code)?.into()))
}
