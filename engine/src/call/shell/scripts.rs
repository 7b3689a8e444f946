//! Reads the local scripts and tasks that a command runs.
//!
//! The engine opens no file. It notes which one it wants, and the call is read again once the runtime has brought it.
//! A script that this run has not changed is followed only for the sake of the changed ones that it runs in turn.

use super::effects::Effects;
use super::invocation::Invocation;
use super::script::Anchor;
use super::word::{Stream, Word};
use super::{Dialect, Frame, Halt, Output, SCRIPT, Shell, Step, tasks};
use crate::Script;
use crate::policy::binding::Meaning;
use crate::state::fingerprint;

/// The label that the policy sets for each script that a session writes.
const WRITTEN: &str = "written";
/// What following one unchanged script may cost.
const SETTLED_ALLOWANCE: usize = 1 << 20;

/// Text that a command runs as a script.
pub(super) struct Nested {
    pub text: Word,
    pub dialect: Dialect,
    /// It may be no script at all.
    pub is_tentative: bool,
    /// Its path if it was read from the disk, and whether it is as it was before this run.
    pub file: Option<(String, bool)>,
}

impl<'p> Shell<'_, 'p> {
    fn on_disk(&mut self, file: &Word) -> Option<(String, &'p Script)> {
        let path = self.absolute(file);
        if !path.starts_with('/') || path.starts_with("/dev/") || path.contains("${") || file.is_glob {
            return None;
        }
        self.reader.call.scripts.insert(path.clone());
        self.reader.facts.scripts.get(&path).map(|script| (path, script))
    }

    /// The file as it was before this run, if that is known. What the run wrote and then committed is not that.
    fn baseline(&self, path: &str, script: &'p Script) -> Option<&'p str> {
        let label = format!("{WRITTEN}:{}", fingerprint(path));
        let is_written = self.reader.facts.labels.iter().any(|it| it.name == label || it.name == WRITTEN);
        script.baseline.as_deref().filter(|&baseline| !is_written || Some(baseline) != script.text.as_deref())
    }

    /// Adds what is in a file that is run as `language`, or else as its name or its first line says.
    pub(super) fn execute_file(
        &mut self,
        file: &Word,
        language: Option<Meaning>,
        frame: &Frame,
        effects: &mut Effects,
    ) -> Step<()> {
        let (mut content, mut origin) = (self.content(file)?, None);
        let dialect = language.map_or_else(|| Dialect::of_file(&file.text), Dialect::of);
        if content.text.is_none()
            && !frame.is_remote
            && let Some((path, script)) = self.on_disk(file)
        {
            let Some(text) = &script.text else {
                return if dialect.is_some() { Err(Halt::Limit) } else { Ok(()) };
            };
            self.spend(text.len())?;
            let is_settled = self.baseline(&path, script) == Some(text);
            if is_settled && language.is_some() && dialect.is_none() {
                return Ok(());
            }
            (content.text, origin) = (Some(Word::known(text)), Some((path, is_settled)));
        }
        let first_line = content.text.as_ref().and_then(|it| it.text.strip_prefix("#!")?.lines().next());
        if let (None, Some(line)) = (language, first_line) {
            let words = line.split_whitespace().chain([file.text.as_str()]);
            effects.wrapped.push(words.map(|word| file.with_text(word)).collect());
            content.text = None;
        }
        let language = language.or(dialect.map(Meaning::from)).unwrap_or(Meaning::Command);
        effects.execute(language, content, !file.text.starts_with("/dev/fd/"), origin);
        Ok(())
    }

    /// `make` and its like run the named tasks of the first of their files that is there.
    pub(super) fn execute_tasks(
        &mut self,
        files: &[Word],
        call: &Invocation,
        frame: &Frame,
        effects: &mut Effects,
    ) -> Step<()> {
        let names = Vec::from_iter(effects.of(Meaning::Task).map(|name| name.text.clone()));
        let mark = self.variables.mark();
        effects.of(Meaning::Folder).try_for_each(|folder| self.change_folder(folder))?;
        for file in files {
            let Stream { text: written, .. } = self.content(file)?;
            let on_disk = (written.is_none() && !frame.is_remote).then(|| self.on_disk(file)).flatten();
            let (text, baseline) = match (&written, &on_disk) {
                (Some(written), _) => (written.text.as_str(), None),
                (_, Some((path, script))) => {
                    (script.text.as_deref().ok_or(Halt::Limit)?, self.baseline(path, script))
                }
                _ => continue,
            };
            self.spend(text.len())?;
            let lines = |text| tasks::commands(text, &names, &call.args).ok_or(Halt::Limit);
            let (commands, before) = (lines(text), baseline.map(lines));
            let is_settled =
                baseline == Some(text) || before.is_some_and(|it| it.ok().as_ref() == commands.as_ref().ok());
            let commands = commands.or_else(|halt| if is_settled { Ok(Vec::new()) } else { Err(halt) })?;
            let file = Some((format!("{} {names:?}", self.absolute(file)), is_settled));
            let text = Word::known(String::from_iter(commands.iter().map(|line| format!("({line}\n)\n"))));
            effects.scripts.push(Nested { text, dialect: Dialect::Bash, is_tentative: true, file });
            break;
        }
        self.variables.undo(mark);
        Ok(())
    }

    pub(super) fn run_script(&mut self, nested: &Nested, anchor: Anchor, frame: &Frame) -> Output {
        let is_tentative = frame.is_tentative || nested.is_tentative;
        let mut frame = Frame { dialect: nested.dialect, is_tentative, ..frame.clone() };
        let text = match nested.text.text.as_str() {
            // PowerShell would take this for a value, though it stands for a command that is not known.
            text if nested.dialect == Dialect::Powershell && text.starts_with("${") => {
                format!("& {text}").into()
            }
            text => text.into(),
        };
        let Some((path, is_settled)) = &nested.file else { return self.script(text, anchor, &frame) };
        if frame.functions.iter().any(|open| **open == **path) {
            return Ok(None);
        }
        frame.functions.push(path.as_str().into());
        frame.is_settled = Some(*is_settled);
        let (mark, allowance) = (self.variables.mark(), self.reader.allowance);
        let lent = if *is_settled { SETTLED_ALLOWANCE.min(allowance / 2) } else { allowance };
        let functions = std::mem::take(&mut self.functions);
        self.reader.allowance = lent;
        self.variables.set_word(SCRIPT, Word::known(path));
        self.variables.set_word("BASH_SOURCE", Word::known(path));
        let outcome = self.script(text, anchor, &frame).and_then(|_| self.read_idle_functions(&frame));
        // A file of settings may hold secrets, which the rest of the line must still be seen to take from variables.
        self.variables.undo(mark);
        self.reader.allowance += allowance - lent;
        self.functions = functions;
        match outcome {
            Err(Halt::Limit) if *is_settled => Ok(None),
            other => other.map(|()| None),
        }
    }
}
