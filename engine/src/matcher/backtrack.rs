//! Runs a pattern's [`code`] on a text, trying its ways in the order that the regex crate prefers.
//!
//! Nothing is built first and nothing is kept after, so a fresh process is as fast as an old one. A state that has
//! failed at a position is remembered and never tried there again, which keeps a search linear in the text. Most
//! starts fail within a few steps, so remembering begins only when one has not.

use std::ops::Range;

use foldhash::HashMap;
use regex_automata::util::look::{Look, LookMatcher};

use super::code::{self, Class, Code, Context, ENDLESS, Symbols, symbol_at};
use super::{Budget, Match};
use crate::bits;
use crate::limits::Refusal;

/// The work after which a start is tried afresh, and this time remembered.
const FORGETFUL_WORK: usize = 400;
/// The work of one instruction and of remembering one state, where reading one character is 1.
const WORK_PER_STEP: usize = 1;
const WORK_PER_MEMORY: usize = 4;
/// The entries that the memory may have before those behind the start are dropped.
const SMALL_MEMORY: usize = 256;

/// What is left to try. Positions fit, as no view is longer than 32 MiB.
#[derive(Clone, Copy)]
enum Frame {
    Way {
        target: u32,
        at: u32,
    },
    /// The places where the run at `run` may end, from `next` up or down to `last`.
    Ends {
        run: u32,
        next: u32,
        last: u32,
    },
    /// Undoes an opening or closing of the `secret` group.
    Secret {
        edge: u32,
        old: u32,
    },
}

const UNSET: u32 = u32::MAX;

/// Why an attempt ended without an answer.
enum Stop {
    OutOfWork,
    Damaged,
}

/// The scratch space of a search.
#[derive(Default)]
pub(super) struct Backtracker {
    stack: Vec<Frame>,
    /// By state and block of 64 positions, a bit for each position at which the state was tried.
    tried: HashMap<(u32, u32), u64>,
    /// No position from this one on is in `tried`.
    horizon: usize,
    /// The size of `tried` when it was last pruned.
    pruned: usize,
}

impl Backtracker {
    /// The first match that starts in one of `starts`, which are in order. It may end anywhere.
    pub(super) fn first(
        &mut self,
        code: Code,
        text: &str,
        starts: impl Iterator<Item = Range<usize>>,
        budget: &Budget,
    ) -> Result<Option<Match>, Refusal> {
        self.forget();
        let firsts = Context::ALL.map(|context| code.symbols(context as usize * code::SYMBOLS));
        let firsts = firsts.map(|symbols| symbols.unwrap_or(Symbols::MAX));
        let is_anchored = firsts[1..] == [0; 3];
        for mut starts in starts {
            starts.end = starts.end.min(if is_anchored { 1 } else { text.len() });
            while let Some(start) = next_start(&firsts, text, starts.clone()) {
                budget.spend(start - starts.start)?;
                if let Some(found) = self.anchored(code, text, start, budget)? {
                    return Ok(Some(found));
                }
                starts.start = start + 1;
            }
            budget.spend(starts.len())?;
        }
        Ok(None)
    }

    fn anchored(
        &mut self,
        code: Code,
        text: &str,
        start: usize,
        budget: &Budget,
    ) -> Result<Option<Match>, Refusal> {
        let mut outcome = Err(Stop::OutOfWork);
        if start >= self.horizon {
            let mut left = FORGETFUL_WORK;
            outcome = self.attempt::<false>(code, text, start, &mut left);
            budget.spend(FORGETFUL_WORK - left)?;
        }
        if let Err(Stop::OutOfWork) = outcome {
            self.prune(start);
            let mut left = budget.0.get();
            outcome = self.attempt::<true>(code, text, start, &mut left);
            budget.0.set(left);
        }
        outcome.map_err(|stop| match stop {
            Stop::OutOfWork => Refusal::MatchingBudget,
            Stop::Damaged => Refusal::DamagedPolicy,
        })
    }

