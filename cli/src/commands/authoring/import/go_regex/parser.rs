//! Reads the syntax of Go's `regexp` package.

use anyhow::{Context, Result, bail, ensure};
use ravelin_engine::limits;

use super::{Choice, GoRegex, Node, literal};

/// Go's `\s`. Ravelin's also has the vertical tab and the spaces beyond ASCII.
const SPACE: &str = r"\t\n\f\r ";
/// With `&`, `~` and `[`, which make set operations only in Ravelin's classes.
const SPECIAL_IN_CLASS: &str = r"\[]^-&~/";

#[derive(Clone, Copy, Default)]
struct Flags {
    dot_all: bool,
    multi_line: bool,
    lazy: bool,
}

struct Parser<'s> {
    rest: &'s str,
    groups: usize,
    looks_around: bool,
}

pub(super) fn parse(source: &str) -> Result<GoRegex> {
    let mut parser = Parser { rest: source, groups: 0, looks_around: false };
    let body = parser.choice(Flags::default(), 0)?;
    ensure!(parser.rest.is_empty(), "a `)` closes no group");
    Ok(GoRegex { body, groups: parser.groups, looks_around: parser.looks_around })
}

impl<'s> Parser<'s> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Result<char> {
        let c = self.rest.chars().next().context("it ends inside a class, a group or an escape")?;
        self.rest = &self.rest[c.len_utf8()..];
        Ok(c)
    }

    fn until(&mut self, end: &str) -> Option<&'s str> {
        let (before, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(before)
    }

    fn choice(&mut self, mut flags: Flags, depth: usize) -> Result<Choice> {
        ensure!(depth <= limits::NESTING, "it is nested deeper than 64 levels");
        let (mut choice, mut sequence) = (Vec::new(), Vec::new());
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            if self.eat("|") {
                choice.push(std::mem::take(&mut sequence));
            } else if self.eat(r"\Q") {
                let quoted = self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
                sequence.extend(quoted.chars().map(Node::Literal));
            } else if let Some((operator, least, most)) = self.repetition() {
                let node = sequence.pop().filter(|node| !matches!(node, Node::Repeat { .. } | Node::Case(_)));
                let node = Box::new(node.with_context(|| format!("`{operator}` has nothing to repeat"))?);
                let suffix = format!("{operator}{}", if self.eat("?") == flags.lazy { "" } else { "?" });
                sequence.push(Node::Repeat { node, suffix, is_optional: least == 0, is_plural: most > 1 });
            } else if self.eat("(") {
                sequence.extend(self.group(&mut flags, depth)?);
            } else {
                let atom = self.atom(flags)?;
                self.looks_around |= matches!(atom, Node::Assertion(_));
                sequence.push(atom);
            }
        }
        choice.push(sequence);
        Ok(choice)
    }

    /// An operator, and how often it repeats at least and at most. A brace that starts no count is a literal.
    fn repetition(&mut self) -> Option<(&'s str, usize, usize)> {
        let count = |digits: &str| digits.parse().ok().filter(|_| digits == "0" || !digits.starts_with('0'));
        let (length, least, most) = match self.rest.chars().next()? {
            '*' => (1, 0, usize::MAX),
            '+' => (1, 1, usize::MAX),
            '?' => (1, 0, 1),
            '{' => {
                let end = 1 + self.rest[1..].find(|c: char| !c.is_ascii_digit() && c != ',')?;
                let counts = self.rest[end..].starts_with('}').then(|| &self.rest[1..end])?;
                let (least, most) = counts.split_once(',').unwrap_or((counts, counts));
                (end + 1, count(least)?, if most.is_empty() { usize::MAX } else { count(most)? })
            }
            _ => return None,
        };
        let (operator, rest) = self.rest.split_at(length);
        self.rest = rest;
        Some((operator, least, most))
    }

    /// What follows `(`. Flags on their own change `outer`.
    fn group(&mut self, outer: &mut Flags, depth: usize) -> Result<Option<Node>> {
        let is_look_around = ["?=", "?!", "?<=", "?<!"].iter().any(|start| self.rest.starts_with(start));
        ensure!(!is_look_around, "Go has no look-around");
        if self.eat("?P<") || self.eat("?<") {
            self.until(">").context("a group's name has no `>`")?;
        } else if self.eat("?") {
            let (mut flags, mut is_on, mut case) = (*outer, true, ("", None));
            loop {
                match self.next()? {
                    '-' if is_on => is_on = false,
                    'i' => case = if is_on { ("i", Some("(?i)")) } else { ("-i", Some("(?-i)")) },
                    's' => flags.dot_all = is_on,
                    'm' => flags.multi_line = is_on,
                    'U' => flags.lazy = is_on,
                    ':' => return self.body(case.0, None, flags, depth).map(Some),
                    ')' => {
                        *outer = flags;
                        return Ok(case.1.map(Node::Case));
                    }
                    other => bail!("Go has no flag `{other}`"),
                }
            }
        }
        self.groups += 1;
        self.body("", Some(self.groups), *outer, depth).map(Some)
    }

    fn body(
        &mut self,
        case: &'static str,
        number: Option<usize>,
        flags: Flags,
        depth: usize,
    ) -> Result<Node> {
        let body = self.choice(flags, depth + 1)?;
        ensure!(self.eat(")"), "a group is not closed");
        Ok(Node::Group { flags: case, number, body })
    }

    fn atom(&mut self, flags: Flags) -> Result<Node> {
        if let Some(assertion) = [r"\A", r"\z", r"\b", r"\B"].into_iter().find(|escape| self.eat(escape)) {
            return Ok(Node::Assertion(assertion));
        }
        if self.eat(r"\s") {
            return Ok(Node::Class(format!("[{SPACE}]")));
        }
        if let Some(class) = self.named_class()? {
            return Ok(Node::Class(class));
        }
        // Only a line feed ends a line in Go; `-R` says so.
        Ok(match self.next()? {
            '.' => Node::Class(if flags.dot_all { "(?s:.)" } else { r"[^\n]" }.to_owned()),
            '^' => Node::Assertion(if flags.multi_line { "(?m-R:^)" } else { "^" }),
            '$' => Node::Assertion(if flags.multi_line { "(?m-R:$)" } else { "$" }),
            '[' => Node::Class(self.class()?),
            '\\' => Node::Literal(self.escape()?),
            c => Node::Literal(c),
        })
    }

    /// A class such as `\d` or `\p{Greek}`, written so that it can stand inside brackets or outside.
    fn named_class(&mut self) -> Result<Option<String>> {
        if let Some(class) = [r"\d", r"\D", r"\w", r"\W"].into_iter().find(|class| self.eat(class)) {
            return Ok(Some(class.to_owned()));
        }
        if self.eat(r"\S") {
            return Ok(Some(format!("[^{SPACE}]")));
        }
        let is_negated = self.eat(r"\P");
        if !is_negated && !self.eat(r"\p") {
            return Ok(None);
        }
        let is_braced = self.eat("{");
        let letter = if is_negated == (is_braced && self.eat("^")) { 'p' } else { 'P' };
        let name =
            if is_braced { self.until("}").unwrap_or_default().to_owned() } else { self.next()?.into() };
        ensure!(is_word(&name), "`\\p` names no class");
        Ok(Some(format!("\\{letter}{{{name}}}")))
    }

    /// What follows `[`.
    fn class(&mut self) -> Result<String> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        let mut items = String::new();
        while items.is_empty() || !self.eat("]") {
            if let Some(name) = self.posix_class()? {
                items += &format!("[:{name}:]");
            } else if self.eat(r"\s") {
                items += SPACE;
            } else if let Some(class) = self.named_class()? {
                items += &class;
            } else {
                items += &self.class_member()?;
                if !self.rest.starts_with("-]") && self.eat("-") {
                    items += &format!("-{}", self.class_member()?);
                }
            }
        }
        Ok(format!("{opening}{items}]"))
    }

    fn posix_class(&mut self) -> Result<Option<&'s str>> {
        const NAMES: &str =
            "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        let Some(inside) = self.rest.strip_prefix("[:") else { return Ok(None) };
        let (name, rest) = inside.split_at(inside.find([':', ']']).unwrap_or(0));
        let Some(rest) = rest.strip_prefix(":]") else { return Ok(None) };
        let bare = name.strip_prefix('^').unwrap_or(name);
        ensure!(NAMES.split(' ').any(|known| known == bare), "Go has no class `[:{name}:]`");
        self.rest = rest;
        Ok(Some(name))
    }

    fn class_member(&mut self) -> Result<String> {
        Ok(literal(if self.eat("\\") { self.escape()? } else { self.next()? }, SPECIAL_IN_CLASS))
    }

    /// The character that follows `\`.
    fn escape(&mut self) -> Result<char> {
        let octal = self.rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        let (digits, radix) = if octal > 1 || self.rest.starts_with('0') {
            let (digits, rest) = self.rest.split_at(octal);
            self.rest = rest;
            (digits.to_owned(), 8)
        } else if self.eat("x{") {
            (self.until("}").unwrap_or_default().to_owned(), 16)
        } else if self.eat("x") {
            (String::from_iter([self.next()?, self.next()?]), 16)
        } else {
            return Ok(match self.next()? {
                'a' => '\x07',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'v' => '\x0b',
                c if c.is_ascii() && !c.is_ascii_alphanumeric() => c,
                c => bail!("Go has no escape `\\{c}` here"),
            });
        };
        let code = u32::from_str_radix(&digits, radix).ok().filter(|_| is_word(&digits));
        code.and_then(char::from_u32).context("an escape names no character")
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
