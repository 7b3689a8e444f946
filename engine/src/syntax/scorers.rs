//! Reads a scorer: a weight and a term on each line.

use std::collections::BTreeMap;

use super::ast::Scorer;
use super::{Node, Parsed, Rule, values};
use crate::{Code, Diagnostic, scoring};

pub(super) fn scorer(node: &Node) -> Parsed<Scorer> {
    let mut weights = BTreeMap::new();
    for line in values::lines(&node.child(Rule::lines)?) {
        let fault = |code, message: &str, help: &str| Diagnostic::new(code, line.span, message, help);
        let (weight, term) = line.value.split_once(char::is_whitespace).unwrap_or((line.value, ""));
        let weight = weight.parse().ok().and_then(scoring::in_hundredths).ok_or_else(|| {
            fault(
                Code::InvalidValue,
                "this line does not start with a weight",
                "write a number from -300 to 300, and then the term",
            )
        })?;
        let term = scoring::canonical(term).ok_or_else(|| {
            fault(
                Code::InvalidValue,
                "this is no term",
                "write one word or mark, two in a row, or two with `_` between them",
            )
        })?;
        if weights.insert(term, weight).is_some() {
            return Err(fault(Code::DuplicateClause, "this term is given twice", "remove one of the two"));
        }
    }
    Ok(Scorer { name: values::name(&node.child(Rule::name)?), weights })
}
