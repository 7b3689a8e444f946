//! A script's tokens, and its place in the event.

use std::ops::Range;
use std::rc::Rc;

use super::lexer::Token;
use crate::call::Location;

/// Where a text stands in the event.
#[derive(Clone)]
pub(in crate::call) struct Anchor {
    pub location: Location,
    /// Whether the text is those very bytes, and not something made from them.
    pub is_exact: bool,
}

impl Anchor {
    pub(super) fn part(&self, part: Range<usize>) -> Self {
        let Location { field, span } = &self.location;
        let span = if self.is_exact { span.start + part.start..span.start + part.end } else { span.clone() };
        Self { location: Location { field: field.clone(), span }, is_exact: self.is_exact }
    }

    pub(super) fn derived(&self) -> Self {
        Self { is_exact: false, ..self.clone() }
    }
}

pub(super) struct Script {
    pub text: Rc<str>,
    pub anchor: Anchor,
    pub tokens: Vec<Token>,
}

impl Script {
    pub(super) fn written(&self, token: &Token) -> (&str, Anchor) {
        (&self.text[token.span.clone()], self.anchor.part(token.span.clone()))
    }
}
