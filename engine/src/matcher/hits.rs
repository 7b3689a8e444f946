//! Where the literals are in one text, and so where each pattern could match.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::LazyLock;

use super::fold::Folded;
use super::reach::Reach;
use super::required::{LONG_RUNS, Need, is_in_token};

/// The words at which each set of literals was seen, as the literal pass finds them.
pub(super) struct Sightings {
    /// A set and a word, in the order of words.
    all: Vec<(u32, u32)>,
    /// For each set, how many it has and the word of the last.
    tallies: Vec<(u32, u32)>,
    /// A set with this many counts as being everywhere, which bounds memory on stuffed text.
    saturation: u32,
}

impl Sightings {
    pub(super) fn new(text: &Folded, sets: usize) -> Self {
        Self {
            all: Vec::with_capacity(text.units.len().min(1 << 13)),
            tallies: vec![(0, u32::MAX); sets],
            saturation: 64 + text.last_word() / 64,
        }
    }

    pub(super) fn add(&mut self, set: u32, word: u32) {
        if let Some((count, last)) = self.tallies.get_mut(set as usize)
            && *count < self.saturation
            && *last != word
        {
            (*count, *last) = (*count + 1, word);
            self.all.push((set, word));
        }
    }
}

pub(super) struct Hits<'f> {
    text: &'f Folded,
    /// For each set, where its part of `words` starts and ends.
    parts: Vec<(u32, u32)>,
    words: Vec<u32>,
    long_words: [Vec<u32>; LONG_RUNS.len()],
    long_tokens: [Vec<u32>; LONG_RUNS.len()],
    longest_word: usize,
    symbols: [OnceCell<bool>; 128],
    saturation: u32,
}

impl<'f> Hits<'f> {
    pub(super) fn new(
        original: &str,
        text: &'f Folded,
        Sightings { all, tallies: mut parts, saturation }: Sightings,
    ) -> Self {
        // A counting sort by set, which keeps each set's words in order.
        let mut total = 0;
        for part in &mut parts {
            total += std::mem::replace(part, (total, total)).0;
        }
        let mut words = vec![0; all.len()];
        for (set, word) in all {
            let (_, end) = &mut parts[set as usize];
            words[*end as usize] = word;
            *end += 1;
        }
        let bytes = |word| original.as_bytes().get(text.bytes(word, word)).unwrap_or_default();
        let long = (0..=text.last_word()).filter(|&word| text.bytes(word, word).len() >= LONG_RUNS[0]);
        let long: Vec<_> = long.map(|word| (word, [bytes(word).len(), longest_token(bytes(word))])).collect();
        let [long_words, long_tokens] = [0, 1].map(|measure| {
            let at_least = |least| long.iter().filter(move |(_, widths)| widths[measure] >= least);
            LONG_RUNS.map(|least| at_least(least).map(|&(word, _)| word).collect())
        });
        Self {
            text,
            parts,
            words,
            long_words,
            long_tokens,
            longest_word: long.iter().map(|&(_, [width, _])| width).max().unwrap_or(LONG_RUNS[0]),
            symbols: std::array::from_fn(|_| OnceCell::new()),
            saturation,
        }
    }

    pub(super) fn has(&self, set: u32) -> bool {
        self.parts.get(set as usize).is_none_or(|(start, end)| start < end)
    }

    /// The stretches of the original text that hold every match of a pattern, in order and apart.
    pub(super) fn windows(&self, need: &Need<u32>, reach: Reach) -> Vec<Range<usize>> {
        if !self.is_met(need, &|words| !words.is_empty()) {
            return Vec::new();
        }
        let whole = || vec![self.text.bytes(0, self.text.last_word())];
        let mut lists = Vec::new();
        if reach.is_endless() || self.anchors(need, &mut lists).is_none() {
            return whole();
        }
        let mut anchors = lists.concat();
        anchors.sort_unstable();
        anchors.dedup();
        let mut merged: Vec<(u32, u32)> = Vec::new();
        for (first, last) in anchors.into_iter().map(|word| self.around(word, reach)) {
            let inside = |words: &[u32]| {
                words.get(words.partition_point(|&word| word < first)).is_some_and(|&word| word <= last)
            };
            if self.is_met(need, &inside) {
                match merged.last_mut() {
                    Some(previous) if first <= previous.1 + 2 => previous.1 = last,
                    _ => merged.push((first, last)),
                }
            }
        }
        // One word more takes in the white space that a match may end with.
        merged.into_iter().map(|(first, last)| self.text.bytes(first, last + 1)).collect()
    }

