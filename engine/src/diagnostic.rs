//! Faults in rule files, as data for a front end to render.

use std::ops::Range;

/// The stable code of a diagnostic. Errors stop a policy from compiling; warnings do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
#[allow(missing_docs, reason = "docs/language.md describes each code, and a test holds it to this list")]
#[non_exhaustive]
pub enum Code {
    Syntax,
    InvalidValue,
    InvalidRegex,
    InvalidPhrase,
    OverLimit,
    UnknownLanguage,
    PackConflict,
    DuplicateName,
    DuplicateClause,
    MissingClause,
    UnknownName,
    UnknownField,
    TypeMismatch,
    Cycle,
    EmptyMatch,
    EmptySelector,
    InvalidEvent,
    Schema,
    MissingExample,
    UnusedName,
    UnusedTag,
    NoLiteral,
    LongPattern,
    NeedsUnicode,
    ExpiredException,
    EmptyPolicy,
    RedundantRule,
    InvisibleCharacter,
    MixedScript,
    SkippedHook,
    ArrayLength,
}

impl Code {
    /// Whether a diagnostic with this code stops the policy from compiling.
    pub fn is_error(self) -> bool {
        !matches!(
            self,
            Self::MissingExample
                | Self::UnusedName
                | Self::UnusedTag
                | Self::NoLiteral
                | Self::LongPattern
                | Self::NeedsUnicode
                | Self::ExpiredException
                | Self::EmptyPolicy
                | Self::RedundantRule
                | Self::InvisibleCharacter
                | Self::MixedScript
                | Self::SkippedHook
                | Self::ArrayLength
        )
    }
}

/// A range of bytes in one of a compilation's sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// The index of the source.
    pub file: usize,
    /// The first byte.
    pub start: usize,
    /// The byte after the last.
    pub end: usize,
}

impl Span {
    /// The bytes covered.
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    pub(crate) fn to(self, last: Self) -> Self {
        Self { end: last.end, ..self }
    }

    /// The part of this span at `offsets` from its start.
    pub(crate) fn part(self, offsets: Range<usize>) -> Self {
        Self { file: self.file, start: self.start + offsets.start, end: self.start + offsets.end }
    }
}

/// Where the lines of a text break.
#[derive(Clone, Debug)]
pub struct Lines(Vec<usize>);

impl Lines {
    /// Indexes `text`.
    pub fn new(text: &str) -> Self {
        Self(memchr::memchr_iter(b'\n', text.as_bytes()).collect())
    }

    /// The number of the line that holds byte `offset`, from 1.
    pub fn number(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|&newline| newline < offset)
    }
}

/// One fault in a rule file, with a way out. Its texts may quote the file, so mask them before display.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The kind of fault.
    pub code: Code,
    /// What is wrong.
    pub message: String,
    /// Where.
    pub span: Span,
    /// How to mend it.
    pub help: String,
    /// An earlier declaration that this one conflicts with.
    pub earlier: Option<Span>,
}

impl Diagnostic {
    /// Describes a fault at `span`.
    pub fn new(code: Code, span: Span, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { code, message: message.into(), span, help: help.into(), earlier: None }
    }

    pub(crate) fn after(self, earlier: Span) -> Self {
        Self { earlier: Some(earlier), ..self }
    }
}

/// The known word that `word` is most likely a slip for.
pub(crate) fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let tolerance = (word.len() / 3).clamp(1, 4);
    known
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= tolerance && word.len() <= 128)
        .map(|candidate| (strsim::osa_distance(&word, candidate), candidate))
        .filter(|&(distance, _)| distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// "did you mean `x`?", or else `otherwise`.
pub(crate) fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>, otherwise: &str) -> String {
    nearest(word, known).map_or_else(|| otherwise.to_owned(), |near| format!("did you mean `{near}`?"))
}

/// The help for a word outside a closed set.
pub(crate) fn suggest_one_of(word: &str, known: &[&str]) -> String {
    let quoted: Vec<_> = known.iter().map(|word| format!("`{word}`")).collect();
    suggest(word, known.iter().copied(), &format!("write {}", either(&quoted)))
}

/// "a, b or c".
pub(crate) fn either(choices: &[String]) -> String {
    match choices {
        [] => String::new(),
        [only] => only.clone(),
        [most @ .., last] => format!("{} or {last}", most.join(", ")),
    }
}
