//! Builds NFAs straight from stored patterns, one at a time.
//!
//! regex-automata's own compiler wants the syntax trees of all patterns at once, and those take several
//! times the memory of the automaton.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use regex_automata::nfa::thompson::{BuildError, Builder, NFA, Transition};
use regex_automata::util::look::{Look, LookSet};
use regex_automata::util::primitives::StateID;
use regex_syntax::utf8::{Utf8Range, Utf8Sequence, Utf8Sequences};

use super::stored::Stored;
use super::{coarse, prefixes};
use crate::limits::Refusal;

type Built = Result<StateID, Box<BuildError>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// For a DFA, which cannot test a Unicode word boundary. Leaving one out only makes a pattern match more.
    Deciding,
    /// Likewise, in the [`coarse`] alphabet.
    Screening,
    /// Exact, with the match as group 0 and its secret as group 1.
    Locating,
}

pub(super) fn build(
    patterns: impl Iterator<Item = Result<Stored, Refusal>>,
    purpose: Purpose,
) -> Result<NFA, Refusal> {
    let mut builder =
        NfaBuilder { purpose, builder: Builder::new(), starts: Vec::new(), known: HashMap::default() };
    for pattern in patterns {
        // Sizes were checked when the policy was compiled.
        builder.add(&prefixes::share(pattern?)).or(Err(Refusal::DamagedPolicy))?;
    }
    builder.finish().or(Err(Refusal::DamagedPolicy))
}

struct NfaBuilder {
    purpose: Purpose,
    builder: Builder,
    starts: Vec<StateID>,
    /// The current pattern's states, so that words with the same ending share it.
    known: HashMap<Vec<Transition>, StateID>,
}

impl NfaBuilder {
    /// Each pattern gets its own "skip anything" prefix and start state, so that a search for one
    /// never carries the states of the others.
    fn add(&mut self, pattern: &Stored) -> Result<(), Box<BuildError>> {
        self.builder.start_pattern()?;
        let matched = self.builder.add_match()?;
        let body = self.group(0, pattern, matched)?;
        let start = self.builder.add_union(vec![body])?;
        let skip = self.builder.add_range(Transition { start: u8::MIN, end: u8::MAX, next: start })?;
        self.builder.patch(start, skip)?;
        self.builder.finish_pattern(start)?;
        self.starts.push(start);
        self.known.clear();
        Ok(())
    }

    fn finish(mut self) -> Result<NFA, Box<BuildError>> {
        let any = self.builder.add_union(self.starts)?;
        Ok(self.builder.build(any, any)?)
    }

    /// A state that reads `part` and goes on to `next`.
    fn state(&mut self, part: &Stored, next: StateID) -> Built {
        match part {
            Stored::Literal(bytes) if self.purpose == Purpose::Screening => {
                self.literal(String::from_utf8_lossy(bytes).chars().map(coarse::symbol), next)
            }
            Stored::Literal(bytes) => self.literal(bytes.iter().copied(), next),
            Stored::Class(ranges) => self.class(ranges, next),
            Stored::Look(bits) => match Look::from_repr(*bits).filter(|&look| {
                self.purpose == Purpose::Locating || !LookSet::singleton(look).contains_word_unicode()
            }) {
                Some(look) => Ok(self.builder.add_look(next, look)?),
                None => Ok(next),
            },
            Stored::Secret(body) => self.group(1, body, next),
            Stored::Sequence(parts) => parts.iter().try_rfold(next, |next, part| self.state(part, next)),
            Stored::Choice(parts) => {
                let choices = parts.iter().map(|part| self.state(part, next)).collect::<Result<_, _>>()?;
                Ok(self.builder.add_union(choices)?)
            }
            &Stored::Repeat { min, max, greedy, ref body } => self.repeat(body, min, max, greedy, next),
        }
    }

