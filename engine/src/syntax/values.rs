//! Builds the leaves of the tree: strings, numbers, dates, regexes and JSON.

use std::str::FromStr;

use jiff::civil::Date;
use pest::Parser;
use serde_json::{Map, Value};
use strum::VariantNames;

use super::ast::{Name, Needle, Regex, Selector, Spanned};
use super::{Grammar, Node, Parsed, Rule};
use crate::diagnostic::suggest_one_of;
use crate::{Code, Diagnostic};

pub(super) fn name(node: &Node) -> Name {
    node.spanned(node.source().to_owned())
}

/// One word of a closed set, such as a severity.
pub(super) fn word<T: FromStr + VariantNames>(node: &Node, what: &str) -> Parsed<T> {
    let word = node.source();
    word.parse().map_err(|_| {
        node.error(Code::InvalidValue, format!("`{word}` is not {what}"), suggest_one_of(word, T::VARIANTS))
    })
}

pub(super) fn words<T: FromStr + VariantNames>(node: &Node, what: &str) -> Parsed<Vec<T>> {
    node.children().map(|child| word(&child, what)).collect()
}

pub(super) fn string(node: &Node) -> Parsed<String> {
    serde_json::from_str(&node.source().replace('\t', "\\t")).map_err(|_| {
        let help = r#"strings use JSON escapes: \" \\ \n \r \t \uXXXX, and a surrogate pair above \uFFFF"#;
        node.error(Code::InvalidValue, "this string has an invalid escape or a control character", help)
    })
}

/// Strings joined by `+`.
pub(super) fn text(node: &Node) -> Parsed<String> {
    node.children().map(|part| string(&part)).collect()
}

pub(super) fn strings(node: &Node) -> Parsed<Vec<String>> {
    node.children().map(|item| text(&item)).collect()
}

pub(super) fn number(node: &Node) -> Parsed<f64> {
    let digits = node.source().replace('_', "").replace('%', "e-2");
    let finite = digits.parse().ok().filter(|number: &f64| number.is_finite());
    finite.ok_or_else(|| node.error(Code::InvalidValue, "this number is too large", "write a smaller one"))
}

pub(super) fn whole_number(node: &Node) -> Parsed<usize> {
    let number = node.source().replace('_', "").parse().ok().filter(|&number| number > 0);
    number
        .ok_or_else(|| node.error(Code::InvalidValue, "this is not a count", "write a whole number above 0"))
}

/// A date with the year first. Any other order is read differently in different countries.
pub(super) fn date(node: &Node) -> Parsed<Date> {
    let written = node.source().trim_matches('"').replace(['/', '.'], "-");
    let year_first = written.find('-') == Some(4);
    let message =
        if year_first { "this is not a calendar date" } else { "this date does not start with its year" };
    let date = Date::strptime("%Y-%m-%d", &written).ok().filter(|_| year_first);
    date.ok_or_else(|| node.error(Code::InvalidValue, message, "write year, month and day: `2030-01-31`"))
}

/// Each line between the backticks, trimmed, but for blank lines and comments.
pub(super) fn lines<'t>(node: &Node<'t>) -> impl Iterator<Item = Spanned<&'t str>> {
    let (source, span, mut at) = (node.source(), node.span(), 1);
    let lines = source[1..source.len() - 1].split(['\n', '\r']).map(move |line| {
        let (start, trimmed) = (at + line.len() - line.trim_start().len(), line.trim());
        at += line.len() + 1;
        Spanned { value: trimmed, span: span.part(start..start + trimmed.len()) }
    });
    lines.filter(|line| !line.value.is_empty() && !line.value.starts_with('#'))
}

pub(super) fn regex(node: &Node) -> Parsed<Regex> {
    if node.rule() == Rule::lines {
        return super::phrases::pattern(node);
    }
    let (body, flags) = node.source()[1..].rsplit_once('/').ok_or_else(|| node.malformed())?;
    let span = node.span().part(1..1 + body.len());
    if let Some(at) = flags.find(|flag| !"ismxu".contains(flag)) {
        let flag = span.part(body.len() + 1 + at..body.len() + 2 + at);
        let help = "the flags are `i`, `s`, `m`, `x` and `u`; write `\\/` for a slash inside the regex";
        return Err(Diagnostic::new(Code::InvalidRegex, flag, "this is not a regex flag", help));
    }
    let pieces = Grammar::parse(Rule::regex_body, body).map_err(|_| node.malformed())?;
    let splices = Node::root(pieces, span)?.all(Rule::splice);
    // A lone carriage return ends a line of a rule file, but to the regex parser a comment would run on past it.
    let lines: Vec<String> = body.split("\r\n").map(|line| line.replace('\r', "\n")).collect();
    Ok(Regex {
        body: Spanned { value: lines.join("\r\n"), span },
        flags: "ismxu".chars().filter(|&flag| flags.contains(flag)).collect(),
        splices: splices
            .map(|node| node.spanned(node.source().trim_matches(['{', '}']).to_owned()))
            .collect(),
        phrases: None,
    })
}

pub(super) fn needle(node: &Node) -> Parsed<Spanned<Needle>> {
    Ok(node.spanned(match node.rule() {
        Rule::regex | Rule::lines => Needle::Regex(regex(node)?),
        Rule::strings => Needle::Strings(strings(node)?),
        Rule::text => Needle::Strings(vec![text(node)?]),
        _ => Needle::Named(node.source().to_owned()),
    }))
}

pub(super) fn selector(node: &Node) -> Parsed<Spanned<Selector>> {
    Ok(node.spanned(match (node.find(Rule::kw_tag), node.find(Rule::string)) {
        (Some(_), Some(tag)) => Selector::Tag(string(&tag)?),
        (None, Some(glob)) => Selector::Ids(string(&glob)?),
        (_, None) => Selector::Ids(node.child(Rule::id_glob)?.source().to_owned()),
    }))
}

pub(super) fn object(node: &Node) -> Parsed<Map<String, Value>> {
    let mut members = Map::new();
    for member in node.children() {
        let key = member.nth(0)?;
        if members.insert(string(&key)?, json(&member.nth(1)?)?).is_some() {
            return Err(key.error(Code::DuplicateClause, "this key is given twice", "remove one of the two"));
        }
    }
    Ok(members)
}

fn json(node: &Node) -> Parsed<Value> {
    Ok(match node.rule() {
        Rule::object => Value::Object(object(node)?),
        Rule::array => node.children().map(|item| json(&item)).collect::<Parsed<_>>()?,
        Rule::text => Value::String(text(node)?),
        _ => serde_json::from_str(node.source()).or_else(|_| number(node).map(Value::from))?,
    })
}
