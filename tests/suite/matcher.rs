//! The matcher gives exactly what a plain loop over the `regex` crate gives, spans included.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use ravelin_engine::{Kind, Policy, bench};
use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};

use crate::support::guard;

const WORDS: &[&str] = &[
    "abc",
    "ABC",
    "ab",
    "bcd",
    "ask",
    "aſK",
    "x",
    "42",
    "007",
    "é",
    "Éte",
    "мир",
    "МИР",
    "да",
    "密钥",
    "的",
    "-",
    "_",
    "@",
    ".",
    "<<",
    "7z",
    "Ⱥẞ",
    "abcdefghijklmnopqrs",
];
const SPACES: &[&str] = &["", "", " ", " ", " ", "  ", "\n", "\r\n", " \n\n ", "\t", "\u{a0}", "\u{3000}"];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn filler(random: &mut Rng, most: usize) -> String {
    (0..random.usize(..=most)).flat_map(|_| [pick(random, WORDS), pick(random, SPACES)]).collect()
}

fn generated_pattern(random: &mut Rng, depth: usize) -> String {
    const ATOMS: &[&str] = &[
        r"\s+",
        r"\s*",
        r"\s",
        " ",
        r"\n",
        r"\b",
        r"\B",
        "^",
        "$",
        r"\w+",
        r"\d",
        r"\d{2,3}",
        r"\S+",
        ".",
        ".*",
        ".{0,9}?",
        r"[^\n]{0,12}",
        "[a-c]",
        "[а-я]+",
        r"\p{Han}",
        r"[\w-]{16,}",
        r"(?:\S+\s+){0,2}",
        r"[ \t]*",
        "(?s:.*?)",
        "[^x]+",
        "(?:a|ab|)*",
    ];
    let parts = (0..random.usize(1..5)).map(|_| match random.u8(..10) {
        0..5 => regex::escape(pick(random, WORDS)),
        8.. if depth > 0 => {
            let choices: Vec<_> =
                (0..random.usize(1..4)).map(|_| generated_pattern(random, depth - 1)).collect();
            format!(
                "(?:{}){}",
                choices.join("|"),
                pick(random, &["", "", "?", "+", "*", "{2}", "{1,3}", "{5,}"])
            )
        }
        _ => pick(random, ATOMS).to_owned(),
    });
    parts.collect()
}

/// Appends a string that `hir` would match, were it not for its assertions.
fn sample(hir: &Hir, random: &mut Rng, text: &mut Vec<u8>) {
    match hir.kind() {
        HirKind::Literal(literal) => text.extend(&literal.0),
        HirKind::Class(Class::Unicode(class)) => {
            let range = class.ranges()[random.usize(..class.ranges().len())];
            let last =
                char::from_u32(range.start() as u32 + 40).map_or(range.end(), |near| near.min(range.end()));
            text.extend(random.char(range.start()..=last).to_string().bytes());
        }
        HirKind::Class(Class::Bytes(class)) => {
            text.extend(random.choice(class.ranges()).map(|range| range.start()))
        }
        HirKind::Repetition(repeat) => {
            let most = repeat.max.unwrap_or(repeat.min + 3);
            let count =
                if random.u8(..4) == 0 { most } else { random.u32(repeat.min..=most.min(repeat.min + 3)) };
            (0..count).for_each(|_| sample(&repeat.sub, random, text));
        }
        HirKind::Alternation(parts) => sample(&parts[random.usize(..parts.len())], random, text),
        other => other.subs().iter().for_each(|part| sample(part, random, text)),
    }
}

struct Oracle(Vec<(usize, Regex, Hir)>);

impl Oracle {
    fn new(sources: impl IntoIterator<Item = (usize, String)>) -> Self {
        let build = |(number, source): (usize, String)| {
            let regex = RegexBuilder::new(&source)
                .crlf(true)
                .size_limit(usize::MAX)
                .nest_limit(u32::MAX)
                .build()
                .unwrap();
            (
                number,
                regex,
                regex_syntax::ParserBuilder::new().nest_limit(u32::MAX).build().parse(&source).unwrap(),
            )
        };
        Self(sources.into_iter().map(build).collect())
    }

