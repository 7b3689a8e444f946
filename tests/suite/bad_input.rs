//! Bad input gets a clear refusal, is never allowed through, and leaks nothing.

use std::process::Stdio;

use fastrand::Rng;
use ravelin_engine::limits::{EVENT_BYTES, NAME_BYTES, RULE_FILE_BYTES};
use ravelin_engine::{Action, Code};
use serde_json::json;

use crate::commands::HERON;
use crate::support::{OVERRIDE, Output, Scratch, compile, event, github_token, guard, rules, web};

#[test]
fn a_broken_or_missing_policy_judges_nothing() {
    let scratch = Scratch::new();
    scratch
        .policy("broken.rvl", "rule r on inbound { when }")
        .write("empty/notes.txt", "")
        .write("utf16.rvl", b"\xff\xfep\0");
    for (policy, cause) in [
        ("broken.rvl", "expected a condition"),
        ("absent", "cannot read absent"),
        ("empty", "no .rvl file"),
        ("utf16.rvl", "UTF-8"),
    ] {
        for command in ["check", "eval", "sanitize", "gate", "test", "compile", "rules"] {
            let run = scratch.pipe(&[command, "--policy", policy], r#"{"kind": "inbound", "text": "hi"}"#);
            assert!(
                run.code == 2 && run.stdout.is_empty() && run.stderr.contains(cause),
                "{command} {policy}: {run:?}"
            );
        }
    }
    assert_eq!(scratch.run(&["lint", "broken.rvl"]).code, 1);
    assert_eq!(scratch.run(&["check", "--profile", "nope", "--text", "hi"]).code, 2);
}

#[test]
fn a_bad_line_is_blocked_and_the_run_goes_on() {
    let good = r#"{"kind": "inbound", "text": "hi"}"#;
    let bad: [&[u8]; 6] = [
        b"{",
        b"[]",
        b"{\"kind\": \"inbound\", \"text\": \"\xff\"}",
        br#"{"kind": "inbound", "text": "a", "text": "b"}"#,
        br#"{"kind": "inbound", "text": "a", "sorce": "user"}"#,
        br#"{"id": "last", "kind": "nope"}"#,
    ];
    let input =
        [format!("\u{feff}{good}\r\n \r\n").as_bytes(), &bad.join(&b'\n'), b"\n", good.as_bytes()].concat();
    let run = Scratch::new().pipe(&["eval"], input);
    let verdicts = run.json_lines();
    assert_eq!((run.code, verdicts.len()), (2, 8));
    assert_eq!(
        json!([verdicts[0]["action"], verdicts[7]["action"], verdicts[6]["id"]]),
        json!(["allow", "allow", "last"])
    );
    for (verdict, line) in verdicts[1..7].iter().zip(3..) {
        assert!(
            verdict["action"] == "block"
                && verdict["error"].as_str().unwrap().starts_with(&format!("line {line}: ")),
            "{verdict}"
        );
    }
}

#[test]
fn a_file_that_is_not_json_lines_is_told_why() {
    let scratch = Scratch::new();
    scratch.policy("p.rvl", HERON);
    let row = json!({"event": {"kind": "inbound", "text": "hi"}});
    let units: Vec<u16> = format!("\u{feff}{row}\r\n").encode_utf16().collect();
    let files: [(Vec<u8>, &str); 5] = [
        (units.iter().flat_map(|unit| unit.to_le_bytes()).collect(), "save it as UTF-8"),
        (units.iter().flat_map(|unit| unit.to_be_bytes()).collect(), "save it as UTF-8"),
        (format!("[{row}]").into_bytes(), "one whole object on each line"),
        (format!("[\r\n{row}\r\n]").into_bytes(), "one whole object on each line"),
        (format!("{row:#}").into_bytes(), "one whole object on each line"),
    ];
    for (content, cause) in files {
        scratch.write("rows", content);
        let run = scratch.run(&["test", "p.rvl", "--corpus", "rows"]);
        assert!(run.code == 2 && run.stderr.contains("rows:1: ") && run.stderr.contains(cause), "{run:?}");
        let run = scratch.run(&["eval", "--policy", "p.rvl", "rows"]);
        let verdicts = run.json_lines();
        assert!(run.code == 2 && verdicts.iter().all(|verdict| verdict["action"] == "block"), "{run:?}");
        assert!(verdicts[0]["error"].as_str().unwrap().contains(cause), "{run:?}");
    }
}

#[test]
fn an_event_past_a_limit_gets_a_verdict_that_names_it() {
    let nested = |depth: usize| {
        format!(
            r#"{{"id": 1, "kind": "tool_call", "tool": "t", "args": {{"a": {}{}}}}}"#,
            "[".repeat(depth),
            "]".repeat(depth)
        )
    };
    let huge = format!(r#"{{"text": "{}", "kind": "inbound", "id": 1}}"#, "é".repeat(EVENT_BYTES));
    let run = Scratch::new().pipe(&["eval"], [huge, nested(64), nested(100_000), nested(63)].join("\n"));
    let outcomes: Vec<_> = run
        .json_lines()
        .iter()
        .map(|verdict| json!([verdict["id"], verdict["action"], verdict["findings"][0]["rule"]]))
        .collect();
    let blocked = |limit| json!([1, "block", limit]);
    assert_eq!(
        outcomes,
        [
            blocked("limit.event_size"),
            blocked("limit.nesting"),
            blocked("limit.nesting"),
            json!([1, "allow", null])
        ]
    );
    assert_eq!(run.code, 1);
    let checked = Scratch::new().pipe(&["check"], "é".repeat(EVENT_BYTES));
    assert!(checked.code == 1 && checked.stdout.contains("16 MiB"), "{checked:?}");
}

#[test]
fn quadratic_matching_runs_out_of_budget() {
    let policy = guard(r#"rule r on inbound { when text matches /abc(?:.*z)?/ note low "m" }"#);
    let verdict = policy.judge(&web(&"abc.".repeat(50_000)));
    assert_eq!((verdict.action, rules(&verdict)), (Action::Block, vec!["limit.matching_budget"]));
}

#[test]
fn a_policy_past_a_limit_is_refused_without_overflowing_the_stack() {
    let deep = 50_000;
    let when = |condition: String| format!("rule r on inbound {{ when {condition} warn low \"m\" }}");
    let chain = |link: &dyn Fn(usize) -> String| (0..2000).map(link).collect::<String>();
    for declarations in [
        when(format!("{}owner{}", "(".repeat(deep), ")".repeat(deep))),
        when(format!("{}owner", "not ".repeat(deep))),
        when(format!("text matches /{}a{}/", "(".repeat(deep), ")".repeat(deep))),
        when(format!("text matches /a{}/", "+".repeat(deep))),
        when("text matches /(?:abc{1000}){1000}/".to_owned()),
        format!("test \"t\" {{ {{\"a\": {} }}", "[".repeat(deep)),
        chain(&|n| format!("pattern p{n} = /a{{{{p{}}}}}/\n", n + 1)) + "pattern p2000 = /a/",
        (0..40).map(|n| format!("pattern p{n} = /{{{{p{0}}}}}|x{{{{p{0}}}}}/\n", n + 1)).collect::<String>()
            + "pattern p40 = /a/",
        chain(&|n| format!("rule r{n} on inbound {{ when finds t.r{} warn low \"m\" }}\n", n + 1))
            + &when("owner".to_owned()).replace("rule r", "rule r2000"),
        (0..100).map(|n| format!("profile p{n} extends p{} {{}}\n", n + 1)).collect::<String>()
            + "profile p100 {}",
        " ".repeat(RULE_FILE_BYTES),
    ] {
        let compilation = compile(&declarations);
        let codes: Vec<_> = compilation.diagnostics.iter().map(|diagnostic| diagnostic.code).collect();
        assert!(
            compilation.policy.is_none() && codes.contains(&Code::OverLimit),
            "{:.60}: {codes:?}",
            declarations
        );
    }
    // Classes are counted while the regex's end is sought, so this one reads as never closed.
    assert!(
        compile(&when(format!("text matches /{}a{}/", "[".repeat(deep), "]".repeat(deep)))).policy.is_none()
    );
    assert!(compile(&when(format!("{}owner{}", "(".repeat(64), ")".repeat(64)))).policy.is_some());
}

#[test]
fn a_mangled_rule_file_never_panics_and_each_span_is_inside_it() {
    let original: Vec<char> =
        format!("{HERON}list l = [\"é\"] pattern p = /é{{{{l}}}}[a-z]+/i profile x {{ use t set t.* ask }}")
            .chars()
            .collect();
    let mut random = Rng::with_seed(5);
    for _ in 0..600 {
        let mut text = original.clone();
        for _ in 0..random.usize(1..4) {
            let (at, other) = (random.usize(..text.len()), original[random.usize(..original.len())]);
            text.splice(at..(at + random.usize(..3)).min(text.len()), random.bool().then_some(other));
        }
        let compilation = compile(&String::from_iter(text));
        let errors = compilation.diagnostics.iter().filter(|diagnostic| diagnostic.code.is_error()).count();
        assert_eq!(compilation.policy.is_some(), errors == 0);
        for diagnostic in &compilation.diagnostics {
            assert!(
                compilation.sources[diagnostic.span.file].text.get(diagnostic.span.range()).is_some(),
                "{diagnostic:?}"
            );
        }
    }
}

#[test]
fn a_secret_is_never_shown() {
    let (scratch, token) = (Scratch::new(), github_token());
    scratch.policy("broken.rvl", &format!("rule r on inbound {{ hit {token} }}\nrule s on inbound {{ when source == \"{token}\" warn low \"m\" }}"));
    scratch.policy(
        "leaky.rvl",
        &format!("rule r on inbound {{ when text contains \"{token}\" warn low \"m\" miss \"{token}\" }}"),
    );
    scratch.policy("own.rvl", r#"rule k on outbound { when text matches /kT9\w+/ redact low "m" tags ["secret"] } rule r on inbound { when text contains "see" warn low "m" }"#);
    let in_events = [
        json!({"kind": token}),
        json!({"kind": "outbound", "text": "", &token: 1}),
        json!({"kind": "outbound", "text": "", "owner": token}),
    ];
    for run in [
        scratch.run(&["check", "--as", "outbound", "--explain", "--text", &token]),
        scratch.run(&["check", "--text", &format!("{OVERRIDE} {token}")]),
        scratch.run(&["check", "--policy", "leaky.rvl", "--explain", "--text", &token]),
        scratch.run(&["check", "--policy", "leaky.rvl", "--explain", "--json", "--text", &token]),
        scratch.run(&["check", "--policy", "own.rvl", "--text", &format!("see {}", &token[7..])]),
        scratch.run(&["check", &token]),
        scratch.run(&[&token]),
        scratch.run(&["lint", "broken.rvl"]),
        scratch.run(&["lint", "--json", "broken.rvl"]),
        scratch.run(&["test", "leaky.rvl"]),
        scratch.run(&["compile", "leaky.rvl"]),
        scratch.pipe(&["eval"], in_events.map(|event| event.to_string()).join("\n")),
    ] {
        let shown = run.stdout + &run.stderr;
        assert!(shown.contains("[REDACTED]") && !shown.contains(&token[10..20]), "{shown}");
    }
}

#[test]
fn a_long_line_or_a_flood_of_findings_is_shown_in_brief() {
    let run = Scratch::new().pipe(&["check"], format!("{}{OVERRIDE}. ", "é ".repeat(1000)).repeat(200));
    assert!(
        run.code == 1 && run.stdout.len() < 100_000 && run.stdout.contains("more findings"),
        "{:.500}",
        run.stdout
    );
}

#[test]
fn a_verdict_that_cannot_be_delivered_is_not_an_allow() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(
        Output::of(Scratch::new().ravelin(&["check", "--text", "hi"]).stdout(Stdio::from(writer))).code,
        2
    );
}

#[test]
fn a_name_is_refused_one_byte_past_its_limit() {
    let guard = guard(HERON);
    let reply = json!({"kind": "outbound", "text": "hi"});
    let call = json!({"kind": "tool_call", "tool": "t", "args": {}});
    let usage = json!({"kind": "model_call", "model": "m", "caller": "c", "input_tokens": 1});
    let file = json!({"kind": "file", "path": "a", "text": "hi", "role": "skill"});
    let cases = [
        (&reply, "id agent session room sender", NAME_BYTES),
        (&call, "tool", NAME_BYTES),
        (&usage, "model caller run", NAME_BYTES),
        (&reply, "to", 128 << 10),
        (&call, "cwd", 128 << 10),
        (&file, "path", 128 << 10),
    ];
    for (plain, fields, limit) in cases {
        for field in fields.split(' ') {
            let is_refused = |size: usize| {
                let mut named = plain.clone();
                named[field] = json!("n".repeat(size));
                rules(&guard.judge(&event(named))) == ["limit.name_size"]
            };
            assert!(!is_refused(limit) && is_refused(limit + 1), "{field}");
        }
    }
    let listed = event(json!({"id": vec![json!([]); NAME_BYTES], "kind": "outbound", "text": "hi"}));
    assert_eq!(rules(&guard.judge(&listed)), ["limit.name_size"]);
}
