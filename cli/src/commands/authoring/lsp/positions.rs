//! Between bytes and the protocol's positions, which count lines and UTF-16 units.

use std::ops;

use lsp_types::{Position, Range};

pub(super) struct Positions<'t> {
    text: &'t str,
    line_starts: Vec<usize>,
    /// After each character beyond ASCII, how many more bytes than units the text has had.
    surplus: Vec<(usize, usize)>,
}

impl<'t> Positions<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        let (mut line_starts, mut surplus, mut total) = (vec![0], Vec::new(), 0);
        for (at, c) in text.char_indices() {
            let next = at + c.len_utf8();
            if c == '\n' || (c == '\r' && !text[next..].starts_with('\n')) {
                line_starts.push(next);
            } else if !c.is_ascii() {
                total += c.len_utf8() - c.len_utf16();
                surplus.push((next, total));
            }
        }
        Self { text, line_starts, surplus }
    }

    pub(super) fn range(&self, bytes: ops::Range<usize>) -> Range {
        Range::new(self.position(bytes.start), self.position(bytes.end))
    }

    /// A position past the end of its line, or of the text, stands for that end.
    pub(super) fn offset(&self, position: Position) -> usize {
        let Some(&start) = self.line_starts.get(position.line as usize) else { return self.text.len() };
        let mut units = 0;
        let is_there = |c: char| {
            units += c.len_utf16();
            units > position.character as usize || matches!(c, '\r' | '\n')
        };
        self.text[start..].find(is_there).map_or(self.text.len(), |at| start + at)
    }

    fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.line_starts.partition_point(|&start| start <= offset) - 1;
        Position::new(line as u32, (self.units(offset) - self.units(self.line_starts[line])) as u32)
    }

    fn units(&self, offset: usize) -> usize {
        let before = &self.surplus[..self.surplus.partition_point(|&(end, _)| end <= offset)];
        offset - before.last().map_or(0, |&(_, total)| total)
    }
}
