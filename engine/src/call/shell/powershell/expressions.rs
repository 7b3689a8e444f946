//! Parses PowerShell's expressions, strings and bare words.

use super::cursor::{DASHES, DOUBLE_QUOTES, LINE_ENDS, Parsed, Parser, SINGLE_QUOTES, ends_word, is_in_name};
use super::tree::{Access, Expression};
use crate::policy::item::Unclear;

impl<'t> Parser<'t> {
    /// Precedence does not matter, as only sums and lists are worked out.
    pub(super) fn expression(&mut self, takes_commas: bool) -> Parsed<Expression> {
        let (mut items, mut terms, mut is_followed) = (Vec::new(), vec![self.operand()?], true);
        while let Some(operator) = self.operator(takes_commas) {
            self.lines();
            match operator {
                "," => items.push(sum(std::mem::take(&mut terms))),
                other => is_followed &= other == "+",
            }
            terms.push(self.operand()?);
        }
        items.push(sum(terms));
        Ok(match <[_; 1]>::try_from(items) {
            Ok([only]) if is_followed => only,
            Ok(only) => Expression::Computed(only.into()),
            Err(items) if is_followed => Expression::Array(items),
            Err(items) => Expression::Computed(items),
        })
    }

    fn operator(&mut self, takes_commas: bool) -> Option<&'t str> {
        let start = self.at;
        self.blanks();
        let rest = self.rest();
        let is_assignment = ["+=", "-=", "*=", "/=", "%=", "??=", "*>"].iter().any(|it| rest.starts_with(it));
        let length = match rest.strip_prefix(DASHES) {
            _ if is_assignment => 0,
            Some(word) => rest.len() - word.trim_start_matches(|c: char| c.is_ascii_alphabetic()).len(),
            None if rest.starts_with("..") || rest.starts_with("??") => 2,
            None => usize::from(
                rest.starts_with(['+', '*', '/', '%', '?', ':']) || takes_commas && rest.starts_with(','),
            ),
        };
        self.at = if length == 0 { start } else { self.at + length };
        rest.get(..length).filter(|operator| !operator.is_empty())
    }

    /// A value with the casts and signs before it.
    fn operand(&mut self) -> Parsed<Expression> {
        let (mut aside, mut is_computed) = (Vec::new(), false);
        loop {
            self.count()?;
            if self.peek() == Some('[') {
                let (name, arguments) = self.type_name()?;
                aside.extend(arguments);
                let is_cast = |it: &Self| {
                    it.rest().starts_with(|c: char| {
                        "$([@{".contains(c)
                            || c.is_ascii_digit()
                            || SINGLE_QUOTES.contains(&c)
                            || DOUBLE_QUOTES.contains(&c)
                    })
                };
                // `[char]0x72` is not its digits.
                is_computed |= name == "char";
                let at = self.at;
                self.blanks();
                if !is_cast(self) {
                    self.at = at;
                    let value = self.chain(Expression::Type(name))?;
                    return Ok(if aside.is_empty() { value } else { with_asides(value, aside) });
                }
            } else if self.rest().starts_with(['!', ',', '+']) || self.rest().starts_with(DASHES) {
                let sign = self.next()?;
                is_computed |= sign != ',';
                self.take_while(|c| DASHES.contains(&sign) && c.is_ascii_alphabetic());
                self.lines();
            } else {
                let value = self.value()?;
                let after = self.rest().trim_start_matches([' ', '\t']);
                if let Some(rest) = after.strip_prefix("++").or(after.strip_prefix("--"))
                    && !rest.starts_with(['$', '('])
                {
                    self.at = self.text.len() - rest.len();
                }
                return Ok(if is_computed || !aside.is_empty() { with_asides(value, aside) } else { value });
            }
        }
    }

    /// The name in lower case, and the arguments if it is an attribute.
    pub(super) fn type_name(&mut self) -> Parsed<(String, Vec<Expression>)> {
        let (start, mut open, mut arguments) = (self.at, 0, Vec::new());
        loop {
            match self.peek() {
                Some('(') => arguments.extend(self.declarations()?),
                _ => match self.next()? {
                    '[' => open += 1,
                    ']' if open <= 1 => break,
                    ']' => open -= 1,
                    c if is_in_name(c) || c.is_whitespace() || ".,+`=-".contains(c) => {}
                    _ => return Err(Unclear::Syntax),
                },
            }
        }
        let name = self.text[start + 1..self.at - 1].trim().to_lowercase();
        Ok((name.strip_prefix("system.").map(String::from).unwrap_or(name), arguments))
    }

    /// A value with the members and indexes after it.
    pub(super) fn value(&mut self) -> Parsed<Expression> {
        self.nested(|this| {
            let value = match this.peek().ok_or(Unclear::Syntax)? {
                _ if this.eat("$(") || this.eat("(") => Expression::Group(this.statements_until(")")?),
                _ if this.eat("@(") => {
                    Expression::Array(vec![Expression::Group(this.statements_until(")")?)])
                }
                _ if this.eat("@{") => this.table()?,
                _ if this.eat("{") => Expression::Block(this.statements_until("}")?),
                _ if this.eat("$") => Expression::Variable(this.variable_name().ok_or(Unclear::Syntax)?),
                _ if this.eat("@") => this.here_string()?,
                '0'..='9' | '.' => {
                    let start = this.at;
                    this.take_while(is_in_name);
                    if !this.rest().starts_with("..") && this.eat(".") {
                        this.take_while(is_in_name);
                    }
                    (this.at > start)
                        .then(|| Expression::Text(this.text[start..this.at].into()))
                        .ok_or(Unclear::Syntax)?
                }
                _ => this.string()?,
            };
            this.chain(value)
        })
    }

    pub(super) fn is_at_member(&self) -> bool {
        let name = [".", "::", "?."].iter().find_map(|mark| self.rest().strip_prefix(mark));
        name.is_some_and(|name| name.starts_with(|c| is_in_name(c) || "$('\"".contains(c)))
    }

    fn chain(&mut self, value: Expression) -> Parsed<Expression> {
        let mut accesses = Vec::new();
        loop {
            self.count()?;
            let start = self.at;
            // A dot at the end of a line goes on to the next.
            let is_wrapped = self.rest().strip_prefix('.').is_some_and(|rest| rest.starts_with(LINE_ENDS));
            if self.eat("[") || self.eat("?[") {
                self.lines();
                accesses.push(Access::Other(vec![self.nested(|this| this.expression(true))?]));
                self.expect("]")?;
            } else if is_wrapped || self.is_at_member() {
                self.take_while(|c| ".:?".contains(c));
                self.lines();
                let name = match self.peek() {
                    Some('$' | '(' | '\'' | '"') => self.member_name()?,
                    _ => Expression::Text(self.take_while(is_in_name).to_owned()),
                };
                accesses.push(match (name, self.method_arguments()?) {
                    (Expression::Text(name), None) => Access::Property(name.to_lowercase()),
                    (Expression::Text(name), Some(arguments)) => {
                        Access::Method { name: name.to_lowercase(), arguments, span: start..self.at }
                    }
                    (name, arguments) => {
                        Access::Other(arguments.into_iter().flatten().chain([name]).collect())
                    }
                });
            } else if accesses.is_empty() {
                return Ok(value);
            } else {
                return Ok(Expression::Chain(value.into(), accesses));
            }
        }
    }

    fn member_name(&mut self) -> Parsed<Expression> {
        if self.eat("$(") || self.eat("(") {
            self.statements_until(")").map(Expression::Group)
        } else if self.eat("$") {
            self.variable_name().map(Expression::Variable).ok_or(Unclear::Syntax)
        } else {
            self.string()
        }
    }

    fn method_arguments(&mut self) -> Parsed<Option<Vec<Expression>>> {
        if self.eat("{") {
            return Ok(Some(vec![Expression::Block(self.statements_until("}")?)]));
        } else if !self.eat("(") {
            return Ok(None);
        }
        let mut arguments = Vec::new();
        self.lines();
        while !self.eat(")") {
            arguments.push(self.nested(|this| this.expression(false))?);
            self.lines();
            self.eat(",");
            self.lines();
        }
        Ok(Some(arguments))
    }

    fn table(&mut self) -> Parsed<Expression> {
        let mut entries = Vec::new();
        self.separators();
        while !self.eat("}") {
            let key = match self.take_while(|c| is_in_name(c) || c == '.') {
                "" => self.expression(false)?,
                name => Expression::Text(name.to_owned()),
            };
            self.expect("=")?;
            self.lines();
            entries.push((key, self.statement()?));
            self.separators();
        }
        Ok(Expression::Table(entries))
    }

    /// Reads what follows a `$`, if that is a name.
    pub(super) fn variable_name(&mut self) -> Option<String> {
        let start = self.at;
        if self.eat("{") {
            let name = self.take_while(|c| !"{}".contains(c));
            return self.eat("}").then(|| name.to_owned());
        }
        let has_name = !self.take_while(is_in_name).is_empty();
        if has_name && self.rest().strip_prefix(':').is_some_and(|name| name.starts_with(is_in_name)) {
            self.at += 1;
            self.take_while(is_in_name);
        }
        (has_name || self.eat("?") || self.eat("$") || self.eat("^"))
            .then(|| self.text[start..self.at].to_owned())
    }

    fn string(&mut self) -> Parsed<Expression> {
        let mut parts = Vec::new();
        self.quoted(&mut parts).map(|()| sum(parts))
    }

    fn quoted(&mut self, parts: &mut Vec<Expression>) -> Parsed<()> {
        let quotes = match self.next()? {
            c if SINGLE_QUOTES.contains(&c) => &SINGLE_QUOTES[..],
            c if DOUBLE_QUOTES.contains(&c) => &DOUBLE_QUOTES,
            _ => return Err(Unclear::Syntax),
        };
        parts.push(Expression::Text(String::new()));
        loop {
            if self.rest().starts_with(quotes) {
                self.next()?;
                // A doubled quote stands for itself.
                if !self.rest().starts_with(quotes) {
                    return Ok(());
                }
                push(parts, self.next()?);
            } else {
                self.character(quotes == DOUBLE_QUOTES, parts)?;
            }
        }
    }

    fn here_string(&mut self) -> Parsed<Expression> {
        let expands = DOUBLE_QUOTES.contains(&self.next()?);
        let (quotes, mut parts) = (if expands { &DOUBLE_QUOTES[..] } else { &SINGLE_QUOTES }, Vec::new());
        if !self.take_while(char::is_whitespace).contains(LINE_ENDS) {
            return Err(Unclear::Syntax);
        }
        loop {
            let after = self.rest().strip_prefix(quotes).and_then(|rest| rest.strip_prefix('@'));
            if let Some(after) = after.filter(|_| self.text[..self.at].ends_with(LINE_ENDS)) {
                self.at = self.text.len() - after.len();
                return Ok(sum(parts));
            }
            self.character(expands, &mut parts)?;
        }
    }

    /// An argument without quotes around it, though it may have some inside.
    pub(super) fn bare_word(&mut self) -> Parsed<Expression> {
        self.count()?;
        let mut parts = Vec::new();
        if self.rest().starts_with(DASHES) {
            self.next()?;
            push(&mut parts, '-');
        }
        while let Some(c) = self.peek().filter(|&c| !ends_word(c)) {
            if SINGLE_QUOTES.contains(&c) || DOUBLE_QUOTES.contains(&c) {
                self.quoted(&mut parts)?;
            } else if self.rest().strip_prefix('`').is_some_and(|rest| rest.starts_with(LINE_ENDS)) {
                break;
            } else {
                self.character(true, &mut parts)?;
            }
        }
        if parts.is_empty() { Err(Unclear::Syntax) } else { Ok(sum(parts)) }
    }

    /// Reads one character or, where the text `expands`, one escape, variable or subexpression.
    fn character(&mut self, expands: bool, parts: &mut Vec<Expression>) -> Parsed<()> {
        match self.next()? {
            '`' if expands && self.eat("u{") => {
                let code = u32::from_str_radix(self.take_while(|c| c.is_ascii_hexdigit()), 16).ok();
                push(parts, code.and_then(char::from_u32).ok_or(Unclear::Syntax)?);
                self.expect("}")?;
            }
            '`' if expands => push(
                parts,
                match self.next().unwrap_or('`') {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    other => other,
                },
            ),
            '$' if expands && self.eat("(") => {
                parts.push(Expression::Group(self.nested(|this| this.statements_until(")"))?));
            }
            '$' if expands && let Some(name) = self.variable_name() => {
                self.count()?;
                parts.push(Expression::Variable(name));
            }
            other => push(parts, other),
        }
        Ok(())
    }
}

fn push(parts: &mut Vec<Expression>, c: char) {
    match parts.last_mut() {
        Some(Expression::Text(text)) => text.push(c),
        _ => parts.push(Expression::Text(c.into())),
    }
}

fn sum(terms: Vec<Expression>) -> Expression {
    <[_; 1]>::try_from(terms).map_or_else(Expression::Joined, |[only]| only)
}

fn with_asides(value: Expression, mut asides: Vec<Expression>) -> Expression {
    asides.push(value);
    Expression::Computed(asides)
}
