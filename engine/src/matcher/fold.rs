//! The coarse spelling that literals are looked up in: one case, one digit, one space between words.
//!
//! Texts and literals go through the same function of each character, so folding can only make more
//! things equal. It never hides a match.

use std::ops::Range;

pub(super) const SPACE: u8 = b' ';

/// With no table, so that many bytes are folded at once.
fn fold_ascii(byte: u8) -> u8 {
    let unit = if byte.is_ascii_digit() { b'0' } else { byte.to_ascii_lowercase() };
    if matches!(byte, b'\t'..=b'\r') { SPACE } else { unit }
}

/// A bit for each unit that is a space.
fn space_bits(units: &[u8; 64]) -> u64 {
    /// Multiplying by this gathers the low bit of each byte in the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let flags = units.map(|unit| u8::from(unit == SPACE));
    let eights =
        flags.as_chunks().0.iter().map(|&eight| u64::from_le_bytes(eight).wrapping_mul(GATHER) >> 56);
    eights.rev().fold(0, |bits, eight| bits << 8 | eight)
}

/// The positions of the bits that are set, from the lowest.
pub(super) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(position)
    })
}

/// Appends the units of `c`: one for an alphabet's letter, and several for wider scripts, whose
/// words are short.
pub(super) fn push_char(units: &mut Vec<u8>, c: char) {
    let c = match c {
        _ if c.is_whitespace() => ' ',
        '\0'..='\x7f' | 'а'..='я' | '\u{3000}'..='\u{9fff}' => c,
        // Going through upper case joins variants such as the long s with their plain letter.
        _ => only(c.to_uppercase()).and_then(|upper| upper.to_lowercase().next()).unwrap_or(c),
    };
    match c.len_utf8() {
        1 => push_unit(units, fold_ascii(c as u8)),
        2 => units.push(0x80 | c as u8),
        _ => units.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
    }
}

pub(super) fn push_unit(units: &mut Vec<u8>, unit: u8) {
    if unit != SPACE || units.last() != Some(&SPACE) {
        units.push(unit);
    }
}

fn only(mut chars: impl ExactSizeIterator<Item = char>) -> Option<char> {
    if chars.len() == 1 { chars.next() } else { None }
}

/// One bit for the Unicode block of `c`. Distant blocks share a bit.
pub(super) fn block_bit(c: char) -> u64 {
    1 << ((c as u32 >> 8) % 61)
}

/// A folded text. Positions in it are word numbers: word `n` follows the `n`th run of white space.
pub(super) struct Folded {
    pub units: Vec<u8>,
    /// The [`block_bit`]s of the characters outside ASCII.
    pub blocks: u64,
    /// Where each run of white space starts in the original.
    gaps: Vec<u32>,
    /// The first word of each line but the first.
    lines: Vec<u32>,
    length: usize,
    /// The bytes that characters outside ASCII take beyond their first.
    pub extra_bytes: usize,
    /// A bound on the bytes in one run of white space.
    pub longest_gap: usize,
}

impl Folded {
    pub(super) fn new(text: &str, padding: usize) -> Self {
        let mut folded = Self {
            units: Vec::with_capacity(text.len() + padding),
            blocks: 0,
            gaps: Vec::with_capacity(text.len() / 5),
            lines: Vec::new(),
            length: text.len(),
            extra_bytes: 0,
            longest_gap: 1,
        };
        let mut at = 0;
        while at < text.len() {
            at += folded.push_ascii(&text.as_bytes()[at..], at);
            for c in text[at..].chars().take_while(|c| !c.is_ascii()) {
                if c.is_whitespace() && folded.units.last() != Some(&SPACE) {
                    folded.gaps.push(at as u32);
                }
                folded.blocks |= block_bit(c);
                push_char(&mut folded.units, c);
                folded.extra_bytes += c.len_utf8() - 1;
                at += c.len_utf8();
            }
        }
        let mut word = 0;
        for newline in memchr::memchr_iter(b'\n', text.as_bytes()) {
            word += folded.gaps[word..].iter().take_while(|&&gap| gap as usize <= newline).count();
            folded.lines.push(word as u32);
        }
        folded.lines.dedup();
        // Only a gap that is longer than any so far has white space this far in.
        for gap in folded.gaps.iter().map(|&gap| gap as usize) {
            if text.as_bytes().get(gap + folded.longest_gap).is_some_and(|byte| !byte.is_ascii_graphic()) {
                let width = text.len() - gap - text[gap..].trim_start().len();
                folded.longest_gap = folded.longest_gap.max(width);
            }
        }
        folded
    }

    /// Folds the ASCII at the start of `bytes`, and returns its length. Spaces fall too irregularly
    /// for a branch, so each batch is folded whole, and a bit for each byte says where they are.
    fn push_ascii(&mut self, bytes: &[u8], offset: usize) -> usize {
        const BATCH: usize = 64;
        let mut done = 0;
        for batch in bytes.chunks(BATCH) {
            let taken = match batch.is_ascii() {
                true => batch.len(),
                false => batch.iter().take_while(|byte| byte.is_ascii()).count(),
            };
            let mut units = [0; BATCH];
            units[..taken].copy_from_slice(&batch[..taken]);
            units.iter_mut().for_each(|unit| *unit = fold_ascii(*unit));
            let spaces = space_bits(&units);
            let repeated = spaces & (spaces << 1 | u64::from(self.units.last() == Some(&SPACE)));
            self.gaps.extend(set_bits(spaces & !repeated).map(|at| (offset + done + at) as u32));
            let kept = !repeated & u64::MAX.unbounded_shr((BATCH - taken) as u32);
            for (first, last) in set_bits(kept & !(kept << 1)).zip(set_bits(kept & !(kept >> 1))) {
                self.units.extend_from_slice(&units[first..=last]);
            }
            done += taken;
            if taken < batch.len() {
                break;
            }
        }
        done
    }

    pub(super) fn last_word(&self) -> u32 {
        self.gaps.len() as u32
    }

    /// The words on the lines up to `distance` line breaks away from `word`.
    pub(super) fn lines_around(&self, word: u32, distance: u32) -> (u32, u32) {
        let line = self.lines.partition_point(|&first| first <= word);
        let first = line.checked_sub(distance as usize + 1).map_or(0, |index| self.lines[index]);
        let last = self.lines.get(line + distance as usize).map_or(self.last_word(), |next| next - 1);
        (first, last)
    }

    /// The word that holds byte `offset` of the original, or follows the white space that does.
    pub(super) fn word_at(&self, offset: usize) -> u32 {
        self.gaps.partition_point(|&gap| gap as usize <= offset) as u32
    }

    /// The original bytes of these words, with the white space before them.
    pub(super) fn bytes(&self, first: u32, last: u32) -> Range<usize> {
        let start =
            first.checked_sub(1).and_then(|gap| self.gaps.get(gap as usize)).map_or(0, |&at| at as usize);
        start..self.gaps.get(last as usize).map_or(self.length, |&at| at as usize)
    }
}

/// Roughly how many bits of surprise ordinary text holds in this unit.
pub(super) fn rarity(unit: u8) -> u32 {
    match unit {
        SPACE => 2,
        b'e' | b't' | b'a' | b'o' | b'i' | b'n' | b's' | b'r' | b'h' | b'0' => 3,
        b'l' | b'd' | b'c' | b'u' | b'.' | b',' | 0x80.. => 4,
        b'm' | b'f' | b'p' | b'g' | b'w' | b'y' | b'b' | b'-' => 5,
        _ => 7,
    }
}
