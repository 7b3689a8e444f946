//! A scorer's weights as a cuckoo hash table, which is read in place from the policy's archive.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::tokens::{MOST_TOKENS, Token, hash};
use super::{SKIPPED, WINDOW, Window, scale, terms, tokens};
use crate::archive::{ArchiveWriter, Slot};

/// A slot is the upper bits of a term's hash, and then its weight in these.
const WEIGHT_BITS: u32 = i16::BITS;
const FILTER_BYTES: usize = 1 << 14;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scorer {
    pub table: Slot<[u8]>,
    pub bias: i16,
}

/// The key of a term, from the hashes of its tokens and how far apart they are.
#[inline]
fn key(first: u64, last: u64, distance: u32) -> u64 {
    let mixed = (first.rotate_left(21 * distance) ^ last).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed >> WEIGHT_BITS) | 1
}

fn key_of(term: &str) -> u64 {
    match Vec::from_iter(term.split(' '))[..] {
        [first, SKIPPED, last] => key(hash(first), hash(last), 2),
        [first, last] => key(hash(first), hash(last), 1),
        _ => key(0, hash(term), 0),
    }
}

/// The two slots that a key can be in. `slots` is a power of two.
#[inline]
fn homes(key: u64, slots: usize) -> [usize; 2] {
    [(key >> 24) as usize & slots.wrapping_sub(1), (key >> 1) as usize & slots.wrapping_sub(1)]
}

/// A bit of the filter, as its byte and its mask.
#[inline]
fn filter_bit(key: u64) -> (usize, u8) {
    ((key >> 34) as usize % FILTER_BYTES, 1 << ((key >> 31) % 8))
}

/// A scorer's bytes: a filter with a bit for each key, and then the slots.
#[derive(Clone, Copy)]
struct Table<'t> {
    filter: &'t [u8; FILTER_BYTES],
    slots: &'t [[u8; 8]],
}

impl<'t> Table<'t> {
    fn new(bytes: &'t [u8]) -> Option<Self> {
        bytes.split_first_chunk().map(|(filter, slots)| Self { filter, slots: slots.as_chunks().0 })
    }

    #[inline]
    fn may_have(self, key: u64) -> bool {
        let (byte, mask) = filter_bit(key);
        self.filter[byte] & mask != 0
    }

    /// Reading both slots costs less than guessing which has it.
    #[inline]
    fn weight(self, key: u64) -> i32 {
        let weight_in = |home: usize| {
            let slot = self.slots.get(home).map_or(0, |&slot| u64::from_le_bytes(slot));
            slot as i16 & -i16::from(slot >> WEIGHT_BITS == key)
        };
        let [first, second] = homes(key, self.slots.len());
        (weight_in(first) | weight_in(second)).into()
    }
}

/// `None` if the keys do not fit in so many slots.
fn filled(weights: &BTreeMap<u64, i16>, count: usize) -> Option<Vec<u64>> {
    const MOST_MOVES: usize = 256;
    let mut slots = vec![0u64; count];
    for (&key, &weight) in weights {
        let (mut homeless, mut at) =
            (key << WEIGHT_BITS | u64::from(weight.cast_unsigned()), homes(key, count)[0]);
        (0..MOST_MOVES).find(|_| {
            homeless = std::mem::replace(&mut slots[at], homeless);
            let [first, second] = homes(homeless >> WEIGHT_BITS, count);
            at = if at == first { second } else { first };
            homeless == 0
        })?;
    }
    Some(slots)
}

impl Scorer {
    pub(crate) fn new(weights: &BTreeMap<String, i16>, archive: &mut ArchiveWriter) -> Self {
        let terms = weights.iter().filter(|(term, _)| !term.is_empty());
        let by_key = BTreeMap::from_iter(terms.map(|(term, &weight)| (key_of(term), weight)));
        // Under half full, a table nearly always fits at the first try.
        let least = (9 * by_key.len() / 4).next_power_of_two();
        let slots = (0..).find_map(|doublings| filled(&by_key, least << doublings)).unwrap_or_default();
        let mut bytes = vec![0; FILTER_BYTES];
        by_key.into_keys().map(filter_bit).for_each(|(byte, mask)| bytes[byte] |= mask);
        bytes.extend(slots.into_iter().flat_map(u64::to_le_bytes));
        Self { table: archive.put_encoded(&bytes), bias: weights.get("").copied().unwrap_or(0) }
    }

    /// `table` is the bytes of its own. A text with no token has no window.
    pub(crate) fn best_window(&self, table: &[u8], text: &str) -> Option<Window> {
        let table = Table::new(table)?;
        let mut best =
            Best { ring: [(0, 0); _], count: 0, sum: 0, earlier: [u64::MAX; 2], most: 0, span: 0..0 };
        tokens::each(text, |tokens| best.add(table, tokens));
        (best.count > 0).then(|| Window {
            score: (f64::from(best.most) / scale(best.count.min(WINDOW)) + f64::from(self.bias)) / 100.0,
            span: best.span.start as usize..best.span.end as usize,
        })
    }

    /// The terms of `text` that have a weight, the heaviest first.
    pub(crate) fn terms_in(table: &[u8], text: &str) -> Vec<(String, f64)> {
        let tokens = super::tokens(text);
        let all = (1..=tokens.len()).flat_map(|end| terms(&tokens[..end]));
        let mut weighed = Vec::from_iter(
            all.map(|term| (-Table::new(table).map_or(0, |it| it.weight(key_of(&term))), term)),
        );
        weighed.retain(|&(weight, _)| weight != 0);
        weighed.sort();
        weighed.into_iter().map(|(weight, term)| (term, f64::from(-weight) / 100.0)).collect()
    }
}

/// Slides a window over a text, and keeps the one with the greatest sum.
struct Best {
    /// The weight and the start of each of the latest tokens.
    ring: [(i32, u32); WINDOW.next_power_of_two()],
    count: usize,
    sum: i32,
    /// The hashes of the last token and of the one before. At first they are those of no token.
    earlier: [u64; 2],
    most: i32,
    span: Range<u32>,
}

impl Best {
    fn add(&mut self, table: Table, tokens: &[Token]) {
        // Most terms have no weight. A small filter drops those without a branch, or a wait for the large table.
        let (mut terms, mut count) = ([(0, 0); 4 * MOST_TOKENS], 0);
        for (number, &Token { hash, .. }) in tokens.iter().enumerate() {
            let [last, before] = self.earlier;
            for key in [key(0, hash, 0), key(last, hash, 1), key(before, hash, 2)] {
                terms[count % (4 * MOST_TOKENS)] = (key, number);
                count += usize::from(table.may_have(key));
            }
            self.earlier = [hash, last];
        }
        let mut weights = [0; MOST_TOKENS];
        terms[..count].iter().for_each(|&(key, number)| weights[number % MOST_TOKENS] += table.weight(key));

        let (mut count, mut sum, Self { ring, most, span, .. }) = (self.count, self.sum, &mut *self);
        let size = ring.len();
        for (token, weight) in tokens.iter().zip(weights) {
            sum += weight - ring[count.wrapping_sub(WINDOW) % size].0;
            ring[count % size] = (weight, token.start);
            count += 1;
            if sum > *most || count <= WINDOW {
                (*most, *span) = (sum, ring[count.saturating_sub(WINDOW) % size].1..token.end);
            }
        }
        (self.count, self.sum) = (count, sum);
    }
}
