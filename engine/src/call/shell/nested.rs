//! Goes into the commands and scripts that a wrapper or a shell would run.

use std::rc::Rc;

use super::Output;
use super::effects::Effects;
use super::invocation::Invocation;
use super::parameters::{POSITIONAL, split_assignment};
use super::simple::Launch;
use super::word::{self, Stream, Word};
use super::{Frame, Shell, Step};
use crate::policy::binding::{Meaning, Position};

const PLACEHOLDER: &str = "{}";

impl Shell<'_, '_> {
    /// Returns what the commands inside command `number` print, if there are any.
    pub(super) fn run_nested(
        &mut self,
        number: usize,
        launch: &Launch,
        call: &Invocation,
        effects: &Effects,
        outer: &Frame,
    ) -> Step<Option<Option<Word>>> {
        let listed = &effects.wrapped;
        if call.wrapped.is_empty() && effects.scripts.is_empty() && listed.is_empty() {
            return Ok(None);
        }
        let mut frame = outer.deeper()?;
        frame.wrappers.push(self.reader.call.commands[number].program.as_str().into());
        // A database client reaches a host, and still runs its `\!` here.
        let hosts = effects.of(Meaning::Host).filter(|_| call.binding(Meaning::Sql).is_none());
        frame.is_remote |= hosts.chain(effects.of(Meaning::Remote)).next().is_some();
        frame.is_captured |= launch.is_redirected;
        let (mut output, mut is_first, mark) = (None, true, self.variables.mark());
        let wrapped = call
            .wrapped
            .iter()
            .map(|range| (&launch.words[range.start + 1..range.end + 1], Some(range.start + 1)));
        for (words, offset) in wrapped.chain(listed.iter().map(|words| (words.as_slice(), None))) {
            let (root, before) = outer.outer.unwrap_or((number, 0));
            let is_tentative = frame.is_tentative || offset.is_none();
            let frame =
                Frame { outer: offset.map(|offset| (root, before + offset)), is_tentative, ..frame.clone() };
            for words in self.fed(words, call, effects, &frame.input)? {
                self.unknown_variables.clone_from(&self.reader.call.commands[number].variables);
                let more = self.run_wrapped(&words, launch, call, &frame)?;
                word::append(&mut output, more, std::mem::take(&mut is_first));
            }
        }
        (frame.outer, frame.authors) = (None, self.reader.call.commands[number].authors.clone());
        if effects.runs_input {
            frame.input = Rc::default();
        }
        let takes_parameters = call.binding(Meaning::Parameters).is_some();
        if takes_parameters {
            self.variables.set(POSITIONAL, vec![effects.of(Meaning::Parameters).cloned().collect()]);
        }
        for script in &effects.scripts {
            let more = self.run_script(script, launch.anchor.derived(), &frame)?;
            word::append(&mut output, more, std::mem::take(&mut is_first));
        }
        // A program with parameters is another shell. Others, such as `eval`, may change this one.
        if takes_parameters || frame.is_remote {
            self.variables.undo(mark);
        } else {
            self.variables.doubt(mark);
        }
        Ok(Some(output))
    }

    fn run_wrapped(&mut self, words: &[Word], outer: &Launch, call: &Invocation, frame: &Frame) -> Output {
        // A wrapper that lists its own arguments hands each line to a shell.
        if call.binding(Meaning::Separator).is_some()
            && words.first().is_some_and(|first| first.text.contains(' '))
        {
            return self.script(Word::join(words, " ").text.into(), outer.anchor.derived(), frame);
        }
        let count = words
            .iter()
            .take_while(|word| word.text == "-" || split_assignment(&word.text).is_some())
            .count();
        let assigned = |word: &Word| {
            split_assignment(&word.text)
                .map(|(name, _, value)| (name.to_owned(), vec![word.with_text(value)]))
        };
        let inner = Launch {
            assignments: words[..count].iter().filter_map(assigned).collect(),
            words: words[count..].to_vec(),
            files: outer.files.clone(),
            anchor: outer.anchor.clone(),
            written: outer.written.clone(),
            is_redirected: outer.is_redirected,
        };
        self.run(inner, frame)
    }

    /// The words of a wrapped command, once for each item that the wrapper feeds into it.
    fn fed(
        &mut self,
        words: &[Word],
        call: &Invocation,
        effects: &Effects,
        input: &Stream,
    ) -> Step<Vec<Vec<Word>>> {
        let Some(binding) = call.binding(Meaning::Feeds) else {
            self.spend(words.iter().map(Word::weight).sum())?;
            return Ok(vec![words.to_vec()]);
        };
        let (words, listed) = self.separate(words, call)?;
        let text = if binding.positions.contains(&Position::Output) { &effects.found } else { &input.text };
        let text = listed.or_else(|| text.clone().filter(|_| effects.of(Meaning::Copy).next().is_none()));
        let mut all = text.unwrap_or_else(|| Word::unknown("input"));
        all.sources.extend_from_slice(&input.sources);
        let given =
            effects.of(Meaning::Placeholder).map(|mark| mark.text.as_str()).find(|mark| !mark.is_empty());
        let mark = given.unwrap_or(PLACEHOLDER);
        let has_mark = words.iter().any(|word| word.text.contains(mark));
        if !has_mark && !binding.positions.contains(&Position::Input) {
            return Ok(vec![words.to_vec()]);
        }
        if !has_mark && call.binding(Meaning::Separator).is_none() {
            let items = all.text.split([' ', '\t', '\n', '\0']).filter(|item| !item.is_empty());
            let mut words = words.to_vec();
            for item in items.map(|item| all.with_text(item)) {
                self.spend(item.weight())?;
                words.push(item);
            }
            return Ok(vec![words]);
        }
        let mut commands = Vec::new();
        for item in
            all.text.split(['\n', '\0']).filter(|item| !item.is_empty()).map(|item| all.with_text(item))
        {
            let mut filled = Vec::new();
            for word in words {
                self.spend(word.weight() + word.text.matches(mark).count() * item.weight())?;
                let pieces: Vec<_> = word.text.split(mark).map(|piece| word.with_text(piece)).collect();
                let parts = pieces.iter().flat_map(|piece| [&item, piece]).skip(1);
                filled.push(Word::join(parts, ""));
            }
            self.spend(item.weight())?;
            filled.extend((!has_mark).then_some(item));
            commands.push(filled);
        }
        Ok(commands)
    }

    /// The words before the first separator and, if there is one, the others as lines.
    fn separate<'w>(&mut self, words: &'w [Word], call: &Invocation) -> Step<(&'w [Word], Option<Word>)> {
        let Some(binding) = call.binding(Meaning::Separator) else { return Ok((words, None)) };
        let (mut first, mut items) = (None, Vec::new());
        for (index, word) in words.iter().enumerate() {
            if !self.reader.parts(binding, &word.text)?.is_empty() {
                first.get_or_insert(index);
            } else if first.is_some() {
                items.push(word);
            }
        }
        Ok(first.map_or((words, None), |first| (&words[..first], Some(Word::join(items, "\n")))))
    }
}
