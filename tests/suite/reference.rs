//! Generates docs/rules.md from the standard packs.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ravelin_engine::Timestamp;
use ravelin_runtime::Mask;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::generated::assert_current;
use crate::support::{compile, github_token};

const INTRODUCTION: &str = "\
# The standard rules

Every rule of the [standard packs](packs.md), with the action that it is written with; a
[profile](language.md#profiles) can change that or turn it off. Each example is one that the rule fires on: read
it, and do not run it. Examples that hold a secret are left out.

This page is generated from `rules/packs` by `INSTA_UPDATE=always cargo test --test suite reference`.
";
const LONGEST_EXAMPLE: usize = 300;

#[test]
fn the_page_is_current() {
    let compilation = ravelin_engine::compile(ravelin_rules::sources(), &[], Timestamp::now());
    let document = serde_json::to_value(&compilation.document).unwrap();
    let page = page(&document);
    assert_eq!(page.matches("\n### ").count(), compilation.policy.unwrap().rules_under(None).count());
    assert_current("docs/rules.md", &page);
}

#[test]
fn rule_text_stays_text_and_secrets_stay_out() {
    let rules = format!(
        r#"
        ## - <b>Bold</b> *and* `a <code> span`, then a stray ` and
        ## # [a link](x) to https://example.com or @someone.
        rule marked on outbound {{
          when text contains "x"
          warn low "a | b & c_d"
          hit "x {token}"
          hit "`x`\n```\u202e"
        }}"#,
        token = github_token()
    );
    let page = page(&serde_json::to_value(compile(&rules).document).unwrap());
    for expected in [
        r"a \| b \& c\_d",
        r"\- \<b\>Bold\</b\> \*and\* `a <code> span`, then a stray \` and \# \[a link\](x) to `https://example.com` or `@someone`.",
        r"```` `x`\n```\u{202e} ````",
    ] {
        assert!(page.contains(expected), "{expected}\n{page}");
    }
    assert!(!page.contains("ghp_"), "{page}");
}

fn page(document: &Value) -> String {
    let mut packs: BTreeMap<&str, BTreeMap<&str, &Value>> = BTreeMap::new();
    for rule in ["rules", "limits"].iter().flat_map(|section| document[section].as_array().unwrap()) {
        packs.entry(string(&rule["pack"])).or_default().insert(string(&rule["id"]), rule);
    }
    let mut page = format!("{INTRODUCTION}\n| Pack | Rules |\n|---|---|\n");
    page.extend(packs.iter().map(|(pack, rules)| format!("| [`{pack}`](#{pack}) | {} |\n", rules.len())));
    for (pack, rules) in packs {
        page += &format!("\n## `{pack}`\n");
        page.extend(
            rules
                .into_values()
                .map(|rule| if rule["per"].is_array() { limit_entry(rule) } else { entry(rule) }),
        );
    }
    page
}

fn limit_entry(limit: &Value) -> String {
    let words = |key: &str| Vec::from_iter(limit[key].as_array().unwrap().iter().map(string)).join(", ");
    let clause = |label: &str, key: &str| limit[key].as_str().map(|value| format!("{label} {value}"));
    let clauses = [
        Some(format!("on {}", words("on"))),
        clause("when", "when").filter(|when| when != "when true"),
        clause("sum", "sum").or(Some("count".to_owned())),
        Some(format!("per {}", words("per"))).filter(|per| per != "per "),
        clause("over", "over"),
        clause("warn above", "warn"),
        clause("block above", "block"),
    ];
    let why = limit["doc"].as_str().map(|doc| format!("- Why: {}\n", prose(doc))).unwrap_or_default();
    let clauses = code(&Vec::from_iter(clauses.into_iter().flatten()).join(" "));
    format!("\n### `{}`\n\n- **limit** {clauses}\n{why}", string(&limit["id"]))
}

fn entry(rule: &Value) -> String {
    let [id, action, severity, message] =
        ["id", "action", "severity", "message"].map(|key| string(&rule[key]));
    let kinds: Vec<_> = rule["on"].as_array().unwrap().iter().map(|kind| code(string(kind))).collect();
    let shadow = if rule["shadow"] == true { ", in shadow" } else { "" };
    let details = [
        ("Why", rule["doc"].as_str().map(prose)),
        ("Fix", rule["fix"].as_str().map(prose)),
        ("Example", example(rule).as_deref().map(code)),
    ];
    let details: String =
        details.into_iter().filter_map(|(label, text)| Some(format!("- {label}: {}\n", text?))).collect();
    let outcome = format!("**{action}**, {severity}, on {}{shadow}", kinds.join(", "));
    format!("\n### `{id}`\n\n{}\n\n- {outcome}\n{details}", prose(message))
}

/// The first `hit` that holds no secret and is short, or else the shortest.
fn example(rule: &Value) -> Option<String> {
    if rule["tags"].as_array().unwrap().contains(&json!("secret")) {
        return None;
    }
    let shown = |hit: &Value| match (hit["text"].as_str(), hit.get("fields")) {
        (Some(text), Some(fields)) => format!("{} {fields}", json!(text)),
        (None, Some(fields)) => fields.to_string(),
        (text, None) => text.unwrap().to_owned(),
    };
    let hits = rule["hit"].as_array().unwrap().iter().filter(|hit| !holds_secret(hit)).map(shown);
    hits.filter(|hit| !holds_secret(&json!(hit))).min_by_key(|hit| hit.len().max(LONGEST_EXAMPLE))
}

fn holds_secret(value: &Value) -> bool {
    match value {
        Value::String(text) => !Mask::default().spans(text).is_empty(),
        Value::Array(items) => items.iter().any(holds_secret),
        Value::Object(members) => members.values().any(holds_secret),
        _ => false,
    }
}

/// One line of Markdown that shows `text` as written. Its code spans stay, and what GitHub would link becomes one.
fn prose(text: &str) -> String {
    static SPECIAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"`([^`]+)`|((?:\b\w+://|\bwww\.|[\w.+-]*@)[^\s`]*[\w/])|[\\`*_\[\]<>&|~#$]|^[-+=]")
            .unwrap()
    });
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let escaped = |found: &Captures| {
        found.get(1).or(found.get(2)).map_or(format!("\\{}", &found[0]), |span| code(span.as_str()))
    };
    visible(&SPECIAL.replace_all(&line, escaped))
}

fn code(text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let space = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{space}{}{space}{fence}", visible(text))
}

/// Spells out line breaks, and whatever else a reader could not see.
fn visible(text: &str) -> String {
    static HIDDEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}--\x20]").unwrap());
    HIDDEN.replace_all(text, |found: &Captures| found[0].escape_default().to_string()).into_owned()
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap()
}
