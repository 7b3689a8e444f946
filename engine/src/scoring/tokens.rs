//! Cuts text into tokens: words in lower case, marks of punctuation, and single characters of scripts without spaces.

use std::ops::Range;

use crate::bits::{self, BLOCK};

/// No more bytes of a word count.
const LONGEST_WORD: usize = 24;
/// In one batch.
pub(super) const MOST_TOKENS: usize = 2 * BLOCK;

/// Thai, Lao, Burmese, Khmer, Japanese and Chinese.
pub(crate) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || !c.is_ascii() && (c.is_alphanumeric() || ('\u{900}'..='\u{dff}').contains(&c)) && !is_unspaced(c)
}

/// A token in UTF-8, with zeros after it.
struct Spelling([u8; 32]);

impl Spelling {
    fn new(text: &str) -> Self {
        Self(std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0)))
    }

    /// Of a word or a mark, unless it is white space.
    fn of(word: &str) -> Option<Self> {
        let first = word.chars().next().filter(|first| !first.is_whitespace() && !first.is_control())?;
        Some(match first {
            '`' | '‘' | '’' => Self::new("'"),
            '“' | '”' | '„' | '«' | '»' => Self::new("\""),
            '0'..='9' => Self::new("0"),
            _ if is_in_word(first) => {
                let (mut bytes, mut length) = ([0; 32], 0);
                for c in word.chars().filter_map(|c| c.to_lowercase().next()) {
                    length += c.encode_utf8(&mut bytes[length..]).len();
                    if length >= LONGEST_WORD {
                        break;
                    }
                }
                Self(bytes)
            }
            _ => Self::new(word),
        })
    }

    fn hash(&self) -> u64 {
        mix(std::array::from_fn(|part| u64::from_le_bytes(self.0.as_chunks().0[part])))
    }
}

/// How terms spell the token at a place that [`each`] gave.
pub(super) fn spelling(word: &str) -> String {
    Spelling::of(word)
        .map_or_else(String::new, |it| String::from_utf8_lossy(&it.0).trim_end_matches('\0').to_owned())
}

/// Of a token as terms spell it.
pub(super) fn hash(token: &str) -> u64 {
    Spelling::new(token).hash()
}

/// Tables are stored, so there is no random seed.
#[inline(always)]
fn mix([first, second, third, fourth]: [u64; 4]) -> u64 {
    let fold = |left: u64, right: u64| {
        let product = u128::from(left ^ 0x243f_6a88_85a3_08d3) * u128::from(right ^ 0x9e37_79b9_7f4a_7c15);
        (product >> 64) as u64 ^ product as u64
    };
    fold(first, second) ^ fold(third, fourth).rotate_left(32)
}

/// The hash of the ASCII word or mark that `bytes` start with, which is this long. It has no branch to guess.
#[inline(always)]
fn hash_ascii(bytes: &[u8; LONGEST_WORD], length: usize) -> u64 {
    /// By a token's first byte: what that becomes, and whether the rest of it counts.
    static FIRST: [(u8, bool); 256] = {
        let (mut all, mut byte) = ([(0, false); 256], 0u8);
        while byte.is_ascii() {
            all[byte as usize] = match byte {
                b'0'..=b'9' => (b'0', false),
                b'`' => (b'\'', false),
                _ => (byte.to_ascii_lowercase(), true),
            };
            byte += 1;
        }
        all
    };
    /// A word's length of this is set.
    static KEPT: [[u8; LONGEST_WORD]; 2] = [[0xff; LONGEST_WORD], [0; LONGEST_WORD]];
    // Digits have the bit of lower case already.
    const LOWER_CASE: u64 = u64::from_ne_bytes([0x20; 8]);
    let (first, has_rest) = FIRST[usize::from(bytes[0])];
    let length = length.min(LONGEST_WORD) * usize::from(has_rest);
    let kept = &KEPT.as_flattened()[LONGEST_WORD - length..][..LONGEST_WORD];
    let part = |part: usize| {
        (u64::from_le_bytes(bytes.as_chunks().0[part]) | LOWER_CASE)
            & u64::from_le_bytes(kept.as_chunks().0[part])
    };
    mix([part(0) & !0xff | u64::from(first), part(1), part(2), 0])
}

