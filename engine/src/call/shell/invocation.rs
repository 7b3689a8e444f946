//! Sorts a program's words into flags, options and operands, as its `program` declaration says.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Dialect;
use super::word::Word;
use crate::Policy;
use crate::limits::Refusal;
use crate::policy::binding::{Binding, Meaning, Position};

#[derive(Default)]
pub(super) struct Invocation<'p> {
    /// Those of the program, and of the subcommands that were given.
    pub bindings: Vec<&'p Binding>,
    pub flags: Vec<String>,
    /// Every other word of its own.
    pub args: Vec<String>,
    pub options: Vec<OptionValue>,
    /// The declared subcommands, which come before the operands.
    pub subcommands: Vec<String>,
    pub operands: Vec<Word>,
    /// The commands that it runs, as ranges of its words.
    pub wrapped: Vec<Range<usize>>,
    /// The letters already among `flags`, so that each is looked for only once.
    letters: BTreeSet<char>,
}

pub(super) struct OptionValue {
    pub name: String,
    pub value: Word,
    /// For an option that is not declared: the operand after it, which may or may not be its value.
    pub operand: Option<usize>,
}

impl<'p> Invocation<'p> {
    pub(super) fn parse(policy: &'p Policy, program: &str, words: &[Word]) -> Result<Self, Refusal> {
        let declared =
            |name: &str| policy.program.programs.named(name).map(|bound| bound.bindings.get(&policy.archive));
        let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | '-'));
        let mut name = if declared(program).is_some() { program } else { unversioned }.to_owned();
        let mut call = Self {
            bindings: declared(&name).transpose()?.into_iter().flatten().collect(),
            ..Self::default()
        };
        let (mut at, mut takes_options, mut open_option) = (0, true, None);
        while let Some(word) = words.get(at) {
            at += 1;
            let is_bundle = at == 1 && call.binding(Meaning::Flags).is_some();
            let flag = open_option.take();
            if takes_options && word.text == "--" {
                takes_options = false;
            } else if let Some((name, meaning, value)) = call.parameter(word).filter(|_| takes_options) {
                let is_off = value
                    .as_ref()
                    .is_some_and(|it| it.text.trim_start_matches('$').eq_ignore_ascii_case("false"));
                match meaning {
                    Meaning::Switch => call.flags.extend((!is_off).then(|| name.to_owned())),
                    _ => drop(call.value(name.to_owned(), value, words, &mut at)),
                }
            } else if takes_options && (is_bundle || (word.text.starts_with('-') && word.text.len() > 1)) {
                open_option = call.option(words, &mut at);
            } else if call.starts_here(|meaning| meaning == Meaning::Wraps) {
                call.wrapped.push(at - 1..words.len());
                break;
            } else if call.operands.is_empty()
                && let Some(bindings) = declared(&format!("{name} {}", word.text))
            {
                call.enter(&word.text, bindings?);
                name = format!("{name} {}", word.text);
            } else {
                // What follows a script or a command is for that, and not for this program.
                takes_options &=
                    !call.starts_here(|meaning| meaning == Meaning::Run || Dialect::of(meaning).is_some());
                let operand = Some(call.operands.len());
                call.options.extend(flag.map(|name| OptionValue { name, value: word.clone(), operand }));
                call.args.push(word.text.clone());
                call.operands.push(word.clone());
            }
        }
        let flags = &call.flags;
        call.bindings.retain(|binding| binding.applies(flags));
        Ok(call)
    }

    pub(super) fn binding(&self, meaning: Meaning) -> Option<&'p Binding> {
        self.bindings.iter().copied().find(|binding| binding.meaning == meaning)
    }

    pub(super) fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    /// A subcommand keeps the options of its parent and what that returns and does, and has operands of its own.
    fn enter(&mut self, subcommand: &str, bindings: &'p [Binding]) {
        let is_kept = |position: &Position| {
            matches!(position, Position::Option(_) | Position::Source(_) | Position::Deed(_))
        };
        self.bindings.retain(|binding| binding.positions.iter().all(is_kept));
        self.bindings.splice(0..0, bindings);
        self.args.push(subcommand.to_owned());
        self.subcommands.push(subcommand.to_owned());
    }

    /// Whether the next operand is the first that has such a meaning.
    fn starts_here(&self, is_wanted: impl Fn(Meaning) -> bool) -> bool {
        let next = [Position::Operand(self.operands.len()), Position::OperandsFrom(self.operands.len())];
        self.bindings.iter().any(|binding| {
            is_wanted(binding.meaning)
                && binding.pattern.is_none()
                && binding.positions.iter().any(|position| next.contains(position))
                && binding.applies(&self.flags)
        })
    }

    fn declared_options(&self) -> impl Iterator<Item = (&'p str, Meaning)> {
        self.bindings.iter().flat_map(|&binding| {
            binding.positions.iter().filter_map(|position| match position {
                Position::Option(name) => Some((name.as_str(), binding.meaning)),
                _ => None,
            })
        })
    }

    /// A program that declares a `switch` takes its options as PowerShell does: in any case, cut short, and with `:`
    /// before a value. Gives the option's declared name and meaning, and that value.
    pub(super) fn parameter(&self, word: &Word) -> Option<(&'p str, Meaning, Option<Word>)> {
        self.binding(Meaning::Switch).filter(|_| word.text.starts_with(['-', '/']))?;
        let (name, value) = word.text.split_once(':').unwrap_or((&word.text, ""));
        let fits = |(known, _): &(&str, Meaning)| {
            let start =
                if name.starts_with('-') && name.len() > 1 { known.get(..name.len()) } else { Some(*known) };
            start.is_some_and(|start| start.eq_ignore_ascii_case(name))
        };
        // PowerShell refuses a name that fits several. A switch is the reading that swallows no operand.
        let rank = |&(known, meaning): &(&str, Meaning)| {
            (known.len() != name.len(), meaning != Meaning::Switch, known.len())
        };
        let (known, meaning) = self.declared_options().filter(fits).min_by_key(rank)?;
        Some((known, meaning, (!value.is_empty()).then(|| word.with_text(value))))
    }

    /// The other names of its program.
    pub(super) fn aliases(&self) -> impl Iterator<Item = &'p String> {
        self.bindings.iter().flat_map(|&binding| binding.aliases())
    }

    /// Reads the flags in the word before `at`, and any value. Returns the last flag if it may yet have one.
    fn option(&mut self, words: &[Word], at: &mut usize) -> Option<String> {
        let word = &words[*at - 1];
        let (name, value) =
            word.text.split_once('=').map_or((word.text.as_str(), None), |(name, value)| (name, Some(value)));
        let is_long = |name: &str| name.trim_end_matches('=').len() > 2 && !name.starts_with("--");
        let is_whole = name.starts_with("--") || self.declared_options().any(|(known, _)| is_long(known));
        if !is_whole {
            let letters = word.text.strip_prefix('-').unwrap_or(&word.text);
            for (offset, letter) in
                letters.char_indices().take_while(|(_, letter)| letter.is_ascii_alphanumeric())
            {
                let flag = format!("-{letter}");
                let is_attached = offset + 1 < letters.len();
                let is_it =
                    |known: &str| known == flag || is_attached && known.strip_suffix('=') == Some(&flag);
                let is_declared = self.declared_options().any(|(known, _)| is_it(known));
                if is_declared && word.text.starts_with('-') {
                    let rest = Some(&letters[offset + 1..]).filter(|rest| !rest.is_empty());
                    return self.value(flag, rest.map(|text| word.with_text(text)), words, at);
                } else if is_declared {
                    self.value(flag, None, words, at);
                } else if self.letters.insert(letter) && !self.has(&flag) {
                    self.flags.push(flag);
                }
            }
            if value.is_none() && (name.len() <= 2 || !name.starts_with('-')) {
                return name.starts_with('-').then(|| name.to_owned());
            }
        }
        // Some programs have long options with one dash, so the whole word is a flag too.
        self.value(name.to_owned(), value.map(|text| word.with_text(text)), words, at)
    }

    fn value(
        &mut self,
        name: String,
        attached: Option<Word>,
        words: &[Word],
        at: &mut usize,
    ) -> Option<String> {
        self.flags.push(name.clone());
        let meaning = self.declared_options().find(|(known, _)| *known == name).map(|(_, meaning)| meaning);
        let value = match (attached, meaning) {
            (Some(attached), _) => attached,
            (None, None) => return Some(name),
            (None, Some(Meaning::Wraps)) => {
                let is_end = |&end: &usize| {
                    words[end].text == ";" || (words[end].text == "+" && words[end - 1].text == "{}")
                };
                let end = (*at..words.len()).find(is_end).unwrap_or(words.len());
                self.wrapped.push(std::mem::replace(at, words.len().min(end + 1))..end);
                return None;
            }
            (None, Some(_)) => {
                let next = words.get(*at)?.clone();
                *at += 1;
                next
            }
        };
        self.args.push(value.text.clone());
        self.options.push(OptionValue { name, value, operand: None });
        None
    }

    /// The operands at `position`.
    pub(super) fn operand_range(&self, position: &Position) -> Range<usize> {
        let count = self.operands.len();
        match *position {
            Position::Operand(index) => index.min(count)..(index + 1).min(count),
            Position::OperandsFrom(index) => index.min(count)..count,
            Position::Last => count.saturating_sub(1)..count,
            Position::Leading => 0..count.saturating_sub(1),
            _ => 0..0,
        }
    }
}
