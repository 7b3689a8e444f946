//! Cuts a bash script into words, redirections, operators and reserved words.
//!
//! Whether a word is reserved depends on where it stands, so the lexer tracks what may come next. A word is kept as its
//! span, and is taken apart only when it is expanded.

use std::ops::Range;

use super::heredoc::Heredoc;
use super::quoting;
use crate::limits;
use crate::policy::item::Unclear;

/// Longer ones first.
const REDIRECTIONS: [&str; 12] = ["<<<", "<<-", "&>>", "<<", "<>", "<&", ">>", ">&", ">|", "&>", "<", ">"];
const OPERATORS: [&str; 11] = [";;&", ";;", ";&", "&&", "||", "|&", ";", "&", "|", "(", ")"];
const RESERVED: [&str; 20] = [
    "if", "then", "elif", "else", "fi", "for", "select", "while", "until", "in", "do", "done", "case",
    "esac", "function", "{", "}", "!", "time", "coproc",
];

pub(super) struct Token {
    pub span: Range<usize>,
    /// The operator or reserved word that it stands for. A line break that ends a command stands for `;`.
    pub syntax: Option<&'static str>,
    pub redirection: Option<Redirection>,
}

pub(super) struct Redirection {
    pub operator: &'static str,
    /// Whether it names a descriptor other than standard input or output.
    pub is_aside: bool,
    /// The word after the operator, or the body of a here-document.
    pub target: Range<usize>,
    pub is_literal: bool,
}

/// What may come next, which decides whether a word is reserved.
#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Command,
    Argument,
    /// What follows a compound command.
    Redirection,
    LoopName,
    LoopList,
    FunctionName,
    CaseWord,
    CaseIn,
    Pattern,
    MorePatterns,
}

struct Lexer<'t> {
    text: &'t str,
    at: usize,
    expect: Expect,
    tokens: Vec<Token>,
    /// Those whose bodies start after this line, by token.
    heredocs: Vec<(usize, Heredoc)>,
    parentheses: usize,
    depth: usize,
    in_substitution: bool,
}

/// With the tokens comes why the rest of the script is missing from them, if it is.
pub(super) fn tokens(text: &str) -> (Vec<Token>, Option<Unclear>) {
    let mut lexer = Lexer::new(text, text.len() - text.trim_start_matches('\u{feff}').len(), 0);
    let fault = lexer.run().err();
    (lexer.tokens, fault)
}

/// The offset after the `)` that closes a substitution whose inside starts at `at`.
pub(super) fn end_of_substitution(text: &str, at: usize, depth: usize) -> Result<usize, Unclear> {
    let mut lexer = Lexer { in_substitution: true, ..Lexer::new(text, at, depth) };
    lexer.run().map(|()| lexer.at)
}

impl<'t> Lexer<'t> {
    fn new(text: &'t str, at: usize, depth: usize) -> Self {
        let (tokens, heredocs) = Default::default();
        Self {
            text,
            at,
            expect: Expect::Command,
            tokens,
            heredocs,
            parentheses: 0,
            depth,
            in_substitution: false,
        }
    }

