//! Builds the tree of a bash script from its tokens.
//!
//! Bash runs the lines before a fault, and text that only may be shell has many. So a fault is noted, and parsing goes on.

use std::ops::Range;
use std::rc::Rc;

use super::lexer::Token;
use crate::limits;
use crate::policy::item::Unclear;

/// A range in it is one of tokens.
pub(super) enum Node {
    /// Assignments, words and redirections.
    Simple(Range<usize>),
    /// Words that are expanded and not run, as those of a `case` are.
    Words(Range<usize>),
    Sequence(Vec<Node>),
    /// `a && b || c`. With each part comes whether `&&` is before it.
    List(Vec<(bool, Node)>),
    Pipeline(Vec<Node>),
    Background(Box<Node>),
    Subshell(Box<Node>),
    /// It may not run.
    Branch(Box<Node>),
    /// `head` is its variable and items, or its condition.
    Loop {
        keyword: &'static str,
        head: Range<usize>,
        body: Box<Node>,
    },
    Function {
        name: usize,
        body: Rc<Node>,
    },
    /// A compound command, with the redirections after it.
    Compound(Box<Node>, Range<usize>),
}

struct Parser<'t> {
    tokens: &'t [Token],
    at: usize,
    depth: usize,
    fault: Option<Unclear>,
}

pub(super) fn parse(tokens: &[Token]) -> (Node, Option<Unclear>) {
    let mut parser = Parser { tokens, at: 0, depth: 0, fault: None };
    (parser.sequence(&[]), parser.fault)
}

impl Parser<'_> {
    fn peek(&self) -> Option<&'static str> {
        self.tokens.get(self.at)?.syntax
    }

    fn eat(&mut self, syntax: &str) -> bool {
        let is_next = self.peek() == Some(syntax);
        self.at += usize::from(is_next);
        is_next
    }

    fn require(&mut self, holds: bool) {
        self.fault = self.fault.or((!holds).then_some(Unclear::Syntax));
    }

    fn expect(&mut self, syntax: &str) {
        let is_there = self.eat(syntax);
        self.require(is_there);
    }

    fn take_while(&mut self, is_wanted: impl Fn(&Token) -> bool) -> Range<usize> {
        let start = self.at;
        self.at += self.tokens[start..].iter().take_while(|it| it.syntax.is_none() && is_wanted(it)).count();
        start..self.at
    }

    fn words(&mut self) -> Range<usize> {
        self.take_while(|token| token.redirection.is_none())
    }

    fn word(&mut self) -> Range<usize> {
        let words = self.words();
        self.require(words.len() == 1);
        words
    }

    /// The statements up to one of `ends`, or to the end of the script.
    fn sequence(&mut self, ends: &[&str]) -> Node {
        let is_over =
            |this: &Self| this.at >= this.tokens.len() || this.peek().is_some_and(|it| ends.contains(&it));
        let mut parts = Vec::new();
        while !is_over(self) {
            let (start, part) = (self.at, self.list());
            if self.eat("&") {
                parts.push(Node::Background(part.into()));
                continue;
            }
            parts.push(part);
            if !self.eat(";") && !is_over(self) {
                self.require(false);
                self.at += usize::from(self.at == start);
            }
        }
        Node::Sequence(parts)
    }

    /// As [`sequence`](Self::sequence), where bash wants at least one statement.
    fn body(&mut self, ends: &[&str]) -> Node {
        let (start, body) = (self.at, self.sequence(ends));
        self.require(self.at > start);
        body
    }

    fn block(&mut self, end: &str) -> Node {
        let body = self.body(&[end]);
        self.expect(end);
        body
    }

    fn list(&mut self) -> Node {
        let first = self.pipeline();
        if !matches!(self.peek(), Some("&&" | "||")) {
            return first;
        }
        let mut parts = vec![(false, first)];
        while let Some(operator @ ("&&" | "||")) = self.peek() {
            self.at += 1;
            parts.push((operator == "&&", self.pipeline()));
        }
        Node::List(parts)
    }

    fn pipeline(&mut self) -> Node {
        let mut stages = vec![self.command()];
        while self.eat("|") || self.eat("|&") {
            stages.push(self.command());
        }
        <[_; 1]>::try_from(stages).map_or_else(Node::Pipeline, |[only]| only)
    }

    fn command(&mut self) -> Node {
        if self.depth >= limits::NESTING {
            (self.fault, self.at) = (Some(Unclear::Limit), self.tokens.len());
        }
        self.depth += 1;
        let node = match self.compound() {
            Some(node) => Node::Compound(node.into(), self.take_while(|token| token.redirection.is_some())),
            None if self.eat("function") => {
                let name = self.word();
                self.function(name.start)
            }
            None => {
                let tokens = self.take_while(|_| true);
                self.require(!tokens.is_empty());
                let is_named = tokens.len() == 1 && self.tokens[tokens.start].redirection.is_none();
                if is_named && self.has_parentheses() {
                    self.function(tokens.start)
                } else {
                    Node::Simple(tokens)
                }
            }
        };
        self.depth -= 1;
        node
    }

    fn has_parentheses(&self) -> bool {
        self.tokens[self.at..].iter().take(2).map(|token| token.syntax).eq([Some("("), Some(")")])
    }

    fn function(&mut self, name: usize) -> Node {
        self.at += if self.has_parentheses() { 2 } else { 0 };
        let body = self.command();
        self.require(matches!(body, Node::Compound(..)));
        Node::Function { name, body: body.into() }
    }

    fn compound(&mut self) -> Option<Node> {
        let keyword =
            self.peek().filter(|it| ["(", "{", "if", "while", "until", "for", "case"].contains(it))?;
        self.at += 1;
        Some(match keyword {
            "(" => Node::Subshell(self.block(")").into()),
            "{" => self.block("}"),
            "if" => self.branches(),
            "case" => self.cases(),
            "for" => {
                let start = self.word().start;
                if self.eat("in") {
                    self.words();
                }
                let head = start..self.at;
                self.eat(";");
                let end = if self.eat("{") { "}" } else { "done" };
                if end == "done" {
                    self.expect("do");
                }
                Node::Loop { keyword, head, body: Node::Branch(self.block(end).into()).into() }
            }
            _ => {
                let (start, condition) = (self.at, self.block("do"));
                let head = start..self.at;
                let body = Node::Sequence(vec![condition, Node::Branch(self.block("done").into())]);
                Node::Loop { keyword, head, body: body.into() }
            }
        })
    }

    fn branches(&mut self) -> Node {
        const ENDS: [&str; 3] = ["elif", "else", "fi"];
        let mut parts = vec![self.block("then"), Node::Branch(self.body(&ENDS).into())];
        while self.eat("elif") {
            parts.push(Node::Branch(Node::Sequence(vec![self.block("then"), self.body(&ENDS)]).into()));
        }
        if self.eat("else") {
            parts.push(Node::Branch(self.body(&["fi"]).into()));
        }
        self.expect("fi");
        Node::Sequence(parts)
    }

    fn cases(&mut self) -> Node {
        let mut parts = vec![Node::Words(self.word())];
        self.expect("in");
        while self.at < self.tokens.len() && self.peek() != Some("esac") {
            parts.push(Node::Words(self.word()));
            while self.eat("|") {
                parts.push(Node::Words(self.word()));
            }
            self.expect(")");
            parts.push(Node::Branch(self.sequence(&[";;", "esac"]).into()));
            self.eat(";;");
        }
        self.expect("esac");
        Node::Sequence(parts)
    }
}
