//! Builds `limit` and `price` declarations, and a rule's `mark`.

use super::ast::{self, Amount, Memory, Operand, Test, Trigger};
use super::conditions::condition;
use super::declarations::{keep, missing, optional_text, single};
use super::{Node, Parsed, Rule, values};
use crate::units::{self, DOLLAR};
use crate::units::{LARGEST_AMOUNT, duration};
use crate::{Code, Diagnostic, Effect, Severity};

const LONGEST_DURATION: u64 = 366 * 86_400_000;

/// A limit is a rule, so that profiles, selectors and exceptions treat the two alike.
pub(super) fn limit(node: &Node, errors: &mut Vec<Diagnostic>) -> Parsed<ast::Rule> {
    let name = node.nth(1)?;
    let mut kinds = values::words(&node.child(Rule::words)?, "a kind of event")?;
    kinds.sort();
    kinds.dedup();
    let measure = single(node, &[Rule::kw_count, Rule::sum], "`count` or `sum`", errors)
        .ok_or_else(|| missing(&name, "this limit does not say what it counts", "count"))?;
    let mut threshold =
        |rule, what| single(node, &[rule], what, errors).map(|clause| amount(&clause.nth(2)?)).transpose();
    let (warn, block) =
        (threshold(Rule::warn_above, "`warn above`")?, threshold(Rule::block_above, "`block above`")?);
    let ask = threshold(Rule::ask_above, "`ask above`")?;
    if warn.is_none() && ask.is_none() && block.is_none() {
        return Err(missing(&name, "this limit has no threshold", "block above 100"));
    }
    let limit = ast::Limit {
        sum: measure.find(Rule::path).as_ref().map(values::name),
        per: single(node, &[Rule::per], "`per`", errors)
            .iter()
            .flat_map(|per| per.all(Rule::path))
            .map(|field| values::name(&field))
            .collect(),
        window: single(node, &[Rule::over], "`over`", errors)
            .map(|clause| length(&clause.nth(1)?))
            .transpose()?,
        warn,
        ask,
        block,
    };
    let when = single(node, &[Rule::when], "condition", errors)
        .map(|clause| condition(&clause.nth(1)?))
        .transpose()?;
    let always = || name.spanned(Test::Bare(name.spanned(Operand::Boolean(true))));
    let tags = single(node, &[Rule::tags], "`tags`", errors).map(|tags| values::strings(&tags.nth(1)?));
    let (effect, severity) = if limit.block.is_some() {
        (Effect::Block, Severity::High)
    } else if limit.ask.is_some() {
        (Effect::Ask, Severity::Medium)
    } else {
        (Effect::Warn, Severity::Medium)
    };
    Ok(ast::Rule {
        name: values::name(&name),
        kinds,
        trigger: Trigger::When(Box::new(when.unwrap_or_else(always))),
        effect,
        severity,
        message: limit.to_string(),
        fix: optional_text(node, Rule::fix, "`fix`", errors),
        tags: keep(tags, errors).pop().unwrap_or_default(),
        owner: optional_text(node, Rule::owner, "`owner`", errors),
        shadow: node.find(Rule::kw_shadow).is_some(),
        examples: Vec::new(),
        memory: Some(Memory::Limit(Box::new(limit))),
    })
}

/// The mark, and the message of its rule.
pub(super) fn mark(node: &Node) -> Parsed<(Memory, String)> {
    let (label, per) =
        (values::name(&node.child(Rule::name)?), node.find(Rule::path).as_ref().map(values::name));
    let lifetime = length(&node.child(Rule::duration)?)?;
    let each = per.as_ref().map(|field| format!(" per {field}")).unwrap_or_default();
    let message = format!("mark {label}{each} for {}", duration(lifetime));
    Ok((Memory::Mark { label, per, lifetime }, message))
}

pub(super) fn price(node: &Node) -> Parsed<ast::Price> {
    let rates = node.all(Rule::money).map(|rate| money(&rate)).collect::<Parsed<Vec<_>>>()?;
    let (glob, &[input, output, ref cached @ ..]) = (node.child(Rule::string)?, rates.as_slice()) else {
        return Err(node.malformed());
    };
    Ok(ast::Price {
        glob: glob.spanned(values::string(&glob)?),
        rates: [input, output, *cached.first().unwrap_or(&input)],
    })
}

pub(super) fn money(node: &Node) -> Parsed<u64> {
    let help = "write at most $1_000_000, with at most 9 decimals";
    let amount = units::parse_dollars(node.source()).filter(|&amount| amount <= 1_000_000 * DOLLAR);
    amount.ok_or_else(|| node.error(Code::InvalidValue, "this amount is too large or too fine", help))
}

fn amount(node: &Node) -> Parsed<ast::Spanned<Amount>> {
    if node.rule() == Rule::money {
        return money(node).map(|amount| node.spanned(Amount::Money(amount)));
    }
    let number = node.source().replace('_', "").parse().ok().filter(|&number| number < LARGEST_AMOUNT);
    let help = "write a whole number, or money as `$2.50`";
    number
        .map(|number| node.spanned(Amount::Whole(number)))
        .ok_or_else(|| node.error(Code::InvalidValue, "this is not a threshold", help))
}

pub(super) fn length(node: &Node) -> Parsed<u64> {
    let length =
        units::parse_duration(node.source()).filter(|length| (1..=LONGEST_DURATION).contains(length));
    let help = "write a whole number and `ms`, `s`, `m`, `h` or `d`, up to `366d`";
    length.ok_or_else(|| node.error(Code::InvalidValue, "this is not a duration", help))
}
