//! Splices patterns together, and numbers each distinct one for the matcher.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_syntax::hir::Hir;

use super::names::Definition;
use super::packs::Unit;
use super::regex::Marks;
use super::{Compiler, edges, phrases, regex};
use crate::matcher::{Analysed, Packed, PatternId};
use crate::syntax::ast::{Name, Needle, Regex, Spanned};
use crate::{Code, Span, limits};

/// What all of a policy's patterns may take together, since a short file can splice a large pattern many times.
const TOTAL_BYTES: usize = 256 << 20;

/// Nobody can review a longer regex, or a longer phrase, in a pull request.
const LONGEST_REGEX: usize = 800;
const LONGEST_PHRASE: usize = 200;

/// The items that a profile adds to lists, by list id.
pub(super) type Additions = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
pub(super) struct Patterns<'a> {
    entries: Vec<Entry<'a>>,
    /// By pack and text.
    numbers: HashMap<(&'a str, String), Option<PatternId>>,
    /// Lists and named patterns, by id and by whether case is ignored.
    expansions: HashMap<(String, bool), Option<Rc<Expansion>>>,
    /// The names being expanded, outermost first.
    open: Vec<String>,
    additions: Additions,
    total_weight: usize,
    /// Only while patterns are built for coverage.
    marks: Option<Marks>,
}

struct Entry<'a> {
    unit: &'a Unit,
    needle: &'a Spanned<Needle>,
    lists: BTreeSet<String>,
    analysed: Analysed,
}

struct Expansion {
    tree: Tree,
    /// Of phrases: the same without word boundaries, for another phrase to splice in.
    unbounded: Option<Tree>,
    depth: usize,
    weight: usize,
    /// The lists that it was built from.
    lists: BTreeSet<String>,
}

/// Each expansion holds a copy of all that it splices, so a policy's trees would together take hundreds of megabytes.
enum Tree {
    Packed(Packed),
    /// Packing would lose the numbers of coverage's marks.
    Marked(Hir),
}

impl Tree {
    fn new(hir: Hir, marks: &Option<Marks>) -> Self {
        if marks.is_some() { Self::Marked(hir) } else { Self::Packed(Packed::new(&hir)) }
    }

    fn hir(&self) -> Hir {
        match self {
            Self::Packed(packed) => packed.unpack(),
            Self::Marked(hir) => hir.clone(),
        }
    }
}

impl Expansion {
    fn of_literals(hir: Hir, list: Option<&str>, marks: &Option<Marks>) -> Rc<Self> {
        Rc::new(Self {
            weight: regex::weight(&hir),
            depth: 0,
            unbounded: None,
            lists: list.map(String::from).into_iter().collect(),
            tree: Tree::new(hir, marks),
        })
    }
}

impl Patterns<'_> {
    pub(super) fn finish(self) -> Vec<Analysed> {
        self.entries.into_iter().map(|entry| entry.analysed).collect()
    }

    pub(super) fn lacks_literal(&self, pattern: PatternId) -> bool {
        self.entries[pattern].analysed.lacks_literal()
    }
}

impl<'a> Compiler<'a> {
    /// Reports the faults of patterns even if no rule uses them.
    pub(super) fn check_named_patterns(&mut self) {
        let patterns = self.names.values.iter().filter_map(|(id, value)| match value.definition {
            Definition::Pattern(_, regex) => Some((id.clone(), regex.body.span)),
            _ => None,
        });
        for (id, span) in patterns.collect::<Vec<_>>() {
            self.expand_id(id, span, false);
        }
    }

    /// The number of what a condition looks for. Strings and lists are looked for in any case.
    pub(super) fn pattern(&mut self, unit: &'a Unit, needle: &'a Spanned<Needle>) -> Option<PatternId> {
        let key = (unit.pack(), needle.to_string());
        if let Some(&Some(known)) = self.patterns.numbers.get(&key) {
            return Some(known);
        }
        let number = self.add_pattern(unit, needle);
        self.patterns.numbers.insert(key, number);
        number
    }

    /// Builds a stand-in for each pattern that holds one of the lists in `additions`.
    pub(super) fn patterns_with(&mut self, additions: &Additions) -> Vec<(PatternId, PatternId)> {
        let is_affected = |number: &PatternId| {
            self.patterns.entries[*number].lists.iter().any(|list| additions.contains_key(list))
        };
        let affected: BTreeSet<_> =
            self.patterns.numbers.values().flatten().copied().filter(is_affected).collect();
        let shared = std::mem::take(&mut self.patterns.expansions);
        self.patterns.additions = additions.clone();
        let stand_in = |number: PatternId| {
            let Entry { unit, needle, .. } = self.patterns.entries[number];
            Some((number, self.add_pattern(unit, needle)?))
        };
        let stand_ins = affected.into_iter().filter_map(stand_in).collect();
        (self.patterns.expansions, self.patterns.additions) = (shared, Additions::new());
        stand_ins
    }

