//! Records one command, with its paths and URLs.

use std::rc::Rc;

use super::Output;
use super::effects::Effects;
use super::invocation::Invocation;
use super::simple::Launch;
use super::word::{self, Stream, Word};
use super::{Dialect, Frame, Shell, Step, builtins};
use crate::Deed;
use crate::call::paths::{share_host, tidy};
use crate::call::{Command, Finder, Request, sql};
use crate::policy::binding::Meaning;
use crate::policy::item::{Unclear, Via};

/// Kept as a variable that no script can name, so that branches and subshells treat it alike.
const KUBE_CONTEXT: &str = "kube context";

impl Shell<'_, '_> {
    pub(super) fn run(&mut self, launch: Launch, frame: &Frame) -> Output {
        let program = self.program(&launch.words)?;
        let is_temporary = !launch.words.is_empty() && !builtins::declares(&program);
        let is_exported =
            is_temporary || program == "export" || launch.words.iter().any(|word| word.text == "-x");
        let mut outer_values = Vec::new();
        for (name, value) in &launch.assignments {
            let is_new = is_exported && self.exported.insert(name.clone());
            let outer = self.variables.set(name, vec![value.clone()]);
            if is_temporary {
                outer_values.push((name, outer.to_vec(), is_new));
            }
        }
        let output = self.run_program(&program, &launch, frame)?;
        for (name, values, is_new) in outer_values.into_iter().rev() {
            self.variables.set(name, values);
            if is_new {
                self.exported.remove(name);
            }
        }
        Ok(output)
    }

    /// The program's own name. On Windows `rm` and `curl` are aliases, unless their flags are those of the real programs.
    fn program(&self, words: &[Word]) -> Step<String> {
        let Some((first, rest)) = words.split_first() else { return Ok(String::new()) };
        let (policy, name) = (self.reader.policy, base_name(&first.text));
        let aliases = (self.dialect != Dialect::Bash && name.len() == first.text.len())
            .then_some(&policy.program.aliases);
        let aliases = aliases.map(|aliases| aliases.get(&policy.archive)).transpose()?;
        let Some(cmdlet) = aliases.and_then(|aliases| aliases.get(&name)) else { return Ok(name) };
        let call = Invocation::parse(policy, cmdlet, rest)?;
        let is_foreign = |word: &Word| {
            word.text.starts_with('-') && (word.text.len() <= 2 || call.parameter(word).is_none())
        };
        let is_real = policy.program.programs.named(&name).is_some()
            && !call.args.is_empty()
            && rest.iter().any(is_foreign);
        Ok(if is_real { name } else { cmdlet.clone() })
    }

    /// Whether a command's first word names a file, and not a program that is installed.
    fn is_file(&mut self, name: &Word) -> bool {
        let is_windows = self.dialect != Dialect::Bash;
        name.text.contains('/')
            || is_windows
                && (name.text.contains('\\') || Dialect::of_file(&name.text).is_some() || {
                    let path = self.absolute(name);
                    self.files.contains_key(&path)
                })
    }

    fn run_program(&mut self, program: &str, launch: &Launch, frame: &Frame) -> Output {
        let words = launch.words.get(1..).unwrap_or_default();
        let call = Invocation::parse(self.reader.policy, program, words)?;
        self.spend(frame.input.text.as_ref().map_or(0, Word::weight))?;
        let mut effects = self.effects(&call, launch, frame)?;
        if let Some(file) = launch.words.first().filter(|name| self.is_file(name)) {
            self.execute_file(file, None, frame, &mut effects)?;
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
        self.add_context(number, &call, &effects)?;
        if self.reader.call.commands[number].is_settled != Some(true) {
            self.add_targets(number, launch, &effects, &input)?;
        }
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
            None if self.dialect != Dialect::Bash
                && let Some(output) = self.cmdlet(program, &effects, &call.flags, frame)? =>
            {
                Some(output)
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
        let own_env = launch.assignments.iter().map(|(name, value)| (name, value));
        let is_inherited = |name: &&String| launch.assignments.iter().all(|(own, _)| own != *name);
        let inherited = self
            .exported
            .iter()
            .filter(|_| name.is_some() && !builtins::declares(program))
            .filter(is_inherited);
        let inherited =
            inherited.flat_map(|name| self.variables.all(name).iter().map(move |value| (name, value)));
        let env = own_env
            .chain(inherited)
            .map(|(name, value)| format!("{name}={}", Word::join(value, " ").text))
            .collect();
        Command {
            location: launch.anchor.location.clone(),
            written: launch.written.clone(),
            program: program.to_owned(),
            names: std::iter::once(program.to_owned())
                .chain(call.aliases().map(|it| it.to_lowercase()))
                .collect(),
            line: std::iter::once(program).chain(own).collect::<Vec<_>>().join(" "),
            words: texts(&launch.words),
            flags: call.flags.clone(),
            args: call.args.clone(),
            operands: [call.subcommands.clone(), texts(&call.operands)].concat(),
            options: call
                .options
                .iter()
                .map(|option| format!("{}={}", option.name, option.value.text))
                .collect(),
            env,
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
            is_settled: frame
                .is_settled
                .filter(|_| !effects.has_new_code)
                .or(effects.has_new_code.then_some(false)),
            does_send: call
                .bindings
                .iter()
                .flat_map(|binding| binding.deeds())
                .any(|deed| deed == Deed::Send),
            ..Command::default()
        }
    }

    /// Adds the statements that command `number` sends, and the branch and the cluster that the line has switched to.
    fn add_context(&mut self, number: usize, call: &Invocation, effects: &Effects) -> Step<()> {
        let command = &mut self.reader.call.commands[number];
        for (text, is_tentative) in &effects.sql {
            command.sql.extend(sql::statements(&text.text, *is_tentative, &self.reader.searcher.budget)?);
        }
        let branch = format!("branch {}", tidy(&command.folder));
        let switched =
            |name: &str| Vec::from_iter(self.variables.all(name).iter().flatten().map(|it| it.text.clone()));
        (command.branches, command.kube_contexts) = (switched(&branch), switched(KUBE_CONTEXT));
        if let Some(name) = effects.of(Meaning::Branch).next() {
            self.variables.set_word(&branch, name.clone());
        }
        if let Some(name) = effects.of(Meaning::KubeContext).last() {
            command.kube_contexts = vec![name.text.clone()];
            // An option holds for its own command, and an operand switches for good.
            if call.options.iter().all(|option| option.value != *name) {
                self.variables.set_word(KUBE_CONTEXT, name.clone());
            }
        }
        Ok(())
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
        let given = effects.of(Meaning::Prints).next().map(|_| Word::join(effects.of(Meaning::Prints), "\n"));
        let (printed, sources) =
            (given.as_ref().or(input.text.as_ref()).filter(|_| effects.prints_input), self.since(number));
        let written = || Stream { text: printed.cloned(), sources: sources.clone() };
        for (meaning, word, is_guess) in targets {
            let socket = word.text.strip_prefix("/dev/tcp/").or_else(|| word.text.strip_prefix("/dev/udp/"));
            if meaning == Meaning::Link {
                self.reader.add_url(&finder, meaning, &word.text);
            } else if matches!(meaning, Meaning::Url | Meaning::Host) || socket.is_some() {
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
                let path = self.as_path(word);
                self.reader.add_path(&finder, meaning, &folder, &path, is_guess);
                if let Some(host) = share_host(&path.text)
                    .filter(|_| word.text.starts_with('\\') && meaning == Meaning::Write)
                {
                    self.reader.add_url(&finder, Meaning::Host, host);
                }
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
