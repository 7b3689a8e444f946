//! Builds declarations, and checks that each has the clauses it needs.

use super::ast::{self, Cleaning, Item, Statement, Trigger};
use super::conditions::condition;
use super::{Node, Parsed, Rule, memory, values};
use crate::{Code, Diagnostic, Effect, Severity};

pub(super) fn header(node: Node) -> Parsed<ast::Header> {
    let (version, language) = (node.child(Rule::string)?, node.child(Rule::number)?);
    Ok(ast::Header {
        pack: values::name(&node.child(Rule::name)?),
        version: version.spanned(values::string(&version)?),
        language: language.spanned(values::number(&language)?),
    })
}

/// Errors that leave the rest of the declaration readable go to `errors`.
pub(super) fn declaration(node: Node, errors: &mut Vec<Diagnostic>) -> Parsed<ast::Declaration> {
    let item = match node.rule() {
        Rule::import => Item::Import(values::name(&node.nth(1)?)),
        Rule::list => Item::List(list(&node)?),
        Rule::pattern => Item::Pattern(ast::Pattern {
            name: values::name(&node.nth(1)?),
            regex: values::regex(&node.find(Rule::lines).map_or_else(|| node.child(Rule::regex), Ok)?)?,
        }),
        Rule::scorer => Item::Scorer(super::scorers::scorer(&node)?),
        Rule::rule_block => Item::Rule(Box::new(rule(&node, errors)?)),
        Rule::limit => Item::Rule(Box::new(memory::limit(&node, errors)?)),
        Rule::price => Item::Price(memory::price(&node)?),
        Rule::except => Item::Exception(Box::new(exception(&node, errors)?)),
        Rule::profile => Item::Profile(profile(&node, errors)?),
        Rule::hooks => Item::Hooks(Box::new(super::hooks::hooks(&node, errors)?)),
        Rule::bindings => Item::Bindings(super::bindings::bindings(&node, errors)?),
        _ => Item::Scenario(scenario(&node, errors)?),
    };
    Ok(ast::Declaration { item, span: node.span() })
}

fn list(node: &Node) -> Parsed<ast::List> {
    Ok(ast::List {
        name: values::name(&node.nth(1)?),
        extends: node.find(Rule::append).is_some(),
        items: values::strings(&node.child(Rule::strings)?)?,
    })
}

fn rule(node: &Node, errors: &mut Vec<Diagnostic>) -> Parsed<ast::Rule> {
    let name = node.nth(1)?;
    let kinds = values::words(&node.child(Rule::words)?, "a kind of event");
    let trigger = single(node, &[Rule::when, Rule::clean], "condition", errors)
        .ok_or_else(|| missing(&name, "this rule has no condition", "when text matches /.../"))
        .and_then(|clause| trigger(&clause));
    let outcome = single(node, &[Rule::outcome, Rule::mark], "action", errors)
        .ok_or_else(|| missing(&name, "this rule has no action", "warn medium \"What happened\""))
        .and_then(|clause| {
            if clause.rule() == Rule::mark {
                return memory::mark(&clause)
                    .map(|(mark, message)| (Effect::Note, Severity::Info, message, Some(mark)));
            }
            let effect = values::word(&clause.nth(0)?, "an action")?;
            Ok((effect, values::word(&clause.nth(1)?, "a severity")?, values::text(&clause.nth(2)?)?, None))
        });
    let fix = optional_text(node, Rule::fix, "`fix`", errors);
    let owner = optional_text(node, Rule::owner, "`owner`", errors);
    let tags = single(node, &[Rule::tags], "`tags`", errors).map(|tags| values::strings(&tags.nth(1)?));
    let tags = keep(tags, errors).pop().unwrap_or_default();
    let examples = keep(node.all(Rule::example).map(|node| example(&node)), errors);

    // The first error is returned; the others must not be lost.
    let failures = [kinds.as_ref().err(), trigger.as_ref().err(), outcome.as_ref().err()];
    errors.extend(failures.into_iter().flatten().skip(1).cloned());
    let (mut kinds, trigger, (effect, severity, message, memory)) = (kinds?, trigger?, outcome?);
    kinds.sort();
    kinds.dedup();
    let (name, shadow) = (values::name(&name), node.find(Rule::kw_shadow).is_some());
    Ok(ast::Rule {
        name,
        kinds,
        trigger,
        effect,
        severity,
        message,
        fix,
        tags,
        owner,
        shadow,
        examples,
        memory,
    })
}

fn trigger(clause: &Node) -> Parsed<Trigger> {
    let first = clause.nth(1)?;
    let cleaning = match first.rule() {
        Rule::condition => return Ok(Trigger::When(Box::new(condition(&first)?))),
        Rule::kw_invisible => Cleaning::Invisible,
        Rule::kw_entities => Cleaning::Entities,
        Rule::kw_lookalikes => Cleaning::Lookalikes,
        Rule::kw_marks => Cleaning::MarksAbove(values::whole_number(&clause.child(Rule::number)?)?),
        _ => Cleaning::Remove {
            needle: values::needle(&first)?,
            stat: values::name(&clause.child(Rule::name)?),
        },
    };
    Ok(Trigger::Clean(Box::new(clause.spanned(cleaning))))
}

