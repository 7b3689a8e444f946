//! Applies a program's bindings to its words, which says what each word is to it.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::invocation::Invocation;
use super::quoting::unescape;
use super::scripts::Nested;
use super::simple::Launch;
use super::word::{Flow, Stream, Word};
use super::{Dialect, Frame, Shell, Step};
use crate::policy::binding::{Binding, Meaning, Position};
use crate::policy::item::Access;

/// What a command does with its words.
#[derive(Default)]
pub(super) struct Effects {
    pub words: Vec<(Meaning, Word)>,
    /// Operands that no binding explains, which may be files.
    pub guesses: Vec<(Meaning, Word)>,
    pub scripts: Vec<Nested>,
    /// The commands that it runs, apart from those among its own words.
    pub wrapped: Vec<Vec<Word>>,
    /// Text that it sends as SQL, and whether that is only likely.
    pub sql: Vec<(Word, bool)>,
    /// Whether its `code` is from a file that this run may have changed.
    pub has_new_code: bool,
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

    pub(super) fn execute(
        &mut self,
        meaning: Meaning,
        content: Stream,
        is_tentative: bool,
        file: Option<(String, bool)>,
    ) {
        self.authors.extend(content.sources);
        self.has_new_code |= file.is_some() && meaning == Meaning::Code;
        match (Dialect::of(meaning), content.text, &mut self.code) {
            (_, None, _) => {}
            (Some(dialect), Some(text), _) => {
                let decoded = decoded(&text).filter(|_| dialect == Dialect::Powershell);
                self.scripts.extend(decoded.map(|text| Nested { text, dialect, is_tentative, file: None }));
                self.scripts.push(Nested { text, dialect, is_tentative, file });
            }
            (_, Some(text), Some(code)) => *code = Word::join([&*code, &text], "\n"),
            (_, text, code) => *code = text,
        }
    }
}

