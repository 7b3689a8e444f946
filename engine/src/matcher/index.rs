//! Finds every literal of a policy in one pass over a folded text.
//!
//! Each literal is filed under a key: the rarest stretch of it, of the widest size that fits. The tables are flat bytes that are read in place,
//! so a process that judges one event pays for the few pages it touches and decodes nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fold::{self, SPACE};
use super::required::{LONGEST, Literals, SHORTEST};
use crate::archive::{Archive, ArchiveWriter, Slot};
use crate::limits::Refusal;

/// Zeros to follow a text, so that any position of its last block can be read as a whole literal.
pub(super) const PADDING: usize = BLOCK + LONGEST;
/// As many positions as have a bit for each probe in one word.
const BLOCK: usize = 64 / KEY_WIDTHS.len();
/// The keys that are looked up together.
const BATCH: usize = 128;

/// Wide keys are rare in text, and each width costs a probe at every position.
const KEY_WIDTHS: [usize; 4] = [8, 5, 4, SHORTEST];
const FILTER_WORDS: usize = 1 << 13;
/// A literal, its length, the offset of its key, how many sets hold it, and the only one or where they are listed.
const RECORD: usize = LONGEST + 1 + 1 + 4 + 4;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Index {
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
    /// Of the first `width` units in `window`. The low bytes of a product depend on no others, so one serves all widths.
    fn at(window: [u8; 8], width: usize) -> Self {
        let product = u64::from_le_bytes(window).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self((product << (64 - 8 * width) >> 32) as u32)
    }

    fn of(units: &[u8]) -> Self {
        Self::at(std::array::from_fn(|at| units.get(at).copied().unwrap_or(0)), units.len())
    }

    fn bucket(self, buckets: usize) -> usize {
        ((u64::from(self.0) * buckets as u64) >> 32) as usize
    }

    fn filter_word(self) -> usize {
        self.bucket(FILTER_WORDS)
    }

    /// Its two bits in that word.
    fn filter_bits(self) -> [u32; 2] {
        [self.0 >> 13 & 63, self.0 >> 7 & 63]
    }
}

fn key_width(literal: &[u8]) -> usize {
    KEY_WIDTHS.into_iter().find(|&width| width <= literal.len()).unwrap_or(SHORTEST)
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
                let rarity: u32 = units.iter().map(|&unit| fold::rarity(unit)).sum();
                rarity + 64 - 2 * uses.get(&Key::of(units)).map_or(0, |uses| uses.ilog2())
            };
            let best = literal.windows(key_width(literal)).enumerate().max_by_key(merit);
            filed.extend(best.map(|(offset, units)| (Key::of(units), offset, literal, sets)));
        }
        filed.sort();

        let mut filter = vec![0u64; FILTER_WORDS];
        let (mut records, mut owners) = (Vec::new(), Vec::new());
        for &(key, offset, literal, sets) in &filed {
            key.filter_bits().into_iter().for_each(|bit| filter[key.filter_word()] |= 1 << bit);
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
            filter: archive.put_encoded(&filter.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<_>>()),
            buckets: archive.put_encoded(&buckets),
            records: archive.put_encoded(&records),
            owners: archive.put_encoded(&owners),
        }
    }

    /// Calls `found(set, word)` for each literal in `units`, in the order of words. `units` ends in [`PADDING`].
    pub(super) fn search(
        &self,
        archive: &Archive,
        units: &[u8],
        mut found: impl FnMut(u32, u32),
    ) -> Result<(), Refusal> {
        let filter: &[[u8; 8]; FILTER_WORDS] =
            archive.bytes(&self.filter)?.as_chunks().0.try_into().or(Err(Refusal::DamagedPolicy))?;
        let tables = Tables {
            buckets: archive.bytes(&self.buckets)?.as_chunks().0,
            records: archive.bytes(&self.records)?.as_chunks().0,
            owners: archive.bytes(&self.owners)?.as_chunks().0,
        };
        let positions = units.len().saturating_sub(PADDING + SHORTEST - 1);
        let (mut words_before, mut work) = (0, Default::default());
        let (mut survivors, mut count) = ([Default::default(); BATCH + 64], 0);
        for start in (0..positions).step_by(BLOCK) {
            let block: &[u8; BLOCK + 7] = units[start..].first_chunk().ok_or(Refusal::DamagedPolicy)?;
            let passes = |key: Key, bit: usize| {
                u64::from_le_bytes(filter[key.filter_word()]) >> key.filter_bits()[bit] & 1
            };
            // Passing is a coin toss, so the probes do not branch, and only those that pass try the second bit.
            let (mut passed, mut spaces) = (0u64, 0u64);
            for window in block.array_windows().rev() {
                spaces = spaces << 1 | u64::from(window[0] == SPACE);
                for width in KEY_WIDTHS.into_iter().rev() {
                    passed = passed << 1 | passes(Key::at(*window, width), 0);
                }
            }
            for probe in fold::set_bits(passed) {
                let (at, width) = (probe / KEY_WIDTHS.len(), KEY_WIDTHS[probe % KEY_WIDTHS.len()]);
                let key = Key::at(std::array::from_fn(|next| block[at + next]), width);
                let word = words_before + (spaces << (63 - at)).count_ones();
                survivors[count] = ((start + at) as u32, word, key);
                count += passes(key, 1) as usize;
            }
            words_before += spaces.count_ones();
            if count >= BATCH || start + BLOCK >= positions {
                tables
                    .confirm(units, &survivors[..count], &mut work, &mut found)
                    .ok_or(Refusal::DamagedPolicy)?;
                count = 0;
            }
        }
        Ok(())
    }
}

