//! Parses PowerShell's statements and commands.

use super::cursor::{DASHES, DOUBLE_QUOTES, LINE_ENDS, Parsed, Parser, SINGLE_QUOTES, ends_word, is_in_name};
use super::tree::{Definition, Expression, Old, Redirection, Stage, Statement};
use crate::policy::item::Unclear;

pub(super) fn parse(text: &str) -> Parsed<Vec<Statement>> {
    let mut parser = Parser::new(text);
    let statements = parser.statements()?;
    if parser.peek().is_none() { Ok(statements) } else { Err(Unclear::Syntax) }
}

impl Parser<'_> {
    /// Reads up to a closing bracket, or to the end.
    fn statements(&mut self) -> Parsed<Vec<Statement>> {
        let mut statements = Vec::new();
        loop {
            self.separators();
            if matches!(self.peek(), None | Some(')' | '}')) {
                return Ok(statements);
            }
            statements.push(self.statement()?);
            self.blanks();
            while self.eat("&&") || self.eat("||") {
                self.lines();
                statements.push(self.statement()?);
                self.blanks();
            }
        }
    }

    pub(super) fn separators(&mut self) {
        self.lines();
        while self.eat(";") {
            self.lines();
        }
    }

    /// Reads what follows an opening bracket.
    pub(super) fn statements_until(&mut self, close: &str) -> Parsed<Vec<Statement>> {
        self.statements().and_then(|statements| self.expect(close).map(|()| statements))
    }

    pub(super) fn statement(&mut self) -> Parsed<Statement> {
        self.nested(|this| {
            if this.rest().strip_prefix(':').is_some_and(|label| label.starts_with(is_in_name)) {
                this.take_while(|c| !c.is_whitespace());
                this.lines();
            }
            let (start, keyword) = (this.at, this.keyword());
            this.at += keyword.len();
            let is_before =
                |this: &mut Self, marks: &[char]| this.continues(|it| it.rest().starts_with(marks));
            Ok(match keyword.as_str() {
                "if" | "try" | "trap" => Statement::Clauses(this.clauses()?),
                "begin" | "process" | "end" | "clean" | "dynamicparam" | "data"
                    if is_before(this, &['{']) =>
                {
                    Statement::Clauses(this.clauses()?)
                }
                "param" if is_before(this, &['(']) => Statement::Parameters(this.declarations()?),
                "while" | "for" | "foreach" if is_before(this, &['(']) => this.repetition()?,
                "do" => Statement::Loop { variable: None, head: Vec::new(), body: this.clauses()? },
                "switch" => this.switch()?,
                "function" | "filter" | "class" | "enum" => {
                    this.lines();
                    let name = this.take_while(|c| !"({#\r\n".contains(c)).trim_end_matches('<').trim();
                    let name = name.rsplit(':').next().unwrap_or_default().to_lowercase();
                    this.at -= usize::from(this.text[..this.at].ends_with('<'));
                    this.lines();
                    let mut parts = if this.peek() == Some('(') { this.declarations()? } else { Vec::new() };
                    this.lines();
                    let is_type = matches!(keyword.as_str(), "class" | "enum");
                    parts.extend(if is_type { this.declarations()? } else { vec![this.block()?] });
                    Statement::Definition(Definition { name, parts }.into())
                }
                "return" | "throw" | "exit" if !this.is_at_end() => this.pipeline()?,
                "return" | "throw" | "exit" | "break" | "continue" | "using" => {
                    this.command()?;
                    Statement::Clauses(Vec::new())
                }
                _ => {
                    this.at = start;
                    this.pipeline()?
                }
            })
        })
    }

    fn block(&mut self) -> Parsed<Expression> {
        self.expect("{")?;
        self.statements_until("}").map(Expression::Block)
    }

    fn condition(&mut self) -> Parsed<Expression> {
        self.expect("(")?;
        // It is worked out, and is no part of the statement's value.
        Ok(Expression::Computed(vec![Expression::Group(self.statements_until(")")?)]))
    }

    /// Reads an optional condition and a block, and likewise for each clause that follows.
    fn clauses(&mut self) -> Parsed<Vec<Expression>> {
        let mut parts = Vec::new();
        loop {
            // The kinds of error that are caught.
            while self.continues(|it| it.rest().starts_with(['[', ','])) {
                if !self.eat(",") {
                    self.type_name()?;
                }
            }
            if self.continues(|it| it.peek() == Some('(')) {
                parts.push(self.condition()?);
            }
            parts.push(self.block()?);
            let ends_loop = |it: &Self| {
                let after = it.rest().get("while".len()..).unwrap_or_default();
                matches!(it.keyword().as_str(), "while" | "until") && after.trim_start().starts_with('(')
            };
            if self.continues(|it| matches!(it.keyword().as_str(), "elseif" | "else" | "catch" | "finally")) {
                self.at += self.keyword().len();
            } else if self.continues(ends_loop) {
                self.at += "while".len();
                parts.push(self.condition()?);
                // It was a `while` of its own after all, if a block follows.
                if self.continues(|it| it.peek() == Some('{')) {
                    parts.push(self.block()?);
                }
                return Ok(parts);
            } else {
                return Ok(parts);
            }
        }
    }

    fn repetition(&mut self) -> Parsed<Statement> {
        self.expect("(")?;
        self.lines();
        let start = self.at;
        let name = if self.eat("$") { self.variable_name() } else { None };
        let variable = name.filter(|_| {
            self.continues(|it| it.rest().get(..2).is_some_and(|word| word.eq_ignore_ascii_case("in")))
        });
        self.at = if variable.is_some() { self.at + "in".len() } else { start };
        let head = vec![Expression::Group(self.statements_until(")")?)];
        Ok(Statement::Loop { variable, head, body: vec![self.block()?] })
    }

    fn switch(&mut self) -> Parsed<Statement> {
        let (mut head, mut body) = (Vec::new(), Vec::new());
        while !self.continues(|it| it.peek() == Some('{')) {
            self.lines();
            head.push(self.argument()?);
        }
        self.expect("{")?;
        self.separators();
        while !self.eat("}") {
            body.push(self.argument()?);
            self.separators();
        }
        Ok(Statement::Loop { variable: Some("_".to_owned()), head, body })
    }

    /// Reads the brackets around parameters, an attribute's arguments or a class's members, for the values in them.
    pub(super) fn declarations(&mut self) -> Parsed<Vec<Expression>> {
        self.nested(|this| {
            let (is_class, mut parts) = (this.next()? == '{', Vec::new());
            loop {
                this.separators();
                let start = this.at;
                match this.peek().ok_or(Unclear::Syntax)? {
                    ')' | '}' => return this.next().map(|_| parts),
                    '[' if this.is_at_declared_type() => parts.extend(this.type_name()?.1),
                    '(' if is_class => parts.extend(this.declarations()?),
                    ',' | '=' | ':' => this.at += 1,
                    c if c.is_alphabetic() => drop(this.take_while(|c| is_in_name(c) || c == '.')),
                    _ => {
                        let value = this.expression(false)?;
                        let is_given = this.continues(|it| it.peek() == Some('=')) && this.eat("=");
                        let (Expression::Variable(name), true) = (&value, is_given) else {
                            parts.push(value);
                            continue;
                        };
                        this.lines();
                        let value = Box::new(lone(this.expression(false)?, start..this.at));
                        let (name, span) = (Some(name.clone()), start..this.at);
                        parts.push(Expression::Group(vec![Statement::Assignment {
                            name,
                            old: Old::Kept,
                            span,
                            value,
                        }]));
                    }
                }
            }
        })
    }

    /// A type that is followed by `::` starts a value.
    fn is_at_declared_type(&self) -> bool {
        let after = self.rest()[1..].trim_start_matches(|c| is_in_name(c) || c == '.');
        !after.starts_with("]::")
    }

    fn is_at_end(&mut self) -> bool {
        self.blanks();
        self.peek().is_none_or(|c| LINE_ENDS.contains(&c) || ";|&)}".contains(c))
    }

    fn pipeline(&mut self) -> Parsed<Statement> {
        let mut stages = Vec::new();
        loop {
            let (start, is_command) = (self.at, !self.is_at_expression());
            let mut words = Vec::new();
            if !is_command {
                let value = self.expression(true)?;
                self.blanks();
                if let Some(operator) =
                    ["=", "+=", "-=", "*=", "/=", "%=", "??="].into_iter().find(|it| self.eat(it))
                {
                    return self.assignment(
                        value,
                        if operator == "=" { Old::Replaced } else { Old::AddedTo },
                        start,
                    );
                }
                words.push(value);
            } else if self.eat("&")
                || self.rest().strip_prefix('.').is_some_and(is_after_dot) && self.eat(".")
            {
                self.blanks();
            }
            // An attribute stands before a statement, and needs no separator.
            let is_attribute = matches!(words[..], [Expression::Type(_)]) && !self.keyword().is_empty();
            let (arguments, redirections, end) =
                if is_attribute { Default::default() } else { self.command()? };
            if is_command == arguments.is_empty() {
                return Err(Unclear::Syntax);
            }
            words.extend(arguments);
            let span = start..end.unwrap_or(self.at);
            stages.push(Stage { span, words, is_command, redirections });
            if !self.continues(|it| it.rest().starts_with('|') && !it.rest().starts_with("||")) {
                let is_background = !self.rest().starts_with("&&") && self.eat("&");
                return Ok(Statement::Pipeline { stages, is_background });
            }
            self.at += 1;
            self.lines();
        }
    }

    fn assignment(&mut self, target: Expression, old: Old, start: usize) -> Parsed<Statement> {
        self.lines();
        let value = Box::new(self.statement()?);
        let assigned = |name| Statement::Assignment { name, old, span: start..self.at, value };
        Ok(match target {
            Expression::Variable(name) => assigned(Some(name)),
            other => Statement::Clauses(vec![Expression::Computed(vec![
                other,
                Expression::Group(vec![assigned(None)]),
            ])]),
        })
    }

    fn is_at_expression(&self) -> bool {
        let rest = self.rest();
        let after_number = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit())
            && (!after_number.starts_with(|c| is_in_name(c) || c == '\\') || is_unit(after_number));
        // Any other word after a dash names a command, as when a line that should go on has lost its backtick.
        let is_unary = rest.strip_prefix(DASHES).is_some_and(|after| {
            let word = after.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default().to_lowercase();
            ["", "not", "bnot", "join", "split", "isplit", "csplit"].contains(&word.as_str())
        });
        is_number
            || is_unary
            || rest.starts_with(['$', '(', '@', '[', '{', '!', ',', '+'])
            || rest.starts_with(SINGLE_QUOTES)
            || rest.starts_with(DOUBLE_QUOTES)
    }

    /// Reads words and redirections, and says where the last of them ends.
    fn command(&mut self) -> Parsed<(Vec<Expression>, Vec<Redirection>, Option<usize>)> {
        let (mut words, mut redirections, mut end) = (Vec::new(), Vec::new(), None);
        while !self.is_at_end() {
            let stream = self.rest().strip_prefix(['1', '2', '3', '4', '5', '6', '*']).unwrap_or(self.rest());
            if stream.starts_with('>') {
                let is_main = self.rest().starts_with(['>', '1', '*']);
                self.at = self.text.len() - stream.len() + 1;
                if !self.eat("&1") && !self.eat("&2") {
                    let appends = self.eat(">");
                    self.blanks();
                    redirections.push(Redirection { target: self.argument()?, is_main, appends });
                }
            } else if self.eat("--%") {
                let verbatim = self.take_while(|c| c != '|' && !LINE_ENDS.contains(&c));
                words.extend(verbatim.split_whitespace().map(|word| Expression::Text(word.replace('"', ""))));
            } else {
                words.push(self.arguments()?);
            }
            end = Some(self.at);
        }
        Ok((words, redirections, end))
    }

    /// One argument, or several with commas between them.
    fn arguments(&mut self) -> Parsed<Expression> {
        self.eat(",");
        let mut items = vec![self.argument()?];
        while self.rest().trim_start_matches([' ', '\t']).starts_with(',') {
            self.expect(",")?;
            self.lines();
            items.push(self.argument()?);
        }
        Ok(<[_; 1]>::try_from(items).map_or_else(Expression::Array, |[only]| only))
    }

    fn argument(&mut self) -> Parsed<Expression> {
        let start = self.at;
        if self.eat("$") && self.variable_name().is_some() {
            // `$HOME/bin` is one word, and `$file.Name` a property.
            let is_value = self.peek().is_none_or(|c| ends_word(c) || c == '[') || self.is_at_member();
            self.at = start;
            return if is_value { self.value() } else { self.bare_word() };
        }
        self.at = start;
        let rest = self.rest();
        let is_quote = |text: &str| text.starts_with(SINGLE_QUOTES) || text.starts_with(DOUBLE_QUOTES);
        match rest.strip_prefix('@') {
            Some(name)
                if name.starts_with(is_in_name)
                    && name.trim_start_matches(is_in_name).chars().next().is_none_or(ends_word) =>
            {
                self.at += 1;
                Ok(Expression::Splat(self.take_while(is_in_name).to_owned()))
            }
            Some(after) if after.starts_with(['(', '{']) || is_quote(after) => self.value(),
            _ if rest.starts_with(['(', '{']) || rest.starts_with("$(") || is_quote(rest) => self.value(),
            _ => self.bare_word(),
        }
    }
}

fn lone(value: Expression, span: std::ops::Range<usize>) -> Statement {
    let stage = Stage { span, words: vec![value], is_command: false, redirections: Vec::new() };
    Statement::Pipeline { stages: vec![stage], is_background: false }
}

/// Whether the dot before this runs a script in the present scope, and starts no path.
fn is_after_dot(rest: &str) -> bool {
    rest.starts_with(|c: char| c.is_whitespace() || "$({'\"".contains(c))
}

/// What may follow the digits of a number, as in `10MB`, `0xFF` or `1e3`. `7z` is a program.
fn is_unit(text: &str) -> bool {
    let unit = text[..text.find(|c| !is_in_name(c)).unwrap_or(text.len())].to_lowercase();
    let has_digits =
        |mark, radix| unit.strip_prefix(mark).is_some_and(|it: &str| it.chars().all(|c| c.is_digit(radix)));
    has_digits('x', 16) || has_digits('e', 10) || ["kb", "mb", "gb", "tb", "pb", "d", "l"].contains(&&*unit)
}
