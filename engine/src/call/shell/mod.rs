//! Works out what a shell line would run, without running any of it.
//!
//! 1. `lexer` and `parser` build a bash script's tree. `quoting` and `heredoc` tell them where a construct ends.
//! 2. `walk` follows the tree, down every branch. A variable keeps each value that it could have.
//! 3. `braces`, `expansion` and `parameters` give the words of each simple command. What cannot be known stays a
//!    placeholder, and each [`Word`] remembers the commands whose output went into it.
//! 4. `invocation` and `effects` apply the program's declaration to the words, and `run` records the command.
//! 5. `nested` and `scripts` go on into whatever it would run in turn. The engine opens no script: it asks for one, and
//!    reads the call again once it has it.
//!
//! `powershell` and `cmd` do the first three steps for their own [`Dialect`], and share the rest. A line that cannot be
//! read gives an `unclear` command, so that it is never taken for a harmless one.
//!
//! The parsers are Ravelin's own because the grammars for tree-sitter reject much valid text, and miss commands in some.
//! The tests hold them to `bash -n` and to the parser of `pwsh`.

mod braces;
mod builtins;
mod cmd;
mod dialect;
mod effects;
mod expansion;
mod heredoc;
mod invocation;
mod lexer;
mod nested;
mod parameters;
mod parser;
mod powershell;
mod quoting;
mod redirection;
mod run;
mod script;
mod scripts;
mod simple;
mod tasks;
mod variables;
mod walk;
mod word;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub(super) use self::dialect::Dialect;
pub(super) use self::script::Anchor;
use self::script::Script;
use self::variables::Variables;
use self::word::Stream;
pub(super) use self::word::{Flow, Word};
use super::{Command, Reader};
use crate::limits::{self, Refusal};
use crate::policy::item::Unclear;

const FOLDER: &str = "PWD";
/// The variable that holds the path of the script that is being read.
const SCRIPT: &str = "0";

/// Why reading stopped early.
enum Halt {
    /// The script is too large or too deep.
    Limit,
    Refused(Refusal),
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

type Step<T> = Result<T, Halt>;
/// What a statement prints, if the script spells it out.
type Output = Step<Option<Word>>;

/// What a command inherits from those around it.
#[derive(Clone, Default)]
pub(super) struct Frame {
    dialect: Dialect,
    input: Rc<Stream>,
    /// The commands whose output is being run.
    authors: Flow,
    wrappers: Vec<Rc<str>>,
    /// The outermost wrapper, and how many of its words come before this command.
    outer: Option<(usize, usize)>,
    /// The functions being called, and the files being read.
    functions: Vec<Rc<str>>,
    depth: usize,
    is_remote: bool,
    is_background: bool,
    is_looped: bool,
    is_endless: bool,
    is_captured: bool,
    is_alone: bool,
    /// The text may not be shell at all, so what cannot be read in it is no cause for alarm.
    is_tentative: bool,
    /// In PowerShell, a bare value here is handed on and not printed.
    is_quiet: bool,
    /// In a local script: whether that is as it was before this run.
    is_settled: Option<bool>,
}

impl Frame {
    pub(super) fn new(dialect: Dialect, is_remote: bool, is_tentative: bool) -> Self {
        Self { dialect, is_remote, is_tentative, is_alone: true, ..Self::default() }
    }

    fn deeper(&self) -> Step<Self> {
        if self.depth >= limits::NESTING {
            Err(Halt::Limit)
        } else {
            Ok(Self { depth: self.depth + 1, ..self.clone() })
        }
    }
}

struct Function {
    script: Rc<Script>,
    body: Rc<parser::Node>,
    is_read: bool,
}

struct Shell<'r, 'p> {
    reader: &'r mut Reader<'p>,
    /// That of the script that is being read.
    dialect: Dialect,
    variables: Variables,
    /// The variables that later commands inherit.
    exported: BTreeSet<String>,
    functions: BTreeMap<String, Vec<Function>>,
    powershell_functions: BTreeMap<String, Rc<powershell::Function>>,
    /// What the script has written, by path.
    files: BTreeMap<String, Stream>,
    /// The last file that a descriptor of its own was opened on.
    opened_for_writing: Option<Word>,
    /// Met since the last command was recorded.
    unknown_variables: Vec<String>,
    /// The scripts in `>(...)`, which read what the next command writes.
    readers: Vec<(String, Anchor)>,
}

/// Adds the commands of `text`, which would run in `folder`, to the call.
pub(super) fn read(
    reader: &mut Reader,
    text: Rc<str>,
    anchor: Anchor,
    folder: &str,
    frame: &Frame,
) -> Result<(), Refusal> {
    // On Windows, a host's one shell tool is PowerShell for some users and Git Bash for others.
    if frame.dialect == Dialect::Bash && super::paths::is_on_drive(folder) && powershell::is_sound(&text) {
        read_as(
            reader,
            text.clone(),
            anchor.clone(),
            folder,
            &Frame { dialect: Dialect::Powershell, ..frame.clone() },
        )?;
        return read_as(reader, text, anchor, folder, &Frame { is_tentative: true, ..frame.clone() });
    }
    read_as(reader, text, anchor, folder, frame)
}

fn read_as(
    reader: &mut Reader,
    text: Rc<str>,
    anchor: Anchor,
    folder: &str,
    frame: &Frame,
) -> Result<(), Refusal> {
    let mut variables = Variables::default();
    let homes = ["HOME", "USERPROFILE", "HOMEPATH"].map(|name| (name, reader.folders.home.as_str()));
    for (name, value) in
        homes.into_iter().chain([("HOMEDRIVE", ""), ("COMSPEC", "cmd.exe"), (FOLDER, folder), ("IFS", " ")])
    {
        variables.set_word(name, Word::known(value));
    }
    let (
        dialect,
        exported,
        functions,
        powershell_functions,
        files,
        opened_for_writing,
        unknown_variables,
        readers,
    ) = Default::default();
    let mut shell = Shell {
        reader,
        dialect,
        variables,
        exported,
        functions,
        powershell_functions,
        files,
        opened_for_writing,
        unknown_variables,
        readers,
    };
    match shell.script(text.clone(), anchor.clone(), frame).and_then(|_| shell.read_idle_functions(frame)) {
        Ok(()) => Ok(()),
        Err(Halt::Refused(refusal)) => Err(refusal),
        Err(Halt::Limit) => {
            reader.call.commands.push(Command::unclear(Unclear::Limit, text, anchor.location));
            Ok(())
        }
    }
}

impl Shell<'_, '_> {
    fn script(&mut self, text: Rc<str>, anchor: Anchor, frame: &Frame) -> Output {
        self.spend(size_of::<Script>() + text.len())?;
        let outer = std::mem::replace(&mut self.dialect, frame.dialect);
        let output = match frame.dialect {
            Dialect::Bash => self.bash(text, anchor, frame),
            Dialect::Powershell => self.powershell(text, anchor, frame),
            Dialect::Cmd => self.cmd(text, anchor, frame),
        };
        self.dialect = outer;
        output
    }

