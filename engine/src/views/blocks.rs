//! Blocks of base64 or hex that decode to text.

use std::ops::Range;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::view::View;
use super::{utf8, utf16};
use crate::bits::{self, is_digit, is_letter};

/// Shorter runs are mostly ordinary words.
const SHORTEST_BLOCK: usize = 16;
/// Mail and PEM wrap base64 at 76 and 64 columns, and `xxd -p` wraps hex at 60.
const SHORTEST_WRAPPED_LINE: usize = 60;

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[inline(always)]
fn is_base64(byte: u8) -> bool {
    is_letter(byte) | is_digit(byte) | (byte == b'+') | (byte == b'/') | (byte == b'-') | (byte == b'_')
}

pub(super) fn payloads(view: &View) -> impl Iterator<Item = View> {
    let bytes = view.text.as_bytes();
    let mut done = 0;
    let base64 = bits::runs::<SHORTEST_BLOCK>(bytes, is_base64).filter_map(move |line| {
        done = (line.start >= done).then(|| base64_end(bytes, line.clone()))?;
        Some(line.start..done)
    });
    let blocks = base64.chain(bits::runs::<SHORTEST_BLOCK>(bytes, is_in_hex_list));
    let mut decoder = Decoder::default();
    blocks.filter(|block| view.reveals(block.clone())).flat_map(move |block| {
        let texts = decoder.texts(&bytes[block.clone()]);
        texts.into_iter().map(move |text| view.unpacked(block.clone(), &text))
    })
}

/// Where a block ends, given its first line.
fn base64_end(bytes: &[u8], mut line: Range<usize>) -> usize {
    loop {
        let rest = &bytes[line.end..];
        match rest.strip_prefix(b"\r\n").or(rest.strip_prefix(b"\n")) {
            Some(next @ [first, ..])
                if is_base64(*first)
                    && line.len() >= SHORTEST_WRAPPED_LINE
                    && line.len().is_multiple_of(4) =>
            {
                let start = bytes.len() - next.len();
                line = start..bits::end_of_run(bytes, start, &is_base64);
            }
            _ => return line.end + rest.iter().take_while(|&&byte| byte == b'=').count(),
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

fn is_hex_digit(byte: u8) -> bool {
    is_digit(byte) | ((byte | 0x20).wrapping_sub(b'a') < 6)
}

/// Hex with something between its bytes, as in `68 69` or `0x68, 0x69`.
fn is_in_hex_list(byte: u8) -> bool {
    is_hex_digit(byte) | (byte == b' ') | (byte == b':') | (byte == b',') | (byte == b'x')
}

/// Most blocks are paths and long names that decode to nothing, so its buffers are kept from one to the next.
#[derive(Default)]
struct Decoder {
    /// The block in the standard alphabet, without line breaks or padding.
    symbols: Vec<u8>,
    bytes: Vec<u8>,
}

impl Decoder {
    fn texts(&mut self, block: &[u8]) -> Vec<String> {
        self.bytes.clear();
        if memchr::memchr3(b' ', b':', b',', block).is_some() {
            let pairs = block.trim_ascii().split(|byte| matches!(byte, b' ' | b':' | b',' | b'x'));
            self.bytes.extend(pairs.filter(|pair| pair.len() == 2).filter_map(hex_byte));
            return texts(&self.bytes);
        }
        self.load(block);
        let pairs = self.symbols.strip_prefix(b"0x").unwrap_or(&self.symbols).chunks_exact(2);
        self.bytes.extend(pairs.clone().map_while(hex_byte));
        if self.bytes.len() == pairs.len() {
            return texts(&self.bytes);
        }
        // A block may start in the middle of the run, after a path or a prefix.
        let mut found = Vec::new();
        for skipped in 0..4 {
            found.append(&mut self.base64(skipped).map(texts).unwrap_or_default());
        }
        found
    }

    fn load(&mut self, block: &[u8]) {
        let standard = |&byte: &u8| {
            if byte == b'-' {
                b'+'
            } else if byte == b'_' {
                b'/'
            } else {
                byte
            }
        };
        self.symbols.clear();
        let mut start = 0;
        for end in memchr::memchr3_iter(b'\r', b'\n', b'=', block).chain([block.len()]) {
            self.symbols.extend(block[start..end].iter().map(standard));
            start = end + 1;
        }
    }

    fn base64(&mut self, skipped: usize) -> Option<&[u8]> {
        let symbols = self.symbols.get(skipped..)?;
        self.bytes.clear();
        // One symbol on its own holds less than a byte.
        LENIENT
            .decode_vec(&symbols[..symbols.len() - usize::from(symbols.len() % 4 == 1)], &mut self.bytes)
            .ok()?;
        Some(&self.bytes)
    }
}

fn hex_byte(pair: &[u8]) -> Option<u8> {
    pair.iter().try_fold(0, |byte, &digit| Some(byte << 4 | char::from(digit).to_digit(16)? as u8))
}

/// The stretches of `bytes` that are too long to be text by chance.
fn texts(bytes: &[u8]) -> Vec<String> {
    let mut texts = utf8::texts(bytes);
    if texts.first().is_none_or(|text| text.len() < bytes.len()) {
        texts.extend(utf16::texts(bytes));
    }
    texts
}

/// The whole of `value`, if it is base64 for a text.
pub(crate) fn decode_base64(value: &str) -> Option<String> {
    let mut decoder = Decoder::default();
    let symbols = value.trim_end_matches('=').as_bytes();
    decoder.load(Some(symbols).filter(|_| bits::end_of_run(symbols, 0, &is_base64) == symbols.len())?);
    let bytes = decoder.base64(0)?;
    let plain = str::from_utf8(bytes).ok().filter(|text| utf8::is_readable(text));
    // Other characters than ASCII turn up in the UTF-16 reading of a hash too often to call it text.
    let is_all_ascii = |text: &String| text.is_ascii() && 2 * text.len() + 2 >= bytes.len();
    plain.map(str::to_owned).or_else(|| {
        let text = utf16::texts(bytes).pop()?;
        Some(text.trim_start_matches('\u{feff}').to_owned()).filter(is_all_ascii)
    })
}
