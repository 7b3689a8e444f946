//! Regexes as one NFA over characters. Equal endings share their states, so that a search can see
//! when two patterns have nothing left to differ in.

use std::collections::{HashMap, HashSet};

use regex_syntax::hir::{Hir, HirKind, Look, Repetition};

use super::alphabet::{Side, holds};
use crate::matcher::class_ranges;

pub(super) type State = u32;
pub(super) type Class = Vec<(char, char)>;

pub(super) const MATCH: State = 0;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Match,
    /// The number of a class, and the state after it.
    Char(usize, State),
    Look(u32, State),
    /// In order of preference.
    Fork(Vec<State>),
    /// The start of a group, by its number.
    Open(u32, State),
    Close(State),
}

pub(super) struct Automaton {
    pub nodes: Vec<Node>,
    pub classes: Vec<Class>,
    pub has_unicode_words: bool,
    states: HashMap<Node, State>,
    loops: HashMap<(String, State), State>,
    class_numbers: HashMap<Class, usize>,
}

impl Automaton {
    /// The automaton of all `patterns`, and where each starts.
    pub(super) fn new<const N: usize>(patterns: [&Hir; N]) -> (Self, [State; N]) {
        let (classes, states, loops, class_numbers) = Default::default();
        let has_unicode_words =
            patterns.iter().any(|hir| hir.properties().look_set().contains_word_unicode());
        let mut automaton =
            Self { nodes: vec![Node::Match], classes, has_unicode_words, states, loops, class_numbers };
        let starts = patterns.map(|hir| automaton.add(hir, MATCH));
        (automaton, starts)
    }

    fn add(&mut self, hir: &Hir, next: State) -> State {
        match hir.kind() {
            HirKind::Empty => next,
            HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0)
                .chars()
                .rfold(next, |next, c| self.char(vec![(c, c)], next)),
            HirKind::Class(class) => self.char(class_ranges(class), next),
            HirKind::Look(look) => self.state(Node::Look(look.as_repr(), next)),
            HirKind::Capture(group) => {
                let close = self.state(Node::Close(next));
                let body = self.add(&group.sub, close);
                self.state(Node::Open(group.index, body))
            }
            HirKind::Concat(parts) => parts.iter().rfold(next, |next, part| self.add(part, next)),
            HirKind::Alternation(parts) => {
                let choices = parts.iter().map(|part| self.add(part, next)).collect();
                self.state(Node::Fork(choices))
            }
            HirKind::Repetition(repetition) => self.repeat(repetition, next),
        }
    }

    /// Laid out as the matcher does, so that both prefer the same match.
    fn repeat(&mut self, &Repetition { min, max, greedy, ref sub }: &Repetition, next: State) -> State {
        let fork = |again| Node::Fork(if greedy { vec![again, next] } else { vec![next, again] });
        let (required, rest) = if let Some(max) = max {
            let optional = |later, _| {
                let once = self.add(sub, later);
                self.state(fork(once))
            };
            (min, (min..max).fold(next, optional))
        } else {
            let key = (format!("{greedy}{sub}"), next);
            let once = self.loops.get(&key).copied().unwrap_or_else(|| {
                let back = self.nodes.len();
                self.nodes.push(Node::Match);
                let once = self.add(sub, back as State);
                self.nodes[back] = fork(once);
                once
            });
            self.loops.insert(key, once);
            (min.saturating_sub(1), if min == 0 { self.state(fork(once)) } else { once })
        };
        (0..required).fold(rest, |later, _| self.add(sub, later))
    }

    fn char(&mut self, class: Class, next: State) -> State {
        let number = *self.class_numbers.entry(class).or_insert_with_key(|class| {
            self.classes.push(class.clone());
            self.classes.len() - 1
        });
        self.state(Node::Char(number, next))
    }

    fn state(&mut self, node: Node) -> State {
        *self.states.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.nodes.len() as State - 1
        })
    }

    /// Follows `threads` between two characters, in order of preference, up to the states that read or match.
    /// `pass` updates what a thread carries at each end of a group.
    pub(super) fn advance<T: Clone>(
        &self,
        threads: impl IntoIterator<Item = (State, T)>,
        (before, after): (Side, Side),
        mut pass: impl FnMut(&Node, T) -> T,
    ) -> Vec<(State, T)> {
        let (mut reached, mut seen, mut pending) =
            (Vec::new(), HashSet::with_hasher(foldhash::fast::FixedState::default()), Vec::new());
        for thread in threads {
            pending.push(thread);
            while let Some((state, carried)) = pending.pop() {
                match &self.nodes[state as usize] {
                    _ if !seen.insert(state) => {}
                    Node::Match | Node::Char(..) => reached.push((state, carried)),
                    Node::Fork(choices) => {
                        pending.extend(choices.iter().rev().map(|&next| (next, carried.clone())))
                    }
                    &Node::Look(look, next)
                        if Look::from_repr(look).is_some_and(|look| holds(look, before, after)) =>
                    {
                        pending.push((next, carried))
                    }
                    Node::Look(..) => {}
                    node @ (Node::Open(_, next) | Node::Close(next)) => {
                        pending.push((*next, pass(node, carried)))
                    }
                }
            }
        }
        reached
    }

    /// The class that `state` reads, and the state after it.
    pub(super) fn reads(&self, state: State) -> Option<(usize, State)> {
        if let Node::Char(class, next) = self.nodes[state as usize] { Some((class, next)) } else { None }
    }
}
