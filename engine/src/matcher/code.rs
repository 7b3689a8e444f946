//! A pattern's NFA as flat words, which the [backtracker](super::backtrack) runs where they lie.
//!
//! A word holds an opcode in its low bits and an operand in the rest. An instruction goes on to the one after it,
//! unless it says where. Wherever there is a choice, a set of [`Symbols`] tells which ways are worth trying.
//!
//! The words start with a set for each [`Context`] that a match can begin in. The classes follow the instructions.

use super::coarse;

const OPCODE_BITS: u32 = 4;

/// Reads a character of the class that the operand points to.
pub(super) const CLASS: u32 = 0;
/// Tests an assertion such as `\b`.
pub(super) const LOOK: u32 = 1;
/// Has as many ways as the operand says, the preferred one first. Each is the symbols that it can start with, and where.
pub(super) const CHOICE: u32 = 2;
pub(super) const JUMP: u32 = 3;
/// Several ways meet here, so only here can a search come to the same state twice.
pub(super) const JOIN: u32 = 4;
/// The `secret` group opens, or with the operand 1, closes.
pub(super) const SECRET: u32 = 5;
/// Reads as many characters of a class as it can. Then come the least, the most, and the symbols that can follow.
pub(super) const GREEDY: u32 = 6;
/// Likewise, as few as it can.
pub(super) const LAZY: u32 = 7;
pub(super) const MATCH: u32 = 8;

/// The most of a run that has none.
pub(super) const ENDLESS: u32 = u32::MAX;

// Sizes, in words.
pub(super) const SYMBOLS: usize = 2;
pub(super) const WAY: usize = SYMBOLS + 1;
pub(super) const RUN: usize = 3 + SYMBOLS;
pub(super) const HEADER: usize = Context::ALL.len() * SYMBOLS;
/// A class is a bit for each ASCII character, then how many other ranges it has, and those.
pub(super) const ASCII_BITS: usize = 4;

pub(super) fn word(opcode: u32, operand: u32) -> u32 {
    operand << OPCODE_BITS | opcode
}

/// A bit for each letter in either case, and one for each of some groups of other characters.
pub(super) type Symbols = u64;

/// Those of `\w` come first, and share their bits with no others.
pub(super) const WORD_SYMBOLS: Symbols = (1 << 28) - 1;
const END_OF_TEXT: Symbols = 1 << 28;

/// By [`coarse`] symbol.
static SYMBOL_BITS: [Symbols; 256] = {
    let (mut bits, mut symbol, mut marks) = ([0; 256], 0, 0);
    while symbol < bits.len() {
        let byte = symbol as u8;
        let bit = match byte {
            b'a'..=b'z' | b'A'..=b'Z' => byte.to_ascii_lowercase() - b'a',
            b'0'..=b'9' => 26,
            b'_' => 27,
            ..=b' ' | coarse::WHITE_SPACE => 29,
            0x80.. => 30 + byte % 16,
            _ => {
                marks += 1;
                46 + marks % 18
            }
        };
        bits[symbol] = 1 << bit;
        symbol += 1;
    }
    bits
};

#[inline]
pub(super) fn symbol_at(text: &str, at: usize) -> Symbols {
    match text.as_bytes().get(at) {
        Some(&byte) if byte.is_ascii() => SYMBOL_BITS[usize::from(byte)],
        // Nothing can start inside a character.
        Some(_) => char_at(text, at).map_or(0, |c| SYMBOL_BITS[usize::from(coarse::symbol(c))]),
        None => END_OF_TEXT,
    }
}

pub(super) fn symbols_of(ranges: &[(u32, u32)]) -> Symbols {
    let chars = ranges.iter().filter_map(|&(first, last)| char::from_u32(first).zip(char::from_u32(last)));
    let symbols = coarse::symbols(chars).into_iter().flat_map(|(first, last)| first..=last);
    symbols.fold(0, |bits, symbol| bits | SYMBOL_BITS[usize::from(symbol)])
}

