//! Applies a program's bindings to its words, which says what each word is to it.

use super::invocation::Invocation;
use super::quoting::unescape;
use super::word::{Flow, Stream, Word};
use super::{Shell, Step};
use crate::policy::binding::{Binding, Meaning, Position};

/// What a command does with its words.
#[derive(Default)]
pub(super) struct Effects {
    pub words: Vec<(Meaning, Word)>,
    /// Operands that no binding explains, which may be files.
    pub guesses: Vec<(Meaning, Word)>,
    /// Text that it runs as shell, and whether that is only likely.
    pub scripts: Vec<(Word, bool)>,
    /// Its program text in another language.
    pub code: Option<Word>,
    /// The commands whose output it runs.
    pub authors: Flow,
    pub runs_input: bool,
    pub prints_input: bool,
    /// The paths that a search would find.
    pub found: Option<Word>,
}

impl Effects {
    pub(super) fn of(&self, wanted: Meaning) -> impl Iterator<Item = &Word> {
        self.words.iter().filter(move |(meaning, _)| *meaning == wanted).map(|(_, word)| word)
    }

    fn execute(&mut self, meaning: Meaning, content: Stream, is_tentative: bool) {
        self.authors.extend(content.sources);
        match (meaning, content.text, &mut self.code) {
            (_, None, _) => {}
            (Meaning::Command, Some(text), _) => self.scripts.push((text, is_tentative)),
            (_, Some(text), Some(code)) => *code = Word::join([&*code, &text], "\n"),
            (_, text, code) => *code = text,
        }
    }
}

impl Shell<'_, '_> {
    pub(super) fn effects(&mut self, call: &Invocation, input: &Stream) -> Step<Effects> {
        let mut effects = Effects::default();
        let mut is_explained = vec![false; call.operands.len()];
        for (binding, position) in positions(call) {
            let mut parts = Vec::new();
            for index in call.operand_range(position) {
                let before = parts.len();
                self.add_parts(binding, &call.operands[index], &mut parts)?;
                is_explained[index] |= parts.len() > before;
            }
            if let Position::Option(name) = position {
                for option in call
                    .options
                    .iter()
                    .filter(|option| option.name == name.trim_end_matches('=') && option.operand.is_none())
                {
                    self.add_parts(binding, &option.value, &mut parts)?;
                }
            } else if binding.meaning == Meaning::Command && binding.pattern.is_none() && parts.len() > 1 {
                parts = vec![Word::join(&parts, " ")];
            }
            parts.into_iter().for_each(|part| assign(&mut effects, binding, part));
        }
        self.find_executed(call, input, &mut effects)?;
        effects.found = self.search_results(call, &effects)?;
        for (binding, position) in positions(call) {
            let (mut parts, found) = (Vec::new(), &effects.found);
            match (position, binding.meaning) {
                (Position::Input, Meaning::Prints) => effects.prints_input = true,
                (Position::Input, Meaning::Command | Meaning::Code) if binding.pattern.is_none() => {}
                (Position::Input, _) if let Some(text) = &input.text => {
                    self.add_parts(binding, text, &mut parts)?
                }
                (Position::Output, _) if let Some(found) = found => {
                    parts.extend(found.text.lines().map(|line| found.with_text(line)))
                }
                (Position::Code, _) if let Some(code) = &effects.code => {
                    self.add_parts(binding, code, &mut parts)?;
                    // These are string literals of the other language.
                    parts.iter_mut().for_each(|part| part.text = unescape(&part.text));
                }
                _ => {}
            }
            parts.into_iter().for_each(|part| assign(&mut effects, binding, part));
        }
        self.add_destinations(&mut effects)?;
        effects.guesses = guesses(call, &is_explained);
        Ok(effects)
    }

    /// A destination may be a file or a folder, so both readings count.
    fn add_destinations(&mut self, effects: &mut Effects) -> Step<()> {
        let mut written = Vec::new();
        for destination in effects.of(Meaning::Into) {
            written.push(destination.clone());
            for source in effects.of(Meaning::Copy) {
                self.spend(destination.weight() + source.weight())?;
                let name = source.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
                written.push(Word::join([destination, &source.with_text(name)], "/"));
            }
        }
        effects.words.extend(written.into_iter().map(|word| (Meaning::Write, word)));
        Ok(())
    }

