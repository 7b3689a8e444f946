//! The canonical layout of a rule file. Only the space between tokens changes, and the last comma of a list.

mod printer;

use self::printer::Piece;
use super::{Node, Reader, Rule};
use crate::Diagnostic;

/// Lays out a rule file, or gives its syntax errors. The comments and the digest stay as they are.
pub fn format(text: &str) -> Result<String, Vec<Diagnostic>> {
    let mut errors = Vec::new();
    super::parse(0, text, &mut errors);
    if !errors.is_empty() {
        return Err(errors);
    }
    let (mut reader, mut layout) = (Reader::new(0, text), Layout { text, at: 0, pieces: Vec::new() });
    let (mut rule, mut was_block) = (Rule::header, true);
    while reader.skip_comments() {
        let node =
            reader.next(std::mem::replace(&mut rule, Rule::declaration)).map_err(|error| vec![error])?;
        let is_block =
            node.rule() == Rule::header || node.parts().any(|part| part.rule() == Rule::open_brace);
        let stands_apart = std::mem::replace(&mut was_block, is_block) || is_block;
        layout.pieces.push(if stands_apart { Piece::BlankLine } else { Piece::Line });
        layout.comments_before(node.span().start, true);
        layout.node(&node, 1);
    }
    layout.comments_before(text.len(), true);
    Ok(printer::print(&layout.pieces))
}

struct Layout<'t> {
    text: &'t str,
    /// How far the text has been laid out.
    at: usize,
    pieces: Vec<Piece<'t>>,
}

impl<'t> Layout<'t> {
    /// `steps` is how much further its later lines are indented.
    fn node(&mut self, node: &Node<'t>, steps: usize) {
        self.comments_before(node.span().start, false);
        let parts: Vec<_> = node.parts().collect();
        match (node.rule(), parts.as_slice()) {
            (Rule::lines, _) => self.lines(node),
            (_, []) => self.token(node),
            (_, [only]) => self.node(only, steps),
            (Rule::strings | Rule::array | Rule::object | Rule::group, _) => self.bracketed(&parts),
            (Rule::quorum, [count, of, list @ ..]) => {
                self.spaced(&[count.clone(), of.clone()], 0);
                self.pieces.push(Piece::Space);
                self.bracketed(list);
            }
            _ if let Some(brace) = parts.iter().position(|part| part.rule() == Rule::open_brace) => {
                self.spaced(&parts[..brace], 1);
                self.block(
                    &parts[brace..],
                    matches!(node.rule(), Rule::bindings | Rule::profile | Rule::hooks | Rule::hook_block),
                );
            }
            (Rule::when, [keyword, condition]) => {
                self.token(keyword);
                self.pieces.push(Piece::Space);
                self.node(condition, 1);
            }
            (Rule::condition | Rule::conjunction, _) => self.spaced(&parts, steps),
            _ => self.spaced(&parts, 1),
        }
    }

    /// One space between words. With several lines, each stands alone between the backticks.
    fn lines(&mut self, node: &Node<'t>) {
        let inside = node.source()[1..node.source().len() - 1].trim();
        let is_broken = inside.contains(['\n', '\r']) || node.source().contains(['\n', '\r']);
        self.pieces.extend([Piece::Open(1), Piece::Token("`")]);
        for line in inside.lines().flat_map(|line| line.split('\r')) {
            self.pieces.extend(is_broken.then_some(if line.trim().is_empty() {
                Piece::BlankLine
            } else {
                Piece::Line
            }));
            let words = line.split_whitespace().flat_map(|word| [Piece::Space, Piece::Token(word)]);
            self.pieces.extend(words.skip(1));
        }
        self.pieces.extend([Piece::Dedent].into_iter().chain(is_broken.then_some(Piece::Line)));
        self.pieces.extend([Piece::Token("`"), Piece::Close]);
        self.pass(node);
    }

