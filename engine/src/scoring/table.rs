//! A scorer's weights as a hash table, which is read in place from the policy's archive.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{SKIPPED, WINDOW, Window, scale, terms, tokens};
use crate::archive::{ArchiveWriter, Slot};

/// A slot is the upper bits of a term's hash, and then its weight in these.
const WEIGHT_BITS: u32 = i16::BITS;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scorer {
    pub table: Slot<[u8]>,
    pub bias: i16,
}

/// FNV-1a, as the table is stored and its hashes must never change.
fn hash(token: &str) -> u64 {
    token
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// The key of a term, from the hashes of its tokens and how far apart they are.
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

/// Where the search for a key starts. `slots` is a power of two.
fn home(key: u64, slots: usize) -> usize {
    (key >> 24) as usize & slots.wrapping_sub(1)
}

fn weight(table: &[[u8; 8]], key: u64) -> i32 {
    for slot in table.iter().skip(home(key, table.len())).chain(table).map(|&slot| u64::from_le_bytes(slot)) {
        if slot >> WEIGHT_BITS == key || slot == 0 {
            return (slot as i16).into();
        }
    }
    0
}

impl Scorer {
    pub(crate) fn new(weights: &BTreeMap<String, i16>, archive: &mut ArchiveWriter) -> Self {
        let mut slots = vec![0u64; (3 * weights.len()).next_power_of_two()];
        for (term, &weight) in weights.iter().filter(|(term, _)| !term.is_empty()) {
            let (key, count) = (key_of(term), slots.len());
            let free = (home(key, count)..count).chain(0..count).find(|&at| slots[at] == 0);
            free.into_iter()
                .for_each(|at| slots[at] = key << WEIGHT_BITS | u64::from(weight.cast_unsigned()));
        }
        let bytes = Vec::from_iter(slots.into_iter().flat_map(u64::to_le_bytes));
        Self { table: archive.put_encoded(&bytes), bias: weights.get("").copied().unwrap_or(0) }
    }

    /// `table` is the bytes of its own. A text with no token has no window.
    pub(crate) fn best_window(&self, table: &[u8], text: &str) -> Option<Window> {
        let table = table.as_chunks().0;
        // The weight and the start of each token in the window, in a ring.
        let (mut ring, mut count, mut sum) = ([(0, 0); WINDOW], 0, 0);
        let (mut last, mut earlier, mut best) = (None, None, None);
        tokens::each(text, |token, span| {
            let this = hash(token);
            let pair = |first: Option<u64>, distance| {
                first.map_or(0, |first| weight(table, key(first, this, distance)))
            };
            let weight = weight(table, key(0, this, 0)) + pair(last, 1) + pair(earlier, 2);
            sum += weight - std::mem::replace(&mut ring[count % WINDOW], (weight, span.start)).0;
            (count, earlier, last) = (count + 1, last, Some(this));
            if count <= WINDOW || best.as_ref().is_none_or(|(most, _)| sum > *most) {
                best = Some((sum, ring[if count < WINDOW { 0 } else { count % WINDOW }].1..span.end));
            }
        });
        best.map(|(sum, span)| Window {
            score: (f64::from(sum) / scale(count.min(WINDOW)) + f64::from(self.bias)) / 100.0,
            span,
        })
    }

    /// The terms of `text` that have a weight, the heaviest first.
    pub(crate) fn terms_in(table: &[u8], text: &str) -> Vec<(String, f64)> {
        let tokens = super::tokens(text);
        let all = (1..=tokens.len()).flat_map(|end| terms(&tokens[..end]));
        let mut weighed = Vec::from_iter(all.map(|term| (-weight(table.as_chunks().0, key_of(&term)), term)));
        weighed.retain(|&(weight, _)| weight != 0);
        weighed.sort();
        weighed.into_iter().map(|(weight, term)| (term, f64::from(-weight) / 100.0)).collect()
    }
}