    /// Reads each stage with the output of the one before as its input.
    fn pipeline<S>(
        &mut self,
        stages: &[S],
        frame: &Frame,
        mut read: impl FnMut(&mut Self, &S, &Frame) -> Output,
    ) -> Output {
        let (mut frame, mut numbers) = (frame.clone(), Vec::new());
        for stage in stages {
            let first = self.next_command();
            let text = read(self, stage, &frame)?;
            let mut sources = self.since(first);
            sources.extend(text.iter().flat_map(|text| &text.sources).filter(|it| it.start < first).cloned());
            frame.input = Rc::new(Stream { text, sources });
            numbers.push(first..self.next_command());
        }
        let end = self.next_command();
        for stage in numbers.into_iter().filter(|stage| stage.end < end) {
            for command in &mut self.reader.call.commands[stage.clone()] {
                command.piped_to =
                    if command.piped_to.is_empty() { stage.end } else { command.piped_to.start }..end;
            }
        }
        Ok(frame.input.text.clone())
    }

    /// Stands for the unknown output of the commands from `first` on, by the name of the last.
    fn output_of(&self, first: usize) -> Word {
        let last = self.reader.call.commands[first..].last().map_or("", |command| &command.program);
        Word::unknown(if !last.is_empty() && last.chars().all(lexer::is_name_char) { last } else { "output" })
    }

    /// A shell may outlive this line, so a function that nothing here calls is judged too.
    fn read_idle_functions(&mut self, frame: &Frame) -> Step<()> {
        let frame = Frame { dialect: Dialect::Bash, is_tentative: true, ..frame.clone() };
        for _ in 0..limits::NESTING {
            let idle = self.functions.iter().filter(|(_, all)| all.iter().any(|function| !function.is_read));
            let names: Vec<_> = idle.map(|(name, _)| name.clone()).collect();
            if names.is_empty() {
                return Ok(());
            }
            names.iter().try_for_each(|name| self.call_function(name, None, &frame).map(drop))?;
        }
        Err(Halt::Limit)
    }

    /// Counts bytes made or read against the call's allowance, with those of the variables since last time.
    fn spend(&mut self, bytes: usize) -> Step<()> {
        let bytes = bytes + self.variables.take_work();
        self.reader.allowance = self.reader.allowance.checked_sub(bytes).ok_or(Halt::Limit)?;
        Ok(())
    }

    fn next_command(&self) -> usize {
        self.reader.call.commands.len()
    }

    fn since(&self, first: usize) -> Flow {
        std::iter::once(first..self.next_command()).collect()
    }

    fn record(&mut self, command: Command) -> Step<()> {
        self.spend(command.weight())?;
        if self.next_command() >= limits::SHELL_COMMANDS {
            return Err(Halt::Limit);
        }
        self.reader.call.commands.push(command);
        Ok(())
    }

    fn give_up(&mut self, why: Unclear, text: &str, anchor: &Anchor, frame: &Frame) -> Step<()> {
        if frame.is_tentative {
            Ok(())
        } else {
            self.record(Command::unclear(why, text.into(), anchor.location.clone()))
        }
    }

    fn folder(&mut self) -> Word {
        let folder = self.variables.get(FOLDER).and_then(|value| value.first().cloned());
        folder.unwrap_or_else(|| Word::unknown(FOLDER))
    }
}
