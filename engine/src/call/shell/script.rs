//! One parsed script, and its place in the event.

use std::cell::RefCell;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use foldhash::HashMap;
use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use super::lexer::{self, Outline, Token};
use crate::call::Location;
use crate::policy::item::Unclear;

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
    pub tree: Option<Rc<Tree>>,
    pub fault: Option<Unclear>,
    tokens: Vec<Token>,
}

impl Script {
    pub(super) fn parse(text: Rc<str>, anchor: Anchor) -> Self {
        let Outline { text: outline, tokens, fault } = lexer::outline(&text);
        let tree = parse_or_recall(outline);
        let is_sound = tree.as_ref().is_some_and(|tree| !tree.root_node().has_error());
        Self { text, anchor, tree, fault: fault.or((!is_sound).then_some(Unclear::Syntax)), tokens }
    }

    /// The tokens in this part of the outline.
    pub(super) fn tokens(&self, part: Range<usize>) -> &[Token] {
        let index = |offset| self.tokens.partition_point(|token| token.at < offset);
        self.tokens.get(index(part.start)..index(part.end)).unwrap_or_default()
    }
}

/// Most lines have one of a few short outlines, so the trees of those are kept.
fn parse_or_recall(outline: String) -> Option<Rc<Tree>> {
    const LONGEST: usize = 96;
    const MOST: usize = 256;
    thread_local! {
        static KNOWN: RefCell<HashMap<String, Option<Rc<Tree>>>> = RefCell::default();
    }
    if outline.len() > LONGEST {
        return parse(&outline).map(Rc::new);
    }
    KNOWN.with_borrow_mut(|known| {
        if known.len() >= MOST {
            known.clear();
        }
        known.entry(outline).or_insert_with_key(|outline| parse(outline).map(Rc::new)).clone()
    })
}

/// Gives up soon after the first error, as recovering from many takes more than linear time.
fn parse(outline: &str) -> Option<Tree> {
    /// Each stands for about a hundred steps of the parser.
    const CHECKS_AFTER_ERROR: usize = 64;
    thread_local! {
        static PARSER: RefCell<Option<Parser>> = {
            let mut parser = Parser::new();
            RefCell::new(parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().map(|()| parser))
        };
    }
    let mut checks = 0;
    let mut progress = |state: &ParseState| {
        checks += usize::from(state.has_error());
        if checks > CHECKS_AFTER_ERROR { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    PARSER.with_borrow_mut(|parser| {
        let parser = parser.as_mut()?;
        parser.reset();
        let options = ParseOptions::new().progress_callback(&mut progress);
        parser.parse_with_options(
            &mut |at, _| outline.as_bytes().get(at..).unwrap_or_default(),
            None,
            Some(options),
        )
    })
}
