//! Expands one simple command: its assignments, words and redirections.

use std::rc::Rc;

use super::Output;
use super::builtins;
use super::expansion::Quoting;
use super::lexer::Token;
use super::script::{Anchor, Script};
use super::variables::{Changes, Value};
use super::word::{self, Stream, Word};
use super::{Frame, Shell};
use crate::policy::binding::Meaning;

/// A command that is ready to be recorded.
#[derive(Clone)]
pub(super) struct Launch {
    pub anchor: Anchor,
    pub written: Rc<str>,
    pub assignments: Vec<(String, Value)>,
    pub words: Vec<Word>,
    /// The files of its redirections.
    pub files: Vec<(Meaning, Word)>,
    pub is_redirected: bool,
}

impl Launch {
    pub(super) fn new(anchor: Anchor, written: &str) -> Self {
        let (assignments, words, files) = Default::default();
        Self { anchor, written: written.into(), assignments, words, files, is_redirected: false }
    }
}

impl Shell<'_, '_> {
    pub(super) fn simple(&mut self, script: &Script, tokens: &[Token], frame: &Frame) -> Output {
        self.each_choice(frame, |shell| shell.simple_once(script, tokens, frame))
    }

    /// Does `read` once for each combination of values of the variables that it looks at.
    pub(super) fn each_choice(&mut self, frame: &Frame, read: impl FnMut(&mut Self) -> Output) -> Output {
        let is_inside = std::mem::replace(&mut self.variables.is_choosing, true);
        let output = self.repeat(is_inside && frame.is_captured, read);
        self.variables.is_choosing = is_inside;
        output
    }

    /// A substitution has one value at a time. So where the output `is_substituted`, the command around it is what repeats.
    fn repeat(&mut self, is_substituted: bool, mut read: impl FnMut(&mut Self) -> Output) -> Output {
        let (kept, mark) = (self.variables.choices_made(), self.variables.mark());
        let mut output = read(self)?;
        if self.variables.choices_made() == kept || is_substituted && output.is_some() {
            return Ok(output);
        }
        let mut changes = Changes::new();
        loop {
            for (name, values) in self.variables.undo(mark) {
                changes.entry(name).or_default().extend(values);
            }
            if !self.variables.choose_again(kept) {
                break;
            }
            word::append(&mut output, read(self)?, false);
        }
        for (name, mut values) in changes {
            values.dedup();
            self.variables.set(&name, values);
        }
        Ok(output)
    }

    fn simple_once(&mut self, script: &Script, tokens: &[Token], frame: &Frame) -> Output {
        let (Some(first), Some(last)) = (tokens.first(), tokens.last()) else { return Ok(None) };
        let span = first.span.start..last.span.end;
        let mut launch = Launch::new(script.anchor.part(span.clone()), &script.text[span]);
        let (start, mut own, mut saved_to) = (self.next_command(), frame.clone(), None);
        let (outer_readers, outer_unknown) =
            (std::mem::take(&mut self.readers), self.unknown_variables.split_off(0));
        for token in tokens {
            let (text, anchor) = script.written(token);
            let may_assign = launch.words.first().is_none_or(|name| builtins::declares(&name.text));
            if let Some(redirection) = &token.redirection {
                saved_to = self.redirect(script, redirection, &mut launch, &mut own)?.or(saved_to);
            } else if may_assign && let Some(assignment) = self.assignment(text, &anchor, frame)? {
                launch.assignments.push(assignment);
            } else if launch.words.is_empty()
                && (text.starts_with("((") || (text.starts_with("[[") && text.ends_with("]]")))
            {
                let inside = self.word(&text[2..text.len() - 2], Quoting::Whole, &anchor.derived(), frame)?;
                launch.words = vec![Word::known(if text.starts_with('(') { "let" } else { "test" }), inside];
            } else {
                launch.words.extend(self.words(text, &anchor, frame)?);
            }
        }
        own.is_alone &= self.next_command() == start && self.readers.is_empty();
        let readers = std::mem::replace(&mut self.readers, outer_readers);
        let mut output = self.run(launch, &own)?;
        self.unknown_variables = outer_unknown;
        let sources = self.since(start);
        for (text, anchor) in readers {
            let input = Rc::new(Stream { text: output.clone(), sources: sources.clone() });
            self.script(text.into(), anchor, &Frame { input, is_alone: false, ..frame.clone() })?;
        }
        if let Some((file, appends)) = saved_to {
            self.save(&file, Stream { text: output.replace(Word::default()), sources }, appends)?;
        }
        Ok(output)
    }
}
