//! A gitleaks config as redactions of outbound text.

mod allowlist;
mod table;

use anyhow::{Context, Result, anyhow, ensure};
use ravelin_engine::Lines;
use toml::Value;

use self::allowlist::Allowlist;
use self::table::Table;
use super::go_regex::GoRegex;
use super::pack::{Pack, string, strings};

pub(super) fn import(text: &str, pack: &mut Pack) -> Result<()> {
    // The error's own text would quote the line, which may hold a secret.
    let config: toml::Table = toml::from_str(text).map_err(|error| {
        let line = Lines::new(text).number(error.span().unwrap_or_default().start);
        anyhow!("line {line} is not TOML: {}", error.message())
    })?;
    let mut config = Table::new(config.into())?;
    for about in ["title", "description", "minVersion"] {
        config.take(about);
    }
    if config.take("extend").is_some() {
        pack.note("[extend]", "not followed; import that config too, with another --pack");
    }
    let shared = allowlist::import(&mut config, "", "", pack);
    for (index, table) in config.items("rules").into_iter().enumerate() {
        let mut subject = format!("rule {}", index + 1);
        let imported = Table::new(table).and_then(|mut table| {
            let id = table.text("id")?;
            ensure!(!id.trim().is_empty(), "it has no `id`");
            subject = format!("rule {id}");
            rule(table, &id, &subject, &shared, pack)
        });
        match imported {
            Ok(()) => pack.rules += 1,
            Err(error) => {
                pack.left_out += 1;
                pack.note(&subject, format!("left out: {error:#}"));
            }
        }
    }
    config.unread().for_each(|key| pack.note(&format!("`{key}`"), "this key is not carried over"));
    Ok(())
}

fn rule(mut table: Table, id: &str, subject: &str, shared: &[Allowlist], pack: &mut Pack) -> Result<()> {
    let (source, path, description) = (table.text("regex")?, table.text("path")?, table.text("description")?);
    ensure!(!source.is_empty(), "it has no `regex`");
    ensure!(table.take("skipReport") != Some(Value::Boolean(true)), "`skipReport` hides its findings");
    let (entropy, group) = (table.number("entropy")?, table.number("secretGroup")?);
    let keywords: Vec<_> = table.texts("keywords")?.iter().map(|word| word.to_lowercase()).collect();
    let regex = GoRegex::parse(&source).context("its regex")?;
    ensure!(group.fract() == 0.0 && group as usize <= regex.groups, "its regex has no group {group}");
    let secrets = if group > 0.0 { Some(vec![group as usize]) } else { regex.first_filled_groups() };
    let name = pack.name(id);
    let (patterns, search) = with_secrets(&regex, secrets.as_deref().unwrap_or_default(), &name, pack);
    pack.try_out(&patterns, &format!("text matches {search}")).context("its regex")?;
    pack.declare(&patterns);

    let own = allowlist::import(&mut table, &format!("{subject}, "), &name, pack);
    let applies = |list: &&Allowlist| list.rules.is_empty() || list.rules.iter().any(|rule| rule == id);
    let allowlists: Vec<_> = shared.iter().chain(&own).filter(applies).collect();
    let mut tests = Vec::from_iter((entropy > 0.0).then(|| format!("entropy > {entropy}")));
    tests.extend(allowlists.iter().flat_map(|list| &list.of_secret).map(|test| format!("not {test}")));
    if secrets.is_none() {
        tests.clear();
        let note = "its secret may be in several groups, so the whole match is redacted, with no test of \
            the secret; set `secretGroup`";
        pack.note(subject, note);
    }
    let of_match = allowlists.iter().flat_map(|list| &list.of_match).map(|test| format!("not {test}"));
    let of_match: Vec<_> = of_match.collect();
    // `not not` tests for something without redacting it.
    let mut context = Vec::new();
    if !regex.implies(&keywords) && !keywords.is_empty() && !keywords.contains(&String::new()) {
        context.push(format!("not not text contains {}", strings(&keywords)));
    }
    if secrets.is_none_or(|secrets| secrets.is_empty()) {
        tests.extend(of_match);
    } else if !of_match.is_empty() {
        pack.note(subject, "an allowlist of whole matches excuses a text only if it covers all of them");
        context.push(format!("not not {}", any_match(&format!("/{}/", regex.plain()), &of_match)));
    }
    if !path.is_empty() {
        pack.note(subject, "outbound text has no `path`, so the rule applies to all of it");
    }
    table.unread().for_each(|key| pack.note(subject, format!("`{key}` is not carried over")));

    let when = [vec![any_match(&search, &tests)], context].concat().join(" and ");
    let message = string(if description.trim().is_empty() { id } else { description.trim() });
    pack.declare(&format!(
        "rule {name} on outbound {{\nwhen {when}\nredact high {message}\ntags [\"secret\"]\n}}\n"
    ));
    Ok(())
}

/// The patterns to declare, and the regex that narrows a match to any of the groups `secrets`.
fn with_secrets(regex: &GoRegex, secrets: &[usize], name: &str, pack: &mut Pack) -> (String, String) {
    let mut patterns = String::new();
    let body = regex.write(&mut |number, body| match secrets {
        _ if secrets.binary_search(&number).is_err() => format!("(?:{body})"),
        [_] => format!("(?<secret>{body})"),
        // One regex can name a group only once, but each pattern that it splices in can too.
        _ => {
            let part = pack.name(&format!("{name} group {number}"));
            patterns += &format!("pattern {part} = /(?<secret>{body})/\n");
            format!("{{{{{part}}}}}")
        }
    });
    (patterns, format!("/{body}/"))
}

fn any_match(search: &str, tests: &[String]) -> String {
    match tests {
        [] => format!("text matches {search}"),
        _ => format!("any match {search} ({})", tests.join(" and ")),
    }
}