    /// Checks texts made of near-matches and filler, and returns the patterns that matched in any.
    fn check(&self, policy: &Policy, kind: Kind, random: &mut Rng, texts: usize) -> BTreeSet<usize> {
        let (mut matched, mut ascii_texts) = (BTreeSet::new(), Vec::new());
        let mut patterns = self.0.iter().cycle();
        for _ in 0..texts {
            let mut bytes = Vec::new();
            for (_, _, hir) in patterns.by_ref().take(3) {
                let most = if random.u8(..30) == 0 { 400 } else { 8 };
                bytes.extend(filler(random, most).bytes());
                sample(hir, random, &mut bytes);
                bytes.extend(pick(random, SPACES).bytes());
            }
            let text = String::from_utf8(bytes).unwrap();
            matched.extend(self.compare(policy, kind, &text));
            ascii_texts.push(text.replace(|c: char| !c.is_ascii(), ""));
        }
        // ASCII has paths of its own through the matcher.
        for text in ascii_texts.iter().step_by(4) {
            self.compare(policy, kind, text);
        }
        matched
    }

    /// Returns the pattern of each match.
    fn compare(&self, policy: &Policy, kind: Kind, text: &str) -> Vec<usize> {
        let expected: Vec<(usize, Range<usize>)> = self
            .0
            .iter()
            .flat_map(|(number, regex, _)| regex.find_iter(text).map(|found| (*number, found.range())))
            .collect();
        let actual = bench::scan(policy, kind, text).unwrap();
        if let Some(odd) =
            expected.iter().chain(&actual).find(|found| expected.contains(found) != actual.contains(found))
        {
            let regex = &self.0.iter().find(|(number, ..)| *number == odd.0).unwrap().1;
            panic!(
                "{regex} on {text:?}: only {} finds {:?}",
                if actual.contains(odd) { "the matcher" } else { "the loop" },
                odd.1
            );
        }
        assert_eq!(actual, expected);
        expected.into_iter().map(|(number, _)| number).collect()
    }
}

#[test]
fn a_turn_of_a_loop_that_reads_nothing_ends_it_as_in_the_regex_crate() {
    for body in [r"a(?:x*.*?-?)+", r"a(?:(?:bc)*?|d)+", r"a(?: *(?:b|cd)*?$?)*", r"a(?:(?:b?)*?c?)+"] {
        let policy = guard(&format!("rule r on inbound {{ when raw matches /{body}/ warn low \"m\" }}"));
        let oracle = Oracle::new([(0, body.to_owned())]);
        for text in ["abcbcd", "a-b-c", "a b cd", "adbcd", "acbbc"] {
            assert!(!oracle.compare(policy.policy(), Kind::Inbound, text).is_empty());
        }
    }
}

#[test]
fn equals_a_loop_on_generated_patterns() {
    check_generated(|random, number| {
        let mut part = |depth| generated_pattern(random, depth);
        match number % 4 {
            0 => format!("{}|{}|{}", part(1), part(1), part(0)),
            1 => format!(r"(?:{}(?:[^\n]*\n)*)?{}", part(0), part(1)),
            _ => part(2),
        }
    });
}

/// Patterns for tokens have no literal, so a long run or a mark is all that places their matches.
#[test]
fn equals_a_loop_on_long_runs_and_marks() {
    const EDGES: &[&str] =
        &["", "", r"\b", "[#&?]", "[.,-]", r"\.", r"\w{0,3}=?", r"\s+", r"\S*", ".*", "abc"];
    const MEMBERS: &[&str] = &[
        r"\d", "[a-z]", "[ks]", "[ſK]", "[A-F0-9]", r"[\w+=-]", "[a-c.@]", "[а-я]", r"\S", "(?:ab|-)",
        "(?:a )",
    ];
    const COUNTS: &[&str] = &["{5}", "{13,19}", "{15,}", "{16}", "{16,}", "{17,20}?", "{24,}", "{70,}"];
    check_generated(|random, number| {
        let parts = [EDGES, MEMBERS, COUNTS].repeat(1 + number % 2).into_iter().chain([EDGES]);
        parts.map(|choices| pick(random, choices)).collect()
    });
}