struct Tables<'a> {
    buckets: &'a [[u8; 4]],
    records: &'a [[u8; RECORD]],
    owners: &'a [[u8; 4]],
}

/// A record to compare, with the position and the word of its key.
type Candidate = (u32, u32, u32);

impl Tables<'_> {
    /// Reports the sets of each literal whose key is one of the `survivors`. `None` means that the tables are damaged.
    ///
    /// Most reads here miss the processor's cache. Each step is a loop of its own, so that their waits overlap.
    fn confirm(
        &self,
        units: &[u8],
        survivors: &[(u32, u32, Key)],
        (spans, candidates): &mut (Vec<[[u8; 4]; 2]>, Vec<Candidate>),
        found: &mut impl FnMut(u32, u32),
    ) -> Option<()> {
        let number = |bytes: &[u8; 4]| u32::from_le_bytes(*bytes);
        spans.clear();
        for (_, _, key) in survivors {
            spans.push(*self.buckets.get(key.bucket(self.buckets.len().checked_sub(1)?)..)?.first_chunk()?);
        }
        candidates.clear();
        for (&(at, word, _), [first, end]) in survivors.iter().zip(spans.iter()) {
            candidates.extend((number(first)..number(end)).map(|record| (record, at, word)));
        }
        let mut confirmed = 0;
        for next in 0..candidates.len() {
            let (record, at, _) = candidates[next];
            let (literal, rest) = self.records.get(record as usize)?.split_first_chunk::<LONGEST>()?;
            let &[length, offset] = rest.first_chunk()?;
            let text = units.get(at.saturating_sub(offset.into()) as usize..)?.first_chunk()?;
            let difference = u128::from_le_bytes(*literal) ^ u128::from_le_bytes(*text);
            candidates[confirmed] = candidates[next];
            confirmed +=
                usize::from((at >= offset.into()) & (difference.trailing_zeros() >= 8 * u32::from(length)));
        }
        for &(record, _, word) in &candidates[..confirmed] {
            let sets = self.records.get(record as usize)?.last_chunk::<8>()?;
            match (number(sets.first_chunk()?) as usize, number(sets.last_chunk()?)) {
                (1, only) => found(only, word),
                (count, first) => {
                    let owners = self.owners.get(first as usize..)?.get(..count)?;
                    owners.iter().for_each(|set| found(number(set), word))
                }
            }
        }
        Some(())
    }
}
