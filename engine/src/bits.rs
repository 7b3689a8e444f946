//! Tests 64 bytes of a text at once, and gives a bit for each.
//!
//! Spaces, digits and marks fall too irregularly for a processor to guess a branch on each byte. A test that has no
//! branch and no table becomes vector instructions here.

use std::ops::{BitAnd, Range, Shr};

pub(crate) const BLOCK: usize = 64;

/// The bytes of the block that starts at `start`, with zeros past the end.
#[inline]
pub(crate) fn block(bytes: &[u8], start: usize) -> [u8; BLOCK] {
    let rest = bytes.get(start..).unwrap_or_default();
    rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; BLOCK];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    })
}

/// A bit for each offset in a block at which `holds`.
#[inline(always)]
pub(crate) fn of_offsets(holds: impl Fn(usize) -> bool) -> u64 {
    let mut flags = [0; BLOCK];
    for (at, flag) in flags.iter_mut().enumerate() {
        *flag = if holds(at) { 1 << (at / 8) } else { 0 };
    }
    // Laid over each other, the flags make a square of 8 by 8 bits that is the answer with rows and columns swapped.
    let square = flags.as_chunks().0.iter().fold(0, |square, &row| square | u64::from_le_bytes(row));
    if square == 0 {
        return 0;
    }
    // This swaps them back, in squares of 2, 4 and then 8 bits a side.
    let corners = [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0x0000_0000_f0f0_f0f0)];
    corners.into_iter().fold(square, |square, (distance, corner)| {
        let different = (square ^ square >> distance) & corner;
        square ^ different ^ different << distance
    })
}

#[inline(always)]
pub(crate) fn of(block: &[u8; BLOCK], wanted: impl Fn(u8) -> bool) -> u64 {
    of_offsets(|at| wanted(block[at]))
}

/// The lowest `count` bits, or all.
#[inline]
pub(crate) fn first(count: usize) -> u64 {
    u64::MAX.unbounded_shr(BLOCK.saturating_sub(count) as u32)
}

/// The positions of the bits that are set, from the lowest.
#[inline]
pub(crate) fn each(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(position)
    })
}

/// The offsets below `length` whose bits are set, given the bits of the block that starts at an offset.
#[inline]
pub(crate) fn offsets(length: usize, mut bits_at: impl FnMut(usize) -> u64) -> impl Iterator<Item = usize> {
    let (mut next, mut bits) = (0, 0);
    std::iter::from_fn(move || {
        while bits == 0 {
            bits = (next < length).then(|| bits_at(next) & first(length - next))?;
            next += BLOCK;
        }
        let at = next - BLOCK + bits.trailing_zeros() as usize;
        bits &= bits - 1;
        Some(at)
    })
}

/// The offsets of the bytes that are `wanted`.
#[inline]
pub(crate) fn positions(text: &str, wanted: impl Fn(u8) -> bool) -> impl Iterator<Item = usize> {
    offsets(text.len(), move |start| of(&block(text.as_bytes(), start), &wanted))
}

/// The runs of at least `LEAST` bytes that are all `member`s, where `LEAST` is up to a block.
#[inline]
pub(crate) fn runs<const LEAST: usize>(
    bytes: &[u8],
    member: impl Fn(u8) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut before = 0;
    // The edges are the offsets at which a run becomes long enough, and those at which it then stops.
    let mut edges = offsets(bytes.len() + 1, move |start| {
        let members = of(&block(bytes, start), &member) & first(bytes.len() - start);
        let both = u128::from(members) << BLOCK | u128::from(std::mem::replace(&mut before, members));
        let ends = run_starts(both, LEAST) >> (BLOCK - LEAST);
        (ends ^ ends >> 1) as u64
    });
    std::iter::from_fn(move || Some(edges.next()? + 1 - LEAST..edges.next()?))
}

/// The bits that start a run of at least `least` set bits.
#[inline(always)]
pub(crate) fn run_starts<B: Copy + BitAnd<Output = B> + Shr<usize, Output = B>>(bits: B, least: usize) -> B {
    // Each step doubles the length of run that a bit stands for.
    let starts = (0..least.ilog2()).fold(bits, |runs, step| runs & runs >> (1 << step));
    starts & starts >> (least - (1 << least.ilog2()))
}

#[inline]
pub(crate) fn end_of_run(bytes: &[u8], mut end: usize, member: &impl Fn(u8) -> bool) -> usize {
    loop {
        let length = (of(&block(bytes, end), member) & first(bytes.len() - end)).trailing_ones() as usize;
        end += length;
        if length < BLOCK {
            return end;
        }
    }
}

#[inline(always)]
pub(crate) fn is_letter(byte: u8) -> bool {
    (byte | 0x20).wrapping_sub(b'a') < 26
}

#[inline(always)]
pub(crate) fn is_digit(byte: u8) -> bool {
    is_between(byte, b'0', b'9')
}

#[inline(always)]
pub(crate) fn is_between(byte: u8, first: u8, last: u8) -> bool {
    byte.wrapping_sub(first) <= last - first
}

#[cfg(test)]
mod tests {
    #[test]
    fn positions_are_those_of_a_plain_search_at_any_length() {
        let text = "a1\0 22".repeat(40);
        for text in (0..text.len()).map(|length| &text[..length]) {
            let wanted = |byte| super::is_digit(byte) | (byte == 0);
            let expected = (0..text.len()).filter(|&at| wanted(text.as_bytes()[at]));
            assert!(super::positions(text, wanted).eq(expected), "{text:?}");
        }
    }

    #[test]
    fn runs_are_those_of_a_plain_search_wherever_they_meet_a_block() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let words = Vec::from_iter((0..random.usize(..6)).map(|_| "\0".repeat(random.usize(..140))));
            let (bytes, is_member) = (words.join(" ").into_bytes(), |byte| byte == 0);
            let expected = |least| crate::runs::long(bytes.len(), least, |at| is_member(bytes[at]));
            assert!(super::runs::<16>(&bytes, is_member).eq(expected(16)), "{words:?}");
            assert!(super::runs::<64>(&bytes, is_member).eq(expected(64)), "{words:?}");
        }
    }
}
