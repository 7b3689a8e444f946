//! What `diff` says of each kind of change.

use ravelin_engine::{Action, Change, Context, Diff, Shift, Timestamp};
use regex::Regex;
use serde_json::json;

use crate::support::{Output, Scratch, compile, github_token};

fn diff(old: &str, new: &str) -> Diff {
    let [old, new] = [old, new].map(compile);
    let diff = ravelin_engine::diff(&old, &new, Timestamp::now(), &|_| Vec::new());
    let diff = diff.unwrap_or_else(|| panic!("{:#?}\n{:#?}", old.diagnostics, new.diagnostics));
    for change in &diff.changes {
        let mut context = Context::at(Timestamp::now());
        context.profile = change.profile.clone().filter(|_| {
            change.lost.iter().chain(&change.gained).all(|witness| witness.event.agent.is_none())
        });
        for witness in change.lost.iter().chain(&change.gained) {
            let actions =
                [&old, &new].map(|side| side.policy.as_ref().unwrap().judge(&witness.event, &context).action);
            assert_eq!(actions, [witness.before, witness.after], "{change:?}");
        }
    }
    diff
}

fn only(old: &str, new: &str) -> Change {
    let mut changes = diff(old, new).changes;
    assert_eq!(changes.len(), 1, "{old}\n{new}\n{changes:#?}");
    changes.remove(0)
}

fn rule(action: &str, when: &str) -> String {
    format!("rule r on outbound {{ when {when} {action} low \"R\" }}\n")
}