    fn spaced(&mut self, parts: &[Node<'t>], steps: usize) {
        use Rule::*;
        self.pieces.push(Piece::Open(steps));
        let mut before = None;
        for part in parts {
            self.pieces.extend_from_slice(match (before.replace(part.rule()), part.rule()) {
                (None | Some(open_paren), _) | (_, comma | colon | open_paren | close_paren) => &[],
                (_, kw_or) => &[Piece::Space, Piece::Break],
                (Some(comma), _) | (_, kw_and | plus | with_flags | without_flags | matching) => {
                    &[Piece::Space, Piece::Fill]
                }
                _ => &[Piece::Space],
            });
            self.node(part, 1);
        }
        self.pieces.push(Piece::Close);
    }

    fn bracketed(&mut self, parts: &[Node<'t>]) {
        let [open, inside @ .., close] = parts else { return };
        let is_list = open.rule() != Rule::open_paren;
        self.comments_before(open.span().start, false);
        self.pieces.push(Piece::Open(1));
        self.token(open);
        self.pieces.push(Piece::Break);
        for (number, part) in inside.iter().enumerate() {
            match part.rule() {
                Rule::comma => {
                    // A comment before a comma goes after it.
                    self.pieces.extend((number + 1 < inside.len()).then_some(Piece::Token(",")));
                    self.pieces.extend((number + 1 == inside.len() && is_list).then_some(Piece::LastComma));
                    self.comments_before(part.span().start, false);
                    self.pass(part);
                    if number + 1 < inside.len() {
                        self.pieces.extend([Piece::Space, if is_list { Piece::Fill } else { Piece::Break }]);
                    }
                }
                _ => {
                    self.node(part, usize::from(is_list));
                    self.pieces.extend((number + 1 == inside.len() && is_list).then_some(Piece::LastComma));
                }
            }
        }
        self.close(close, Piece::Break);
    }

    /// A short declaration of one statement may stay on its line.
    fn block(&mut self, parts: &[Node<'t>], may_be_short: bool) {
        let [open, statements @ .., close] = parts else { return };
        let separator = if may_be_short && statements.len() <= 1 { Piece::Break } else { Piece::Line };
        self.pieces.push(Piece::Space);
        self.comments_before(open.span().start, false);
        self.pieces.push(Piece::Block);
        self.token(open);
        for (number, statement) in statements.iter().enumerate() {
            self.pieces.extend([Piece::Space, separator]);
            self.comments_before(statement.span().start, number > 0);
            self.node(statement, 1);
        }
        self.pieces.push(Piece::Space);
        self.close(close, separator);
    }

    fn close(&mut self, bracket: &Node<'t>, separator: Piece<'t>) {
        self.comments_before(bracket.span().start, false);
        self.pieces.extend([Piece::Dedent, separator]);
        self.token(bracket);
        self.pieces.push(Piece::Close);
    }

    fn token(&mut self, token: &Node<'t>) {
        self.comments_before(token.span().start, false);
        self.pieces.push(Piece::Token(token.source()));
        self.pass(token);
    }

    /// Moves on past `token`, and past any comment that ends its line.
    fn pass(&mut self, token: &Node) {
        self.at = token.span().end;
        let rest = self.text[self.at..].trim_start_matches([' ', '\t', '\u{a0}', '\u{feff}']);
        if rest.starts_with('#') {
            let comment = rest.split(['\r', '\n']).next().unwrap_or(rest);
            self.pieces.push(Piece::Remark(comment.trim_end()));
            self.at = self.text.len() - rest.len() + comment.len();
        }
    }

    /// Lays out the comments on lines of their own up to `end`. A blank line stays after a comment, and before
    /// the first only if `keeps_blank`.
    fn comments_before(&mut self, end: usize, mut keeps_blank: bool) {
        while let Some(gap) = self.text.get(self.at..end).filter(|gap| !gap.is_empty()) {
            let (space, rest) = gap.split_at(gap.find('#').unwrap_or(gap.len()));
            let is_blank = keeps_blank && space.matches('\n').nth(1).is_some();
            let is_closing = rest.is_empty() && self.text[end..].starts_with(['}', ']', ')']);
            self.pieces.extend((is_blank && !is_closing).then_some(Piece::BlankLine));
            let comment = rest.split(['\r', '\n']).next().unwrap_or(rest);
            if !comment.is_empty() {
                self.pieces.extend([Piece::Line, Piece::Token(comment.trim_end()), Piece::Line]);
            }
            (self.at, keeps_blank) = (self.at + space.len() + comment.len(), true);
        }
    }
}
