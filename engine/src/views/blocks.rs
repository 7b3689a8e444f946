//! Blocks of base64 or hex that decode to text.

use std::ops::Range;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::utf16;
use super::view::View;

/// Shorter runs are mostly ordinary words.
const SHORTEST_BLOCK: usize = 16;
/// Random bytes often hold a few characters of text in a row, and rarely this many.
const SHORTEST_TEXT: usize = 8;
const CERTAIN_TEXT: usize = 32;
/// Mail and PEM wrap base64 at 76 and 64 columns, and `xxd -p` wraps hex at 60.
const SHORTEST_WRAPPED_LINE: usize = 60;

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

pub(super) fn payloads(view: &View) -> impl Iterator<Item = View> {
    let bytes = view.text.as_bytes();
    let blocks = runs(bytes, is_base64, base64_end).chain(runs(bytes, is_in_hex_list, hex_list_end));
    blocks.filter(|block| view.reveals(block.clone())).flat_map(move |block| {
        let texts = decode(&bytes[block.clone()]);
        texts.into_iter().map(move |text| view.unpacked(block.clone(), &text))
    })
}

/// The long runs of `member` bytes. It probes one byte in each [`SHORTEST_BLOCK`] where it can.
fn runs(
    bytes: &[u8],
    member: impl Fn(u8) -> bool,
    end_of: impl Fn(&[u8], usize) -> usize,
) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        while let Some(outsider) =
            bytes.get(start..start + SHORTEST_BLOCK)?.iter().rposition(|&byte| !member(byte))
        {
            start += outsider + 1;
        }
        let run = start..end_of(bytes, start);
        start = run.end;
        Some(run)
    })
}

fn end_of_run(bytes: &[u8], start: usize, member: impl Fn(u8) -> bool) -> usize {
    start + bytes[start..].iter().take_while(|&&byte| member(byte)).count()
}

fn base64_end(bytes: &[u8], mut line: usize) -> usize {
    loop {
        let end = end_of_run(bytes, line, is_base64);
        let rest = &bytes[end..];
        match rest.strip_prefix(b"\r\n").or(rest.strip_prefix(b"\n")) {
            Some(next @ [first, ..])
                if is_base64(*first)
                    && end - line >= SHORTEST_WRAPPED_LINE
                    && (end - line).is_multiple_of(4) =>
            {
                line = bytes.len() - next.len();
            }
            _ => return end_of_run(bytes, end, |byte| byte == b'='),
        }
    }
}

/// Where the block starts that more text could add to, or else the length of `text`, which ends with a whole word.
pub(super) fn unfinished(text: &str) -> usize {
    let run_start = |text: &str, member: fn(u8) -> bool| {
        text.len() - text.bytes().rev().take_while(|&byte| member(byte)).count()
    };
    let mut wrapped = text.len();
    while let Some(line) = text[..wrapped].strip_suffix("\r\n").or(text[..wrapped].strip_suffix(['\n', '\r']))
        && line.len() - run_start(line, is_base64) >= SHORTEST_WRAPPED_LINE
    {
        wrapped = run_start(line, is_base64);
    }
    wrapped.min(run_start(text, is_in_hex_list))
}

/// Hex with something between its bytes, as in `68 69` or `0x68, 0x69`.
fn is_in_hex_list(byte: u8) -> bool {
    byte.is_ascii_hexdigit() || matches!(byte, b' ' | b':' | b',' | b'x')
}

fn hex_list_end(bytes: &[u8], start: usize) -> usize {
    end_of_run(bytes, start, is_in_hex_list)
}

fn decode(block: &[u8]) -> Vec<String> {
    let is_separator = |byte: &u8| b" :,x".contains(byte);
    if block.iter().any(|byte| b" :,".contains(byte)) {
        let pairs = block.split(is_separator).filter(|pair| pair.len() == 2);
        return texts(&pairs.filter_map(hex_byte).collect::<Vec<_>>());
    }
    let symbols = symbols(block);
    let digits = symbols.strip_prefix(b"0x").unwrap_or(&symbols);
    if let Some(bytes) = digits.chunks_exact(2).map(hex_byte).collect::<Option<Vec<_>>>() {
        return texts(&bytes);
    }
    // A block may start in the middle of the run, after a path or a prefix.
    (0..4).filter_map(|skipped| base64(symbols.get(skipped..)?)).flat_map(|bytes| texts(&bytes)).collect()
}

fn hex_byte(pair: &[u8]) -> Option<u8> {
    pair.iter().try_fold(0, |byte, &digit| Some(byte << 4 | char::from(digit).to_digit(16)? as u8))
}

/// The block in the standard alphabet, without line breaks or padding.
fn symbols(block: &[u8]) -> Vec<u8> {
    let standard = |byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        _ => byte,
    };
    block.iter().copied().filter(|&byte| is_base64(byte)).map(standard).collect()
}

fn base64(symbols: &[u8]) -> Option<Vec<u8>> {
    // One symbol on its own holds less than a byte.
    LENIENT.decode(&symbols[..symbols.len() - usize::from(symbols.len() % 4 == 1)]).ok()
}

/// The stretches of `bytes` that are too long to be text by chance.
fn texts(bytes: &[u8]) -> Vec<String> {
    let shortest = (bytes.len() * 2 / 3).clamp(SHORTEST_TEXT, CERTAIN_TEXT);
    let stretches = bytes.utf8_chunks().map(|chunk| chunk.valid());
    let mut texts: Vec<_> =
        stretches.filter(|text| text.len() >= shortest && is_readable(text)).map(str::to_owned).collect();
    if texts.first().is_none_or(|text| text.len() < bytes.len()) {
        texts.extend(utf16::texts(bytes));
    }
    texts
}

fn is_readable(text: &str) -> bool {
    10 * text.bytes().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count()
        <= text.len()
}

/// The whole of `value`, if it is base64 for a text.
pub(crate) fn decode_base64(value: &str) -> Option<String> {
    let is_block = value.trim_end_matches('=').bytes().all(is_base64);
    let bytes = base64(&symbols(value.as_bytes())).filter(|_| is_block)?;
    let utf8 = str::from_utf8(&bytes).ok().filter(|text| is_readable(text));
    // Other characters than ASCII turn up in the UTF-16 reading of a hash too often to call it text.
    let is_all_ascii = |text: &String| text.is_ascii() && 2 * text.len() + 2 >= bytes.len();
    utf8.map(str::to_owned).or_else(|| {
        let text = utf16::texts(&bytes).pop()?;
        Some(text.trim_start_matches('\u{feff}').to_owned()).filter(is_all_ascii)
    })
}
