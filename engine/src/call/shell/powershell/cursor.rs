//! Reads a PowerShell script's characters, and skips its white space and comments.

use crate::limits;
use crate::policy::item::Unclear;

pub(super) type Parsed<T> = Result<T, Unclear>;

/// PowerShell takes typographic quotes and dashes for the plain ones.
pub(super) const SINGLE_QUOTES: [char; 5] = ['\'', '‘', '’', '‚', '‛'];
pub(super) const DOUBLE_QUOTES: [char; 4] = ['"', '“', '”', '„'];
pub(super) const DASHES: [char; 4] = ['-', '–', '—', '―'];
pub(super) const LINE_ENDS: [char; 2] = ['\n', '\r'];

pub(super) struct Parser<'t> {
    pub text: &'t str,
    pub at: usize,
    depth: usize,
    nodes: usize,
}

impl<'t> Parser<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        Self { text, at: text.len() - text.trim_start_matches('\u{feff}').len(), depth: 0, nodes: 0 }
    }

    pub(super) fn rest(&self) -> &'t str {
        &self.text[self.at..]
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub(super) fn next(&mut self) -> Parsed<char> {
        self.peek().inspect(|c| self.at += c.len_utf8()).ok_or(Unclear::Syntax)
    }

    pub(super) fn eat(&mut self, start: &str) -> bool {
        let is_next = self.rest().starts_with(start);
        self.at += if is_next { start.len() } else { 0 };
        is_next
    }

    pub(super) fn expect(&mut self, start: &str) -> Parsed<()> {
        self.lines();
        self.eat(start).then_some(()).ok_or(Unclear::Syntax)
    }

    pub(super) fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'t str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !is_wanted(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    /// Skips to the next token of this line.
    pub(super) fn blanks(&mut self) {
        loop {
            self.take_while(|c| c.is_whitespace() && !LINE_ENDS.contains(&c));
            match self.rest().as_bytes() {
                [b'`', b'\r', b'\n', ..] => self.at += 3,
                [b'`', b'\n' | b'\r' | b' ' | b'\t', ..] => self.at += 2,
                [b'<', b'#', ..] => {
                    self.at = self.rest().find("#>").map_or(self.text.len(), |end| self.at + end + 2)
                }
                [b'#', ..] => drop(self.take_while(|c| !LINE_ENDS.contains(&c))),
                _ => return,
            }
        }
    }

    /// Skips to the next token.
    pub(super) fn lines(&mut self) {
        self.blanks();
        while !self.take_while(|c| LINE_ENDS.contains(&c)).is_empty() {
            self.blanks();
        }
    }

    /// Whether the next token, on this line or a later one, passes the test. If so, it skips to that token.
    pub(super) fn continues(&mut self, test: impl Fn(&Self) -> bool) -> bool {
        let start = self.at;
        self.lines();
        let passes = test(self);
        self.at = if passes { self.at } else { start };
        passes
    }

    /// The plain word that comes next, in lower case. It is empty if it runs on into something else.
    pub(super) fn keyword(&self) -> String {
        let rest = self.rest();
        let (word, after) = rest.split_at(rest.bytes().take(16).take_while(u8::is_ascii_alphabetic).count());
        if after.chars().next().is_none_or(ends_word) { word.to_lowercase() } else { String::new() }
    }

    /// Counts one more part of the tree.
    pub(super) fn count(&mut self) -> Parsed<()> {
        self.nodes += 1;
        if self.nodes > limits::SHELL_TOKENS { Err(Unclear::Limit) } else { Ok(()) }
    }

    /// Every recursion goes through this.
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.count()?;
        if self.depth >= 2 * limits::NESTING {
            return Err(Unclear::Limit);
        }
        self.depth += 1;
        read(self).inspect(|_| self.depth -= 1)
    }
}

pub(super) fn ends_word(c: char) -> bool {
    c.is_whitespace() || ";|&(){},".contains(c)
}

pub(super) fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