    fn literal(&mut self, mut bytes: impl DoubleEndedIterator<Item = u8>, next: StateID) -> Built {
        bytes.try_rfold(next, |next, byte| {
            Ok(self.builder.add_range(Transition { start: byte, end: byte, next })?)
        })
    }

    fn group(&mut self, number: u32, body: &Stored, next: StateID) -> Built {
        if self.purpose != Purpose::Locating {
            return self.state(body, next);
        }
        let end = self.builder.add_capture_end(next, number)?;
        let body = self.state(body, end)?;
        Ok(self.builder.add_capture_start(body, number, None)?)
    }

    /// Laid out as the regex crate does, so that both prefer the same match.
    fn repeat(&mut self, body: &Stored, min: u32, max: Option<u32>, greedy: bool, next: StateID) -> Built {
        let preference = |again| if greedy { vec![again, next] } else { vec![next, again] };
        let (required, rest) = match max {
            Some(max) => {
                let optional = |later, _| -> Built {
                    let once = self.state(body, later)?;
                    Ok(self.builder.add_union(preference(once))?)
                };
                (min, (min..max).try_fold(next, optional)?)
            }
            None => {
                let fork = self.builder.add_union(Vec::new())?;
                let once = self.state(body, fork)?;
                preference(once)
                    .into_iter()
                    .try_for_each(|choice| self.builder.patch(fork, choice).map_err(Box::new))?;
                (
                    min.saturating_sub(1),
                    if min == 0 { self.builder.add_union(preference(once))? } else { once },
                )
            }
        };
        (0..required).try_fold(rest, |later, _| self.state(body, later))
    }

    fn class(&mut self, ranges: &[(u32, u32)], next: StateID) -> Built {
        let chars =
            ranges.iter().filter_map(|&(first, last)| char::from_u32(first).zip(char::from_u32(last)));
        let transitions = if ranges.iter().all(|&(_, last)| last < 0x80) {
            chars.map(|(first, last)| Transition { start: first as u8, end: last as u8, next }).collect()
        } else if self.purpose == Purpose::Screening {
            coarse::symbols(chars).into_iter().map(|(start, end)| Transition { start, end, next }).collect()
        } else {
            let sequences: Vec<_> = chars.flat_map(|(first, last)| Utf8Sequences::new(first, last)).collect();
            self.transitions(&sequences, 0, next)?
        };
        self.shared(transitions)
    }

    fn shared(&mut self, transitions: Vec<Transition>) -> Built {
        Ok(match self.known.entry(transitions) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let state = match new.key().as_slice() {
                    &[only] => self.builder.add_range(only)?,
                    several => self.builder.add_sparse(several.to_vec())?,
                };
                *new.insert(state)
            }
        })
    }

    /// The transitions on byte `depth` of `sequences`, which agree before it.
    fn transitions(
        &mut self,
        sequences: &[Utf8Sequence],
        depth: usize,
        next: StateID,
    ) -> Result<Vec<Transition>, Box<BuildError>> {
        let groups = sequences.chunk_by(|a, b| a.as_slice()[depth] == b.as_slice()[depth]);
        let transition = |group: &[Utf8Sequence]| {
            let Utf8Range { start, end } = group[0].as_slice()[depth];
            if group[0].len() == depth + 1 {
                return Ok(Transition { start, end, next });
            }
            let mut tail = self.transitions(group, depth + 1, next)?;
            // Four lead bytes allow only some second bytes. Texts are valid UTF-8, so that needs no test.
            if let [only] = tail.as_mut_slice()
                && matches!(
                    (start, only.start, only.end),
                    (0xe0, 0xa0, 0xbf) | (0xed, 0x80, 0x9f) | (0xf0, 0x90, 0xbf) | (0xf4, 0x80, 0x8f)
                )
            {
                (only.start, only.end) = (0x80, 0xbf);
            }
            Ok(Transition { start, end, next: self.shared(tail)? })
        };
        groups.map(transition).collect()
    }
}
