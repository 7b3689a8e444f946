//! Text in UTF-8 among the bytes of a decoded block.

use crate::bits::{self, BLOCK};
use crate::runs;

/// Random bytes often hold a few characters of text in a row, and rarely this many.
const SHORTEST_TEXT: usize = 8;
const CERTAIN_TEXT: usize = 32;

/// The stretches of `bytes` that are too long to be text by chance.
pub(super) fn texts(bytes: &[u8]) -> Vec<String> {
    if is_noise(bytes) { Vec::new() } else { search(bytes) }
}

fn shortest(bytes: &[u8]) -> usize {
    (bytes.len() * 2 / 3).clamp(SHORTEST_TEXT, CERTAIN_TEXT)
}

#[inline(always)]
fn is_continuation(byte: u8) -> bool {
    bits::is_between(byte, 0x80, 0xbf)
}

/// Whether `bytes` are few, and [`search`] would surely find nothing. That is so for most paths and long names.
fn is_noise(bytes: &[u8]) -> bool {
    let block = bits::block(bytes, 0);
    let (wide, continuations) =
        (bits::of(&block, |byte| !byte.is_ascii()), bits::of(&block, is_continuation));
    let could_be_text = (!wide | continuations >> 1 | continuations & wide << 1) & bits::first(bytes.len());
    bytes.len() <= BLOCK && bits::run_starts(could_be_text, shortest(bytes)) == 0
}

fn search(bytes: &[u8]) -> Vec<String> {
    let continues = |at: usize| bytes.get(at).is_some_and(|&byte| is_continuation(byte));
    let could_be_text = |at: usize| {
        bytes[at].is_ascii() | continues(at + 1) | continues(at) & !bytes[at.saturating_sub(1)].is_ascii()
    };
    let stretches = runs::long(bytes.len(), shortest(bytes), could_be_text);
    let stretches = stretches.flat_map(|stretch| bytes[stretch].utf8_chunks()).map(|chunk| chunk.valid());
    stretches.filter(|text| text.len() >= shortest(bytes) && is_readable(text)).map(str::to_owned).collect()
}

pub(super) fn is_readable(text: &str) -> bool {
    10 * text.bytes().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count()
        <= text.len()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_text_is_taken_for_noise() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let mut bytes = Vec::from_iter((0..random.usize(..24)).map(|_| random.u8(..)));
            let widest = *random.choice(&['\x7f', '\u{7ff}', '\u{ffff}', char::MAX]).unwrap();
            let text = String::from_iter((0..random.usize(..24)).map(|_| random.char(' '..=widest)));
            let at = random.usize(..=bytes.len());
            bytes.splice(at..at, text.bytes());
            assert_eq!(super::texts(&bytes), super::search(&bytes), "{bytes:x?}");
        }
    }
}