    fn attempt<const REMEMBERS: bool>(
        &mut self,
        code: Code,
        text: &str,
        start: usize,
        left: &mut usize,
    ) -> Result<Option<Match>, Stop> {
        let mut spend = |work: usize| left.checked_sub(work).map(|rest| *left = rest).ok_or(Stop::OutOfWork);
        let (mut state, mut at, mut secret) = (code::HEADER, start, [UNSET; 2]);
        self.stack.clear();
        loop {
            spend(WORK_PER_STEP)?;
            let (opcode, operand) = code.instruction(state).ok_or(Stop::Damaged)?;
            let next = match opcode {
                code::CLASS => {
                    code.class(operand).ok_or(Stop::Damaged)?.read(text, at).map(|at| (state + 1, at))
                }
                code::LOOK => {
                    let look = Look::from_repr(operand as u32).ok_or(Stop::Damaged)?;
                    LookMatcher::new().matches(look, text.as_bytes(), at).then_some((state + 1, at))
                }
                code::CHOICE => {
                    let (symbol, mut best) = (symbol_at(text, at), None);
                    for (symbols, target) in code.ways(state + 1, operand).ok_or(Stop::Damaged)?.rev() {
                        if symbols & symbol != 0
                            && let Some(target) = best.replace(target)
                        {
                            self.stack.push(Frame::Way { target, at: at as u32 });
                        }
                    }
                    spend(operand / 8)?;
                    best.map(|target| (target as usize, at))
                }
                code::JUMP => Some((operand, at)),
                code::JOIN if REMEMBERS => {
                    spend(WORK_PER_MEMORY)?;
                    self.is_new(state, at).then_some((state + 1, at))
                }
                code::JOIN => Some((state + 1, at)),
                code::SECRET => {
                    let old = std::mem::replace(&mut secret[operand % 2], at as u32);
                    self.stack.push(Frame::Secret { edge: operand as u32, old });
                    Some((state + 1, at))
                }
                code::GREEDY | code::LAZY => {
                    let class = code.class(operand).ok_or(Stop::Damaged)?;
                    let (min, max) =
                        code.number(state + 1).zip(code.number(state + 2)).ok_or(Stop::Damaged)?;
                    let (shortest, count) = read_run(class, text, at, min as usize);
                    let longest = match max {
                        _ if count < min as usize => None,
                        ENDLESS if REMEMBERS => self.new_run(state, class, text, shortest),
                        ENDLESS => Some(read_run(class, text, shortest, FORGETFUL_WORK).0),
                        _ => Some(read_run(class, text, shortest, max.saturating_sub(min) as usize).0),
                    };
                    spend(longest.unwrap_or(shortest) - at)?;
                    self.stack.extend(longest.map(|longest| {
                        let (next, last) =
                            if opcode == code::GREEDY { (longest, shortest) } else { (shortest, longest) };
                        Frame::Ends { run: state as u32, next: next as u32, last: last as u32 }
                    }));
                    None
                }
                code::MATCH => {
                    let [opens, closes] = secret.map(|edge| edge as usize);
                    let focus = if secret.contains(&UNSET) { start..at } else { opens..closes };
                    return Ok(Some(Match { whole: start..at, focus }));
                }
                _ => return Err(Stop::Damaged),
            };
            match next.or_else(|| self.resume(code, text, &mut secret)) {
                Some(next) => (state, at) = next,
                None => return Ok(None),
            }
        }
    }

    /// The next state and position that are left to try.
    #[inline]
    fn resume(&mut self, code: Code, text: &str, secret: &mut [u32; 2]) -> Option<(usize, usize)> {
        loop {
            match self.stack.pop()? {
                Frame::Way { target, at } => return Some((target as usize, at as usize)),
                Frame::Secret { edge, old } => secret[edge as usize % 2] = old,
                Frame::Ends { run, next, last } => {
                    let following = code.symbols(run as usize + 3).unwrap_or(Symbols::MAX);
                    let can_go_on = |&at: &u32| symbol_at(text, at as usize) & following != 0;
                    let end = if next < last {
                        (next..last + 1).find(can_go_on)
                    } else {
                        (last..next + 1).rfind(can_go_on)
                    };
                    let Some(end) = end else { continue };
                    if end != last {
                        self.stack.push(Frame::Ends {
                            run,
                            next: if end < last { end + 1 } else { end - 1 },
                            last,
                        });
                    }
                    return Some((run as usize + code::RUN, end as usize));
                }
            }
        }
    }

    /// Whether `state` has yet to be tried at `at`. From now on it has.
    fn is_new(&mut self, state: usize, at: usize) -> bool {
        self.horizon = self.horizon.max(at + 1);
        let (bits, bit) = (self.tried.entry((state as u32, (at / 64) as u32)).or_default(), 1 << (at % 64));
        std::mem::replace(bits, *bits | bit) & bit == 0
    }

    /// The last place from `at` on where an endless run can end and has not before. From now on, it has at all of them.
    fn new_run(&mut self, state: usize, class: Class, text: &str, mut at: usize) -> Option<usize> {
        let mut last = None;
        loop {
            let (start, from) = (at - at % 64, at % 64);
            let tried = self.tried.entry((state as u32, (at / 64) as u32)).or_default();
            let (stop, mut has_ended) =
                (start + (*tried & !bits::first(from)).trailing_zeros() as usize, false);
            while at < stop {
                last = Some(at);
                let Some(next) = class.read(text, at) else {
                    (at, has_ended) = (at + 1, true);
                    break;
                };
                at = next;
            }
            *tried |= bits::first(at - start) & !bits::first(from);
            self.horizon = self.horizon.max(at);
            if has_ended || stop < start + 64 {
                return last;
            }
        }
    }

    /// No search goes backwards, so what was tried before `start` only takes up room.
    fn prune(&mut self, start: usize) {
        if self.tried.len() > SMALL_MEMORY.max(2 * self.pruned) {
            self.tried.retain(|&(_, block), _| block as usize >= start / 64);
            self.pruned = self.tried.len();
            self.tried.shrink_to(2 * SMALL_MEMORY.max(2 * self.pruned));
        }
    }

    fn forget(&mut self) {
        if self.horizon > 0 {
            self.tried.clear();
            self.tried.shrink_to(SMALL_MEMORY);
            (self.horizon, self.pruned) = (0, 0);
        }
    }
}

/// The first of `starts` at which the pattern can read a character, given its first symbols in each context.
fn next_start(firsts: &[Symbols; Context::ALL.len()], text: &str, starts: Range<usize>) -> Option<usize> {
    let before = text.as_bytes().get(starts.start.wrapping_sub(1));
    let mut context = before.map_or(Context::Nothing, |&byte| Context::after(byte));
    for (at, &byte) in starts.clone().zip(text.as_bytes().get(starts)?) {
        if symbol_at(text, at) & firsts[context as usize] != 0 {
            return Some(at);
        }
        context = Context::after(byte);
    }
    None
}

/// Reads up to `most` characters of a class. Returns where they end, and how many they are.
#[inline]
fn read_run(class: Class, text: &str, mut at: usize, most: usize) -> (usize, usize) {
    let mut count = 0;
    while count < most
        && let Some(next) = class.read(text, at)
    {
        (at, count) = (next, count + 1);
    }
    (at, count)
}