    /// Each pattern so far with a numbered group around each of its choices, and what those are.
    pub(super) fn marked_patterns(&mut self) -> (BTreeMap<PatternId, Hir>, Marks) {
        (self.patterns.expansions, self.patterns.marks, self.patterns.total_weight) =
            (HashMap::new(), Some(Marks::new()), 0);
        let count = self.patterns.entries.len();
        let marked = |number: PatternId| {
            let Entry { unit, needle, .. } = self.patterns.entries[number];
            Some((number, self.expand(unit, needle)?.tree.hir()))
        };
        let patterns = (0..count).filter_map(marked).collect();
        (patterns, self.patterns.marks.take().unwrap_or_default())
    }

    fn expand(&mut self, unit: &'a Unit, needle: &'a Spanned<Needle>) -> Option<Rc<Expansion>> {
        Some(match &needle.value {
            Needle::Regex(regex) => self.expand_regex(unit, regex, false)?,
            Needle::Strings(items) => Expansion::of_literals(
                regex::literals(items.iter().map(|item| (item, needle.span)), true, &mut self.patterns.marks),
                None,
                &self.patterns.marks,
            ),
            Needle::Named(name) => {
                let id = self.names.resolve(
                    unit,
                    &Name { value: name.clone(), span: needle.span },
                    &mut self.report,
                )?;
                let is_list = self.names.items(&id).is_some();
                self.expand_id(id, needle.span, is_list)?
            }
        })
    }

    fn add_pattern(&mut self, unit: &'a Unit, needle: &'a Spanned<Needle>) -> Option<PatternId> {
        let expansion = self.expand(unit, needle)?;
        let hir = expansion.tree.hir();
        if regex::matches_empty(&hir) {
            let help =
                "make one part of it required: `+` in place of `*`, and no empty string or alternative";
            return self.report.fail(Code::EmptyMatch, needle.span, "this can match the empty string", help);
        }
        let config = thompson::Config::new()
            .nfa_size_limit(Some(limits::PATTERN_BYTES))
            .which_captures(WhichCaptures::None);
        let size = thompson::Compiler::new()
            .configure(config)
            .build_from_hir(&hir)
            .map_or(usize::MAX, |nfa| nfa.memory_usage());
        self.weigh(size, needle.span)?;
        let (lists, analysed) = (expansion.lists.clone(), Analysed::new(&hir));
        self.patterns.entries.push(Entry { unit, needle, lists, analysed });
        Some(self.patterns.entries.len() - 1)
    }

    fn expand_id(&mut self, id: String, used_at: Span, ignore_case: bool) -> Option<Rc<Expansion>> {
        let key = (id.clone(), ignore_case);
        if let Some(known) = self.patterns.expansions.get(&key) {
            return known.clone();
        }
        if let Some(first) = self.patterns.open.iter().position(|open| *open == id) {
            let help = format!("break the chain {} → {id}", self.patterns.open[first..].join(" → "));
            return self.report.fail(Code::Cycle, used_at, format!("`{id}` is spliced into itself"), help);
        }
        if self.patterns.open.len() >= limits::NESTING {
            return self.too_deep(used_at);
        }
        let expansion = match &self.names.values.get(&id)?.definition {
            Definition::List(items) => {
                let added = self.patterns.additions.get(&id).into_iter().flatten();
                Some(Expansion::of_literals(
                    regex::literals(
                        items
                            .iter()
                            .map(|(item, span)| (item, *span))
                            .chain(added.map(|item| (item, used_at))),
                        ignore_case,
                        &mut self.patterns.marks,
                    ),
                    Some(&id),
                    &self.patterns.marks,
                ))
            }
            Definition::Scorer(_) => {
                let help = "test it with `score(NAME) > NUMBER`";
                return self.report.fail(Code::TypeMismatch, used_at, format!("`{id}` is a scorer"), help);
            }
            &Definition::Pattern(unit, regex) => {
                self.patterns.open.push(id);
                let expansion = self.expand_regex(unit, regex, ignore_case);
                self.patterns.open.pop();
                expansion
            }
        };
        self.patterns.expansions.insert(key, expansion.clone());
        expansion
    }

