//! A PowerShell script, reduced to what decides which commands run and with which words.

use std::ops::Range;
use std::rc::Rc;

pub(super) enum Statement {
    Pipeline {
        stages: Vec<Stage>,
        is_background: bool,
    },
    /// The variable, unless the target is something else, and what becomes of its old value.
    Assignment {
        name: Option<String>,
        old: Old,
        span: Range<usize>,
        value: Box<Statement>,
    },
    /// The conditions and blocks of an `if`, a `try` and their like. Any block may not run.
    Clauses(Vec<Expression>),
    Loop {
        variable: Option<String>,
        head: Vec<Expression>,
        body: Vec<Expression>,
    },
    Parameters(Vec<Expression>),
    Definition(Rc<Definition>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Old {
    Replaced,
    AddedTo,
    /// The new value is only a default.
    Kept,
}

/// A function or a class.
pub(super) struct Definition {
    /// In lower case, without a scope.
    pub name: String,
    pub parts: Vec<Expression>,
}

pub(super) struct Stage {
    pub span: Range<usize>,
    /// A command's name and arguments, or one expression.
    pub words: Vec<Expression>,
    pub is_command: bool,
    pub redirections: Vec<Redirection>,
}

pub(super) struct Redirection {
    pub target: Expression,
    /// Whether it takes the ordinary output, and not only errors or warnings.
    pub is_main: bool,
    pub appends: bool,
}

pub(super) enum Expression {
    Text(String),
    /// As written after the `$`, with any scope.
    Variable(String),
    /// `@name`
    Splat(String),
    /// The parts of a string, or of a sum.
    Joined(Vec<Expression>),
    Array(Vec<Expression>),
    Table(Vec<(Expression, Statement)>),
    /// `(...)` or `$(...)`
    Group(Vec<Statement>),
    /// `{...}`
    Block(Vec<Statement>),
    Type(String),
    Chain(Box<Expression>, Vec<Access>),
    /// A value that is worked out from these in a way that is not followed.
    Computed(Vec<Expression>),
}

pub(super) enum Access {
    Property(String),
    Method {
        name: String,
        arguments: Vec<Expression>,
        span: Range<usize>,
    },
    /// An index, or a member whose name is worked out.
    Other(Vec<Expression>),
}
