//! Rule files as text: the grammar, the syntax tree and its canonical printing.

pub(crate) mod ast;
mod bindings;
mod conditions;
mod declarations;
mod expected;
mod hooks;
mod layout;
mod memory;
mod node;
mod phrases;
mod print;
mod scorers;
mod values;

use pest::Parser;

use self::grammar::{Grammar, Rule};
pub use self::layout::format;
use self::node::Node;
use crate::{Code, Diagnostic, Span, limits};

mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "syntax/grammar.pest"]
    pub(super) struct Grammar;
}

/// Past this many, a file is probably not a rule file at all.
const ERRORS_PER_FILE: usize = 100;

type Parsed<T> = Result<T, Diagnostic>;

/// Parses as much of a file as it can, and adds an error for each declaration that it cannot.
pub(crate) fn parse(file: usize, text: &str, diagnostics: &mut Vec<Diagnostic>) -> ast::File {
    let mut reader = Reader::new(file, text);
    if text.len() > limits::RULE_FILE_BYTES {
        let (message, help) = ("this file is over the limit of 4 MiB", "split the pack into several files");
        diagnostics.push(Diagnostic::new(Code::OverLimit, reader.rest.part(0..0), message, help));
        return reader.tree;
    }
    let enough = diagnostics.len() + ERRORS_PER_FILE;
    match reader.next(Rule::header).and_then(declarations::header) {
        Ok(header) => reader.tree.header = Some(header),
        Err(error) => diagnostics.push(error),
    }
    while reader.skip_comments() && diagnostics.len() < enough {
        let start = reader.rest.start;
        let mut errors = Vec::new();
        match reader.next(Rule::declaration).and_then(|node| declarations::declaration(node, &mut errors)) {
            Ok(declaration) => reader.tree.declarations.push(declaration),
            Err(error) => {
                errors.push(error);
                let mut words = text[start..].split(|c: char| !c.is_alphanumeric() && c != '_');
                reader
                    .tree
                    .broken
                    .extend(words.by_ref().filter(|word| !word.is_empty()).nth(1).map(String::from));
            }
        }
        diagnostics.append(&mut errors);
    }
    reader.tree
}

/// The name and the version in a file's header.
pub(crate) fn header(text: &str) -> Option<(&str, &str)> {
    let mut reader = Reader::new(0, text);
    let header = reader.next(Rule::header).ok()?;
    Some((header.find(Rule::name)?.source(), header.find(Rule::string)?.source().trim_matches('"')))
}

struct Reader<'t> {
    text: &'t str,
    rest: Span,
    tree: ast::File,
}

impl<'t> Reader<'t> {
    fn new(file: usize, text: &'t str) -> Self {
        Self { text, rest: Span { file, start: 0, end: text.len() }, tree: <_>::default() }
    }

    /// Parses one `rule`. On failure it moves on to the next declaration.
    fn next(&mut self, rule: Rule) -> Parsed<Node<'t>> {
        self.skip_comments();
        let (start, text) = (self.rest, &self.text[self.rest.range()]);
        match Grammar::parse(rule, text) {
            Ok(pairs) => self.consume(Node::root(pairs, start)?),
            Err(error) => {
                // A file that lacks its header starts with a declaration, which must not be skipped.
                if rule != Rule::header || Grammar::parse(Rule::resumption, text).is_err() {
                    self.rest.start += next_declaration(text);
                }
                Err(expected::explain(&error, text, start))
            }
        }
    }

    fn consume(&mut self, node: Node<'t>) -> Parsed<Node<'t>> {
        self.tree.comments.extend(node.comments());
        self.rest.start += node.source().len();
        Ok(node)
    }

    /// Returns whether any text is left.
    fn skip_comments(&mut self) -> bool {
        if let Ok(pairs) = Grammar::parse(Rule::between, &self.text[self.rest.range()]) {
            Node::root(pairs, self.rest).and_then(|node| self.consume(node)).ok();
        }
        !self.rest.range().is_empty()
    }
}

/// The offset of the first later line that starts a declaration. An indented `list` is part of a profile.
fn next_declaration(text: &str) -> usize {
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let nested_list = line.starts_with([' ', '\t']) && line.contains("+=");
        if offset > 0 && !nested_list && Grammar::parse(Rule::resumption, line.trim_start()).is_ok() {
            break;
        }
        offset += line.len();
    }
    offset
}

impl ast::File {
    /// The `##` lines directly above `declaration`, without their marks.
    pub(crate) fn doc(&self, text: &str, declaration: Span) -> Option<String> {
        let above = &self.comments[..self.comments.partition_point(|span| span.end <= declaration.start)];
        let mut lines = Vec::new();
        let mut below = declaration.start;
        for comment in above.iter().rev() {
            let gap = &text[comment.end..below];
            if !gap.trim().is_empty() {
                break;
            }
            lines.extend(text[comment.range()].strip_prefix("##").map(str::trim));
            below = comment.start;
        }
        lines.reverse();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}
