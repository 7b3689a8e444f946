//! Tests 64 bytes of a text at once, and gives a bit for each.
//!
//! Spaces, digits and marks fall too irregularly for a processor to guess a branch on each byte. A test that has no
//! branch and no table becomes vector instructions here.

use std::ops::Range;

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
    /// Multiplying by this gathers the low bit of each byte in the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0; BLOCK];
    for (at, flag) in flags.iter_mut().enumerate() {
        *flag = u8::from(holds(at));
    }
    let eights = flags.as_chunks().0.iter().map(|&eight| u64::from_le_bytes(eight));
    if eights.clone().fold(0, |any, eight| any | eight) == 0 {
        return 0;
    }
    eights.rev().fold(0, |bits, eight| bits << 8 | eight.wrapping_mul(GATHER) >> 56)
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
pub(crate) fn offsets(length: usize, bits_at: impl Fn(usize) -> u64) -> impl Iterator<Item = usize> {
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

/// The runs of at least `least` bytes that are all `member`s, where `least` is up to half a block.
#[inline]
pub(crate) fn runs(
    bytes: &[u8],
    least: usize,
    member: impl Fn(u8) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let run = next_run(bytes, from, least, &member)?;
        from = run.end;
        Some(run)
    })
}

/// The first of those [`runs`] from `from` on.
#[inline]
pub(crate) fn next_run(
    bytes: &[u8],
    mut from: usize,
    least: usize,
    member: &impl Fn(u8) -> bool,
) -> Option<Range<usize>> {
    while from + least <= bytes.len() {
        let members = of(&block(bytes, from), member) & first(bytes.len() - from);
        // Each step doubles the length of run that a bit stands for.
        let starts = (0..least.ilog2()).fold(members, |runs, step| runs & runs >> (1 << step));
        if let Some(start) = each(starts & starts >> (least - (1 << least.ilog2()))).next() {
            return Some(from + start..end_of_run(bytes, from + start + least, member));
        }
        from += BLOCK - least + 1;
    }
    None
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
    byte.wrapping_sub(b'0') < 10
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
}
