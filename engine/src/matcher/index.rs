//! Finds every literal of a policy in one pass over a folded text.
//!
//! Each literal is filed under a key: the rarest stretch of it, of the widest size that fits. The tables are flat bytes that are read in place,
//! so a process that judges one event pays for the few pages it touches and decodes nothing.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::fold::{self, SPACE};
use super::required::{LONGEST, Literals, SHORTEST};
use crate::archive::{Archive, ArchiveWriter, Slot};
use crate::limits::Refusal;

/// Zeros to follow a text, so that any position can be read as a whole literal.
pub(super) const PADDING: usize = LONGEST;

/// Wide keys are rare in text, and each width costs a probe at every position.
const KEY_WIDTHS: [usize; 4] = [8, 5, 4, SHORTEST];
const FILTER_WORDS: usize = 1 << 13;
const BUCKETS: usize = 1 << 16;
/// A literal, its length, the offset of its key, how many sets hold it, and where those are listed.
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
    /// Of the first `width` units in `window`.
    fn at(window: [u8; 8], width: usize) -> Self {
        let units = u64::from_le_bytes(window) << (64 - 8 * width) >> (64 - 8 * width);
        Self((units.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32)
    }

    fn of(units: &[u8]) -> Self {
        Self::at(std::array::from_fn(|at| units.get(at).copied().unwrap_or(0)), units.len())
    }

    fn bucket(self) -> usize {
        (self.0 >> 16) as usize
    }

    fn filter_word(self) -> usize {
        self.bucket() % FILTER_WORDS
    }

    fn filter_bits(self) -> u64 {
        1 << (self.0 >> 10 & 63) | 1 << (self.0 >> 4 & 63)
    }
}

fn key_width(literal: &[u8]) -> usize {
    KEY_WIDTHS.into_iter().find(|&width| width <= literal.len()).unwrap_or(SHORTEST)
}

impl Index {
    pub(super) fn build(sets: &[Literals], archive: &mut ArchiveWriter) -> Self {
        let mut literals: BTreeMap<&[u8], Vec<u32>> = BTreeMap::new();
        for (number, set) in (0..).zip(sets) {
            set.iter().for_each(|literal| literals.entry(literal).or_default().push(number));
        }
        // A key that many of the policy's literals share is common in text too.
        let mut uses: HashMap<Key, u32> = HashMap::new();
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
            filter[key.filter_word()] |= key.filter_bits();
            records.extend(literal.iter().chain(&[0; LONGEST]).take(LONGEST));
            records.extend([literal.len() as u8, offset as u8]);
            records.extend((sets.len() as u32).to_le_bytes());
            records.extend((owners.len() as u32 / 4).to_le_bytes());
            owners.extend(sets.iter().flat_map(|set| set.to_le_bytes()));
        }
        let start = |bucket| filed.partition_point(|record| record.0.bucket() < bucket) as u32;
        let buckets: Vec<u8> = (0..=BUCKETS).flat_map(|bucket| start(bucket).to_le_bytes()).collect();
        Self {
            filter: archive.put_bytes(&filter.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<_>>()),
            buckets: archive.put_bytes(&buckets),
            records: archive.put_bytes(&records),
            owners: archive.put_bytes(&owners),
        }
    }

    /// Calls `found(set, word)` for each literal in `units`, in the order of words. `units` ends in [`PADDING`].
    pub(super) fn search(
        &self,
        archive: &Archive,
        units: &[u8],
        mut found: impl FnMut(u32, u32),
    ) -> Result<(), Refusal> {
        const BATCH: usize = 64;
        const PROBES: usize = BATCH * KEY_WIDTHS.len();
        let filter: &[[u8; 8]; FILTER_WORDS] =
            archive.bytes(&self.filter)?.as_chunks().0.try_into().or(Err(Refusal::DamagedPolicy))?;
        let tables = Tables {
            buckets: archive.bytes(&self.buckets)?.as_chunks().0,
            records: archive.bytes(&self.records)?.as_chunks().0,
            owners: archive.bytes(&self.owners)?.as_chunks().0,
        };
        let positions = units.len().saturating_sub(PADDING + SHORTEST - 1);
        let mut word = 0;
        // Passing the filter is a coin toss, so survivors are gathered without a branch and checked after.
        let mut survivors = [(0u32, 0u32, Key::default()); PROBES];
        for start in (0..positions).step_by(BATCH) {
            let mut count = 0;
            let batch = &units[start..positions.min(start + BATCH) + 7];
            for (at, &window) in (start as u32..).zip(batch.array_windows()) {
                word += u32::from(window[0] == SPACE);
                for width in KEY_WIDTHS {
                    let key = Key::at(window, width);
                    survivors[count % PROBES] = (at, word, key);
                    count +=
                        usize::from(!u64::from_le_bytes(filter[key.filter_word()]) & key.filter_bits() == 0);
                }
            }
            for &(at, word, key) in &survivors[..count] {
                tables
                    .confirm(units, at as usize, key, |set| found(set, word))
                    .ok_or(Refusal::DamagedPolicy)?;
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

impl Tables<'_> {
    /// Reports the sets of each literal whose key is at `at`. `None` means that the tables are damaged.
    fn confirm(&self, units: &[u8], at: usize, key: Key, mut found: impl FnMut(u32)) -> Option<()> {
        let number = |bytes: &[u8; 4]| u32::from_le_bytes(*bytes) as usize;
        let [first, end] = self.buckets.get(key.bucket()..)?.first_chunk()?;
        for record in self.records.get(number(first)..number(end))? {
            let (literal, rest) = record.split_first_chunk::<LONGEST>()?;
            let (&[length, offset], sets) = rest.split_first_chunk()?;
            let Some(start) = at.checked_sub(offset.into()) else { continue };
            let difference =
                u128::from_le_bytes(*literal) ^ u128::from_le_bytes(*units.get(start..)?.first_chunk()?);
            if difference.trailing_zeros() >= 8 * u32::from(length) {
                let (count, first) = (number(sets.first_chunk()?), number(sets.last_chunk()?));
                self.owners.get(first..first + count)?.iter().for_each(|set| found(u32::from_le_bytes(*set)));
            }
        }
        Some(())
    }
}
