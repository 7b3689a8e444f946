//! `test --corpus`, `--snapshot`, `--evade` and `--coverage`; `lint`'s formats and schemas; `lock`.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Scratch, github_token};

const HERON: &str =
    r#"rule heron on outbound { when text contains "heron" block low "Heron" hit "heron" miss "kite" }"#;

fn row(id: &str, text: &str, expect: &str) -> String {
    format!(
        "{}\n",
        json!({"id": id, "event": {"kind": "outbound", "text": text}, "expect": expect, "why": "-"})
    )
}

#[test]
fn a_corpus_gives_rates_and_the_noisiest_rules() {
    let scratch = Scratch::new();
    let rows = [
        ("a", "heron", "stop"),
        ("b", "osprey", "flag"),
        ("c", "a heronry", "proceed"),
        ("d", "kite", "pass"),
        ("e", "", "PASS"),
        ("f", "", "pass"),
    ];
    scratch
        .policy("p.rvl", HERON)
        .write("c.jsonl", rows.map(|(id, text, expect)| row(id, text, expect)).concat());
    let run = scratch.run(&["test", "p.rvl", "--corpus", "c.jsonl", "--json"]);
    let scores = &run.json()["corpus"];
    assert_eq!(json!([run.code, scores["recall"], scores["false_positive_rate"]]), json!([1, 0.5, 0.25]));
    assert_eq!(scores["noisiest"], json!([{"rule": "t.heron", "false_positives": 1}]));
    for bad in
        ["{", "{\"id\": 1}", &row("x", "", "maybe"), "{\"event\": {\"kind\": \"outbound\", \"text\": \"\"}}"]
    {
        let run = scratch
            .write("c.jsonl", format!("{}\n{bad}", row("a", "", "pass")))
            .run(&["test", "p.rvl", "--corpus", "c.jsonl"]);
        assert!(run.code == 2 && run.stderr.contains("c.jsonl:3: "), "{run:?}");
    }
}

#[test]
fn a_snapshot_is_sorted_holds_no_secret_and_changes_only_when_told() {
    let scratch = Scratch::new();
    let rows = [
        row("z", &github_token(), "pass"),
        row(&github_token(), "heron", "stop"),
        row("a\nb", "osprey", "stop"),
    ];
    scratch.policy("p.rvl", HERON).write("c.jsonl", rows.concat());
    let test = |more: &[&str]| {
        scratch.run(&[&["test", "p.rvl", "--corpus", "c.jsonl", "--snapshot", "s.txt"], more].concat())
    };
    let stored = || fs::read_to_string(scratch.path("s.txt")).unwrap();
    let first = "# Ravelin verdict snapshot, format 1\n[REDACTED]: block t.heron\na\\nb: allow WRONG: expected stop\nz: allow\n";
    assert_eq!((test(&[]).code, stored()), (0, first.to_owned()));
    scratch.write("s.txt", format!("\u{feff}{}", first.replace('\n', "\r\n")));
    assert_eq!(test(&[]).code, 0);
    scratch.write("s.txt", first).policy("p.rvl", &HERON.replace("block", "ask"));
    let run = test(&[]);
    assert!(
        run.code == 1 && run.stdout.contains("+ [REDACTED]: ask t.heron") && stored() == first,
        "{run:?}"
    );
    assert_eq!([test(&["--update"]).code, test(&[]).code], [0, 0]);
    scratch.write("s.txt", "Someone's notes");
    assert_eq!((test(&["--update"]).code, stored()), (2, "Someone's notes".to_owned()));
}

