//! The canonical text of conditions and statements: the same whatever the file's layout and comments.

use std::fmt::{Display, Formatter, Result};

use serde_json::Value;

use super::ast::{
    Amount, Binding, Cleaning, Finds, Limit, Name, Needle, Operand, Position, Regex, Search, Selector,
    Spanned, Stage, Statement, Test,
};
use crate::units::{dollars, duration};

impl<T: Display> Display for Spanned<T> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.value.fmt(f)
    }
}

impl Display for Test {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Or(parts) => f.write_str(&join(parts.iter().map(grouped), " or ")),
            Self::And(parts) => f.write_str(&join(parts.iter().map(grouped), " and ")),
            Self::Not(inner) => write!(f, "not {}", grouped(inner)),
            Self::Quorum(needed, parts) => write!(f, "{needed} of ({})", join(parts, ", ")),
            Self::AnyMatch(search, test) => write!(f, "any match {search} ({test})"),
            Self::AnyItem(kind, test) => write!(f, "any {kind} ({test})"),
            Self::AnyElement(field, test) => write!(f, "any {field} ({test})"),
            Self::Finds(finds) => finds.fmt(f),
            Self::HasLabel(label, None) => write!(f, "session has {label}"),
            Self::HasLabel(label, Some(field)) => write!(f, "session has {label} per {field}"),
            Self::Judge(Some(policy)) => write!(f, "judge {}", quoted(policy)),
            Self::Judge(None) => f.write_str("judge exists"),
            Self::Exists(field) => write!(f, "{field} exists"),
            Self::Relation(left, relation, right) => write!(f, "{left} {relation} {right}"),
            Self::Compare(left, operator, right) => write!(f, "{left} {operator} {right}"),
            Self::Bare(operand) => operand.fmt(f),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Field(name) => f.write_str(name),
            Self::Text(text) => quoted(text).fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Boolean(value) => value.fmt(f),
            Self::CountMatches(search) => write!(f, "count({search})"),
            Self::CountFinds(finds) => write!(f, "count({finds})"),
            Self::Sum(field) => write!(f, "sum({field})"),
            Self::Score(scorer, field) => write!(f, "score({scorer}{})", within(field.as_ref())),
        }
    }
}

impl Display for Search {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}{}", self.needle, within(self.field.as_ref()))
    }
}

impl Display for Finds {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let selectors = join(std::iter::once(&self.selector).chain(&self.without), " without ");
        write!(f, "finds {selectors}{}", within(self.field.as_ref()))
    }
}

impl Display for Needle {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Regex(regex) => regex.fmt(f),
            Self::Strings(items) if items.len() == 1 => quoted(&items[0]).fmt(f),
            Self::Strings(items) => f.write_str(&strings(items)),
            Self::Named(name) => f.write_str(name),
        }
    }
}

impl Display for Regex {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if self.phrases.is_some() {
            return write!(f, "`{}`", self.body);
        }
        write!(f, "/{}/{}", self.body.value.replace("\r\n", "\n"), self.flags)
    }
}

impl Display for Selector {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Ids(glob) => f.write_str(glob),
            Self::Tag(tag) => write!(f, "tag {}", quoted(tag)),
        }
    }
}

impl Display for Cleaning {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Invisible => f.write_str("invisible"),
            Self::Entities => f.write_str("entities"),
            Self::Lookalikes => f.write_str("lookalikes"),
            Self::MarksAbove(kept) => write!(f, "marks above {kept}"),
            Self::Remove { needle, stat } => write!(f, "{needle} as {stat}"),
        }
    }
}

impl Display for Limit {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let clauses = [
            Some(self.sum.as_ref().map_or_else(|| "count".to_owned(), |field| format!("sum {field}"))),
            (!self.per.is_empty()).then(|| format!("per {}", join(&self.per, ", "))),
            self.window.map(|window| format!("over {}", duration(window))),
            self.warn.as_ref().map(|amount| format!("warn above {amount}")),
            self.ask.as_ref().map(|amount| format!("ask above {amount}")),
            self.block.as_ref().map(|amount| format!("block above {amount}")),
        ];
        f.write_str(&join(clauses.into_iter().flatten(), " "))
    }
}

impl Display for Amount {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Money(amount) => dollars(*amount).fmt(f),
            Self::Whole(amount) => amount.fmt(f),
        }
    }
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Use(selectors) => write!(f, "use {}", join(selectors, ", ")),
            Self::Off(selectors) => write!(f, "off {}", join(selectors, ", ")),
            Self::Set(selector, Some(effect)) => write!(f, "set {selector} {effect}"),
            Self::Set(selector, None) => write!(f, "set {selector} shadow"),
            Self::Inbound(mode, origins) if origins.is_empty() => write!(f, "inbound {mode}"),
            Self::Inbound(mode, origins) => write!(f, "inbound {mode} for {}", join(origins, ", ")),
            Self::Tokens(most) => write!(f, "tokens {most}"),
            Self::List(list) => write!(f, "list {} += {}", list.name, strings(&list.items)),
        }
    }
}

impl Stage {
    pub(crate) fn use_clause(&self) -> Option<String> {
        (!self.uses.is_empty()).then(|| format!("use {}", join(&self.uses, ", ")))
    }

    pub(crate) fn clauses(&self) -> Vec<String> {
        let clauses = [
            self.is_on.map(|is_on| if is_on { "on" } else { "off" }.to_owned()),
            self.profile.as_ref().map(|name| format!("profile {name}")),
            self.use_clause(),
            self.is_report_only.then(|| "report_only".to_owned()),
            self.on_error.map(|way| format!("on_error {way}")),
            self.timeout.map(|timeout| format!("timeout {}", duration(timeout))),
        ];
        clauses.into_iter().flatten().collect()
    }
}

impl Display for Binding {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{} {}", self.meaning, join(&self.positions, ", "))?;
        for (keyword, flags) in [("with", &self.with), ("without", &self.without)] {
            if !flags.is_empty() {
                write!(f, " {keyword} {}", strings(flags))?;
            }
        }
        self.pattern.iter().try_for_each(|pattern| write!(f, " matching {pattern}"))
    }
}

impl Display for Position {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Option(name) => quoted(name).fmt(f),
            Self::Operand(number) => number.fmt(f),
            Self::From(number) => write!(f, "from {number}"),
            Self::Named(name) => f.write_str(name),
        }
    }
}

fn grouped(condition: &Spanned<Test>) -> String {
    match condition.value {
        Test::Or(_) | Test::And(_) => format!("({condition})"),
        _ => condition.to_string(),
    }
}

fn within(field: Option<&Name>) -> String {
    field.map(|field| format!(" in {field}")).unwrap_or_default()
}

fn quoted(text: &str) -> Value {
    Value::from(text)
}

fn strings(items: &[String]) -> String {
    format!("[{}]", join(items.iter().map(|item| quoted(item)), ", "))
}

fn join(parts: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    parts.into_iter().map(|part| part.to_string()).collect::<Vec<_>>().join(separator)
}
