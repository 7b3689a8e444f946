//! The syntax tree of a rule file.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde_json::{Map, Value};

use crate::policy::binding::Meaning;
use crate::policy::item::ItemKind;
pub(crate) use crate::policy::program::Operator;
use crate::{Action, Effect, Hook, Kind, Mode, OnError, Origin, Severity, Span};

#[derive(Clone, Debug)]
pub(crate) struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

pub(crate) type Name = Spanned<String>;

#[derive(Debug, Default)]
pub(crate) struct File {
    pub header: Option<Header>,
    pub declarations: Vec<Declaration>,
    pub comments: Vec<Span>,
    /// The first name in each declaration that did not parse. Uses of it are not further errors.
    pub broken: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Header {
    pub pack: Name,
    pub version: Spanned<String>,
    pub language: Spanned<f64>,
}

#[derive(Debug)]
pub(crate) struct Declaration {
    pub item: Item,
    pub span: Span,
}

#[derive(Debug)]
pub(crate) enum Item {
    Import(Name),
    List(List),
    Pattern(Pattern),
    Scorer(Scorer),
    /// Or a limit.
    Rule(Box<Rule>),
    Price(Price),
    Exception(Box<Exception>),
    Profile(Profile),
    Hooks(Box<Hooks>),
    Scenario(Scenario),
    Bindings(Bindings),
}

#[derive(Debug)]
pub(crate) struct List {
    pub name: Name,
    /// Written with `+=`.
    pub extends: bool,
    pub items: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Pattern {
    pub name: Name,
    pub regex: Regex,
}

#[derive(Debug)]
pub(crate) struct Regex {
    /// The text between the slashes, byte for byte. Of phrases, their lines without layout or comments.
    pub body: Spanned<String>,
    pub flags: String,
    /// Each `{{name}}`; the span covers the braces.
    pub splices: Vec<Name>,
    /// Only if it is written as phrases.
    pub phrases: Option<Vec<Spanned<Phrase>>>,
}

/// Words in a row, each made of pieces with no space between them.
pub(crate) type Phrase = Vec<Vec<Piece>>;

#[derive(Debug)]
pub(crate) enum Piece {
    Character(char),
    /// By its place in `splices`.
    Splice(usize),
    Choice {
        options: Vec<Spanned<Phrase>>,
        is_optional: bool,
    },
    /// `*`
    Ending,
    /// `...`, with the most words that it stands for.
    Gap(u32),
    LineStart,
    LineEnd,
}

#[derive(Debug)]
pub(crate) struct Scorer {
    pub name: Name,
    /// In hundredths. The empty term holds the bias.
    pub weights: BTreeMap<String, i16>,
}

#[derive(Debug)]
pub(crate) struct Rule {
    pub name: Name,
    pub kinds: Vec<Kind>,
    pub trigger: Trigger,
    pub effect: Effect,
    pub severity: Severity,
    pub message: String,
    pub fix: Option<String>,
    pub tags: Vec<String>,
    pub owner: Option<String>,
    pub shadow: bool,
    pub examples: Vec<Spanned<Example>>,
    pub memory: Option<Memory>,
}

/// What a rule does in place of raising a finding.
#[derive(Debug)]
pub(crate) enum Memory {
    Limit(Box<Limit>),
    Mark { label: Name, per: Option<Name>, lifetime: u64 },
}

#[derive(Debug)]
pub(crate) struct Limit {
    /// `None` for `count`.
    pub sum: Option<Name>,
    pub per: Vec<Name>,
    pub window: Option<u64>,
    pub warn: Option<Spanned<Amount>>,
    pub ask: Option<Spanned<Amount>>,
    pub block: Option<Spanned<Amount>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Amount {
    Money(u64),
    Whole(u64),
}

#[derive(Debug)]
pub(crate) struct Price {
    pub glob: Spanned<String>,
    /// Of input, of output and from the cache.
    pub rates: [u64; 3],
}

#[derive(Debug)]
pub(crate) enum Trigger {
    When(Box<Condition>),
    Clean(Box<Spanned<Cleaning>>),
}

#[derive(Debug)]
pub(crate) enum Cleaning {
    Invisible,
    Entities,
    Lookalikes,
    MarksAbove(usize),
    Remove { needle: Spanned<Needle>, stat: Name },
}

#[derive(Debug)]
pub(crate) struct Example {
    pub hit: bool,
    pub text: Option<String>,
    pub fields: Map<String, Value>,
}

#[derive(Debug)]
pub(crate) struct Exception {
    pub selector: Spanned<Selector>,
    pub when: Condition,
    pub reason: String,
    pub owner: Option<String>,
    pub until: Option<Spanned<Date>>,
}

#[derive(Debug)]
pub(crate) enum Selector {
    /// A pack, a rule id or a glob of ids.
    Ids(String),
    Tag(String),
}

#[derive(Debug)]
pub(crate) struct Profile {
    pub name: Name,
    pub extends: Option<Name>,
    pub agent: Option<Spanned<String>>,
    pub statements: Vec<Statement>,
}

#[derive(Debug)]
pub(crate) enum Statement {
    Use(Vec<Spanned<Selector>>),
    Off(Vec<Spanned<Selector>>),
    /// With no effect, it puts the rules in shadow.
    Set(Spanned<Selector>, Option<Effect>),
    /// No origins means all of them.
    Inbound(Mode, Vec<Origin>),
    Tokens(usize),
    List(List),
}

#[derive(Debug)]
pub(crate) struct Hooks {
    pub keyword: Span,
    pub block: Stage,
    pub own: Vec<(Spanned<Hook>, Stage)>,
}

/// The clauses of the `hooks` block, or of one hook in it.
#[derive(Debug)]
pub(crate) struct Stage {
    pub is_on: Option<bool>,
    pub profile: Option<Name>,
    pub uses: Vec<Spanned<Selector>>,
    pub is_report_only: bool,
    pub on_error: Option<OnError>,
    pub timeout: Option<u64>,
}

#[derive(Debug)]
pub(crate) struct Scenario {
    pub name: Spanned<String>,
    pub steps: Vec<(Spanned<Map<String, Value>>, Action)>,
}

/// A `tool` or `program` declaration.
#[derive(Debug)]
pub(crate) struct Bindings {
    pub subject: Subject,
    pub names: Vec<String>,
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Subject {
    Tool,
    Program,
}

#[derive(Debug)]
pub(crate) struct Binding {
    pub meaning: Spanned<Meaning>,
    pub positions: Vec<Spanned<Position>>,
    pub with: Vec<String>,
    pub without: Vec<String>,
    pub pattern: Option<Spanned<Needle>>,
}

#[derive(Debug)]
pub(crate) enum Position {
    Option(String),
    /// Counted from 1.
    Operand(usize),
    From(usize),
    Named(String),
}

pub(crate) type Condition = Spanned<Test>;

#[derive(Debug)]
pub(crate) enum Test {
    Or(Vec<Condition>),
    And(Vec<Condition>),
    Not(Box<Condition>),
    Quorum(Spanned<usize>, Vec<Condition>),
    AnyMatch(Search, Box<Condition>),
    AnyItem(Spanned<ItemKind>, Box<Condition>),
    /// `any args.NAME (...)`.
    AnyElement(Name, Box<Condition>),
    Finds(Finds),
    /// `session has LABEL [per FIELD]`.
    HasLabel(Name, Option<Name>),
    /// `judge "..."`, or `judge exists`.
    Judge(Option<String>),
    Exists(Spanned<Operand>),
    Relation(Spanned<Operand>, Relation, Spanned<Needle>),
    Compare(Spanned<Operand>, Operator, Spanned<Operand>),
    /// A boolean on its own.
    Bare(Spanned<Operand>),
}

#[derive(Clone, Copy, Debug, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Relation {
    Matches,
    Contains,
    In,
    Under,
}

#[derive(Debug)]
pub(crate) enum Operand {
    Field(String),
    Text(String),
    Number(f64),
    Boolean(bool),
    CountMatches(Search),
    CountFinds(Finds),
    /// `sum(FIELD)`.
    Sum(Name),
    /// `score(SCORER [in FIELD])`.
    Score(Name, Option<Name>),
}

/// `NEEDLE [in FIELD]`.
#[derive(Debug)]
pub(crate) struct Search {
    pub needle: Spanned<Needle>,
    pub field: Option<Name>,
}

/// `finds SELECTOR [without SELECTOR]... [in FIELD]`.
#[derive(Debug)]
pub(crate) struct Finds {
    pub selector: Spanned<Selector>,
    pub without: Vec<Spanned<Selector>>,
    pub field: Option<Name>,
}

/// What to look for.
#[derive(Debug)]
pub(crate) enum Needle {
    Regex(Regex),
    Strings(Vec<String>),
    /// A pattern or a list.
    Named(String),
}
