//! Reads phrases: words, `(choices|of them)`, `[optional words]`, `{names}`, gaps and open endings.

use super::ast::{Name, Phrase, Piece, Regex, Spanned};
use super::{Node, Parsed, values};
use crate::{Code, Diagnostic, Span, limits};

const DEFAULT_GAP: u32 = 3;
const LONGEST_GAP: u32 = 20;

pub(super) fn pattern(node: &Node) -> Parsed<Regex> {
    let (mut phrases, mut splices, mut body) = (Vec::new(), Vec::new(), Vec::new());
    for Spanned { value: line, span } in values::lines(node) {
        phrases.extend(Reader { line, span, at: 0, splices: &mut splices }.options(None, 0)?);
        body.push(Vec::from_iter(line.split_whitespace()).join(" "));
    }
    if phrases.is_empty() {
        return Err(node.error(Code::InvalidPhrase, "this holds no phrase", "write one on each line"));
    }
    let body = node.spanned(body.join("\n"));
    Ok(Regex { body, flags: String::new(), splices, phrases: Some(phrases) })
}

/// Reads one line.
struct Reader<'t> {
    line: &'t str,
    span: Span,
    at: usize,
    splices: &'t mut Vec<Name>,
}

impl Reader<'_> {
    /// The phrases between bars, up to the bracket that ends them or, with none, to the end of the line.
    fn options(&mut self, closing: Option<char>, depth: usize) -> Parsed<Vec<Spanned<Phrase>>> {
        let (opening, mut options) = (self.at.saturating_sub(1), Vec::new());
        if depth > limits::NESTING {
            return Err(self.fault(opening, "this is nested deeper than 64 levels", "name a part of it"));
        }
        loop {
            options.push(self.phrase(depth)?);
            match self.next() {
                Some('|') => {}
                found if found == closing => return Ok(options),
                Some(_) => {
                    return Err(self.fault(
                        self.at - 1,
                        "nothing opens this bracket",
                        "write `\\` before a literal one",
                    ));
                }
                None => {
                    return Err(self.fault(
                        opening,
                        "this bracket is not closed",
                        "a phrase ends with its line",
                    ));
                }
            }
        }
    }

    fn phrase(&mut self, depth: usize) -> Parsed<Spanned<Phrase>> {
        self.take_while(char::is_whitespace);
        let (start, mut end, mut words) = (self.at, self.at, Phrase::new());
        let is_over = |rest: &str| rest.is_empty() || rest.starts_with(['|', ')', ']']);
        while !is_over(self.rest()) {
            let mut word = Vec::new();
            while !is_over(self.rest()) && !self.rest().starts_with(char::is_whitespace) {
                word.push(self.piece(depth)?);
            }
            words.push(word);
            end = self.at;
            self.take_while(char::is_whitespace);
        }
        let is_gap = |piece: &Piece| matches!(piece, Piece::Gap(_));
        let is_inner = |at: usize| {
            words[..at].iter().any(|word| is_required(word)) && at + 1 < words.len() && words[at].len() == 1
        };
        if (0..words.len()).any(|at| words[at].iter().any(is_gap) && !is_inner(at)) {
            return Err(self.fault(
                start,
                "a gap must stand between words",
                "put a space and a word on each side of `...`",
            ));
        }
        if !words.iter().any(|word| is_required(word)) {
            return Err(self.fault(
                start,
                "this can match nothing at all",
                "give it a word that is not in `[ ]`",
            ));
        }
        Ok(Spanned { value: words, span: self.span.part(start..end) })
    }

    fn piece(&mut self, depth: usize) -> Parsed<Piece> {
        let start = self.at;
        if self.rest().starts_with("...") {
            self.at += "...".len();
            let digits = self.take_while(|c| c.is_ascii_digit());
            let most = if digits.is_empty() { Some(DEFAULT_GAP) } else { digits.parse().ok() };
            let most = most.filter(|most| (1..=LONGEST_GAP).contains(most));
            return most
                .map(Piece::Gap)
                .ok_or_else(|| self.fault(start, "a gap is of 1 to 20 words", "write `...` or `...6`"));
        }
        Ok(match self.next().unwrap_or_default() {
            '(' => Piece::Choice { options: self.options(Some(')'), depth + 1)?, is_optional: false },
            '[' => Piece::Choice { options: self.options(Some(']'), depth + 1)?, is_optional: true },
            '{' => {
                let name = self.take_while(|c| c.is_ascii_alphanumeric() || "_.".contains(c)).to_owned();
                if name.is_empty() || self.next() != Some('}') {
                    return Err(self.fault(
                        start,
                        "this is no name in braces",
                        "write `{name}`, or `\\{` for a brace",
                    ));
                }
                self.splices.push(Name { value: name, span: self.span.part(start..self.at) });
                Piece::Splice(self.splices.len() - 1)
            }
            '*' if self.line[..start]
                .ends_with(|c: char| c.is_alphanumeric() || !c.is_ascii() || ")]}".contains(c)) =>
            {
                Piece::Ending
            }
            '*' => {
                return Err(self.fault(
                    start,
                    "`*` stands for the rest of a word",
                    "write `...` for any words, or `\\*` for a star",
                ));
            }
            '^' => Piece::LineStart,
            '$' => Piece::LineEnd,
            '\\' => match self.next().filter(char::is_ascii_punctuation) {
                Some(mark) => Piece::Character(mark),
                None => {
                    return Err(self.fault(
                        start,
                        "`\\` goes only before punctuation",
                        "for a class such as `\\d`, name a regex",
                    ));
                }
            },
            other => Piece::Character(other),
        })
    }

    fn rest(&self) -> &str {
        &self.line[self.at..]
    }

    fn next(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|c| self.at += c.len_utf8())
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &str {
        let start = self.at;
        self.at = self.line.len() - self.rest().trim_start_matches(is_wanted).len();
        &self.line[start..self.at]
    }

    fn fault(&self, start: usize, message: &str, help: &str) -> Diagnostic {
        Diagnostic::new(Code::InvalidPhrase, self.span.part(start..self.at), message, help)
    }
}

fn is_required(word: &[Piece]) -> bool {
    word.iter().any(|piece| {
        !matches!(piece, Piece::Gap(_) | Piece::Ending | Piece::Choice { is_optional: true, .. })
    })
}
