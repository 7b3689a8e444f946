//! Builds the `hooks` block.

use super::ast::{Hooks, Stage};
use super::declarations::{keep, single};
use super::{Node, Parsed, Rule, memory, values};
use crate::Diagnostic;

pub(super) fn hooks(node: &Node, errors: &mut Vec<Diagnostic>) -> Parsed<Hooks> {
    let mut own = Vec::new();
    for block in node.all(Rule::hook_block) {
        let (name, stage) = (block.child(Rule::word)?, stage(&block, errors));
        own.extend(keep([values::word(&name, "a hook").map(|hook| (name.spanned(hook), stage))], errors));
    }
    Ok(Hooks { keyword: node.nth(0)?.span(), block: stage(node, errors), own })
}

fn stage(node: &Node, errors: &mut Vec<Diagnostic>) -> Stage {
    let selectors = node.all(Rule::enable).flat_map(|clause| Vec::from_iter(clause.all(Rule::selector)));
    let switch = single(node, &[Rule::kw_on, Rule::kw_off], "`on` or `off`", errors);
    Stage {
        is_on: switch.map(|switch| switch.rule() == Rule::kw_on),
        profile: argument(node, Rule::hook_profile, "`profile`", errors, |name| Ok(values::name(name))),
        uses: keep(selectors.map(|selector| values::selector(&selector)), errors),
        is_report_only: node.find(Rule::kw_report_only).is_some(),
        on_error: argument(node, Rule::on_error, "`on_error`", errors, |word| {
            values::word(word, "a way to fail")
        }),
        timeout: argument(node, Rule::timeout, "`timeout`", errors, memory::length),
    }
}

/// What follows the keyword of a clause that may appear only once.
fn argument<T>(
    node: &Node,
    clause: Rule,
    what: &str,
    errors: &mut Vec<Diagnostic>,
    read: impl Fn(&Node) -> Parsed<T>,
) -> Option<T> {
    let value = single(node, &[clause], what, errors).map(|clause| read(&clause.nth(1)?));
    keep(value, errors).pop()
}
