//! Finds the matches that are under way where a text ends, for a stream.
//!
//! One anchored DFA holds all the patterns. A run of it starts at every character, and runs that reach the same state are
//! joined, so few are alive at once. A DFA has no groups, so each pattern gets an extra symbol, the mark, where its
//! redacted part begins. Feeding a run the mark tells whether that part could begin here.
//!
//! The patterns are widened: they use the [`coarse`] alphabet, and lose their boundaries. So a match here is only a
//! candidate, but no real match is missed.

use std::ops::Range;
use std::sync::{Arc, OnceLock, PoisonError};

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::Cache;
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::start;
use regex_automata::{Anchored, PatternID};
use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, Hir, Repetition};

use super::lazy_dfa::LazyDfa;
use super::skim::Skimmer;
use super::stored::Stored;
use super::{Matcher, PatternId, coarse};

/// No character has this symbol.
pub(super) const MARK: u8 = 0xff;
/// Each count is a state of its own, so a long count inside a word is made shorter and open-ended.
const LONGEST_COUNT: u32 = 16;
const MOST_RUNS: usize = 128;

/// What a pattern's match means to a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    /// It may be redacted, and its own lines decide that.
    Local,
    /// It may be redacted, and any other part of the text can decide that.
    Distant,
    /// It is not redacted, but it helps to decide a distant match.
    Witness,
}

pub(crate) struct Candidate {
    pub role: Role,
    pub whole: Range<usize>,
    /// Where the part that may be redacted begins.
    pub mark: usize,
}

/// A match that is under way.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    state: LazyStateID,
    pub start: usize,
    /// Where its redacted part began, if it has.
    pub mark: Option<usize>,
}

pub(crate) struct PartialSet {
    pub(super) patterns: Vec<(PatternId, Role)>,
    forward: LazyDfa,
    /// Most streams come in small pieces, and never need it.
    skimmer: OnceLock<Option<Skimmer>>,
}

impl Matcher {
    /// `None` if the patterns are too large for one automaton.
    pub(crate) fn partial_set(&self, patterns: Vec<(PatternId, Role)>) -> Option<Arc<PartialSet>> {
        let mut known = self.partial_sets.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(set) = known.iter().find(|set| set.patterns == patterns) {
            return Some(set.clone());
        }
        let marked = |&(pattern, role): &(PatternId, Role)| {
            let stored = self.stored(pattern).ok()?;
            if role == Role::Witness {
                return widened(&stored, Some(&Hir::empty()));
            }
            // A match that passes through no `secret` group is redacted whole.
            let whole = widened(&stored, None).map(|hir| Hir::concat(vec![Hir::literal([MARK]), hir]));
            let optional_mark = repeated(Hir::literal([MARK]), 0, Some(1));
            let part = widened(&stored, Some(&optional_mark)).filter(|_| has_secret(&stored));
            Some(Hir::alternation(whole.into_iter().chain(part).collect()))
        };
        let hirs = patterns.iter().map(marked).collect::<Option<Vec<_>>>()?;
        let config = thompson::Config::new().utf8(false).which_captures(WhichCaptures::None);
        let nfa = thompson::Compiler::new().configure(config).build_many_from_hir(&hirs).ok()?;
        let set = PartialSet { patterns, forward: LazyDfa::new(nfa)?, skimmer: OnceLock::new() };
        Some(known.push_mut(Arc::new(set)).clone())
    }
}

impl PartialSet {
    /// How much of `text` a [`scan`](Self::scan) can pass over. Whatever starts there is a local match that ends within
    /// `text`, and before its end if it `goes_on`.
    pub(crate) fn skim(&self, text: &str, goes_on: bool) -> usize {
        let is_far = |id: PatternID| self.patterns.get(id.as_usize()).is_none_or(|it| it.1 != Role::Local);
        let skimmer = self.skimmer.get_or_init(|| Skimmer::new(self.forward.dfa.get_nfa(), is_far));
        skimmer.as_ref().and_then(|skimmer| skimmer.first_start(text, goes_on)).unwrap_or(0)
    }

    /// Gives `found` each candidate that starts at `from` or later, and returns the runs that are alive at the end. If the
    /// text `is_whole`, there are none. `None` means that the text is too much for the automaton.
    pub(crate) fn scan(
        &self,
        text: &str,
        mut from: usize,
        is_whole: bool,
        found: &mut impl FnMut(Candidate),
    ) -> Option<Vec<Run>> {
        let mut is_fresh = false;
        self.forward.with_cache(|dfa, cache| {
            loop {
                let mut runs = Vec::new();
                let Err(stop) = self.advance(cache, text, (from, is_whole), &mut runs, found) else {
                    return Some(runs);
                };
                cache.reset(dfa);
                let again = runs.iter().map(|run| run.start).fold(stop, usize::min);
                if is_fresh && again <= from {
                    return None;
                }
                (from, is_fresh) = (again, true);
            }
        })
    }

