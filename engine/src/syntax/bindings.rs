//! Builds `tool` and `program` declarations.

use super::ast::{Binding, Bindings, Position, Spanned};
use super::declarations::{keep, missing};
use super::{Node, Parsed, Rule, values};
use crate::Diagnostic;

pub(super) fn bindings(node: &Node, errors: &mut Vec<Diagnostic>) -> Parsed<Bindings> {
    let subject = node.nth(0)?;
    if node.find(Rule::binding).is_none() {
        errors.push(missing(&subject, "this says nothing about any argument", "read args.path"));
    }
    Ok(Bindings {
        subject: values::word(&subject, "a declaration")?,
        names: node.all(Rule::string).map(|name| values::string(&name)).collect::<Parsed<_>>()?,
        bindings: keep(node.all(Rule::binding).map(|node| binding(&node)), errors),
    })
}

fn binding(node: &Node) -> Parsed<Binding> {
    let flags = |rule| node.find(rule).map_or(Ok(Vec::new()), |clause| values::strings(&clause.nth(1)?));
    let meaning = node.nth(0)?;
    Ok(Binding {
        meaning: meaning.spanned(values::word(&meaning, "a meaning")?),
        positions: node.all(Rule::position).map(|node| position(&node)).collect::<Parsed<_>>()?,
        with: flags(Rule::with_flags)?,
        without: flags(Rule::without_flags)?,
        pattern: node.find(Rule::matching).map(|clause| values::needle(&clause.nth(1)?)).transpose()?,
    })
}

fn position(node: &Node) -> Parsed<Spanned<Position>> {
    let first = node.nth(0)?;
    Ok(node.spanned(match first.rule() {
        Rule::string => Position::Option(values::string(&first)?),
        Rule::number => Position::Operand(values::whole_number(&first)?),
        Rule::kw_from => Position::From(values::whole_number(&node.nth(1)?)?),
        _ => Position::Named(first.source().to_owned()),
    }))
}
