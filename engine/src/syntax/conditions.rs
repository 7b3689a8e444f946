//! Builds conditions.

use super::ast::{Condition, Finds, Name, Operand, Search, Spanned, Test};
use super::{Node, Parsed, Rule, values};
use crate::units::DOLLAR;

pub(super) fn condition(node: &Node) -> Parsed<Condition> {
    let test = match node.rule() {
        Rule::group => return condition(&node.nth(0)?),
        Rule::condition | Rule::conjunction => {
            let parts = node.children().filter(|child| !matches!(child.rule(), Rule::kw_or | Rule::kw_and));
            let parts = parts.map(|part| condition(&part)).collect::<Parsed<Vec<_>>>()?;
            match <[_; 1]>::try_from(parts) {
                Ok([only]) => return Ok(only),
                Err(parts) if node.rule() == Rule::condition => Test::Or(parts),
                Err(parts) => Test::And(parts),
            }
        }
        Rule::negation => Test::Not(Box::new(condition(&node.nth(1)?)?)),
        Rule::quorum => {
            let needed = node.nth(0)?;
            let parts = node.all(Rule::condition).map(|part| condition(&part)).collect::<Parsed<_>>()?;
            Test::Quorum(needed.spanned(values::whole_number(&needed)?), parts)
        }
        Rule::any_match => Test::AnyMatch(search(node, 2)?, Box::new(condition(&node.child(Rule::group)?)?)),
        Rule::any_item => {
            let kind = node.nth(1)?;
            let test = Box::new(condition(&node.child(Rule::group)?)?);
            if kind.source().contains('.') {
                Test::AnyElement(values::name(&kind), test)
            } else {
                Test::AnyItem(kind.spanned(values::word(&kind, "a part of a tool call")?), test)
            }
        }
        Rule::finds => Test::Finds(finds(node)?),
        Rule::has_label => Test::HasLabel(
            values::name(&node.child(Rule::name)?),
            node.find(Rule::path).as_ref().map(values::name),
        ),
        Rule::judge => Test::Judge(node.find(Rule::text).map(|text| values::text(&text)).transpose()?),
        _ => comparison(node)?,
    };
    Ok(node.spanned(test))
}

fn comparison(node: &Node) -> Parsed<Test> {
    let left = operand(&node.nth(0)?)?;
    let rest: Vec<_> = node.children().skip(1).collect();
    Ok(match rest.as_slice() {
        [] => Test::Bare(left),
        [_exists] => Test::Exists(left),
        [operator, right] if operator.rule() == Rule::operator => {
            Test::Compare(left, operator.source().parse().map_err(|_| node.malformed())?, operand(right)?)
        }
        [not @ .., relation, right] => {
            let relation = relation.source().parse().map_err(|_| node.malformed())?;
            let test = Test::Relation(left, relation, values::needle(right)?);
            if not.is_empty() { test } else { Test::Not(Box::new(node.spanned(test))) }
        }
    })
}

fn operand(node: &Node) -> Parsed<Spanned<Operand>> {
    Ok(node.spanned(match node.rule() {
        Rule::count => match node.find(Rule::finds) {
            Some(inner) => Operand::CountFinds(finds(&inner)?),
            None => Operand::CountMatches(search(node, 1)?),
        },
        Rule::total => Operand::Sum(values::name(&node.child(Rule::path)?)),
        Rule::score => Operand::Score(values::name(&node.child(Rule::path)?), within(node)?),
        Rule::number => Operand::Number(values::number(node)?),
        Rule::money => Operand::Number(super::memory::money(node)? as f64 / DOLLAR as f64),
        Rule::text => Operand::Text(values::text(node)?),
        Rule::kw_true => Operand::Boolean(true),
        Rule::kw_false => Operand::Boolean(false),
        _ => Operand::Field(node.source().to_owned()),
    }))
}

fn search(node: &Node, needle_at: usize) -> Parsed<Search> {
    Ok(Search { needle: values::needle(&node.nth(needle_at)?)?, field: within(node)? })
}

fn finds(node: &Node) -> Parsed<Finds> {
    let without =
        node.all(Rule::selector).skip(1).map(|node| values::selector(&node)).collect::<Parsed<_>>()?;
    Ok(Finds { selector: values::selector(&node.child(Rule::selector)?)?, without, field: within(node)? })
}

fn within(node: &Node) -> Parsed<Option<Name>> {
    node.find(Rule::within).map(|within| Ok(values::name(&within.child(Rule::path)?))).transpose()
}