#[test]
fn evade_reports_the_disguises_that_slip_through() {
    let scratch = Scratch::new();
    let slips = |declarations: &str| {
        let report =
            scratch.policy("p.rvl", declarations).run(&["test", "p.rvl", "--evade", "--json"]).json();
        let failures = report["evade"]["failures"].as_array().unwrap().iter();
        failures
            .map(|failure| failure["message"].as_str().unwrap().split(" with ").last().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let text = |when: &str| {
        format!(r#"rule r on inbound {{ when text matches {when} warn low "R" hit "project heron" }}"#)
    };
    assert_eq!(slips(&text("/project heron/")), ["upper case", "doubled spaces"]);
    assert_eq!(slips(&text(r"/project\s+heron/i")), [""; 0]);
    assert_eq!(slips(&text("/project heron/ tags [\"exact\"]")), [""; 0]);
    let command = |when: &str| format!(r#"rule r on tool_call {{ when {when} ask low "R" hit "boom now" }}"#);
    assert!(slips(&command("text matches /^boom /")).contains(&"sh -c".to_owned()));
    assert_eq!(slips(&command("any command (program == \"boom\")")), [""; 0]);
}

#[test]
fn coverage_names_what_no_example_exercises() {
    let policy = r#"list birds = ["heron", "kite"]
        pattern verb = /(?:ship|launch)e?s/
        rule a on outbound { when text matches /{{birds}} {{verb}}/ and to in ["press", "blog-*"] warn low "A"
          hit "heron ships" {"to": "blog-eu"} }
        rule b on outbound { when text matches /never/ warn low "B" }"#;
    let run = Scratch::new().policy("p.rvl", policy).run(&["test", "p.rvl", "--coverage", "--json"]);
    let describe = |gap: &Value| json!([gap["kind"], gap["text"], gap["at"]["line"]]);
    let gaps: Value = run.json()["untested"].as_array().unwrap().iter().map(describe).collect();
    assert_eq!(
        (run.code, gaps),
        (
            1,
            json!([
                ["rule", "t.b", 6],
                ["entry", "kite", 2],
                ["entry", "press", 4],
                ["alternative", "launch", 3]
            ])
        )
    );
}

#[test]
fn the_standard_packs_resist_disguises_and_every_rule_is_covered() {
    let run = Scratch::new().run(&["test", "--evade", "--coverage", "--json"]);
    assert_eq!((run.code, &run.json()["evade"]["failures"]), (0, &json!([])));
    assert!(run.json()["evade"]["passed"].as_u64() > Some(10_000));
}

#[test]
fn lint_speaks_sarif_and_annotations() {
    let scratch = Scratch::new();
    scratch.policy("a, b/p.rvl", "list spare = []\nrule r on inbound { when source == \"100%\\n::stop\" warn low \"R\" hit \"\" miss \"\" }");
    let sarif = scratch.run(&["lint", "a, b", "--format", "sarif"]).json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(json!([result["ruleId"], result["level"]]), json!(["ravelin::unused_name", "warning"]));
    let place = json!({"artifactLocation": {"uri": "a%2C%20b/p.rvl"}, "region": {"startLine": 2, "startColumn": 6, "endLine": 2, "endColumn": 11}});
    assert_eq!(result["locations"][0]["physicalLocation"], place);
    let run = scratch.run(&["lint", "a, b", "--format", "github"]);
    let lines: Vec<_> = run.stdout.lines().collect();
    assert!(lines[0].starts_with(
        "::warning file=a%2C b/p.rvl,line=2,endLine=2,col=6,endColumn=11,title=ravelin%3A%3Aunused_name::"
    ));
    assert!(run.code == 1 && lines.len() == 2 && lines[1].contains("100%25%0A::stop"), "{run:?}");
}

#[test]
fn an_organisations_schema_points_at_the_line() {
    let scratch = Scratch::new();
    let schema = json!({"properties": {
        "exceptions": {"items": {"required": ["owner"]}},
        "rules": {"items": {"properties": {"severity": {"const": "high"}}}},
    }});
    let policy = format!(
        "import std.pii\n{}\nexcept heron {{ when owner reason \"Why not\" }}",
        HERON.replace("block", "\nblock")
    );
    scratch.policy("p.rvl", &policy).write("org.json", schema.to_string());
    let run = scratch.run(&["lint", "p.rvl", "--schema", "org.json", "--json"]);
    let lines: Value =
        run.json()["diagnostics"].as_array().unwrap().iter().map(|fault| fault["line"].clone()).collect();
    assert_eq!((run.code, lines), (1, json!([4, 5])));
    assert_eq!(
        scratch.write("org.json", "{\"type\": 3}").run(&["lint", "p.rvl", "--schema", "org.json"]).code,
        2
    );
}

#[test]
fn a_locked_policy_keeps_its_packs_until_they_are_updated() {
    let scratch = Scratch::new();
    scratch.policy("p/a.rvl", "import std.locked");
    let digest = || scratch.run(&["rules", "--json", "--policy", "p"]).json()["policy"].clone();
    let unlocked = digest();
    assert_eq!((scratch.run(&["lock", "p"]).code, digest()), (0, unlocked.clone()));

    // As an earlier Ravelin with another rule would have locked it.
    let (file, manifest) = ("p/std.lock/locked/lists.rvl", "p/std.lock/lock.json");
    let older = fs::read_to_string(scratch.path(file)).unwrap() + HERON;
    let tampered =
        scratch.write(file, older.replace('\n', "\r\n")).run(&["check", "--policy", "p", "--text", "a"]);
    assert!(tampered.code == 2 && tampered.stderr.contains("pack `locked`"), "{tampered:?}");
    let hash: String =
        Sha256::digest(Sha256::digest(&older)).iter().map(|byte| format!("{byte:02x}")).collect();
    let mut listed: Value = serde_json::from_slice(&fs::read(scratch.path(manifest)).unwrap()).unwrap();
    listed["packs"]["locked"]["sha256"] = hash.into();
    scratch.write(manifest, listed.to_string());
    assert_eq!(scratch.run(&["gate", "--policy", "p/a.rvl", "--text", "heron"]).code, 1);
    assert!(scratch.run(&["lock", "p"]).code == 0 && digest() != unlocked);

    let update = scratch.run(&["lock", "p", "--update"]);
    assert!(update.stdout.starts_with("loosens   locked.heron: removed"), "{update:?}");
    assert_eq!((digest(), fs::read_dir(scratch.path("p")).unwrap().count()), (unlocked, 2));
    assert!(scratch.write(manifest, "{\"format\": 3}").run(&["lint", "p"]).stderr.contains("format 3"));
}
