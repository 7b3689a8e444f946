//! `ravelin import gitleaks`, judged by what the imported pack finds.

use ravelin_engine::Event;
use ravelin_runtime::Guard;

use crate::support::{Scratch, github_token, marked};

/// What the pack made of `config` finds in `text`, and the importer's notes.
fn found(config: &str, text: &str) -> (Vec<String>, String) {
    let scratch = Scratch::new();
    let run = scratch.pipe(&["import", "gitleaks", "-"], config);
    assert_eq!(run.code, 0, "{config}\n{run:?}");
    assert_eq!(ravelin_engine::format(&run.stdout).unwrap(), run.stdout);
    let guard = Guard::from(
        ravelin_runtime::compile(Some(&scratch.write("p.rvl", &run.stdout).path("p.rvl")))
            .unwrap()
            .policy
            .unwrap(),
    );
    (marked(&guard.judge(&Event::outbound(text)), text).into_iter().map(String::from).collect(), run.stderr)
}

fn rule(regex: &str, rest: &str) -> String {
    format!("[[rules]]\nid = 'r'\nregex = '''{regex}'''\n{rest}\n")
}

#[test]
fn a_regex_means_what_it_does_in_go() {
    for (regex, text, expected) in [
        (r"a{,2}{{b}}/", "aa a{,2}{{b}}/", &["a{,2}{{b}}/"][..]),
        (r"\Qa.*\E+", "ab a.**", &["a.**"]),
        (r"k[[a&&~~]+", "k[a&~b", &["k[a&~"]),
        (r"k[+--]+", "k+,-.", &["k+,-"]),
        (r"k\s\d", "k\u{b}1 k\t2", &["k\t2"]),
        (r"\<k\101", "kA <kA", &["<kA"]),
        (r"(?U)k.+x", "k\rxx", &["k\rx"]),
        (r"(?m)^k\d$", "k1\r\nk2\n", &["k2"]),
        (r"(?is)a=(?P<one>x.)|b=(?P<secret>y\d)", "A=X\n b=Y2", &["X\n", "Y2"]),
        (r"(a\d)-(b\d)", "a1-b2", &["a1"]),
        (r"(a\d)?-(b\d)", "a1-b2", &["a1-b2"]),
    ] {
        assert_eq!(found(&rule(regex, ""), text).0, expected, "{regex}");
    }
}

#[test]
fn groups_entropy_and_keywords_narrow_a_rule() {
    let config = rule(r"(k)=(\w+)", "secretgroup = 2\nentropy = 1\nkeywords = ['Acme']");
    assert_eq!(found(&config, "ACME k=abab k=abcd").0, ["abcd"]);
    assert!(found(&config, "k=abcd").0.is_empty());
}

#[test]
fn an_allowlist_never_excuses_more_than_it_did() {
    for (allowlist, expected) in [
        ("regexes = ['^a']", &["b2"][..]),
        ("stopwords = ['B']\npaths = ['x']", &["a1"]),
        ("condition = 'AND'\nregexes = ['\\d']\nstopwords = ['a']", &["b2"]),
        ("condition = 'AND'\nregexes = ['\\d']\npaths = ['x']", &["a1", "b2"]),
        ("regexTarget = 'match'\nregexes = ['^k=']", &[]),
        ("regexTarget = 'match'\nregexes = ['^a']", &["a1", "b2"]),
        ("regexTarget = 'line'\nregexes = ['demo', '^a']", &["a1"]),
        ("regexes = ['\\d']\ntargetRules = ['other']", &["a1", "b2"]),
        ("regexes = ['\\d']\nonlyOn = 'Mondays'", &["a1", "b2"]),
    ] {
        for table in ["[[allowlists]]", "[rules.allowlist]"] {
            let config = rule(r"k=(\w+)", &format!("{table}\n{allowlist}"));
            assert_eq!(found(&config, "k=a1\nk=b2 demo").0, expected, "{config}");
        }
    }
}

#[test]
fn a_line_feed_that_ends_a_match_excuses_nothing() {
    let config = rule(r"k=(\w+)\s", "[rules.allowlist]\nregexTarget = 'match'\nregexes = ['1\\s', 'k=b']");
    assert_eq!(found(&config, "k=a1\n").0, ["a1"]);
    assert!(found(&config, "k=a1 k=b2\n").0.is_empty());
}

#[test]
fn what_is_not_carried_over_is_reported() {
    let rules = [
        rule("a1", "description = '\" } rule'"),
        rule("b2", "colour = 1"),
        rule("x*", ""),
        rule("(?=c)", ""),
    ];
    let (found, notes) =
        found(&format!("\u{feff}[extend]\r\nuseDefault = true\r\n{}", rules.concat()), "a1 b2");
    assert_eq!(found, ["a1", "b2"]);
    for note in ["[extend]", "`colour`", "empty string", "look-around", "2 rules imported, 2 left out"] {
        assert!(notes.contains(note), "{notes}");
    }
}

#[test]
fn a_bad_config_prints_no_pack_and_no_secret() {
    for config in [String::new(), format!("id = {}", github_token()), rule(&"(".repeat(100_000), "")] {
        let run = Scratch::new().pipe(&["import", "gitleaks", "-"], config);
        assert_eq!((run.code, &*run.stdout), (2, ""));
        assert!(!run.stderr.contains(&github_token()));
    }
}