impl Shell<'_, '_> {
    pub(super) fn effects(&mut self, call: &Invocation, launch: &Launch, frame: &Frame) -> Step<Effects> {
        let (mut effects, input) = (Effects::default(), &frame.input);
        let mut is_explained = vec![false; call.operands.len()];
        for binding in &call.bindings {
            let mut parts = Vec::new();
            for position in &binding.positions {
                let first = parts.len();
                for index in call.operand_range(position) {
                    let before = parts.len();
                    self.add_parts(binding, &call.operands[index], &mut parts)?;
                    is_explained[index] |= parts.len() > before;
                }
                match position {
                    Position::Option(name) => {
                        let options = call.options.iter().filter(|option| option.operand.is_none());
                        for option in options.filter(|option| option.name == name.trim_end_matches('=')) {
                            self.add_parts(binding, &option.value, &mut parts)?;
                        }
                    }
                    Position::Literal(text) => parts.push(Word::known(text)),
                    _ if binding.meaning == Meaning::Command
                        && binding.pattern.is_none()
                        && parts.len() > first + 1 =>
                    {
                        let line = Word::join(&parts.split_off(first), " ");
                        parts.push(line);
                    }
                    _ => {}
                }
            }
            if matches!(binding.meaning, Meaning::Powershell | Meaning::Cmd) && parts.len() > 1 {
                // `cmd` gets its line as it was typed, with the quotes that held each word together.
                let spaced = parts
                    .iter_mut()
                    .skip(1)
                    .filter(|it| binding.meaning == Meaning::Cmd && it.text.contains(' '));
                spaced.for_each(|word| word.text = format!("\"{}\"", word.text));
                parts = vec![Word::join(&parts, " ")];
            }
            parts.into_iter().for_each(|part| assign(&mut effects, binding, part));
        }
        self.find_executed(call, launch, frame, &mut effects)?;
        effects.found = self.search_results(call, &effects)?;
        for (binding, position) in positions(call) {
            let (mut parts, found) = (Vec::new(), &effects.found);
            match (position, binding.meaning) {
                (Position::Input, Meaning::Prints) => effects.prints_input = true,
                (Position::Input, _) if runs_program(binding) => {}
                (Position::Input, _) if let Some(text) = &input.text => {
                    self.add_parts(binding, text, &mut parts)?
                }
                (Position::Output, _) if let Some(found) = found => {
                    parts.extend(found.text.lines().map(|line| found.with_text(line)))
                }
                (Position::Code, _) if let Some(code) = &effects.code => {
                    self.add_parts(binding, code, &mut parts)?;
                    // These are string literals of the other language.
                    parts
                        .iter_mut()
                        .filter(|_| binding.pattern.is_some() || binding.meaning != Meaning::Sql)
                        .for_each(|part| part.text = unescape(&part.text));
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
    fn find_executed(
        &mut self,
        call: &Invocation,
        launch: &Launch,
        frame: &Frame,
        effects: &mut Effects,
    ) -> Step<()> {
        let reader = positions(call)
            .find(|(binding, position)| **position == Position::Input && runs_program(binding));
        let language = reader.map(|(binding, _)| binding.meaning);
        let is_input =
            |file: &Word| matches!(file.text.as_str(), "-" | "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0");
        let files: Vec<_> = effects.of(Meaning::Run).filter(|file| !is_input(file)).cloned().collect();
        if call.binding(Meaning::Task).is_some() {
            effects.words.retain(|(meaning, _)| *meaning != Meaning::Run);
            return self.execute_tasks(&files, call, frame, effects);
        }
        effects.scripts.retain(|script| script.text.text != "-");
        let is_idle = files.is_empty()
            && call.wrapped.is_empty()
            && effects.code.is_none()
            && effects.scripts.iter().all(|script| script.is_tentative);
        for file in files {
            self.execute_file(&file, language.or(Some(Meaning::Code)), frame, effects)?;
        }
        if let Some(language) = language.filter(|_| is_idle) {
            effects.runs_input = true;
            effects.execute(language, Stream::clone(&frame.input), false, None);
            for file in self.input_files(launch, &frame.input) {
                self.execute_file(
                    &file,
                    Some(language),
                    &Frame { is_remote: false, ..frame.clone() },
                    effects,
                )?;
            }
        }
        Ok(())
    }

    /// The files that an unknown input comes from, by redirection or through the command before.
    fn input_files(&self, launch: &Launch, input: &Stream) -> Vec<Word> {
        let redirected = launch
            .files
            .iter()
            .filter(|(meaning, _)| *meaning == Meaning::Read)
            .map(|(_, file)| file.clone());
        let feeder = input.sources.first().and_then(|stage| stage.clone().last());
        let read =
            self.reader.call.paths.iter().rev().take_while(|path| feeder.is_some() && path.command == feeder);
        let piped = read
            .filter(|path| path.access.contains(&Access::Read) && !path.is_remote)
            .map(|path| Word::known(&path.joined));
        redirected.chain(piped).filter(|_| input.text.is_none()).collect()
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

fn runs_program(binding: &Binding) -> bool {
    binding.pattern.is_none() && (binding.meaning == Meaning::Code || Dialect::of(binding.meaning).is_some())
}

/// The script that `word` spells in base64 and UTF-16, as `-EncodedCommand` takes it.
fn decoded(word: &Word) -> Option<Word> {
    let bytes = BASE64_STANDARD.decode(&word.text).ok().filter(|bytes| bytes.contains(&0))?;
    let units = Vec::from_iter(bytes.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit)));
    Some(word.with_text(String::from_utf16_lossy(&units)))
}

fn assign(effects: &mut Effects, binding: &Binding, word: Word) {
    match binding.meaning {
        Meaning::Text | Meaning::Alias => {}
        Meaning::Command | Meaning::Powershell | Meaning::Cmd | Meaning::Code => {
            effects.execute(binding.meaning, word.into(), binding.pattern.is_some(), None)
        }
        Meaning::Sql => effects.sql.push((word, binding.pattern.is_some())),
        Meaning::Wraps => effects.wrapped.push(quoted_strings(&word)),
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

/// The string literals in a list such as `"rm", "-r"`.
fn quoted_strings(list: &Word) -> Vec<Word> {
    let (mut words, mut rest) = (Vec::new(), list.text.as_str());
    while let Some(start) = rest.find(['"', '\''])
        && let Some((text, after)) = rest[start + 1..].split_once(&rest[start..=start])
    {
        words.push(list.with_text(text));
        rest = after;
    }
    words
}