fn char_at(text: &str, at: usize) -> Option<char> {
    text.get(at..)?.chars().next()
}

/// What stands before a position, as far as `^` and `\b` care.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    Nothing,
    LineBreak,
    Word,
    Other,
}

impl Context {
    pub(super) const ALL: [Self; 4] = [Self::Nothing, Self::LineBreak, Self::Word, Self::Other];

    #[inline]
    pub(super) fn after(byte: u8) -> Self {
        static BY_BYTE: [Context; 256] = {
            let (mut all, mut byte) = ([Context::Other; 256], 0);
            while byte < 0x80 {
                if SYMBOL_BITS[byte] & WORD_SYMBOLS != 0 {
                    all[byte] = Context::Word;
                }
                byte += 1;
            }
            (all[b'\n' as usize], all[b'\r' as usize]) = (Context::LineBreak, Context::LineBreak);
            all
        };
        BY_BYTE[usize::from(byte)]
    }
}

/// Every read gives `None` if the words are damaged.
#[derive(Clone, Copy)]
pub(super) struct Code<'c>(&'c [[u8; 4]]);

impl<'c> Code<'c> {
    pub(super) fn new(bytes: &'c [u8]) -> Self {
        Self(bytes.as_chunks().0)
    }

    #[inline]
    pub(super) fn number(self, at: usize) -> Option<u32> {
        self.0.get(at).map(|&word| u32::from_le_bytes(word))
    }

    /// The opcode and the operand.
    #[inline]
    pub(super) fn instruction(self, at: usize) -> Option<(u32, usize)> {
        self.number(at).map(|word| (word % (1 << OPCODE_BITS), (word >> OPCODE_BITS) as usize))
    }

    #[inline]
    pub(super) fn symbols(self, at: usize) -> Option<Symbols> {
        Some(Symbols::from_le_bytes(*self.0.get(at..)?.as_flattened().first_chunk()?))
    }

    /// The ways of a choice.
    #[inline]
    pub(super) fn ways(
        self,
        at: usize,
        count: usize,
    ) -> Option<impl DoubleEndedIterator<Item = (Symbols, u32)>> {
        let ways = self.0.get(at..)?.as_chunks::<WAY>().0.get(..count)?;
        Some(ways.iter().map(|&[low, high, target]| {
            let [low, high] = [low, high].map(|half| Symbols::from(u32::from_le_bytes(half)));
            (high << 32 | low, u32::from_le_bytes(target))
        }))
    }

    #[inline]
    pub(super) fn class(self, at: usize) -> Option<Class<'c>> {
        let (ascii, rest) = self.0.get(at..)?.split_first_chunk()?;
        Some(Class { ascii, rest })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Class<'c> {
    ascii: &'c [[u8; 4]; ASCII_BITS],
    rest: &'c [[u8; 4]],
}

impl Class<'_> {
    /// Where the character at `at` ends, if the class has it.
    #[inline]
    pub(super) fn read(self, text: &str, at: usize) -> Option<usize> {
        let byte = *text.as_bytes().get(at)?;
        match self.ascii.as_flattened().get(usize::from(byte / 8)) {
            Some(bits) => (bits >> (byte % 8) & 1 == 1).then_some(at + 1),
            None => self.read_wide(text, at),
        }
    }

    fn read_wide(self, text: &str, at: usize) -> Option<usize> {
        let (c, (count, rest)) = (char_at(text, at)?, self.rest.split_first()?);
        let ranges: &[[_; 2]] = rest.as_chunks().0.get(..u32::from_le_bytes(*count) as usize)?;
        let [first, _] =
            ranges.get(ranges.partition_point(|&[_, last]| u32::from_le_bytes(last) < c.into()))?;
        (u32::from_le_bytes(*first) <= c.into()).then_some(at + c.len_utf8())
    }
}
