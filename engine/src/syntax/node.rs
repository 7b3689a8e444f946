//! A thin layer over pest's pairs that knows their place in the file and hides punctuation.

use pest::iterators::{Pair, Pairs};

use super::ast::Spanned;
use super::{Parsed, Rule};
use crate::{Code, Diagnostic, Span};

#[derive(Clone)]
pub(super) struct Node<'t> {
    pair: Pair<'t, Rule>,
    /// Where the text that pest was given starts.
    base: Span,
}

impl<'t> Node<'t> {
    pub(super) fn root(mut pairs: Pairs<'t, Rule>, base: Span) -> Parsed<Self> {
        pairs.next().map(|pair| Self { pair, base }).ok_or_else(|| malformed(base))
    }

    pub(super) fn rule(&self) -> Rule {
        self.pair.as_rule()
    }

    pub(super) fn source(&self) -> &'t str {
        self.pair.as_str()
    }

    /// From the first token to the last. Pest's own span may take in the space and comments that follow.
    pub(super) fn span(&self) -> Span {
        let mut last = self.pair.clone();
        while let Some(inner) = last.clone().into_inner().rfind(|pair| pair.as_rule() != Rule::COMMENT) {
            last = inner;
        }
        self.base.part(self.pair.as_span().start()..last.as_span().end())
    }

    pub(super) fn spanned<T>(&self, value: T) -> Spanned<T> {
        Spanned { value, span: self.span() }
    }

    /// The children that carry meaning.
    pub(super) fn children(&self) -> impl Iterator<Item = Self> + use<'t> {
        use Rule::*;
        let base = self.base;
        self.pair.clone().into_inner().map(move |pair| Self { pair, base }).filter(|node| {
            let bracket = [open_brace, close_brace, open_bracket, close_bracket, open_paren, close_paren];
            let filler = [COMMENT, shallow, comma, colon, plus, arrow];
            !bracket.contains(&node.rule()) && !filler.contains(&node.rule())
        })
    }

    /// The children that are text, punctuation included.
    pub(super) fn parts(&self) -> impl Iterator<Item = Self> + use<'t> {
        let (base, inner) = (self.base, self.pair.clone().into_inner());
        inner
            .filter(|pair| !matches!(pair.as_rule(), Rule::COMMENT | Rule::shallow))
            .map(move |pair| Self { pair, base })
    }

    pub(super) fn all(&self, rule: Rule) -> impl Iterator<Item = Self> + use<'t> {
        self.children().filter(move |node| node.rule() == rule)
    }

    pub(super) fn find(&self, rule: Rule) -> Option<Self> {
        self.all(rule).next()
    }

    /// A child that the grammar guarantees.
    pub(super) fn child(&self, rule: Rule) -> Parsed<Self> {
        self.find(rule).ok_or_else(|| self.malformed())
    }

    /// A child that the grammar guarantees, by position.
    pub(super) fn nth(&self, index: usize) -> Parsed<Self> {
        self.children().nth(index).ok_or_else(|| self.malformed())
    }

    pub(super) fn comments(&self) -> impl Iterator<Item = Span> {
        let comments =
            self.pair.clone().into_inner().flatten().filter(|pair| pair.as_rule() == Rule::COMMENT);
        comments.map(|pair| self.base.part(pair.as_span().start()..pair.as_span().end()))
    }

    pub(super) fn error(
        &self,
        code: Code,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Diagnostic {
        Diagnostic::new(code, self.span(), message, help)
    }

    pub(super) fn malformed(&self) -> Diagnostic {
        malformed(self.span())
    }
}

/// The grammar and the tree builder disagree. That is Ravelin's fault, and still no reason to panic.
fn malformed(span: Span) -> Diagnostic {
    Diagnostic::new(Code::Syntax, span, "this could not be read", "please report this as a bug in Ravelin")
}
