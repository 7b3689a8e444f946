//! The coarse spelling that literals are looked up in: one case, one digit, one space between words.
//!
//! Texts and literals go through the same function of each character, so folding can only make more
//! things equal. It never hides a match.

use std::ops::Range;

pub(super) const SPACE: u8 = b' ';

const ASCII_UNITS: [u8; 128] = {
    let mut units = [0; 128];
    let mut byte = 0u8;
    while byte < 128 {
        units[byte as usize] = match byte {
            b'0'..=b'9' => b'0',
            b'\t'..=b'\r' => SPACE,
            _ => byte.to_ascii_lowercase(),
        };
        byte += 1;
    }
    units
};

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
        1 => push_unit(units, ASCII_UNITS[c as usize]),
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
        for newline in memchr::memchr_iter(b'\n', text.as_bytes()) {
            folded.lines.push(folded.word_at(newline));
        }
        folded.lines.dedup();
        let width = |&gap: &u32| text.len() - gap as usize - text[gap as usize..].trim_start().len();
        let is_wide =
            |&&gap: &&u32| text.as_bytes().get(gap as usize + 1).is_some_and(|byte| !byte.is_ascii_graphic());
        folded.longest_gap = folded.gaps.iter().filter(is_wide).map(width).max().unwrap_or(1);
        folded
    }

    /// Folds the ASCII at the start of `bytes`, and returns its length. Spaces fall too irregularly
    /// for a branch, so every byte is written and only the counters depend on it.
    fn push_ascii(&mut self, bytes: &[u8], offset: usize) -> usize {
        const BATCH: usize = 64;
        let mut done = 0;
        for batch in bytes.chunks(BATCH) {
            let (mut units, mut gaps) = ([0; BATCH], [0; BATCH]);
            let (mut unit_count, mut gap_count, mut taken) = (0, 0, 0);
            let mut in_gap = self.units.last() == Some(&SPACE);
            for &byte in batch.iter().take_while(|byte| byte.is_ascii()) {
                let unit = ASCII_UNITS[usize::from(byte)];
                let space = unit == SPACE;
                units[unit_count % BATCH] = unit;
                gaps[gap_count % BATCH] = (offset + done + taken) as u32;
                unit_count += usize::from(!(space & in_gap));
                gap_count += usize::from(space & !in_gap);
                in_gap = space;
                taken += 1;
            }
            self.units.extend_from_slice(&units[..unit_count]);
            self.gaps.extend_from_slice(&gaps[..gap_count]);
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
