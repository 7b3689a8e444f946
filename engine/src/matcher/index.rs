//! Finds every literal of a policy in one pass over a folded text.
//!
//! Each literal is filed under a key: the rarest stretch of it, of the widest size that fits. The tables are flat bytes that are read in place,
//! so a process that judges one event pays for the few pages it touches and decodes nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fold;
use super::need::{LONGEST, Literals, SHORTEST};
use crate::archive::{Archive, ArchiveWriter, Slot};
use crate::bits::{self, BLOCK};
use crate::limits::Refusal;

/// Zeros to follow a text, so that any of its positions can be read as a whole block or literal.
pub(super) const PADDING: usize = BLOCK + LONGEST;
/// The positions that are looked up together.
const BATCH: usize = 256;

/// Wide keys are rare in text, and each width costs a probe at every position.
const KEY_WIDTHS: [u8; 4] = [8, 5, 4, SHORTEST as u8];
/// The most keys that a batch can have looked up.
const PROBES: usize = BATCH * KEY_WIDTHS.len();
const FILTER_WORDS: usize = 1 << 13;
const HEADS: usize = 1 << 15;
/// A literal, its length, the offset of its key, how many sets hold it, and the only one or where they are listed.
const RECORD: usize = LONGEST + 1 + 1 + 4 + 4;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Index {
    /// By the hash of a key's first units, a bit for each width of key that starts so.
    heads: Slot<[u8]>,
    /// A Bloom filter of the keys, with two bits in one word for each.
    filter: Slot<[u8]>,
    /// Where each bucket's records start.
    buckets: Slot<[u8]>,
    records: Slot<[u8]>,
    owners: Slot<[u8]>,
}

/// The hash of a key.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key(u32);

impl Key {
    /// Of the first `width` units in `window`. The low bytes of a product depend on no others, and are shifted to the top.
    #[inline]
    fn at(window: [u8; 8], width: u8) -> Self {
        let product = u64::from_le_bytes(window).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self((product << (8 * (width.wrapping_neg() % 8)) >> 32) as u32)
    }

    fn of(units: &[u8]) -> Self {
        Self::at(std::array::from_fn(|at| units.get(at).copied().unwrap_or(0)), units.len() as u8)
    }

    #[inline]
    fn bucket(self, buckets: usize) -> usize {
        ((u64::from(self.0) * buckets as u64) >> 32) as usize
    }

    #[inline]
    fn filter_word(self) -> usize {
        self.bucket(FILTER_WORDS)
    }

    /// Its two bits in that word.
    #[inline]
    fn filter_bits(self) -> u64 {
        1 << (self.0 >> 13 & 63) | 1 << (self.0 >> 7 & 63)
    }
}

/// Of the first [`SHORTEST`] units. Four are one read, and the last is multiplied out of the product.
#[inline]
fn head(units: [u8; 4]) -> usize {
    u32::from_le_bytes(units).wrapping_mul(0x9e37_79b1 << 8) as usize >> (32 - HEADS.ilog2())
}

fn key_width(literal: &[u8]) -> usize {
    KEY_WIDTHS.into_iter().map(usize::from).find(|&width| width <= literal.len()).unwrap_or(SHORTEST)
}

impl Index {
    pub(super) fn build(sets: &[&Literals], archive: &mut ArchiveWriter) -> Self {
        let mut literals: BTreeMap<&[u8], Vec<u32>> = BTreeMap::new();
        for (number, set) in (0..).zip(sets) {
            set.iter().for_each(|literal| literals.entry(literal).or_default().push(number));
        }
        // A key that many of the policy's literals share is common in text too.
        let mut uses = foldhash::HashMap::<Key, u32>::default();
        for units in literals.keys().flat_map(|literal| literal.windows(key_width(literal))) {
            *uses.entry(Key::of(units)).or_default() += 1;
        }
        let mut filed = Vec::new();
        for (literal, sets) in &literals {
            let merit = |&(_, units): &(usize, &[u8])| {
                // Its head counts twice, as that is tested first.
                let rarity: u32 =
                    units.iter().chain(&units[..SHORTEST]).map(|&unit| fold::rarity(unit)).sum();
                rarity + 64 - 2 * uses.get(&Key::of(units)).map_or(0, |uses| uses.ilog2())
            };
            let best = literal.windows(key_width(literal)).enumerate().max_by_key(merit);
            filed.extend(best.map(|(offset, units)| (Key::of(units), offset, literal, sets)));
        }
        filed.sort();

        let (mut heads, mut filter) = (vec![0; HEADS], vec![0u64; FILTER_WORDS]);
        let (mut records, mut owners) = (Vec::new(), Vec::new());
        for &(key, offset, literal, sets) in &filed {
            let width = KEY_WIDTHS.iter().take_while(|&&width| usize::from(width) > literal.len()).count();
            literal[offset..]
                .first_chunk()
                .into_iter()
                .for_each(|&[a, b, c]| heads[head([a, b, c, 0])] |= 1 << width);
            filter[key.filter_word()] |= key.filter_bits();
            records.extend(literal.iter().chain(&[0; LONGEST]).take(LONGEST));
            records.extend([literal.len() as u8, offset as u8]);
            records.extend((sets.len() as u32).to_le_bytes());
            if let [only] = sets.as_slice() {
                records.extend(only.to_le_bytes());
            } else {
                records.extend((owners.len() as u32 / 4).to_le_bytes());
                owners.extend(sets.iter().flat_map(|set| set.to_le_bytes()));
            }
        }
        let count = 1 + 2 * filed.len();
        let start = |bucket| filed.partition_point(|record| record.0.bucket(count) < bucket) as u32;
        let buckets: Vec<u8> = (0..=count).flat_map(|bucket| start(bucket).to_le_bytes()).collect();
        Self {
            heads: archive.put_encoded(&heads),
            filter: archive.put_encoded(&filter.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<_>>()),
            buckets: archive.put_encoded(&buckets),
            records: archive.put_encoded(&records),
            owners: archive.put_encoded(&owners),
        }
    }