    fn rest(&self) -> &'t str {
        &self.text[self.at..]
    }

    fn is_in_pattern(&self) -> bool {
        matches!(self.expect, Expect::Pattern | Expect::MorePatterns)
    }

    fn run(&mut self) -> Result<(), Unclear> {
        loop {
            self.skip_blanks();
            if self.tokens.len() > limits::SHELL_TOKENS || self.depth + self.parentheses > limits::NESTING {
                return Err(Unclear::Limit);
            }
            let rest = self.rest();
            match rest.as_bytes() {
                [] => return if self.in_substitution { Err(Unclear::Syntax) } else { Ok(()) },
                [b'#', ..] => self.at += rest.find('\n').unwrap_or(rest.len()),
                [b'\n', ..] => self.line_break(),
                [b')', ..] if self.in_substitution && self.parentheses == 0 && !self.is_in_pattern() => {
                    self.at += 1;
                    return Ok(());
                }
                [b'(', b'(', ..]
                    if matches!(self.expect, Expect::Command | Expect::LoopName)
                        && let Some(end) = quoting::arithmetic(self.text, self.at) =>
                {
                    self.expression(end)
                }
                _ if self.redirection()? => {}
                _ if let Some(operator) = OPERATORS.iter().find(|&operator| rest.starts_with(operator)) => {
                    self.operator(operator)
                }
                _ => self.word()?,
            }
        }
    }

    fn skip_blanks(&mut self) {
        loop {
            self.at += match self.rest().as_bytes() {
                [b' ' | b'\t', ..] | [b'\r', b'\n', ..] | [b'\r'] => 1,
                [b'\\', b'\n', ..] => 2,
                _ => return,
            };
        }
    }

    fn syntax(&mut self, syntax: &'static str, next: Expect) {
        self.tokens.push(Token { span: self.at..self.at, syntax: Some(syntax), redirection: None });
        self.expect = next;
    }

    fn line_break(&mut self) {
        self.at += 1;
        for (token, heredoc) in std::mem::take(&mut self.heredocs) {
            let (body, after) = heredoc.body(self.text, self.at, self.in_substitution);
            self.at = after;
            if let Some(redirection) = &mut self.tokens[token].redirection {
                redirection.target = body;
            }
        }
        if matches!(self.expect, Expect::Argument | Expect::Redirection) {
            self.syntax(";", Expect::Command);
        }
    }

    fn operator(&mut self, operator: &'static str) {
        self.at += operator.len();
        match operator {
            "(" if self.expect == Expect::Pattern => {}
            ")" if self.is_in_pattern() => self.syntax(")", Expect::Command),
            "|" if self.is_in_pattern() => self.syntax("|", Expect::MorePatterns),
            "(" => {
                self.parentheses += 1;
                self.syntax("(", Expect::Command);
            }
            ")" => {
                self.parentheses = self.parentheses.saturating_sub(1);
                let declares_function = self.tokens.last().is_some_and(|last| last.syntax == Some("("));
                self.syntax(")", if declares_function { Expect::Command } else { Expect::Redirection });
            }
            ";;&" | ";;" | ";&" => self.syntax(";;", Expect::Pattern),
            _ => self.syntax(operator, Expect::Command),
        }
    }

    /// Reads a redirection, if one starts here.
    fn redirection(&mut self) -> Result<bool, Unclear> {
        let (start, rest) = (self.at, self.rest());
        let after = match rest.strip_prefix('{').map(|name| name.trim_start_matches(is_name_char)) {
            Some(after_name) => after_name.strip_prefix('}').unwrap_or(rest),
            None => rest.trim_start_matches(|c: char| c.is_ascii_digit()),
        };
        let descriptor = &rest[..rest.len() - after.len()];
        let is_substitution = after.starts_with("<(") || after.starts_with(">(");
        let found = REDIRECTIONS.into_iter().find(|operator| after.starts_with(operator));
        let Some(operator) = found.filter(|operator| descriptor.is_empty() || !operator.starts_with('&'))
        else {
            return Ok(false);
        };
        if is_substitution {
            return Ok(false);
        }
        self.at += descriptor.len() + operator.len();
        self.skip_blanks();
        let mut target = self.at..self.end_of_word()?;
        if target.is_empty() {
            return Err(Unclear::Syntax);
        }
        self.at = target.end;
        let mut is_literal = false;
        if matches!(operator, "<<" | "<<-") {
            let heredoc = Heredoc::new(operator, &self.text[target]);
            (is_literal, target) = (heredoc.is_quoted, self.at..self.at);
            self.heredocs.push((self.tokens.len(), heredoc));
        }
        let is_aside = !matches!(descriptor, "" | "0" | "1");
        let redirection = Some(Redirection { operator, is_aside, target, is_literal });
        if self.expect != Expect::Redirection {
            self.expect = Expect::Argument;
        }
        self.tokens.push(Token { span: start..self.at, syntax: None, redirection });
        Ok(true)
    }

    fn end_of_word(&self) -> Result<usize, Unclear> {
        let (bytes, mut at) = (self.text.as_bytes(), self.at);
        loop {
            if let Some(end) = quoting::skip(self.text, at, false, self.depth)? {
                at = end;
                continue;
            }
            at = match (&bytes[self.at..at], &bytes[at..]) {
                ([b'!'], [b'(', ..]) if self.expect == Expect::Command => return Ok(at),
                ([.., b'?' | b'*' | b'+' | b'@' | b'!'], [b'(', ..]) => {
                    quoting::closing(self.text, at + 1, Some(b'('), b')', self.depth + 1)?
                }
                ([.., b'='], [b'(', ..]) => end_of_substitution(self.text, at + 1, self.depth + 1)?,
                (_, [] | [b'\r'] | [b'\r', b'\n', ..]) => return Ok(at),
                (_, [b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>', ..]) => {
                    return Ok(at);
                }
                _ => at + 1,
            };
        }
    }

    fn word(&mut self) -> Result<(), Unclear> {
        let end = self.end_of_word()?;
        let written = &self.text[self.at..end];
        let joined = written.contains("\\\n").then(|| written.replace("\\\n", ""));
        let word = joined.as_deref().unwrap_or(written);
        if (word, self.expect) == ("[[", Expect::Command) {
            return self.end_of_test(end).map(|end| self.expression(end));
        }
        if !self.reserved(word, end) {
            let next = match self.expect {
                Expect::LoopName => Expect::LoopList,
                Expect::FunctionName => Expect::Command,
                Expect::CaseWord => Expect::CaseIn,
                Expect::Pattern | Expect::MorePatterns => Expect::MorePatterns,
                _ => Expect::Argument,
            };
            self.token(next, end);
        }
        Ok(())
    }

    /// Reads `word` as part of the shell's own syntax, if it is that here.
    fn reserved(&mut self, word: &str, end: usize) -> bool {
        use Expect::*;
        let following = self.text[end..].trim_start_matches([' ', '\t']);
        let mut after = following;
        let word = RESERVED.into_iter().find(|&reserved| reserved == word).unwrap_or_default();
        match (word, self.expect) {
            ("in", CaseIn) => self.syntax(word, Pattern),
            ("in", LoopList | Command) => self.syntax(word, Argument),
            ("esac", Pattern | Command) | ("fi" | "done" | "}", Command) => self.syntax(word, Redirection),
            // After a compound command, bash needs no `;` before these.
            ("then" | "elif" | "else" | "do" | "fi" | "done" | "}" | "esac", Redirection)
            | ("do", LoopList) => {
                self.syntax(";", Command);
                return self.reserved(word, end);
            }
            ("if" | "then" | "elif" | "else" | "while" | "until" | "do" | "{", Command) => {
                self.syntax(word, Command)
            }
            ("for" | "select", Command) => self.syntax("for", LoopName),
            ("case", Command) => self.syntax(word, CaseWord),
            ("function", Command) => self.syntax(word, FunctionName),
            // These change nothing about what runs.
            ("!", Command) => {}
            ("time", Command) if following.starts_with("-p ") => after = &following[3..],
            ("time", Command) if !following.starts_with('-') => {}
            // Before a simple command it is a wrapper like any other.
            ("coproc", Command)
                if let body = following.trim_start_matches(is_name_char).trim_start_matches(' ')
                    && (body.starts_with("{ ") || body.starts_with('(')) =>
            {
                after = body
            }
            _ => return false,
        }
        self.at = self.text.len() - after.len();
        true
    }

    fn end_of_test(&self, mut at: usize) -> Result<usize, Unclear> {
        loop {
            match &self.text.as_bytes()[at..] {
                [] => return Err(Unclear::Syntax),
                [b' ' | b'\t' | b'\n' | b')', b']', b']', rest @ ..]
                    if rest.first().is_none_or(|next| b" \t\r\n;&|()<>".contains(next)) =>
                {
                    return Ok(at + 3);
                }
                _ => at = quoting::skip(self.text, at, false, self.depth)?.unwrap_or(at + 1),
            }
        }
    }

    /// `[[ ... ]]` and `(( ... ))` run nothing but their substitutions, so each is one word.
    fn expression(&mut self, end: usize) {
        if self.expect == Expect::LoopName {
            return self.token(Expect::LoopList, end);
        }
        self.syntax("{", Expect::Command);
        self.token(Expect::Argument, end);
        self.syntax("}", Expect::Redirection);
    }

    fn token(&mut self, next: Expect, end: usize) {
        self.tokens.push(Token { span: self.at..end, syntax: None, redirection: None });
        (self.at, self.expect) = (end, next);
    }
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
