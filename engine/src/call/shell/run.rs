//! Records one command, with its paths and URLs.

use std::rc::Rc;

use super::effects::Effects;
use super::invocation::Invocation;
use super::simple::Launch;
use super::walk::Output;
use super::word::{self, Stream, Word};
use super::{Frame, Shell, Step, builtins};
use crate::call::{Command, Finder, Request};
use crate::policy::binding::Meaning;
use crate::policy::item::{Unclear, Via};

impl Shell<'_, '_> {
    pub(super) fn run(&mut self, launch: Launch, frame: &Frame) -> Output {
        let program = launch.words.first().map_or(String::new(), |name| base_name(&name.text));
        let is_temporary = !launch.words.is_empty() && !builtins::declares(&program);
        let mut outer_values = Vec::new();
        for (name, value) in &launch.assignments {
            let outer = self.variables.set(name, vec![value.clone()]);
            if is_temporary {
                outer_values.push((name, outer.to_vec()));
            }
        }
        let output = self.run_program(&program, &launch, frame)?;
        for (name, values) in outer_values.into_iter().rev() {
            self.variables.set(name, values);
        }
        Ok(output)
    }

    fn run_program(&mut self, program: &str, launch: &Launch, frame: &Frame) -> Output {
        let words = launch.words.get(1..).unwrap_or_default();
        let call = Invocation::parse(self.reader.policy, program, words)?;
        self.spend(frame.input.text.as_ref().map_or(0, Word::weight))?;
        let mut effects = self.effects(&call, &frame.input)?;
        if let Some(file) = launch.words.first().filter(|name| name.text.contains('/')) {
            let content = self.content(file)?;
            effects.authors.extend(content.sources);
            effects.scripts.extend(content.text.map(|text| (text, true)));
            effects.words.push((Meaning::Run, file.clone()));
        }
        effects.words.extend(launch.files.iter().cloned());
        let mut input = Stream::clone(&frame.input);
        let mut is_first = true;
        for (meaning, file) in effects.words.iter().chain(&effects.guesses) {
            if matches!(meaning, Meaning::Read | Meaning::Copy | Meaning::Send | Meaning::Use) {
                let content = self.content(file)?;
                input.sources.extend(content.sources);
                if effects.prints_input && !call.operands.is_empty() && file.text != "-" {
                    input.text = input.text.filter(|_| !is_first);
                    word::append(&mut input.text, content.text, std::mem::take(&mut is_first));
                }
            }
        }
        let number = self.next_command();
        let command = self.describe(program, launch, &call, &effects, &input, frame);
        self.record(command)?;

        let mark = self.variables.mark();
        let previous = effects.of(Meaning::Folder).next().map(|_| self.folder());
        effects.of(Meaning::Folder).try_for_each(|folder| self.change_folder(folder))?;
        let folder = self.folder();
        self.spend(folder.text.len())?;
        self.reader.call.commands[number].folder = folder.text;
        self.add_targets(number, launch, &effects, &input)?;
        self.declare_source(number, &call)?;
        let nested = self.run_nested(number, launch, &call, &effects, frame)?;
        if previous.is_some() {
            self.variables.undo(mark);
        }
        let name = launch.words.first().map_or("", |name| &name.text);
        Ok(match nested {
            Some(output) => output,
            None if self.functions.contains_key(name) && !self.reader.call.commands[number].is_recursive => {
                self.call_function(name, Some(words), frame)?
            }
            None if effects.prints_input || launch.words.is_empty() && !launch.files.is_empty() => input.text,
            None if effects.found.is_some() => effects.found,
            None if effects.of(Meaning::Prints).next().is_some() => {
                Some(Word::join(effects.of(Meaning::Prints), "\n"))
            }
            None => self.builtin(program, words, &call, frame)?,
        })
    }

    fn describe(
        &mut self,
        program: &str,
        launch: &Launch,
        call: &Invocation,
        effects: &Effects,
        input: &Stream,
        frame: &Frame,
    ) -> Command {
        let texts = |words: &[Word]| words.iter().map(|word| word.text.clone()).collect::<Vec<_>>();
        let name = launch.words.first();
        let is_hidden = name.is_some_and(|name| {
            let is_pattern = name.is_glob && program.contains(['*', '?', '(', ']']);
            is_pattern || (name.has_unknown && program.contains("${"))
        });
        let mut is_own = vec![true; launch.words.len()];
        call.wrapped.iter().for_each(|range| is_own[range.start + 1..range.end + 1].fill(false));
        let own = launch
            .words
            .iter()
            .zip(is_own)
            .skip(1)
            .filter(|(_, is_own)| *is_own)
            .map(|(word, _)| word.text.as_str());
        let values = launch.words.iter().chain(launch.assignments.iter().flat_map(|(_, value)| value));
        let chosen_by = name.into_iter().filter(|_| is_hidden).flat_map(|name| &name.sources);
        Command {
            location: launch.anchor.location.clone(),
            written: launch.written.clone(),
            program: program.to_owned(),
            line: std::iter::once(program).chain(own).collect::<Vec<_>>().join(" "),
            folder: String::new(),
            words: texts(&launch.words),
            flags: call.flags.clone(),
            args: call.args.clone(),
            operands: [call.subcommands.clone(), texts(&call.operands)].concat(),
            options: call
                .options
                .iter()
                .map(|option| format!("{}={}", option.name, option.value.text))
                .collect(),
            env: (launch.assignments.iter())
                .map(|(name, value)| format!("{name}={}", Word::join(value, " ").text))
                .collect(),
            variables: std::mem::take(&mut self.unknown_variables),
            input: input.text.as_ref().map(|input| input.text.clone()),
            code: effects.code.as_ref().map(|code| code.text.clone()),
            wrappers: frame.wrappers.clone(),
            outer: frame.outer,
            sources: values
                .flat_map(|word| &word.sources)
                .chain(&input.sources)
                .chain(&effects.authors)
                .cloned()
                .collect(),
            authors: frame.authors.iter().chain(&effects.authors).chain(chosen_by).cloned().collect(),
            piped_to: 0..0,
            is_remote: frame.is_remote,
            is_background: frame.is_background,
            is_wrapping: call
                .wrapped
                .iter()
                .any(|range| names_program(&launch.words[range.start + 1..=range.end]))
                || !effects.scripts.is_empty(),
            is_looped: frame.is_looped,
            is_endless: frame.is_endless,
            is_recursive: name.is_some_and(|name| frame.functions.iter().any(|open| **open == name.text)),
            is_captured: frame.is_captured || launch.is_redirected,
            is_alone: frame.is_alone
                && launch.assignments.is_empty()
                && !launch.words.iter().any(|word| word.has_unknown),
            is_interactive: effects.runs_input
                && frame.input.text.is_none()
                && frame.input.sources.is_empty()
                && !launch
                    .files
                    .iter()
                    .any(|(meaning, file)| *meaning == Meaning::Read && !is_terminal(&file.text)),
            unclear: (is_hidden && !frame.is_tentative).then_some(Unclear::Program),
            returns: None,
        }
    }