fn check(cases: &[(&str, &str, &str, Shift, Option<&str>)]) {
    let mut wrong = Vec::new();
    for &(action, old, new, effect, witness) in cases {
        let change = only(&rule(action, old), &rule(action, new));
        if change.effect != effect
            || witness.is_some_and(|witness| change.witness.as_deref() != Some(witness))
        {
            wrong.push(format!("{action} {old} → {new}: {} {:?}", change.effect, change.witness));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_changed_pattern_gets_a_short_witness_or_a_proof() {
    use Shift::*;
    check(&[
        ("warn", "text matches /heron|osprey/", "text matches /heron/", Loosens, Some("osprey")),
        ("warn", "text matches /heron/", "text matches /heron/i", Tightens, None),
        ("warn", "text matches /heron/", "text matches /osprey/", Both, Some("heron")),
        ("warn", r"text matches /key\d{2,}/", r"text matches /key\d{3,}/", Loosens, Some("key00")),
        ("warn", r"text matches /heron/", r"text matches /\bheron/", Loosens, Some("aheron")),
        ("warn", r"text matches /ключ/", r"text matches /ключ\b/u", Loosens, Some("ключa")),
        ("warn", "text matches /gr[ae]y|grey hound/", "text matches /gray|grey/", Neutral, None),
        ("warn", r"text matches /key\d+/", r"text matches /key[0-9]/", Neutral, None),
        ("warn", r"text matches /key\b/", r"text matches /key(?:\W|$)/", Neutral, None),
        (
            "warn",
            "text matches /heron/ or text matches /osprey/",
            "text matches /osprey|heron/",
            Neutral,
            None,
        ),
        ("warn", "text contains \"heron\"", "text matches /heron/i", Neutral, None),
        // Normalised text has no fullwidth letters, but the text as given may.
        ("warn", "text matches /heron|ｏｓｐｒｅｙ/", "text matches /heron/", Neutral, None),
        ("warn", "raw matches /heron|ｏｓｐｒｅｙ/", "raw matches /heron/", Loosens, Some("ｏｓｐｒｅｙ")),
        (
            "warn",
            "text contains \"plan\" and not text matches /draft/",
            "text contains \"plan\" and not text matches /draft|old/",
            Loosens,
            None,
        ),
    ]);
}

#[test]
fn stretches_must_agree_where_they_matter() {
    use Shift::*;
    check(&[
        ("redact", r"text matches /key\d+/", r"text matches /key\d/", Loosens, Some("key00")),
        ("redact", "text matches /heron/", "text matches /heron|osprey/", Tightens, Some("osprey")),
        ("redact", "text matches /heron/", "text matches /heron|finch/", Both, Some("fincheron")),
        ("redact", "text matches /herons|heron/", "text matches /heron|herons/", Loosens, Some("herons")),
        ("redact", r"text matches /key=\w+/", r"text matches /key=(?<secret>\w+)/", Loosens, Some("key=a")),
        ("redact", "text matches /gr[ae]y/", "text matches /grey|gray/", Neutral, None),
        ("warn", "count(/abc/) >= 2", "count(/(?:abc)+/) >= 2", Loosens, Some("abcabc")),
        (
            "warn",
            r"any match /key\d+/ (length > 4)",
            r"any match /key\d/ (length > 4)",
            Loosens,
            Some("key00"),
        ),
    ]);
}

#[test]
fn thresholds_and_logic_say_which_way_they_go() {
    use Shift::*;
    check(&[
        ("warn", "count(/heron/) >= 2", "count(/heron/) >= 3", Loosens, Some("heron heron")),
        ("warn", "count(/heron/) > 2", "count(/heron/) >= 3", Neutral, None),
        ("warn", r"any match /key\w+/ (entropy > 3.5)", r"any match /key\w+/ (entropy > 3)", Tightens, None),
        (
            "warn",
            "text contains \"heron\"",
            "text contains \"heron\" and agent == \"a\"",
            Loosens,
            Some("heron"),
        ),
        ("warn", "owner and text contains \"heron\"", "text contains \"heron\" and owner", Neutral, None),
        ("warn", "to not in [\"a\"]", "to not in [\"a\", \"b*\"]", Loosens, None),
    ]);
}

#[test]
fn what_cannot_be_decided_is_unknown() {
    // The same texts, but only a search of about 2^40 states could show it.
    let [old, new] = ["text matches /[ab]*a[ab]{40}cde/", "text matches /[ab]*a[ab]{39}(?:acde|bcde)/"];
    assert_eq!(only(&rule("redact", old), &rule("redact", new)).effect, Shift::Unknown);
    assert_eq!(
        only(&rule("warn", "not (owner and to exists)"), &rule("warn", "not owner or not to exists")).effect,
        Shift::Unknown
    );
}

#[test]
fn actions_exceptions_and_profiles_count() {
    use Shift::*;
    let base = "rule r on outbound { when text contains \"heron\" ask low \"R\" hit \"Heron flies\" }\n";
    let except =
        |until: &str| format!("{base}except r {{ when agent == \"bot\" reason \"Test\" until {until} }}");
    let profile = |text: &str| format!("{base}profile default {{ use t }}\n{text}");
    let cases = [
        (base.to_owned(), base.replace("ask", "warn"), Loosens),
        (base.to_owned(), base.replace("ask", "block"), Tightens),
        (base.to_owned(), base.replace("hit", "shadow hit"), Loosens),
        (base.to_owned(), base.replace("outbound", "inbound"), Both),
        (base.to_owned(), base.replace("\"R\"", "\"Reworded\""), Neutral),
        (base.to_owned(), base.replace("rule r", "rule renamed"), Neutral),
        (
            format!("{base}{}", base.replace("rule r", "rule s").replace("eron", "awk")),
            base.to_owned(),
            Loosens,
        ),
        (base.to_owned(), except("2999-01-01"), Loosens),
        (except("2998-01-01"), except("2999-01-01"), Loosens),
        (except("2999-01-01"), base.to_owned(), Tightens),
        (profile(""), profile("profile bot for agent \"bot-*\" { off r }"), Loosens),
        (profile("profile p { }"), profile("profile p { set r block }"), Tightens),
        (profile("profile p { inbound reject }"), profile("profile p { inbound warn }"), Loosens),
        (profile(""), profile("profile p { off r }"), Neutral),
    ];
    for (old, new, effect) in cases {
        assert_eq!(only(&old, &new).effect, effect, "{old}\n{new}");
    }
    let witness = only(base, &except("2999-01-01")).lost.unwrap();
    assert_eq!((witness.event.agent.as_deref(), witness.after), (Some("bot"), Action::Allow));
}

#[test]
fn a_rule_that_another_finds_is_followed_there() {
    let policy = |quiet: &str| {
        format!(
            "rule quiet on outbound {{ when text matches /{quiet}/ note info \"Q\" }}\n{}",
            rule("block", "text contains \"heron\" and not finds quiet")
        )
    };
    let changes = diff(&policy("draft"), &policy("draft|public")).changes;
    assert_eq!((changes[0].rule.as_str(), changes[0].effect), ("t.r", Shift::Loosens));
}

#[test]
fn a_longer_allow_list_loosens_and_a_changed_declaration_may() {
    let changes =
        diff("import std.urls", "import std.urls\nlist access.internal_hosts += [\"10.1.2.3\"]").changes;
    assert!(changes.iter().all(|change| change.effect == Shift::Loosens), "{changes:#?}");
    assert!(changes.iter().any(|change| change.rule == "urls.private_address" && change.lost.is_some()));
    let change = only("import std.paths", "import std.paths\nprogram \"head\" { text \"-x=\" }");
    assert_eq!((change.rule.as_str(), change.effect), ("program head", Shift::Unknown));
}

/// No rewrite may be called neutral, or given a direction, that a plain regex engine contradicts.
#[test]
fn every_claim_holds_on_all_short_texts() {
    fn pattern(random: &mut fastrand::Rng, depth: usize) -> String {
        let atom = |random: &mut fastrand::Rng| match random.usize(..if depth == 0 { 4 } else { 6 }) {
            0..3 => random.choice(["a", "b", "-", "[ab]"]).unwrap().to_owned(),
            3 => random.choice([r"\b", "^", "$", "a"]).unwrap().to_owned(),
            _ => format!("(?:{}|{})", pattern(random, depth - 1), pattern(random, depth - 1)),
        };
        let piece = |random: &mut fastrand::Rng| {
            format!("(?:{}){}", atom(random), random.choice(["", "", "", "?", "+", "*?", "{1,2}"]).unwrap())
        };
        (0..random.usize(1..3)).map(|_| piece(random)).collect()
    }
    let mut texts = vec![String::new()];
    for at in 0..364 {
        texts.extend(['a', 'b', '-'].map(|c| format!("{}{c}", texts[at])));
    }
    let (mut random, mut neutral) = (fastrand::Rng::with_seed(5), 0);
    for round in 0..160 {
        let patterns = [(); 2].map(|()| format!("a{}", pattern(&mut random, 1)));
        let action = ["warn", "redact"][round % 2];
        let [old, new] =
            patterns.each_ref().map(|pattern| rule(action, &format!("text matches /{pattern}/")));
        let change = diff(&old, &new).changes.pop();
        let effect = change.as_ref().map_or(Shift::Neutral, |change| change.effect);
        let texts: Vec<_> = texts.iter().cloned().chain(change.and_then(|change| change.witness)).collect();
        let regexes = patterns.each_ref().map(|pattern| Regex::new(pattern).unwrap());
        let caught = |side: usize, text: &str| -> Vec<_> {
            let bytes = regexes[side].find_iter(text).flat_map(|found| found.range());
            if action == "redact" { bytes.collect() } else { bytes.take(1).map(|_| 0).collect() }
        };
        let exceeds = |side: usize| {
            texts.iter().any(|text| caught(side, text).iter().any(|at| !caught(1 - side, text).contains(at)))
        };
        match effect {
            Shift::Neutral => assert!(!exceeds(0) && !exceeds(1), "{action} {patterns:?}"),
            Shift::Tightens => assert!(!exceeds(0), "{action} {patterns:?}"),
            Shift::Unknown => assert_eq!(action, "redact", "{patterns:?}"),
            _ => assert!(exceeds(0), "{action} {patterns:?}"),
        }
        neutral += usize::from(effect == Shift::Neutral);
    }
    assert!(neutral >= 5, "only {neutral} claims of no change were checked");
}

#[test]
fn the_command_reads_git_revisions_and_reports_in_each_format() {
    let scratch = Scratch::new();
    let path = std::env::var("PATH").unwrap();
    let git = |arguments: &[&str]| {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
        assert_eq!(
            Output::of(scratch.program("git").env("PATH", &path).args(identity).args(arguments)).code,
            0
        );
    };
    scratch.policy("policy/a.rvl", &rule("block", r"text matches /heron|`x` <b>@all\n# osprey/"));
    [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "First"]].into_iter().for_each(git);
    scratch.policy("policy/a.rvl", &rule("block", "text matches /heron/"));
    let row = json!({"id": 7, "event": {"kind": "outbound", "text": "`x` <b>@all\n# osprey"}});
    scratch.write("rows.jsonl", format!("{row}\n"));
    let run = |more: &[&str]| Output::of(scratch.ravelin(&["diff"]).args(more).env("PATH", &path));

    let json = run(&["HEAD:policy", "policy", "--corpus", "rows.jsonl", "--format", "json"]);
    assert_eq!((json.code, &json.json()["changes"][0]["witness"]), (1, &row["event"]["text"]));
    assert_eq!(json.json()["flipped"], json!([{"id": 7, "before": "block", "after": "allow"}]));
    assert_eq!(json.json()["notes"], json!(["pack t changed, but its version is still 1.0.0"]));
    let markdown = run(&["HEAD:./policy/a.rvl", "policy", "--format", "markdown", "--accept-loosening"]);
    assert_eq!(markdown.code, 0);
    assert!(markdown.stdout.contains(r#"`` "`x` <b>@all\n# osprey" ``"#), "{markdown:?}");
    assert_eq!(run(&["policy", "HEAD:policy"]).code, 0);
    for side in ["HEAD:absent", "nowhere:policy", "--output=x:policy", "HEAD:../policy"] {
        assert_eq!(run(&["--", side, "policy"]).code, 2, "{side}");
    }
}

#[test]
fn a_witness_never_repeats_an_examples_secret() {
    let scratch = Scratch::new();
    let policy = |action: &str| {
        format!(
            r#"rule r on outbound {{ when any match /ghp_\w{{36}}/ (entropy > 4) {action} low "R" hit "{}" }}"#,
            github_token()
        )
    };
    let run = scratch
        .policy("old.rvl", &policy("block"))
        .policy("new.rvl", &policy("warn"))
        .run(&["diff", "old.rvl", "new.rvl", "--json"]);
    assert!(
        run.json()["changes"][0]["witness"].is_string() && !run.stdout.contains(&github_token()[20..28]),
        "{run:?}"
    );
}
