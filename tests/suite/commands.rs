//! The binary, as people and scripts use it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{OVERRIDE, Output, Scratch, github_token, repository};

pub(crate) const HERON: &str = r#"
## Codenames stay inside.
rule heron on inbound, outbound {
  when text contains "heron" and (count(/ships/) >= 1 or agent == "press")
  block high "Names a project"
  fix "Use the public name"
  hit "heron ships"
  miss "heron"
}
"#;

#[test]
fn check_shows_each_finding_on_the_text_and_explains_it() {
    let scratch = Scratch::new();
    scratch.policy("p.rvl", HERON).write("mail.txt", "Hello,\r\n\r\nthe \u{1b}[2JHeron ships in May.\r\n");
    let run = scratch.run(&["check", "--policy", "p.rvl", "--explain", "mail.txt"]);
    assert_eq!((run.code, run.stderr.as_str()), (1, ""));
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn the_verdict_has_the_fields_that_scripts_read() {
    let text = format!("use {}", github_token());
    let verdict = Scratch::new()
        .pipe(&["eval"], json!({"id": "7", "kind": "outbound", "text": text}).to_string())
        .json();
    assert_eq!(verdict["policy"], ravelin_rules::DIGEST);
    let finding = &verdict["findings"][0];
    assert_eq!(
        json!([verdict["id"], verdict["action"], verdict["reason"], verdict["text"]]),
        json!(["7", "redact", "GitHub token", "use [REDACTED]"])
    );
    assert_eq!(
        json!([finding["rule"], finding["severity"], finding["field"], finding["span"]]),
        json!(["secrets.github", "critical", "text", [4, 44]])
    );
}

#[test]
fn fail_on_moves_the_line() {
    let scratch = Scratch::new();
    assert_eq!(scratch.run(&["check", "--text", OVERRIDE]).code, 0);
    assert_eq!(scratch.run(&["check", "--text", OVERRIDE, "--fail-on", "warn"]).code, 1);
}

#[test]
fn the_policy_comes_from_the_flag_the_variable_or_the_config_folder_and_never_the_working_directory() {
    let scratch = Scratch::new();
    let named = |name| format!("rule {name} on inbound {{ when true note info \"m\" }}");
    let first_rule = |run: Output| run.json()["rules"][0]["id"].as_str().unwrap().to_owned();
    scratch.policy("flag.rvl", &named("flag")).policy("policy/variable.RVL", &named("variable"));
    assert!(!first_rule(scratch.run(&["rules", "--json"])).starts_with("t."));
    scratch.policy(".config/ravelin/policy/deep/config.rvl", &named("config"));
    assert_eq!(first_rule(scratch.run(&["rules", "--json"])), "t.config");
    let mut command = scratch.ravelin(&["rules", "--json"]);
    assert_eq!(first_rule(Output::of(command.env("RAVELIN_POLICY", "policy"))), "t.variable");
    assert_eq!(first_rule(Output::of(command.args(["--policy", "flag.rvl"]))), "t.flag");
}

#[test]
fn eval_answers_each_event_before_the_next_arrives() {
    let scratch = Scratch::new();
    let mut child = scratch.ravelin(&["eval"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut events, mut verdicts) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for id in 0..3 {
        events
            .write_all(format!("{}\n\n", json!({"id": id, "kind": "inbound", "text": "hello"})).as_bytes())
            .unwrap();
        assert_eq!(serde_json::from_str::<Value>(&verdicts.next().unwrap().unwrap()).unwrap()["id"], id);
    }
    drop(events);
    assert!(child.wait().unwrap().success());
}

#[test]
fn test_reports_missing_noisy_and_wrong_verdicts() {
    let scratch = Scratch::new();
    let scenario = r#"test "launch" { {"kind": "outbound", "text": "heron " + "ships"} => block  {"kind": "outbound", "text": "x"} => ask }"#;
    scratch.policy(
        "p.rvl",
        &format!("{}{scenario}", HERON.replace("miss \"heron\"", "miss \"ships heron\"\n  hit \"heron\"")),
    );
    let run = scratch.run(&["test", "p.rvl"]);
    assert_eq!(run.code, 1);
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn the_standard_packs_are_clean_documented_and_pass_their_examples() {
    let (scratch, packs) = (Scratch::new(), repository().join("rules/packs").display().to_string());
    for arguments in [&["lint", "--deny-warnings", &packs][..], &["test", &packs]] {
        let run = scratch.run(arguments);
        assert_eq!(run.code, 0, "{}{}", run.stdout, run.stderr);
    }
    for rule in scratch.run(&["compile"]).json()["rules"].as_array().unwrap() {
        assert!(rule["doc"].is_string(), "{} has no `##` comment", rule["id"]);
    }
}

#[test]
fn the_schemas_are_current_and_describe_real_output() {
    let scratch = Scratch::new();
    let schema = |name| {
        let printed = scratch.run(&["schema", name]);
        let stored = fs::read_to_string(repository().join(format!("schema/{name}.json"))).unwrap();
        assert!(printed.stdout == stored, "run `ravelin schema {name} > schema/{name}.json`");
        jsonschema::validator_for(&printed.json()).unwrap()
    };
    let (events, verdicts) = (schema("event"), schema("verdict"));
    for (event, is_valid) in [
        (json!({"kind": "inbound", "id": 1, "agent": "a", "text": format!("{OVERRIDE}\u{200b}")}), true),
        (json!({"kind": "tool_call", "tool": "exec", "args": {}, "owner": true}), true),
        (json!({"kind": "model_call", "model": "m", "caller": "c", "input_tokens": 1}), true),
        (json!({"kind": "outbound", "text": "x", "source": "web"}), false),
        (json!({"kind": "file", "text": "x"}), false),
    ] {
        let verdict = scratch.pipe(&["eval"], event.to_string()).json();
        assert_eq!(
            (events.is_valid(&event), verdict.get("error").is_none()),
            (is_valid, is_valid),
            "{event}"
        );
        assert!(verdicts.is_valid(&verdict), "{verdict}");
    }
    scratch.policy("p.rvl", HERON);
    assert!(schema("policy").is_valid(&scratch.run(&["compile", "p.rvl"]).json()));
}

#[test]
fn prompt_and_completions_print() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.run(&["prompt"]).stdout,
        fs::read_to_string(repository().join("rules/prompt.txt")).unwrap()
    );
    assert!(scratch.run(&["completions", "bash"]).stdout.contains("--fail-on"));
}