    /// What the program's declaration says that command `number` returns.
    fn declare_source(&mut self, number: usize, call: &Invocation) -> Step<()> {
        for binding in call.bindings.iter().filter(|binding| binding.meaning == Meaning::Returns) {
            let applies = !self.reader.parts(binding, &self.reader.call.commands[number].line)?.is_empty();
            let returns = &mut self.reader.call.commands[number].returns;
            *returns = binding.sources().filter(|_| applies).max().max(*returns);
        }
        Ok(())
    }

    /// Adds the paths and URLs of command `number` to the call.
    fn add_targets(&mut self, number: usize, launch: &Launch, effects: &Effects, input: &Stream) -> Step<()> {
        let stated = effects.words.iter().map(|(meaning, word)| (*meaning, word, false));
        let targets = stated.chain(effects.guesses.iter().map(|(meaning, word)| (*meaning, word, true)));
        let command = &self.reader.call.commands[number];
        let (is_remote, is_captured) = (command.is_remote, command.is_captured);
        let mut finder = Finder::new(launch.anchor.location.clone(), Some(number), Via::Command, is_remote);
        let redirected: foldhash::HashSet<&Word> = launch.files.iter().map(|(_, file)| file).collect();
        let (printed, sources) = (input.text.as_ref().filter(|_| effects.prints_input), self.since(number));
        let written = || Stream { text: printed.cloned(), sources: sources.clone() };
        for (meaning, word, is_guess) in targets {
            let socket = word.text.strip_prefix("/dev/tcp/").or_else(|| word.text.strip_prefix("/dev/udp/"));
            if matches!(meaning, Meaning::Url | Meaning::Host) || socket.is_some() {
                finder.request.get_or_insert_with(|| Rc::new(request(launch, effects, input)));
                let text = socket
                    .map_or(word.text.clone(), |socket| format!("tcp://{}", socket.replacen('/', ":", 1)));
                self.reader.add_url(&finder, meaning, &text);
                // A download is often saved under the last part of its address.
                let name =
                    text.split(['?', '#']).next().and_then(|path| path.split_once("://")?.1.rsplit_once('/'));
                name.map_or(Ok(()), |(_, name)| self.save(&Word::known(name), written(), false))?;
            } else if crate::call::paths::access(meaning).is_some() && !matches!(word.text.as_str(), "" | "-")
            {
                let folder = if word.text.starts_with('/') { Word::default() } else { self.folder() };
                self.spend(2 * (folder.weight() + word.weight()))?;
                let meaning = if is_captured && meaning == Meaning::Read { Meaning::Copy } else { meaning };
                self.reader.add_path(&finder, meaning, &folder, word, is_guess);
                if meaning == Meaning::Write && !redirected.contains(word) {
                    self.save(word, written(), false)?;
                }
            }
        }
        Ok(())
    }
}

fn is_terminal(file: &str) -> bool {
    file != "/dev/null" && (file.starts_with("/dev/") || file.starts_with("/proc/"))
}

fn names_program(words: &[Word]) -> bool {
    words.iter().any(|word| super::parameters::split_assignment(&word.text).is_none())
}

fn base_name(name: &str) -> String {
    let name = name.rsplit(['/', '\\']).next().unwrap_or(name).to_lowercase();
    name.strip_suffix(".exe").map(String::from).unwrap_or(name)
}

fn request(launch: &Launch, effects: &Effects, input: &Stream) -> Request {
    let headers: Vec<_> = effects.of(Meaning::Header).map(|header| header.text.clone()).collect();
    let known: std::collections::BTreeSet<_> = headers.iter().map(String::as_str).collect();
    let is_header = |text: &str| {
        let attached = [text.get(2..), text.split_once('=').map(|(_, value)| value)];
        known.contains(text)
            || (text.starts_with('-') && attached.into_iter().flatten().any(|value| known.contains(value)))
    };
    let sent = launch.words.iter().chain(&input.text).map(|word| word.text.clone());
    Request { payload: sent.filter(|text| !is_header(text)).collect(), headers }
}