fn example(node: &Node) -> Parsed<ast::Spanned<ast::Example>> {
    Ok(node.spanned(ast::Example {
        hit: node.find(Rule::kw_hit).is_some(),
        text: node.find(Rule::text).map(|text| values::text(&text)).transpose()?,
        fields: node
            .find(Rule::object)
            .map(|object| values::object(&object))
            .transpose()?
            .unwrap_or_default(),
    }))
}

fn exception(node: &Node, errors: &mut Vec<Diagnostic>) -> Parsed<ast::Exception> {
    let selector = node.child(Rule::selector)?;
    let until = single(node, &[Rule::until], "`until`", errors).map(|clause| {
        let date = clause.nth(1)?;
        Ok(date.spanned(values::date(&date)?))
    });
    if node.find(Rule::reason).is_none() {
        errors.push(missing(&selector, "this exception gives no reason", "reason \"Why this is safe\""));
    }
    let when = single(node, &[Rule::when], "condition", errors)
        .ok_or_else(|| missing(&selector, "this exception has no condition", "when agent == \"NAME\""));
    Ok(ast::Exception {
        until: keep(until, errors).pop(),
        reason: optional_text(node, Rule::reason, "`reason`", errors).unwrap_or_default(),
        owner: optional_text(node, Rule::owner, "`owner`", errors),
        selector: values::selector(&selector)?,
        when: condition(&when?.nth(1)?)?,
    })
}

fn profile(node: &Node, errors: &mut Vec<Diagnostic>) -> Parsed<ast::Profile> {
    let extends = node.find(Rule::extends).map(|clause| clause.nth(1)).transpose()?;
    let agent = node.find(Rule::for_agent).map(|clause| clause.child(Rule::text)).transpose()?;
    let statements =
        node.children().skip(2).filter(|node| !matches!(node.rule(), Rule::extends | Rule::for_agent));
    Ok(ast::Profile {
        name: values::name(&node.nth(1)?),
        extends: extends.as_ref().map(values::name),
        agent: agent.map(|glob| values::text(&glob).map(|text| glob.spanned(text))).transpose()?,
        statements: keep(statements.map(|node| statement(&node)), errors),
    })
}

fn statement(node: &Node) -> Parsed<Statement> {
    let selectors = || node.all(Rule::selector).map(|node| values::selector(&node)).collect::<Parsed<_>>();
    Ok(match node.rule() {
        Rule::enable => Statement::Use(selectors()?),
        Rule::disable => Statement::Off(selectors()?),
        Rule::set => {
            let effect = node.find(Rule::word).map(|word| values::word(&word, "a rule's action"));
            Statement::Set(values::selector(&node.nth(1)?)?, effect.transpose()?)
        }
        Rule::inbound => {
            let origins =
                node.find(Rule::words).map(|words| values::words(&words, "a source")).transpose()?;
            Statement::Inbound(values::word(&node.nth(1)?, "an inbound mode")?, origins.unwrap_or_default())
        }
        Rule::tokens => Statement::Tokens(values::whole_number(&node.nth(1)?)?),
        _ if node.find(Rule::assign).is_some() => {
            let help = "declare the list outside the profile, and add to it here with `+=`";
            return Err(node.child(Rule::assign)?.error(
                Code::Syntax,
                "a profile can only add to a list",
                help,
            ));
        }
        _ => Statement::List(list(node)?),
    })
}

fn scenario(node: &Node, errors: &mut Vec<Diagnostic>) -> Parsed<ast::Scenario> {
    let name = node.child(Rule::text)?;
    if node.find(Rule::step).is_none() {
        errors.push(missing(
            &name,
            "this test has no events",
            "{\"kind\": \"outbound\", \"text\": \"hi\"} => allow",
        ));
    }
    let steps = node.all(Rule::step).map(|step| {
        let event = step.nth(0)?;
        Ok((event.spanned(values::object(&event)?), values::word(&step.nth(1)?, "a verdict's action")?))
    });
    Ok(ast::Scenario { name: name.spanned(values::text(&name)?), steps: keep(steps, errors) })
}

/// The first clause of a kind that may appear only once.
pub(super) fn single<'t>(
    node: &Node<'t>,
    rules: &[Rule],
    what: &str,
    errors: &mut Vec<Diagnostic>,
) -> Option<Node<'t>> {
    let mut clauses = node.children().filter(|child| rules.contains(&child.rule()));
    let first = clauses.next()?;
    errors.extend(clauses.map(|again| {
        again
            .error(Code::DuplicateClause, format!("this is a second {what}"), "keep only one")
            .after(first.span())
    }));
    Some(first)
}

pub(super) fn optional_text(
    node: &Node,
    rule: Rule,
    what: &str,
    errors: &mut Vec<Diagnostic>,
) -> Option<String> {
    let text = single(node, &[rule], what, errors).map(|clause| values::text(&clause.nth(1)?));
    keep(text, errors).pop()
}

/// The parts that were read; the others become errors.
pub(super) fn keep<T>(parts: impl IntoIterator<Item = Parsed<T>>, errors: &mut Vec<Diagnostic>) -> Vec<T> {
    parts.into_iter().filter_map(|part| part.map_err(|error| errors.push(error)).ok()).collect()
}

pub(super) fn missing(at: &Node, message: &str, sample: &str) -> Diagnostic {
    at.error(Code::MissingClause, message, format!("add a line such as `{sample}`"))
}
