//! A word after expansion, and the text that flows between commands.

use std::ops::Range;

/// Commands, by their numbers.
pub(in crate::call) type Flow = Vec<Range<usize>>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::call) struct Word {
    /// A part that cannot be known reads `${NAME}`.
    pub text: String,
    pub has_unknown: bool,
    pub is_glob: bool,
    /// The commands whose output it holds.
    pub sources: Flow,
}

impl Word {
    pub(in crate::call) fn known(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(super) fn unknown(name: &str) -> Self {
        Self { text: format!("${{{name}}}"), has_unknown: true, ..Self::default() }
    }

    /// Other text from the same origin.
    pub(in crate::call) fn with_text(&self, text: impl Into<String>) -> Self {
        let text = text.into();
        let has_unknown = self.has_unknown && text.contains("${");
        Self { text, has_unknown, is_glob: self.is_glob, sources: self.sources.clone() }
    }

    /// The folder that a path is in.
    pub(super) fn parent(&self) -> Self {
        match self.text.trim_end_matches(['/', '\\']).rsplit_once(['/', '\\']) {
            Some((folder, _)) => self.with_text(if folder.is_empty() { "/" } else { folder }),
            None if self.has_unknown => Self { sources: self.sources.clone(), ..Self::unknown("folder") },
            None => self.with_text("."),
        }
    }

    /// The program of this name, wherever it is installed.
    pub(super) fn on_path(&self) -> Self {
        Self::join([&Self::unknown("PATH"), self], "/")
    }

    /// Its unknown parts that are named in capitals, as variables of the environment are.
    pub(super) fn environment(&self) -> impl Iterator<Item = String> {
        let names = self.text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        let is_in_capitals = |name: &&str| {
            name.starts_with(|c: char| c.is_ascii_uppercase())
                && !name.contains(|c: char| c.is_lowercase() || c == ':')
        };
        names.filter(is_in_capitals).map(String::from)
    }

    pub(super) fn push(&mut self, other: &Self) {
        self.text.push_str(&other.text);
        self.has_unknown |= other.has_unknown;
        self.is_glob |= other.is_glob;
        self.sources.extend_from_slice(&other.sources);
    }

    pub(super) fn join<'w>(words: impl IntoIterator<Item = &'w Self>, separator: &str) -> Self {
        let mut joined = Self::default();
        for (index, word) in words.into_iter().enumerate() {
            joined.text.push_str(if index == 0 { "" } else { separator });
            joined.push(word);
        }
        joined
    }

    /// Roughly the bytes that it takes.
    pub(super) fn weight(&self) -> usize {
        size_of::<Self>() + self.text.len() + size_of_val(self.sources.as_slice())
    }
}

/// A pipe's or a file's content.
#[derive(Clone, Default)]
pub(super) struct Stream {
    /// If the script itself spells it out.
    pub text: Option<Word>,
    pub sources: Flow,
}

impl From<Word> for Stream {
    fn from(word: Word) -> Self {
        Self { sources: word.sources.clone(), text: Some(word) }
    }
}

/// Adds one command's output to that of the commands before it. Where only some is known, the rest is marked.
pub(super) fn append(output: &mut Option<Word>, more: Option<Word>, is_first: bool) {
    let gap = || Word { text: "${output}\n".to_owned(), ..Word::unknown("") };
    match (&mut *output, more) {
        (Some(known), more) => known.push(&more.unwrap_or_else(gap)),
        (None, Some(more)) if !is_first && !more.text.is_empty() => {
            *output = Some(Word::join([&gap(), &more], ""))
        }
        (None, more) => *output = more.filter(|_| is_first),
    }
}
