//! Redirections, and what the script has put in each file.

use std::rc::Rc;

use super::expansion::Quoting;
use super::lexer::Redirection;
use super::script::Script;
use super::simple::Launch;
use super::word::{self, Stream, Word};
use super::{Dialect, Frame, Shell, Step};
use crate::call::paths::{from_windows, tidy};
use crate::policy::binding::Meaning;

/// Descriptors beyond the standard three are not told apart: what any was opened on, each may give.
const ANY_DESCRIPTOR: &str = "/dev/fd/*";

impl Shell<'_, '_> {
    /// Returns the file that standard output goes to, if it does, and whether it is added to.
    pub(super) fn redirect(
        &mut self,
        script: &Script,
        &Redirection { operator, is_aside, ref target, is_literal }: &Redirection,
        launch: &mut Launch,
        frame: &mut Frame,
    ) -> Step<Option<(Word, bool)>> {
        let (text, anchor) = (&script.text[target.clone()], script.anchor.part(target.clone()));
        frame.is_alone = false;
        if operator.starts_with("<<") {
            let quoting = if operator == "<<<" { Quoting::Whole } else { Quoting::Heredoc };
            let content =
                if is_literal { Word::known(text) } else { self.word(text, quoting, &anchor, frame)? };
            self.spend(content.weight())?;
            return self.open_input(content.into(), is_aside, frame).map(|()| None);
        }
        let mut saved_to = None;
        for file in self.words(text, &anchor, frame)? {
            let is_number = file.text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
            match operator {
                "<&" | ">&" if matches!(file.text.as_str(), "0" | "1" | "2" | "-") => {}
                "<&" if is_number || file.has_unknown => {
                    let content = self.content(&Word::known(ANY_DESCRIPTOR))?;
                    self.open_input(content, is_aside, frame)?;
                }
                ">&" if is_number || (file.has_unknown && !file.text.contains('/')) => {
                    saved_to = self.opened_for_writing.clone().map(|file| (file, true));
                }
                _ => saved_to = self.open_file(file, operator, is_aside, launch, frame)?,
            }
        }
        Ok(saved_to)
    }

    fn open_file(
        &mut self,
        file: Word,
        operator: &str,
        is_aside: bool,
        launch: &mut Launch,
        frame: &mut Frame,
    ) -> Step<Option<(Word, bool)>> {
        if operator.starts_with('<') {
            let content = self.content(&file)?;
            self.open_input(content, is_aside, frame)?;
            launch.files.push((Meaning::Read, file.clone()));
        }
        if !operator.contains('>') {
            return Ok(None);
        }
        launch.files.push((Meaning::Write, file.clone()));
        if is_aside && !file.text.starts_with("/dev/") {
            self.opened_for_writing = Some(file.clone());
        }
        let is_saved = !is_aside && (!file.text.starts_with("/dev/") || file.text == "/dev/null");
        launch.is_redirected |= is_saved;
        Ok(is_saved.then(|| (file, operator.ends_with(">>"))))
    }

    fn open_input(&mut self, content: Stream, is_aside: bool, frame: &mut Frame) -> Step<()> {
        if is_aside {
            return self.save(&Word::known(ANY_DESCRIPTOR), content, true);
        }
        frame.input = Rc::new(content);
        Ok(())
    }

    /// What the script has put in `file`, if anything.
    pub(super) fn content(&mut self, file: &Word) -> Step<Stream> {
        if self.files.is_empty() {
            return Ok(Stream::default());
        }
        let path = self.absolute(file);
        let any = || self.files.get(ANY_DESCRIPTOR).filter(|_| path.contains("/fd/"));
        let content = self.files.get(&path).or_else(any).cloned().unwrap_or_default();
        self.spend(content.text.as_ref().map_or(0, Word::weight) + size_of_val(content.sources.as_slice()))?;
        Ok(content)
    }

    /// The write may not happen, so the file's earlier sources stay.
    pub(super) fn save(&mut self, file: &Word, new: Stream, appends: bool) -> Step<()> {
        self.spend(new.text.as_ref().map_or(0, Word::weight))?;
        let path = self.absolute(file);
        let content = self.files.entry(path).or_default();
        content.text.take_if(|_| !appends);
        let is_first = content.text.is_none();
        word::append(&mut content.text, new.text, is_first);
        content.sources.extend(new.sources);
        Ok(())
    }

    pub(super) fn absolute(&mut self, file: &Word) -> String {
        let folder = self.folder();
        tidy(&self.reader.folders.join(&folder.text, &self.as_path(file).text))
    }

    /// In the dialects of Windows, a backslash parts folders.
    pub(super) fn as_path(&self, word: &Word) -> Word {
        if self.dialect == Dialect::Bash { word.clone() } else { word.with_text(from_windows(&word.text)) }
    }
}