    /// Calls `found(set, position)` for each literal in `units`, nearly in order. `units` ends in [`PADDING`].
    pub(super) fn search(
        &self,
        archive: &Archive,
        units: &[u8],
        mut found: impl FnMut(u32, u32),
    ) -> Result<(), Refusal> {
        let filter: &[[u8; 8]; FILTER_WORDS] =
            archive.bytes(&self.filter)?.as_chunks().0.try_into().or(Err(Refusal::DamagedPolicy))?;
        let heads: &[u8; HEADS] = archive.bytes(&self.heads)?.try_into().or(Err(Refusal::DamagedPolicy))?;
        let tables = Tables {
            buckets: archive.bytes(&self.buckets)?.as_chunks().0,
            records: archive.bytes(&self.records)?.as_chunks().0,
            owners: archive.bytes(&self.owners)?.as_chunks().0,
        };
        let positions = units.len().saturating_sub(PADDING + SHORTEST - 1);
        let (mut probes, mut survivors, mut work) = ([(0, 0); PROBES], Vec::new(), Default::default());
        for start in (0..positions).step_by(BATCH) {
            let batch = &units[start..];
            let count =
                list_probes(heads, batch, positions - start, &mut probes).ok_or(Refusal::DamagedPolicy)?;
            survivors.resize(survivors.len().max(count), Default::default());
            // Passing a test is a coin toss, so no step branches on one. Each writes its answer, and keeps it by counting.
            let mut passed = 0;
            for &(at, width) in &probes[..count] {
                let key = Key::at(*batch[at.into()..].first_chunk().ok_or(Refusal::DamagedPolicy)?, width);
                survivors[passed] = (start as u32 + u32::from(at), key);
                passed +=
                    usize::from(!u64::from_le_bytes(filter[key.filter_word()]) & key.filter_bits() == 0);
            }
            tables
                .confirm(units, &survivors[..passed], &mut work, &mut found)
                .ok_or(Refusal::DamagedPolicy)?;
        }
        Ok(())
    }
}

/// Lists each position of a batch with each width of key that could start there, and returns how many those are.
#[inline]
fn list_probes(
    heads: &[u8; HEADS],
    batch: &[u8],
    positions: usize,
    probes: &mut [(u8, u8); PROBES],
) -> Option<usize> {
    let mut count = 0;
    for start in (0..positions.min(BATCH)).step_by(BLOCK) {
        let (block, mut widths) = (batch.get(start..)?.first_chunk::<{ BLOCK + SHORTEST }>()?, [0; BLOCK]);
        for (widths, units) in widths.iter_mut().zip(block.array_windows()) {
            *widths = heads[head(*units)];
        }
        for at in bits::each(bits::of(&widths, |widths| widths != 0) & bits::first(positions - start)) {
            for (bit, width) in KEY_WIDTHS.into_iter().enumerate() {
                probes[count % PROBES] = ((start + at) as u8, width);
                count += usize::from(widths[at] >> bit & 1);
            }
        }
    }
    Some(count)
}

struct Tables<'a> {
    buckets: &'a [[u8; 4]],
    records: &'a [[u8; RECORD]],
    owners: &'a [[u8; 4]],
}

/// A record to compare, with the position of its key.
type Candidate = (u32, u32);

impl Tables<'_> {
    /// Reports the sets of each literal whose key is one of the `survivors`. `None` means that the tables are damaged.
    ///
    /// Most reads here miss the processor's cache. Each step is a loop of its own, so that their waits overlap.
    fn confirm(
        &self,
        units: &[u8],
        survivors: &[(u32, Key)],
        (spans, candidates): &mut (Vec<[[u8; 4]; 2]>, Vec<Candidate>),
        found: &mut impl FnMut(u32, u32),
    ) -> Option<()> {
        let number = |bytes: &[u8; 4]| u32::from_le_bytes(*bytes);
        spans.clear();
        for (_, key) in survivors {
            spans.push(*self.buckets.get(key.bucket(self.buckets.len().checked_sub(1)?)..)?.first_chunk()?);
        }
        candidates.clear();
        for (&(at, _), [first, end]) in survivors.iter().zip(spans.iter()) {
            candidates.extend((number(first)..number(end)).map(|record| (record, at)));
        }
        let mut confirmed = 0;
        for next in 0..candidates.len() {
            let (record, at) = candidates[next];
            let (literal, rest) = self.records.get(record as usize)?.split_first_chunk::<LONGEST>()?;
            let &[length, offset] = rest.first_chunk()?;
            let text = units.get(at.saturating_sub(offset.into()) as usize..)?.first_chunk()?;
            let difference = u128::from_le_bytes(*literal) ^ u128::from_le_bytes(*text);
            candidates[confirmed] = (record, at.saturating_sub(offset.into()));
            confirmed +=
                usize::from((at >= offset.into()) & (difference.trailing_zeros() >= 8 * u32::from(length)));
        }
        for &(record, at) in &candidates[..confirmed] {
            let sets = self.records.get(record as usize)?.last_chunk::<8>()?;
            match (number(sets.first_chunk()?) as usize, number(sets.last_chunk()?)) {
                (1, only) => found(only, at),
                (count, first) => {
                    let owners = self.owners.get(first as usize..)?.get(..count)?;
                    owners.iter().for_each(|set| found(number(set), at))
                }
            }
        }
        Some(())
    }
}