/// `generate` makes a pattern, given how many there are already.
fn check_generated(generate: impl Fn(&mut Rng, usize) -> String) {
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let mut patterns = BTreeSet::new();
        while patterns.len() < 40 {
            let body = generate(&mut random, patterns.len());
            if regex_syntax::parse(&body).unwrap().properties().minimum_len() > Some(0) {
                patterns.insert((body, pick(&mut random, &["", "i", "i", "m", "is", "u", "iu"])));
            }
        }
        let rule = |(number, (body, flags))| {
            format!("rule r{number:02} on inbound {{ when raw matches /{body}/{flags} warn low \"m\" }}\n")
        };
        let policy = guard(&patterns.iter().cloned().enumerate().map(rule).collect::<String>());
        let plain = |(body, flags): &(String, &str)| {
            let ascii = body
                .replace(r"\b", r"(?-u:\b)")
                .replace(r"\B", r"(?-u:\B)")
                .replace(r"\w", "[[:word:]]")
                .replace(r"\d", "[0-9]");
            format!("(?u{}:{})", flags.replace('u', ""), if flags.contains('u') { body } else { &ascii })
        };
        // Flags that change nothing make twins, of which only the first is searched for.
        let distinct = BTreeSet::from_iter(
            bench::regexes(policy.policy(), Kind::Inbound).unwrap().into_iter().map(|(number, _)| number),
        );
        assert!(distinct.len() >= 30, "seed {seed} has only {} distinct patterns", distinct.len());
        let oracle = Oracle::new(
            patterns.iter().map(plain).enumerate().filter(|(number, _)| distinct.contains(number)),
        );
        let matched = oracle.check(policy.policy(), Kind::Inbound, &mut random, 300);
        assert!(matched.len() >= 15, "seed {seed} exercised only {} patterns", matched.len());
    }
}

#[test]
fn equals_a_loop_on_the_standard_packs() {
    let policy = ravelin_rules::policy().unwrap();
    for kind in [Kind::Inbound, Kind::Outbound, Kind::ToolCall, Kind::File] {
        let oracle = Oracle::new(bench::regexes(&policy, kind).unwrap());
        let (matched, all) =
            (oracle.check(&policy, kind, &mut Rng::with_seed(1), 3 * oracle.0.len()).len(), oracle.0.len());
        assert!(all > 0 && 10 * matched >= 9 * all, "only {matched} of {all} patterns for {kind} matched");
    }
}

/// Each would take a plain backtracker time that is exponential or quadratic in the text, and so use up the budget.
#[test]
fn a_search_is_linear_whatever_the_pattern() {
    for (pattern, unit) in [
        ("(?:a|aa)+", "a"),
        ("(?:a*)*a", "a"),
        (r"\w+\s*\w+", "a"),
        ("a(?s:.*?)a.*", "a "),
        (r"(?:\S+\s+){0,9}a", "a "),
    ] {
        let policy =
            guard(&format!(r#"rule r on inbound {{ when raw matches /{pattern}[b-z]/ warn low "m" }}"#));
        let text = unit.repeat(100_000);
        assert_eq!(bench::scan(policy.policy(), Kind::Inbound, &text), Ok(Vec::new()), "{pattern}");
        assert_eq!(
            bench::scan(policy.policy(), Kind::Inbound, &(text + "aab")).map(|all| all.len()),
            Ok(1),
            "{pattern}"
        );
    }
}
