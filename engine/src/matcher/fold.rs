//! The coarse spelling that literals are looked up in: one case, one digit, one space between words.
//!
//! Texts and literals go through the same function of each character, so folding can only make more
//! things equal. It never hides a match.

use std::ops::Range;

use super::reach::{ENDLESS, Reach};
use crate::bits::{self, BLOCK};

pub(super) const SPACE: u8 = b' ';

/// With no table, so that many bytes are folded at once.
pub(super) fn fold_ascii(byte: u8) -> u8 {
    let unit = if bits::is_digit(byte) { b'0' } else { byte | u8::from(bits::is_letter(byte)) << 5 };
    if byte.wrapping_sub(b'\t') <= b'\r' - b'\t' { SPACE } else { unit }
}

/// Appends the units of `c`: one for an alphabet's letter, and several for wider scripts, whose
/// words are short.
pub(super) fn push_char(units: &mut Vec<u8>, c: char) {
    let c = match c {
        _ if c.is_whitespace() => ' ',
        '\0'..='\x7f' | 'а'..='я' | '\u{3000}'..='\u{9fff}' | '가'..='힣' => c,
        // Going through upper case joins variants such as the long s with their plain letter.
        _ => only(c.to_uppercase()).and_then(|upper| upper.to_lowercase().next()).unwrap_or(c),
    };
    match c.len_utf8() {
        1 => push_unit(units, fold_ascii(c as u8)),
        2 => units.push(0x80 | c as u8),
        _ => units.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
    }
}