    fn around(&self, word: u32, reach: Reach) -> (u32, u32) {
        let words = reach.words.unwrap_or(u32::MAX);
        let (first, last) = match reach.lines {
            // A match can take in the spaces around a line break without the break itself.
            Some(lines) => self.text.lines_around(word, lines.saturating_add(1)),
            None => (0, self.text.last_word()),
        };
        let (first, last) = (first.max(word.saturating_sub(words)), last.min(word.saturating_add(words)));
        let Some(length) = reach.length else { return (first, last) };
        let characters = length.characters as usize;
        let bytes = characters
            + self.text.extra_bytes.min(3 * characters)
            + length.gaps as usize * self.text.longest_gap
            + length.words as usize * self.longest_word;
        let own = self.text.bytes(word, word);
        (
            first.max(self.text.word_at(own.start.saturating_sub(bytes))),
            last.min(self.text.word_at(own.end + bytes)),
        )
    }

    /// The words where a leaf was seen, or `None` if it could be anywhere.
    #[inline]
    fn words(&self, leaf: &Need<u32>) -> Option<&[u32]> {
        match leaf {
            Need::OneOf(set) => {
                let &(start, end) = self.parts.get(*set as usize)?;
                self.words.get(start as usize..end as usize).filter(|_| end - start < self.saturation)
            }
            Need::LongWord(size) => self.long_words.get(*size).map(Vec::as_slice),
            Need::LongToken(size) => self.long_tokens.get(*size).map(Vec::as_slice),
            Need::Blocks(blocks) if self.text.blocks & blocks == 0 => Some(&[]),
            Need::Symbol(unit) if !self.has_symbol(*unit) => Some(&[]),
            _ => None,
        }
    }

    fn has_symbol(&self, unit: u8) -> bool {
        *self.symbols[usize::from(unit % 128)]
            .get_or_init(|| memchr::memchr(unit, &self.text.units).is_some())
    }

    #[inline]
    fn is_met(&self, need: &Need<u32>, seen: &impl Fn(&[u32]) -> bool) -> bool {
        match need {
            Need::All(parts) => !self.has_part(parts, false, seen),
            Need::Any(parts) => self.has_part(parts, true, seen),
            leaf => self.words(leaf).is_none_or(seen),
        }
    }

    /// Kept out of line so that [`is_met`](Self::is_met) is inlined here, and a leaf costs no call.
    #[inline(never)]
    fn has_part(&self, parts: &[Need<u32>], met: bool, seen: &impl Fn(&[u32]) -> bool) -> bool {
        parts.iter().any(|part| self.is_met(part, seen) == met)
    }

    /// Adds lists of words such that every match holds one of them, as few as it can, and counts them.
    fn anchors<'h>(&'h self, need: &Need<u32>, lists: &mut Vec<&'h [u32]>) -> Option<usize> {
        match need {
            Need::All(parts) => {
                let options = parts.iter().filter_map(|part| {
                    let mut own = Vec::new();
                    Some((self.anchors(part, &mut own)?, own))
                });
                let (count, fewest) = options.min_by_key(|(count, _)| *count)?;
                lists.extend(fewest);
                Some(count)
            }
            Need::Any(parts) => {
                let live = parts.iter().filter(|part| self.is_met(part, &|words| !words.is_empty()));
                live.map(|part| self.anchors(part, lists)).sum()
            }
            leaf => self.words(leaf).inspect(|words| lists.push(words)).map(<[u32]>::len),
        }
    }
}

fn longest_token(word: &[u8]) -> usize {
    static IS_IN_TOKEN: LazyLock<[u8; 256]> =
        LazyLock::new(|| std::array::from_fn(|byte| is_in_token(byte as u8).into()));
    let (table, mut run) = (&*IS_IN_TOKEN, 0);
    let runs = word.iter().map(|&byte| {
        run = (run + 1) * usize::from(table[usize::from(byte)]);
        run
    });
    runs.max().unwrap_or(0)
}