    fn add_parts(&mut self, binding: &Binding, word: &Word, parts: &mut Vec<Word>) -> Step<()> {
        for part in self.reader.parts(binding, &word.text)? {
            self.spend(word.weight() - word.text.len() + part.len())?;
            parts.push(word.with_text(&word.text[part]));
        }
        Ok(())
    }

    /// An interpreter runs the script that it is given or, with nothing else to run, its input.
    fn find_executed(&mut self, call: &Invocation, input: &Stream, effects: &mut Effects) -> Step<()> {
        let reads_program = |(binding, position): &(&Binding, &Position)| {
            **position == Position::Input
                && binding.pattern.is_none()
                && matches!(binding.meaning, Meaning::Command | Meaning::Code)
        };
        let language = positions(call).find(reads_program).map(|(binding, _)| binding.meaning);
        let is_input =
            |file: &Word| matches!(file.text.as_str(), "-" | "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0");
        let files: Vec<_> = effects.of(Meaning::Run).filter(|file| !is_input(file)).cloned().collect();
        let is_idle = files.is_empty()
            && call.wrapped.is_empty()
            && effects.code.is_none()
            && effects.scripts.iter().all(|&(_, is_tentative)| is_tentative);
        for file in files {
            let content = self.content(&file)?;
            effects.execute(language.unwrap_or(Meaning::Code), content, !file.text.starts_with("/dev/fd/"));
        }
        if let Some(language) = language.filter(|_| is_idle) {
            effects.runs_input = true;
            effects.execute(language, input.clone(), false);
        }
        Ok(())
    }

    /// Each folder that is searched, with each name that is searched for.
    fn search_results(&mut self, call: &Invocation, effects: &Effects) -> Step<Option<Word>> {
        if call.binding(Meaning::Within).is_none() {
            return Ok(None);
        }
        let or = |words: Vec<Word>, otherwise| if words.is_empty() { vec![otherwise] } else { words };
        let folders = or(effects.of(Meaning::Within).cloned().collect(), Word::known("."));
        // With `prints`, nothing narrows the search.
        let is_whole = call.binding(Meaning::Prints).is_some();
        let any = if is_whole { Word::known("*") } else { Word::unknown("found") };
        let names = or(effects.of(Meaning::Named).cloned().collect(), any);
        let mut found = Word { is_glob: true, ..Word::default() };
        for (folder, name) in folders.iter().flat_map(|folder| names.iter().map(move |name| (folder, name))) {
            self.spend(folder.weight() + name.weight())?;
            found.push(&Word::join(
                [folder, &name.with_text(name.text.rsplit('/').next().unwrap_or_default())],
                "/",
            ));
            found.text.push('\n');
        }
        Ok(Some(found))
    }
}

fn positions<'c>(call: &'c Invocation) -> impl Iterator<Item = (&'c Binding, &'c Position)> {
    call.bindings
        .iter()
        .flat_map(|&binding| binding.positions.iter().map(move |position| (binding, position)))
}

fn assign(effects: &mut Effects, binding: &Binding, word: Word) {
    match binding.meaning {
        Meaning::Text => {}
        Meaning::Command | Meaning::Code => {
            effects.execute(binding.meaning, word.into(), binding.pattern.is_some())
        }
        meaning => effects.words.push((meaning, word)),
    }
}

/// Any operand may be a file that is read. The value of a long option is more often one that is only used, such as a key.
fn guesses(call: &Invocation, is_explained: &[bool]) -> Vec<(Meaning, Word)> {
    let mut meanings: Vec<_> =
        is_explained.iter().map(|&is_explained| (!is_explained).then_some(Meaning::Read)).collect();
    let mut guesses = Vec::new();
    for option in &call.options {
        let is_declared = || {
            positions(call)
                .any(|(_, position)| matches!(position, Position::Option(name) if *name == option.name))
        };
        match option.operand {
            Some(index) if option.name.starts_with("--") => {
                meanings[index] = meanings[index].and(Some(Meaning::Use))
            }
            None if !is_declared() => guesses.push((Meaning::Use, option.value.clone())),
            _ => {}
        }
    }
    let operands = meanings.into_iter().zip(&call.operands);
    guesses.extend(operands.filter_map(|(meaning, word)| Some((meaning?, word.clone()))));
    for (meaning, word) in &mut guesses {
        let scheme = word.text.split_once("://").map(|(scheme, _)| scheme);
        if scheme.is_some_and(|scheme| scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+')) {
            *meaning = Meaning::Url;
        }
    }
    guesses
}
