//! Fits a stream of tokens, breaks and groups into lines.

const WIDTH: usize = 120;
const INDENT: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Piece<'t> {
    Token(&'t str),
    Space,
    /// A line break, if its group does not fit on the line.
    Break,
    /// A line break, if what follows it in its group, up to the next of these, does not fit.
    Fill,
    Line,
    BlankLine,
    /// A comma, if its group does not fit.
    LastComma,
    /// A comment at the end of the line.
    Remark(&'t str),
    /// Starts a group whose later lines are indented this many steps more than its first.
    Open(usize),
    /// Starts a group that is one step inside the group around it, wherever its head has ended.
    Block,
    /// Takes back one step, for a closing bracket.
    Dedent,
    Close,
}

#[derive(Default)]
struct Printer {
    out: String,
    column: usize,
    /// Of the line that the next token goes on.
    indent: usize,
    /// The line ends, and the space, that are due before the next token.
    newlines: usize,
    has_space: bool,
    remarks: String,
    /// The indentation of each open group, and whether it is broken.
    groups: Vec<(usize, bool)>,
}

pub(super) fn print(pieces: &[Piece]) -> String {
    let mut printer = Printer::default();
    for (at, &piece) in pieces.iter().enumerate() {
        let is_broken = printer.groups.last().is_some_and(|&(_, is_broken)| is_broken);
        match piece {
            Piece::Token(token) => printer.token(token),
            Piece::LastComma if is_broken => printer.token(","),
            Piece::Space => printer.has_space = true,
            Piece::Break if is_broken => printer.end_line(1),
            Piece::Fill if !printer.remarks.is_empty() || !printer.fits(&pieces[at + 1..], true) => {
                printer.end_line(1)
            }
            Piece::Break | Piece::Fill | Piece::LastComma => {}
            Piece::Line => printer.end_line(1),
            Piece::BlankLine => printer.end_line(2),
            Piece::Remark(comment) => printer.remarks.extend([" ", comment]),
            Piece::Dedent => printer.groups.last_mut().into_iter().for_each(|(indent, _)| *indent -= INDENT),
            Piece::Open(_) | Piece::Block => {
                if !printer.remarks.is_empty() && printer.newlines == 0 {
                    printer.end_line(1);
                }
                let is_broken = !printer.fits(&pieces[at + 1..], false);
                let outer = printer.groups.last().map_or(0, |&(indent, _)| indent);
                let indent = if let Piece::Open(steps) = piece {
                    printer.indent + INDENT * steps
                } else {
                    outer + INDENT
                };
                printer.groups.push((indent, is_broken));
            }
            Piece::Close => drop(printer.groups.pop()),
        }
    }
    printer.out + &printer.remarks + "\n"
}

impl Printer {
    fn end_line(&mut self, newlines: usize) {
        self.newlines = self.newlines.max(newlines);
        self.indent = self.groups.last().map_or(0, |&(indent, _)| indent);
    }

    fn token(&mut self, token: &str) {
        if !self.remarks.is_empty() && self.newlines == 0 && token != "," {
            self.end_line(1);
        }
        if self.newlines > 0 && !self.out.is_empty() {
            self.out.extend([
                std::mem::take(&mut self.remarks),
                "\n".repeat(self.newlines),
                " ".repeat(self.indent),
            ]);
            self.column = self.indent;
        } else if self.has_space && !self.out.is_empty() {
            self.out.push(' ');
            self.column += 1;
        }
        (self.newlines, self.has_space) = (0, false);
        // A regex that spans lines keeps its own layout, which is part of the digest.
        self.out.push_str(&token.replace("\r\n", "\n"));
        let last_line = token.rsplit('\n').next().unwrap_or(token);
        self.column =
            last_line.chars().count() + if last_line.len() == token.len() { self.column } else { 0 };
    }

    /// Whether the rest of the group, or its next item, fits on this line with whatever must follow it there.
    fn fits(&self, pieces: &[Piece], is_item: bool) -> bool {
        let mut column =
            if self.newlines > 0 { self.indent } else { self.column + usize::from(self.has_space) };
        let (mut depth, mut is_inside, mut has_remark, mut has_space) = (0usize, true, false, false);
        for &piece in pieces {
            match piece {
                Piece::Token(token) if has_remark && token != "," => return !is_inside,
                Piece::Token(token) => {
                    let first_line = token.lines().next().unwrap_or(token);
                    column += first_line.chars().take(WIDTH + 1).count()
                        + usize::from(std::mem::take(&mut has_space));
                    if column > WIDTH || first_line.len() < token.len() {
                        return column <= WIDTH && (is_item || !is_inside);
                    }
                }
                Piece::Space => has_space = true,
                Piece::Remark(_) => has_remark = true,
                Piece::Open(_) | Piece::Block => depth += 1,
                Piece::Dedent => {}
                Piece::Close if depth == 0 => is_inside = false,
                Piece::Close => depth -= 1,
                Piece::LastComma => column += usize::from(is_item && (depth == 0 || !is_inside)),
                _ if !is_inside || (is_item && depth == 0) => return true,
                Piece::Line | Piece::BlankLine => return false,
                Piece::Break | Piece::Fill => {}
            }
        }
        true
    }
}
