//! Finds every literal of a policy in one pass over a folded text.
//!
//! Each literal is filed under one of its 4-grams. The tables are flat bytes that are read in place,
//! so a process that judges one event pays for the few pages it touches and decodes nothing.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::fold::{self, SPACE};
use super::required::{LONGEST, Literals, SHORTEST};
use crate::archive::{Archive, ArchiveWriter, Slot};
use crate::limits::Refusal;

/// Zeros to follow a text, so that any position can be read as a whole literal.
pub(super) const PADDING: usize = LONGEST;

const FILTER_BITS: u32 = 18;
const BUCKET_BITS: u32 = 14;
/// A literal, its length, the offset of its key, how many sets hold it, and where those are listed.
const RECORD: usize = LONGEST + 1 + 1 + 4 + 4;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Index {
    /// One bit for each hash of a key.
    filter: Slot<[u8]>,
    /// Where each bucket's records start.
    buckets: Slot<[u8]>,
    records: Slot<[u8]>,
    owners: Slot<[u8]>,
}

fn hash(gram: u32) -> usize {
    (gram.wrapping_mul(0x9e37_79b1) >> (32 - FILTER_BITS)) as usize
}

fn bucket(hash: usize) -> usize {
    hash >> (FILTER_BITS - BUCKET_BITS)
}

/// Keeps the key of a three-unit literal apart from those of four.
fn short_key(gram: u32) -> u32 {
    gram | 0xff00_0000
}

fn gram(units: &[u8]) -> u32 {
    match *units {
        [a, b, c, d, ..] => u32::from_le_bytes([a, b, c, d]),
        [a, b, c] => short_key(u32::from_le_bytes([a, b, c, 0])),
        _ => 0,
    }
}

impl Index {
    pub(super) fn build(sets: &[Literals], archive: &mut ArchiveWriter) -> Self {
        let mut literals: BTreeMap<&[u8], Vec<u32>> = BTreeMap::new();
        for (number, set) in (0..).zip(sets) {
            set.iter().for_each(|literal| literals.entry(literal).or_default().push(number));
        }
        // A 4-gram that many of the policy's literals share is common in text too.
        let mut uses: HashMap<u32, u32> = HashMap::new();
        for units in literals.keys().flat_map(|literal| literal.windows(4)) {
            *uses.entry(gram(units)).or_default() += 1;
        }
        let mut load: HashMap<u32, u32> = HashMap::new();
        let mut filed = Vec::new();
        for (literal, sets) in &literals {
            let cost = |units: &[u8]| {
                let rarity: u32 = units.iter().map(|&unit| fold::rarity(unit)).sum();
                let [uses, load] =
                    [&uses, &load].map(|counts| u64::from(counts.get(&gram(units)).copied().unwrap_or(0)));
                ((uses * (load + 1)) << 28) >> rarity
            };
            let offset = literal
                .windows(4)
                .enumerate()
                .min_by_key(|(_, units)| cost(units))
                .map_or(0, |(offset, _)| offset);
            *load.entry(gram(&literal[offset..])).or_default() += 1;
            filed.push((hash(gram(&literal[offset..])), offset, literal, sets));
        }
        filed.sort();

        let mut filter = vec![0u8; 1 << (FILTER_BITS - 3)];
        let (mut records, mut owners) = (Vec::new(), Vec::new());
        for &(hash, offset, literal, sets) in &filed {
            filter[hash / 8] |= 1 << (hash % 8);
            records.extend(literal.iter().chain(&[0; LONGEST]).take(LONGEST));
            records.extend([literal.len() as u8, offset as u8]);
            records.extend((sets.len() as u32).to_le_bytes());
            records.extend((owners.len() as u32 / 4).to_le_bytes());
            owners.extend(sets.iter().flat_map(|set| set.to_le_bytes()));
        }
        let start = |number| filed.partition_point(|record| bucket(record.0) < number) as u32;
        let buckets: Vec<u8> =
            (0..=1 << BUCKET_BITS).flat_map(|number| start(number).to_le_bytes()).collect();
        Self {
            filter: archive.put_bytes(&filter),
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
        const BATCH: usize = 256;
        let filter: &[u8; 1 << (FILTER_BITS - 3)] =
            archive.bytes(&self.filter)?.try_into().or(Err(Refusal::DamagedPolicy))?;
        let tables = Tables {
            buckets: archive.bytes(&self.buckets)?.as_chunks().0,
            records: archive.bytes(&self.records)?.as_chunks().0,
            owners: archive.bytes(&self.owners)?.as_chunks().0,
        };
        let positions = units.len().saturating_sub(PADDING + SHORTEST - 1);
        let mut word = 0;
        // Passing the filter is a coin toss, so survivors are gathered without a branch and checked after.
        let mut survivors = [(0u32, 0u32, 0u32); 2 * BATCH];
        for start in (0..positions).step_by(BATCH) {
            let mut count = 0;
            let batch = &units[start..positions.min(start + BATCH) + 3];
            for (at, window) in (start as u32..).zip(batch.windows(4)) {
                word += u32::from(window[0] == SPACE);
                for hash in [hash(gram(window)), hash(short_key(gram(window)))] {
                    survivors[count % (2 * BATCH)] = (at, word, hash as u32);
                    count += usize::from(filter[hash / 8] >> (hash % 8) & 1);
                }
            }
            for &(at, word, hash) in &survivors[..count] {
                tables
                    .confirm(units, at as usize, hash as usize, |set| found(set, word))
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
    fn confirm(&self, units: &[u8], at: usize, hash: usize, mut found: impl FnMut(u32)) -> Option<()> {
        let number = |bytes: &[u8; 4]| u32::from_le_bytes(*bytes) as usize;
        let [first, end] = self.buckets.get(bucket(hash)..)?.first_chunk()?;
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