/// The most units that a character in this range folds to.
pub(super) fn most_units(first: char, last: char) -> u32 {
    let mut units = Vec::new();
    if last.is_ascii() || ('Ѐ'..='џ').contains(&first) && last <= 'џ' {
        return 1;
    }
    push_char(&mut units, first);
    if first == last { units.len() as u32 } else { char::MAX.len_utf8() as u32 }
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

/// A folded text. Positions in it count units.
pub(super) struct Folded {
    pub units: Vec<u8>,
    /// The [`block_bit`]s of the characters outside ASCII.
    pub blocks: u64,
    /// The spaces that stand for a line break.
    breaks: Vec<u32>,
    /// A position and its offset in the original, wherever the two stop moving together.
    shifts: Vec<(u32, u32)>,
    /// For each block of units, the shift in force at its start.
    first_shifts: Vec<u32>,
}

impl Folded {
    pub(super) fn new(text: &str) -> Self {
        let units = Vec::with_capacity(text.len() + 2 * BLOCK);
        let (mut folded, mut at) = (
            Self { units, blocks: 0, breaks: Vec::new(), shifts: vec![(0, 0)], first_shifts: Vec::new() },
            0,
        );
        while at < text.len() {
            at += folded.push_ascii(text.as_bytes(), at);
            for c in text[at..].chars().take_while(|c| !c.is_ascii()) {
                let before = folded.units.len();
                push_char(&mut folded.units, c);
                (folded.blocks, at) = (folded.blocks | block_bit(c), at + c.len_utf8());
                if folded.units.len() - before != c.len_utf8() {
                    folded.shift(at);
                }
            }
        }
        folded.breaks.dedup();
        let mut passed = 0;
        folded.first_shifts.extend((0..=folded.units.len() as u32).step_by(BLOCK).map(|start| {
            passed += folded.shifts[passed + 1..].iter().take_while(|shift| shift.0 <= start).count();
            passed as u32
        }));
        folded
    }

    /// Folds the ASCII that the block at `start` begins with, and returns its length.
    #[inline]
    fn push_ascii(&mut self, bytes: &[u8], start: usize) -> usize {
        let (block, mut units) = (bits::block(bytes, start), [0; 2 * BLOCK]);
        units.iter_mut().zip(block).for_each(|(unit, byte)| *unit = fold_ascii(byte));
        let taken =
            (bits::of(&block, |byte| !byte.is_ascii()).trailing_zeros() as usize).min(bytes.len() - start);
        let spaces = bits::of_offsets(|at| units[at] == SPACE) & bits::first(taken);
        let repeated = spaces & (spaces << 1 | u64::from(self.units.last() == Some(&SPACE)));
        for at in bits::each(bits::of(&block, |byte| byte == b'\n') & spaces) {
            self.breaks.push(self.units.len() as u32 + (!repeated & bits::first(at + 1)).count_ones() - 1);
        }
        let mut from = 0;
        for (first, last) in
            bits::each(repeated & !(repeated << 1)).zip(bits::each(repeated & !(repeated >> 1)))
        {
            self.append(&units[from..], first - from);
            from = last + 1;
            self.shift(start + from);
        }
        self.append(&units[from..], taken - from);
        taken
    }

    /// A copy of a fixed size is much faster than one of the right size.
    #[inline]
    fn append(&mut self, units: &[u8], count: usize) {
        let length = self.units.len();
        self.units.extend_from_slice(&units[..BLOCK]);
        self.units.truncate(length + count);
    }

    /// The next unit comes from this offset.
    fn shift(&mut self, offset: usize) {
        let position = self.units.len() as u32;
        self.shifts.pop_if(|last| last.0 == position);
        self.shifts.push((position, offset as u32));
    }

    pub(super) fn everywhere(&self) -> Range<usize> {
        0..self.units.len()
    }

    /// The bytes that these units came from.
    pub(super) fn original(&self, stretch: Range<usize>) -> Range<usize> {
        let offset = |at: usize| {
            let later = &self.shifts[self.first_shifts[at / BLOCK] as usize..];
            let (position, offset) =
                later[later[1..].iter().take_while(|shift| shift.0 as usize <= at).count()];
            offset as usize + (at - position as usize)
        };
        offset(stretch.start)..offset(stretch.end)
    }

    /// The first position of `stretch` from which its end is within `reach`.
    pub(super) fn back(&self, stretch: Range<usize>, reach: Reach) -> usize {
        let mut first = stretch.start.max(stretch.end.saturating_sub(reach.units as usize));
        if first < stretch.end && reach.lines < reach.words {
            let line = self.breaks.partition_point(|&at| (at as usize) < stretch.end);
            // A match can start among the spaces after a line break.
            first = line
                .checked_sub(reach.lines as usize + 1)
                .map_or(first, |at| first.max(self.breaks[at] as usize));
        }
        if first < stretch.end && reach.words != ENDLESS {
            let mut spaces = memchr::memrchr_iter(SPACE, &self.units[first..stretch.end]);
            first += spaces.nth(reach.words as usize).unwrap_or(0);
        }
        first
    }

    /// The line of a position, with the one before and the one after, and the white space around them.
    pub(super) fn lines_around(&self, position: usize) -> Range<usize> {
        let line = self.breaks.partition_point(|&at| at as usize <= position);
        let end = self.breaks.get(line + 1).map_or(self.units.len(), |&at| at as usize + 1);
        line.checked_sub(2).map_or(0, |line| self.breaks[line] as usize)..end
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_character_of_the_original_is_found_from_its_units() {
        let text = "Ab  \n\u{a0}7 МИР ẞȺ密 \u{212a}\t\t".repeat(9) + &" ".repeat(150) + "z";
        let (folded, mut units) = (Folded::new(&text), Vec::new());
        for (at, c) in text.char_indices() {
            let before = units.len();
            push_char(&mut units, c);
            // White space after more of it belongs to the unit before.
            let own = before.min(units.len() - 1);
            assert!(folded.original(own..own + 1).contains(&at), "{c:?} at {at}");
        }
        assert_eq!(folded.units, units);
    }

    #[test]
    fn the_tightest_of_three_bounds_says_how_far_back_a_match_can_start() {
        let folded = Folded::new("aa bb\n  cc dd\nee ff");
        let back =
            |units, words, lines| folded.back(0..folded.units.len() - 2, Reach { units, words, lines });
        let from = |at: usize| str::from_utf8(&folded.units[at..]).unwrap();
        assert_eq!(from(back(2, ENDLESS, ENDLESS)), "e ff");
        assert_eq!(from(back(ENDLESS, 2, ENDLESS)), " dd ee ff");
        assert_eq!(from(back(ENDLESS, ENDLESS, 1)), " cc dd ee ff");
        assert_eq!(back(ENDLESS, ENDLESS, ENDLESS), 0);
    }

    #[test]
    fn no_character_folds_to_more_units_than_its_range_allows() {
        for (first, last) in [('\0', '\x7f'), ('Ѐ', 'џ'), ('\0', char::MAX)] {
            for c in first..=last {
                let mut units = Vec::new();
                push_char(&mut units, c);
                assert!(units.len() as u32 <= most_units(first, last), "{c:?}");
            }
        }
    }
}