    /// An error is the offset at which the cache, or the list of runs, was full.
    fn advance(
        &self,
        cache: &mut Cache,
        text: &str,
        (from, is_whole): (usize, bool),
        runs: &mut Vec<Run>,
        found: &mut impl FnMut(Candidate),
    ) -> Result<(), usize> {
        let dfa = &self.forward.dfa;
        let start = dfa.start_state(cache, &start::Config::new().anchored(Anchored::Yes)).or(Err(from))?;
        let symbols = text[from..].char_indices().map(|(at, c)| (from + at, Some(coarse::symbol(c))));
        let (mut next, mut line) = (Vec::new(), from);
        for (at, symbol) in symbols.chain(is_whole.then_some((text.len(), None))) {
            runs.push(Run { state: start, start: at, mark: None });
            for &run in runs.iter() {
                let marked = match run.mark {
                    None => Some(dfa.next_state(cache, run.state, MARK).or(Err(at))?),
                    Some(_) => None,
                };
                let marked = marked.filter(|state| !state.is_dead());
                for mut run in
                    [run].into_iter().chain(marked.map(|state| Run { state, mark: Some(at), ..run }))
                {
                    let stepped = match symbol {
                        Some(symbol) => dfa.next_state(cache, run.state, symbol),
                        None => dfa.next_eoi_state(cache, run.state),
                    };
                    run.state = stepped.or(Err(at))?;
                    // The DFA tells of a match one step late.
                    if run.state.is_match() {
                        self.candidates(cache, run, at).for_each(&mut *found);
                    }
                    if !run.state.is_dead() && symbol.is_some() {
                        join(&mut next, run, line);
                    }
                }
            }
            if next.len() > MOST_RUNS {
                return Err(at);
            }
            std::mem::swap(runs, &mut next);
            next.clear();
            line = if symbol == Some(b'\n') { at + 1 } else { line };
        }
        Ok(())
    }

    fn candidates(&self, cache: &Cache, run: Run, end: usize) -> impl Iterator<Item = Candidate> {
        let dfa = &self.forward.dfa;
        (0..dfa.match_len(cache, run.state)).filter_map(move |index| {
            let &(_, role) = self.patterns.get(dfa.match_pattern(cache, run.state, index).as_usize())?;
            let mark = if role == Role::Witness { Some(run.start) } else { run.mark }?;
            Some(Candidate { role, whole: run.start..end, mark })
        })
    }
}

/// Adds a run, or joins it with one in the same state. `line` is where the present line starts.
fn join(runs: &mut Vec<Run>, new: Run, line: usize) {
    let is_same = |run: &&mut Run| run.state == new.state && run.mark.is_some() == new.mark.is_some();
    let Some(run) = runs.iter_mut().find(is_same) else { return runs.push(new) };
    let (first, last) = (run.start.min(new.start), run.start.max(new.start));
    // Scanning again from the later start gives the same state, and is less work. The line must stay the same.
    run.start = if run.mark.is_none() && first >= line { last } else { first };
    run.mark = run.mark.min(new.mark);
}

/// The pattern with `mark` before each `secret` group. With no `mark`, it keeps only the ways that avoid those groups.
fn widened(stored: &Stored, mark: Option<&Hir>) -> Option<Hir> {
    Some(match stored {
        Stored::Literal(bytes) => {
            Hir::literal(Vec::from_iter(String::from_utf8_lossy(bytes).chars().map(coarse::symbol)))
        }
        Stored::Class(ranges) => {
            let ranges =
                ranges.iter().filter_map(|&(first, last)| char::from_u32(first).zip(char::from_u32(last)));
            let runs = coarse::symbols(ranges).into_iter();
            Hir::class(Class::Bytes(ClassBytes::new(
                runs.map(|(first, last)| ClassBytesRange::new(first, last)),
            )))
        }
        Stored::Look(_) => Hir::empty(),
        Stored::Repeat { min, max, body, .. } => match widened(body, mark) {
            None => return (*min == 0).then(Hir::empty),
            Some(hir) if is_in_word(body) && max.is_none_or(|max| max > LONGEST_COUNT) => {
                repeated(hir, LONGEST_COUNT.min(*min), None)
            }
            Some(hir) => repeated(hir, *min, *max),
        },
        Stored::Secret(body) => Hir::concat(vec![mark?.clone(), widened(body, mark)?]),
        Stored::Sequence(parts) => {
            Hir::concat(parts.iter().map(|part| widened(part, mark)).collect::<Option<_>>()?)
        }
        Stored::Choice(parts) => {
            let parts = Vec::from_iter(parts.iter().filter_map(|part| widened(part, mark)));
            return (!parts.is_empty()).then(|| Hir::alternation(parts));
        }
    })
}

fn repeated(hir: Hir, min: u32, max: Option<u32>) -> Hir {
    Hir::repetition(Repetition { min, max, greedy: true, sub: Box::new(hir) })
}

fn is_in_word(stored: &Stored) -> bool {
    let holds_space = |&(first, last): &(u32, u32)| (first..=last).contains(&u32::from(' '));
    matches!(stored, Stored::Class(ranges) if !ranges.iter().any(holds_space))
}

fn has_secret(stored: &Stored) -> bool {
    match stored {
        Stored::Secret(_) => true,
        Stored::Repeat { body, .. } => has_secret(body),
        Stored::Sequence(parts) | Stored::Choice(parts) => parts.iter().any(has_secret),
        Stored::Literal(_) | Stored::Class(_) | Stored::Look(_) => false,
    }
}
