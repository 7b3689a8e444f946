//! Turns a failed parse into a message in the author's words.

use pest::error::{Error, ErrorVariant, InputLocation};

use super::Rule;
use crate::diagnostic::{either, nearest};
use crate::{Code, Diagnostic, Effect, Span};

const LONGEST_LIST: usize = 5;
const HEADER: &str = "a file starts with `pack NAME \"1.0.0\" language 1`";

pub(super) fn explain(error: &Error<Rule>, text: &str, base: Span) -> Diagnostic {
    let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
    let found = token(&text[at..]);
    let span = base.part(at..at + found.len());
    let rules = match &error.variant {
        ErrorVariant::ParsingError { positives, .. } if !positives.contains(&Rule::shallow) => positives,
        _ => {
            let help = "move part of it into a rule, pattern or list of its own";
            return Diagnostic::new(Code::OverLimit, span, "this is nested deeper than 64 levels", help);
        }
    };
    let mut expected: Vec<String> = Vec::new();
    for word in rules.iter().filter_map(|&rule| describe(rule)) {
        if !expected.contains(&word) {
            expected.push(word);
        }
    }
    let wants = |word: &str| expected.iter().any(|wanted| wanted == word);
    let wants_value = wants("a string") || wants("a value");
    let (message, help) = match found {
        "\"" if wants_value || wants("a condition") => {
            ("this string is not closed".to_owned(), "end it with `\"` on the same line; `+` joins strings")
        }
        "/" if wants("a regex") => (
            "this regex is empty or not closed".to_owned(),
            "end it with `/`, and close each `[`; write `\\/` and `\\[` for the characters themselves",
        ),
        _ => {
            let shown = match found {
                "" => "the end of the file".to_owned(),
                // A long word is not quoted: it could be a secret cut short of what masking recognises.
                _ if found.len() > 16 => "a long word".to_owned(),
                "\"" => "a string".to_owned(),
                _ => format!("`{found}`"),
            };
            let keywords = expected.iter().filter_map(|word| word.strip_prefix('`')?.strip_suffix('`'));
            let keywords = keywords.filter(|word| word.starts_with(char::is_alphabetic));
            let near = nearest(found, keywords).filter(|_| found.starts_with(char::is_alphabetic));
            let help = match (found, near) {
                ("=", _) if wants("a comparison") => "did you mean `==`?".to_owned(),
                ("&&", _) => "did you mean `and`?".to_owned(),
                ("||", _) => "did you mean `or`?".to_owned(),
                ("!", _) => "did you mean `not`?".to_owned(),
                ("'" | "“" | "”", _) => "strings take straight double quotes".to_owned(),
                _ if found.starts_with(char::is_alphabetic)
                    && near.is_none()
                    && rules.contains(&Rule::outcome)
                    && let Some(action) = nearest(found, Effect::WORDS.iter().copied()) =>
                {
                    format!("did you mean `{action}`?")
                }
                (_, Some(keyword)) if keyword != found => format!("did you mean `{keyword}`?"),
                _ if wants("`pack`") || wants("`language`") => HEADER.to_owned(),
                _ if wants("a name") => "a name has lower-case letters, digits and `_`".to_owned(),
                _ if wants("a string") => "put text in double quotes".to_owned(),
                _ if wants("`}`") && (found.is_empty() || text[..at].ends_with('\n')) => {
                    "is a `}` missing before this?".to_owned()
                }
                _ if expected.len() > LONGEST_LIST => format!("write {}", either(&expected)),
                _ => "docs/language.md shows each form".to_owned(),
            };
            let message = match expected.len() {
                ..=LONGEST_LIST => format!("expected {}, found {shown}", either(&expected)),
                _ => format!("{shown} does not fit here"),
            };
            return Diagnostic::new(Code::Syntax, span, message, help);
        }
    };
    Diagnostic::new(Code::Syntax, span, message, help)
}

/// The word or symbol at the start of `text`.
fn token(text: &str) -> &str {
    let word = text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').unwrap_or(text.len());
    let symbol =
        if text.starts_with("&&") || text.starts_with("||") { 2 } else { text.ceil_char_boundary(1) };
    &text[..word.max(symbol)]
}

fn describe(rule: Rule) -> Option<String> {
    if let Some(keyword) = format!("{rule:?}").strip_prefix("kw_") {
        return Some(format!("`{keyword}`"));
    }
    let word = match rule {
        Rule::condition | Rule::conjunction | Rule::comparison => "a condition",
        Rule::outcome => "an action (`note`, `warn`, `redact`, `ask`, `block`)",
        Rule::binding => "a meaning, such as `read` or `command`",
        Rule::position => "an argument",
        Rule::hook_block | Rule::hook_start => "a hook and its `{`",
        Rule::example => "an example",
        Rule::selector | Rule::id_glob => "a pack, a rule id or `tag`",
        Rule::operator => "a comparison",
        Rule::string | Rule::text => "a string",
        Rule::number => "a number",
        Rule::money => "an amount such as `$2.50`",
        Rule::duration => "a duration such as `5m`",
        Rule::date => "a date",
        Rule::regex => "a regex",
        Rule::lines => "text in backticks",
        Rule::name | Rule::path => "a name",
        Rule::word | Rule::words => "a word",
        Rule::append => "`+=`",
        Rule::arrow => "`=>`",
        Rule::assign => "`=`",
        Rule::close_brace => "`}`",
        Rule::close_bracket => "`]`",
        Rule::close_paren => "`)`",
        Rule::colon => "`:`",
        Rule::comma => "`,`",
        Rule::open_brace => "`{`",
        Rule::open_bracket => "`[`",
        Rule::open_paren => "`(`",
        // A comment fits anywhere and `+` after any string, so naming them does not help.
        _ => return None,
    };
    Some(word.to_owned())
}