#[derive(Clone, Copy, Default)]
pub(super) struct Token {
    pub hash: u64,
    pub start: u32,
    pub end: u32,
}

/// Calls `visit` with the tokens of `text`, a few at a time. A token that only repeats the one before is left out.
pub(super) fn each(text: &str, mut visit: impl FnMut(&[Token])) {
    let (mut batch, mut at) = (Batch { tokens: [Token::default(); MOST_TOKENS], count: 0, last: 0 }, 0);
    while at < text.len() {
        let taken = batch.add_plain(text.as_bytes(), at);
        at += if taken > 0 { taken } else { batch.add_one(text, at) };
        if batch.count >= BLOCK || at >= text.len() {
            visit(&batch.tokens[..std::mem::take(&mut batch.count)]);
        }
    }
}

struct Batch {
    tokens: [Token; MOST_TOKENS],
    count: usize,
    last: u64,
}

impl Batch {
    #[inline(always)]
    fn add(&mut self, hash: u64, span: Range<usize>) {
        self.tokens[self.count % MOST_TOKENS] =
            Token { hash, start: span.start as u32, end: span.end as u32 };
        self.count += usize::from(std::mem::replace(&mut self.last, hash) != hash);
    }

    /// Adds the tokens of the block at `start` that are whole and in ASCII, and returns how many bytes those took.
    fn add_plain(&mut self, bytes: &[u8], start: usize) -> usize {
        if bytes.get(start).is_none_or(|&byte| !byte.is_ascii() || byte == b'\\') {
            return 0;
        }
        let blocks = [bits::block(bytes, start), bits::block(bytes, start + BLOCK)];
        let words = bits::of(&blocks[0], |byte| bits::is_letter(byte) | bits::is_digit(byte));
        let marks = bits::of(&blocks[0], |byte| (byte > b' ') & (byte < 0x7f) & (byte != b'_')) & !words;
        let plain = bits::of(&blocks[0], |byte| !byte.is_ascii() | (byte == b'\\')).trailing_zeros() as usize;
        // A word that touches the end of the plain part may go on.
        let end = BLOCK - (!words & bits::first(plain)).leading_zeros() as usize;
        let [starts, ends] =
            [words << 1, words >> 1].map(|beside| (words & !beside | marks) & bits::first(end));
        for (first, last) in bits::each(starts).zip(bits::each(ends)) {
            if let Some(bytes) = blocks.as_flattened()[first..].first_chunk() {
                self.add(hash_ascii(bytes, last + 1 - first), start + first..start + last + 1);
            }
        }
        end
    }

    /// Adds the token at `start`, if there is one, and returns how many bytes it has read.
    fn add_one(&mut self, text: &str, start: usize) -> usize {
        // Logs and JSON spell white space this way.
        if let Some(rest) = text[start..].strip_prefix('\\') {
            return 1 + usize::from(rest.starts_with(['n', 'r', 't']));
        }
        let word = text[start..].find(|c| !is_in_word(c)).map_or(text.len(), |length| start + length);
        let end = word.max(text.ceil_char_boundary(start + 1));
        Spelling::of(&text[start..end]).into_iter().for_each(|token| self.add(token.hash(), start..end));
        end - start
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_quick_hash_of_ascii_is_that_of_its_spelling() {
        let text = format!("`Tick` 4x4 [A_b]@ {} x", "LongWord9".repeat(9)).repeat(3);
        let mut count = 0;
        super::each(&text, |tokens| {
            for token in tokens {
                let spelling = super::spelling(&text[token.start as usize..token.end as usize]);
                assert_eq!(token.hash, super::hash(&spelling), "{spelling}");
                count += 1;
            }
        });
        assert_eq!(count, 33);
    }

    #[test]
    fn case_quotes_numbers_and_repeats_are_folded() {
        let tokens = crate::scoring::tokens("Don’t\\nSAY_it 42 times!!! 好吗 Привет");
        assert_eq!(tokens.join(" "), "don ' t say it 0 times ! 好 吗 привет");
    }
}
