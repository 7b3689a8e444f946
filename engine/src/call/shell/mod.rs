//! Works out what a shell line would run, without running any of it.
//!
//! `lexer` and `script` parse it, `walk` follows its structure, `expansion` and `parameters` give the words
//! of each simple command, `run` records that command, and `nested` goes on into whatever it would run in turn.

mod braces;
mod builtins;
mod effects;
mod expansion;
mod heredoc;
mod invocation;
mod lexer;
mod nested;
mod parameters;
mod quoting;
mod redirection;
mod run;
mod script;
mod simple;
mod variables;
mod walk;
mod word;

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

pub(super) use self::script::Anchor;
use self::script::Script;
use self::variables::Variables;
use self::word::Stream;
pub(super) use self::word::{Flow, Word};
use super::{Command, Reader};
use crate::limits::{self, Refusal};
use crate::policy::item::Unclear;

const FOLDER: &str = "PWD";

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

/// What a command inherits from those around it.
#[derive(Clone, Default)]
pub(super) struct Frame {
    input: Rc<Stream>,
    /// The commands whose output is being run.
    authors: Flow,
    wrappers: Vec<Rc<str>>,
    /// The outermost wrapper, and how many of its words come before this command.
    outer: Option<(usize, usize)>,
    /// The functions being called.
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
}

impl Frame {
    pub(super) fn new(is_remote: bool, is_tentative: bool) -> Self {
        Self { is_remote, is_tentative, is_alone: true, ..Self::default() }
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
    /// In the outline.
    body: Range<usize>,
    is_read: bool,
}

struct Shell<'r, 'p> {
    reader: &'r mut Reader<'p>,
    variables: Variables,
    functions: BTreeMap<String, Vec<Function>>,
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
    let mut variables = Variables::default();
    for (name, value) in [("HOME", reader.folders.home.as_str()), (FOLDER, folder), ("IFS", " ")] {
        variables.set_word(name, Word::known(value));
    }
    let (functions, files, opened_for_writing, unknown_variables, readers) = Default::default();
    let mut shell =
        Shell { reader, variables, functions, files, opened_for_writing, unknown_variables, readers };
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
    /// A shell may outlive this line, so a function that nothing here calls is judged too.
    fn read_idle_functions(&mut self, frame: &Frame) -> Step<()> {
        let frame = Frame { is_tentative: true, ..frame.clone() };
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
