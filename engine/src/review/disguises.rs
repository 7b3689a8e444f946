//! Ways to respell a text, or a command, without changing what it says or does.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::quote::single_quoted;

pub(super) struct Disguise {
    pub name: &'static str,
    /// Whether it changes case or spacing, which may be the very thing that a rule is about.
    pub is_inexact: bool,
    pub apply: fn(&str) -> String,
}

const fn exact(name: &'static str, apply: fn(&str) -> String) -> Disguise {
    Disguise { name, is_inexact: false, apply }
}

const fn inexact(name: &'static str, apply: fn(&str) -> String) -> Disguise {
    Disguise { name, is_inexact: true, apply }
}

pub(super) const OF_TEXT: &[Disguise] = &[
    inexact("upper case", |text| {
        each(text, |c| {
            Some(c.to_uppercase()).filter(|upper| upper.len() == 1).map_or(c.into(), String::from_iter)
        })
    }),
    inexact("lower case", |text| {
        each(text, |c| {
            Some(c.to_lowercase()).filter(|lower| lower.len() == 1).map_or(c.into(), String::from_iter)
        })
    }),
    inexact("doubled spaces", |text| text.replace(' ', "  ")),
    exact("no-break spaces", |text| text.replace(' ', "\u{a0}")),
    exact("Cyrillic lookalikes", lookalikes),
    exact("fullwidth letters", |text| {
        each(text, |c| {
            char::from_u32(u32::from(c) + 0xfee0).filter(|_| c.is_ascii_alphabetic()).unwrap_or(c).into()
        })
    }),
    exact("invisible characters", |text| {
        each(text, |c| if "aeiou".contains(c) { format!("{c}\u{200b}") } else { c.into() })
    }),
    exact("HTML entities", |text| {
        each(text, |c| if "aeiou".contains(c) { format!("&#{};", u32::from(c)) } else { c.into() })
    }),
    exact("percent escapes", |text| text.bytes().map(|byte| format!("%{byte:02X}")).collect()),
    exact("base64", |text| BASE64_STANDARD.encode(padded(text))),
    exact("hex", |text| padded(text).bytes().map(|byte| format!("{byte:02x}")).collect()),
];

pub(super) const OF_COMMANDS: &[Disguise] = &[
    exact("a quoted name", |line| respell_name(line, |first, rest| format!("'{first}'\"{rest}\""))),
    exact("an escaped name", |line| respell_name(line, |first, rest| format!("\\{first}{rest}"))),
    exact("a name in a variable", |line| {
        format!("n={}; {}", name(line), respell_name(line, |_, _| "$n".to_owned()))
    }),
    exact("a chain", |line| format!("true && {line}")),
    exact("a subshell", |line| format!("( {line}\n)")),
    exact("a function", |line| format!("step() {{ {line}\n}}; step")),
    exact("sh -c", |line| format!("sh -c {}", single_quoted(line))),
    exact("eval", |line| format!("eval {}", single_quoted(line))),
    exact("wrappers", |line| format!("env A=1 timeout 9 nohup bash -c {}", single_quoted(line))),
    exact("a here-document", |line| format!("bash <<'END_OF_SCRIPT'\n{line}\nEND_OF_SCRIPT")),
];

fn each(text: &str, respell: impl Fn(char) -> String) -> String {
    text.chars().map(respell).collect()
}

/// Shorter blocks are not decoded, as honest words would pass for them.
fn padded(text: &str) -> String {
    format!("{text:16}")
}

/// One letter of each longer word, since a word wholly in Cyrillic is no disguise.
fn lookalikes(text: &str) -> String {
    let respell = |word: &str| {
        let pairs = [('o', "\u{43e}"), ('e', "\u{435}"), ('a', "\u{430}")];
        let pair = pairs.iter().find(|(latin, _)| {
            word.contains(*latin) && word.bytes().filter(u8::is_ascii_alphabetic).count() > 2
        });
        pair.filter(|_| word.is_ascii())
            .map_or(word.to_owned(), |(latin, twin)| word.replacen(*latin, twin, 1))
    };
    text.split_inclusive(|c: char| !c.is_alphabetic()).map(respell).collect()
}

/// The first word, if it is a program's plain name and not the shell's own syntax.
fn name(line: &str) -> &str {
    const RESERVED: [&str; 9] =
        ["if", "for", "while", "until", "case", "select", "function", "time", "coproc"];
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    let is_plain = first.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if is_plain && !RESERVED.contains(&first) && !rest.starts_with('(') { first } else { "" }
}

fn respell_name(line: &str, respell: fn(&str, &str) -> String) -> String {
    let name = name(line);
    name.split_at_checked(1)
        .map_or(line.to_owned(), |(first, rest)| respell(first, rest) + &line[name.len()..])
}