    fn expand_regex(&mut self, unit: &Unit, regex: &Regex, ignore_case: bool) -> Option<Rc<Expansion>> {
        // Names are resolved first, so that a fault in the regex does not make them look unused.
        let ids: Vec<_> =
            regex.splices.iter().map(|name| self.names.resolve(unit, name, &mut self.report)).collect();
        self.check_length(regex);
        if regex::has_unnormalised_text(regex) {
            self.report.add(
                Code::InvisibleCharacter,
                regex.body.span,
                "this regex holds a no-break space or a letter that is not in NFC, and `text` never does",
                "type it again; to search `raw` for it, write an escape such as `\\u{a0}`",
            );
        }
        if let Some(phrases) = &regex.phrases {
            let parts =
                ids.into_iter().zip(&regex.splices).map(|(id, name)| self.expand_id(id?, name.span, true));
            let parts = super::every(parts)?;
            return self.combine(regex, &parts, (1, size_of::<Hir>() * regex.body.value.len()), |marks| {
                let splices = Vec::from_iter(
                    parts.iter().map(|part| part.unbounded.as_ref().unwrap_or(&part.tree).hir()),
                );
                let options = phrases::Builder { splices: &splices, marks }.options(phrases);
                (
                    Hir::alternation(options.iter().map(edges::bounded).collect()),
                    Some(Hir::alternation(options)),
                )
            });
        }
        let template = regex::translate(regex, ignore_case, &mut self.patterns.marks)
            .map_err(|error| self.report.0.push(error))
            .ok()?;
        if !regex.flags.contains('u') && regex::needs_unicode(&template.hir) {
            let message = "`\\b` and `\\w` know only ASCII letters, and here they touch another";
            self.report.add(
                Code::NeedsUnicode,
                regex.body.span,
                message,
                "add the flag `u`, or name the letters in a class",
            );
        }
        let holes = regex::holes(&template.hir);
        let parts = super::every(holes.iter().map(|&(hole, ignore_case)| {
            self.expand_id(ids.get(hole)?.clone()?, regex.splices[hole].span, ignore_case)
        }))?;
        self.combine(regex, &parts, (template.depth, regex::weight(&template.hir)), |_| {
            (regex::fill(&template.hir, &mut parts.iter().map(|part| part.tree.hir())), None)
        })
    }

    /// Runs `build` unless the pattern's own depth and weight, with those of its `parts`, are past a limit.
    fn combine(
        &mut self,
        regex: &Regex,
        parts: &[Rc<Expansion>],
        (depth, weight): (usize, usize),
        build: impl FnOnce(&mut Option<Marks>) -> (Hir, Option<Hir>),
    ) -> Option<Rc<Expansion>> {
        let depth = depth + parts.iter().map(|part| part.depth).max().unwrap_or(0);
        if depth > limits::NESTING {
            return self.too_deep(regex.body.span);
        }
        let weight = weight + parts.iter().map(|part| part.weight).sum::<usize>();
        self.weigh(weight, regex.body.span)?;
        let (hir, unbounded) = build(&mut self.patterns.marks);
        let lists = parts.iter().flat_map(|part| part.lists.clone()).collect();
        let kept = |hir| Tree::new(hir, &self.patterns.marks);
        Some(Rc::new(Expansion { tree: kept(hir), unbounded: unbounded.map(kept), depth, weight, lists }))
    }

    fn check_length(&mut self, regex: &Regex) {
        let is_long = match regex.phrases {
            Some(_) => regex.body.value.lines().any(|line| line.chars().count() > LONGEST_PHRASE),
            None => regex.body.value.chars().count() > LONGEST_REGEX,
        };
        if is_long {
            let help = "split it, name its parts, or write it as short phrases";
            self.report.add(Code::LongPattern, regex.body.span, "this pattern is too long to review", help);
        }
    }

    fn weigh(&mut self, size: usize, span: Span) -> Option<()> {
        let help = "split it into several patterns, or lower its counted repeats";
        if size > limits::PATTERN_BYTES {
            return self.report.fail(
                Code::OverLimit,
                span,
                "this pattern compiles to more than 10 MiB",
                help,
            );
        }
        self.patterns.total_weight += size;
        if self.patterns.total_weight > TOTAL_BYTES {
            return self.report.fail(
                Code::OverLimit,
                span,
                "the policy's patterns compile to more than 256 MiB",
                help,
            );
        }
        Some(())
    }

    fn too_deep<T>(&mut self, span: Span) -> Option<T> {
        self.report.fail(
            Code::OverLimit,
            span,
            "with its splices, this is nested deeper than 64 levels",
            "splice fewer patterns into each other",
        )
    }
}
