//! An allowlist as a test of one match. Where that cannot be exact, the test excuses less, never more.

use anyhow::{Result, bail, ensure};

use super::table::Table;
use crate::commands::authoring::import::go_regex::GoRegex;
use crate::commands::authoring::import::pack::{Pack, strings};

#[derive(Default)]
pub(super) struct Allowlist {
    /// Any of these excuses a secret.
    pub of_secret: Vec<String>,
    /// The same for a rule's whole match.
    pub of_match: Option<String>,
    /// The ids of the rules that it is for; none means all.
    pub rules: Vec<String>,
}

/// Takes the allowlists out of a rule or the config, and declares their lists and patterns.
pub(super) fn import(owner: &mut Table, subject: &str, name: &str, pack: &mut Pack) -> Vec<Allowlist> {
    let tables = [owner.items("allowlist"), owner.items("allowlists")].concat();
    let import = |(index, table)| {
        let subject = format!("{subject}allowlist {}", index + 1);
        Table::new(table)
            .and_then(|table| one(table, &subject, name, pack))
            .map_err(|error| pack.note(&subject, format!("left out: {error}")))
            .ok()
    };
    tables.into_iter().enumerate().filter_map(import).collect()
}

fn one(mut table: Table, subject: &str, name: &str, pack: &mut Pack) -> Result<Allowlist> {
    table.take("description");
    let needs_all = match table.text("condition")?.to_uppercase().as_str() {
        "AND" | "&&" => true,
        "OR" | "||" | "" => false,
        other => bail!("`{other}` is not a `condition`"),
    };
    let target = table.text("regexTarget")?;
    ensure!(["", "secret", "match", "line"].contains(&&*target), "`{target}` is not a `regexTarget`");
    let (regexes, mut stopwords) = (table.texts("regexes")?, table.texts("stopwords")?);
    let mut allowlist = Allowlist { rules: table.texts("targetRules")?, ..<_>::default() };
    let places = ["paths", "commits"].into_iter().filter(|key| !table.items(key).is_empty());
    let places = places.collect::<Vec<_>>().join("` or `");
    if let Some(key) = table.unread().next() {
        bail!("the unknown key `{key}` might narrow it");
    }
    if !places.is_empty() {
        ensure!(!needs_all, "it holds only for certain `{places}`, and outbound text has none");
        pack.note(subject, format!("outbound text has no `{places}` to excuse"));
    }
    let needs_both = needs_all && !regexes.is_empty() && !stopwords.is_empty();
    ensure!(!(needs_both && target == "match"), "a rule cannot test both a whole match and its secret");

    let pattern = declare_pattern(&regexes, target == "line", subject, name, pack);
    ensure!(!needs_both || pattern.is_some(), "none of its regexes is left");
    match (pattern, target.as_str()) {
        (None, _) => {}
        (Some(pattern), "match") => {
            // Gitleaks trims line feeds off a match first, so one at either end must not help to excuse it.
            let whole = format!(r"value matches {pattern} and not value matches /\n$/");
            let inside = format!(r"value matches /{{{{{pattern}}}}}\n*[^\n]/");
            allowlist.of_match = Some(format!(r"(not value matches /^\n/ and ({whole} or {inside}))"))
        }
        (Some(pattern), "line") => {
            pack.note(subject, "in place of the line, it sees the secret and 64 characters each side, apart");
            let tests = ["before", "value", "after"].map(|field| format!("{field} matches {pattern}"));
            allowlist.of_secret.push(format!("({})", tests.join(" or ")));
        }
        (Some(pattern), _) => allowlist.of_secret.push(format!("value matches {pattern}")),
    }
    stopwords.retain(|word| !word.is_empty());
    ensure!(!needs_both || !stopwords.is_empty(), "its stopwords are empty");
    if !stopwords.is_empty() {
        let list = pack.name(&format!("{name} stopwords"));
        pack.declare(&format!("list {list} = {}\n", strings(&stopwords)));
        allowlist.of_secret.push(format!("value contains {list}"));
    }
    if needs_both {
        allowlist.of_secret = vec![format!("({})", allowlist.of_secret.join(" and "))];
    }
    Ok(allowlist)
}

/// Declares a pattern for those of `regexes` that carry over, if any does, and returns its name.
fn declare_pattern(
    regexes: &[String],
    is_cut: bool,
    subject: &str,
    name: &str,
    pack: &mut Pack,
) -> Option<String> {
    let mut bodies = Vec::new();
    for (index, source) in regexes.iter().enumerate() {
        let body = GoRegex::parse(source).and_then(|regex| {
            ensure!(!(is_cut && regex.looks_around), "its anchors need the whole line");
            let body = regex.plain();
            pack.try_out("", &format!("text matches /{body}/")).map(|()| body)
        });
        match body {
            Ok(body) => bodies.push(body),
            Err(error) => pack.note(subject, format!("regex {} is left out: {error}", index + 1)),
        }
    }
    let all = (!bodies.is_empty()).then(|| pack.name(&format!("{name} allowed")))?;
    if bodies.len() > 1 {
        for (index, body) in bodies.iter_mut().enumerate() {
            let part = pack.name(&format!("{all} regex {}", index + 1));
            pack.declare(&format!("pattern {part} = /{body}/\n"));
            *body = format!("{{{{{part}}}}}");
        }
    }
    pack.declare(&format!("pattern {all} = /{}/\n", bodies.join("|")));
    Some(all)
}
