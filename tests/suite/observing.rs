//! Trials, what the log says of them and of approvals, and replaying recorded events.

use ravelin_engine::Action::{Allow, Block};
use serde_json::{Value, json};

use crate::support::{OVERRIDE, Output, Scratch, event, exec, github_token, guard, web};

const POLICY: &str = ".config/ravelin/policy/t.rvl";

fn hook(scratch: &Scratch, host: &str, name: &str, id: &str, command: &str) -> Output {
    let payload = json!({
        "hook_event_name": name, "session_id": "s", "tool_use_id": id, "cwd": scratch.path("app"),
        "tool_name": "Bash", "tool_input": {"command": command}, "tool_response": "done",
    });
    scratch.pipe(&["hook", host], payload.to_string())
}

fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

#[test]
fn a_pack_in_shadow_alters_nothing_and_still_reports() {
    let guard = guard("import std  profile default { set * shadow }");
    let mail = json!({"kind": "inbound", "session": "s", "tool": "read_inbox", "result": OVERRIDE});
    let events = [
        web(&format!("Fish &amp; ch\u{200b}ips. {OVERRIDE}")),
        event(json!({"kind": "outbound", "text": github_token()})),
        event(json!({"kind": "inbound", "tool": "read", "result": [github_token()]})),
        exec("cat ~/.aws/credentials"),
        exec("echo 'unclosed"),
        web(&"a".repeat(17 << 20)),
        event(json!({"kind": "model_call", "model": "any", "caller": "c", "input_tokens": 900_000_000})),
        event(mail),
        event(
            json!({"kind": "tool_call", "session": "s", "tool": "send_mail", "args": {"to": "a@example.net"}}),
        ),
    ];
    for (number, verdict) in events.iter().map(|event| guard.judge(event)).enumerate() {
        assert_eq!((verdict.action, &verdict.text, &verdict.result), (Allow, &None, &None), "{number}");
        assert!(
            verdict.findings.iter().any(|it| it.shadow && it.action > ravelin_engine::Effect::Note),
            "{number}"
        );
    }
}

#[test]
fn a_later_action_ends_a_trial_and_a_trial_sets_off_no_rule_in_force() {
    let enforcing = guard("import std  profile default { set * shadow  set paths block }");
    assert_eq!(enforcing.judge(&exec("cat ~/.aws/credentials")).action, Block);
    let trying = guard("import std  profile default { set injection shadow }");
    trying
        .judge(&event(json!({"kind": "inbound", "session": "s", "tool": "read_inbox", "result": OVERRIDE})));
    let change = event(json!({"kind": "tool_call", "session": "s", "tool": "update_note", "args": {}}));
    assert_eq!(trying.judge(&change).action, Allow);
}

#[test]
fn what_did_not_act_is_logged_with_what_it_would_have_done() {
    let scratch = Scratch::new();
    let policy = r#"
        rule tried on tool_call { when text contains "a"  block high "A"  shadow }
        rule reported on tool_call { when text contains "b"  ask high "B" }
        rule spared on tool_call { when text contains "c"  block high "C" }
        except spared { when true  reason "Always" }
        hooks { report_only }"#;
    scratch
        .policy(POLICY, policy)
        .write("app/.git/HEAD", "ref: refs/heads/main\n")
        .write("app/.git/objects/a", "");
    scratch
        .write("app/.git/refs/a", "")
        .write("app/.git/config", "[remote \"origin\"]\nurl = git@example.com:acme/shop.git\n");
    for command in ["a", "b", "c", "d"] {
        assert!(!hook(&scratch, "claude-code", "PreToolUse", command, command).stdout.contains("deny"));
    }
    let records = scratch.run(&["log", "--json"]).json_lines();
    let told =
        records.iter().map(|it| json!([it["call"], it["action"], it["would"], it["findings"][0]["status"]]));
    let expected = json!([
        ["a", "allow", "block", "shadow"],
        ["b", "warn", "ask", "report_only"],
        ["c", "allow", "block", "excused"]
    ]);
    assert_eq!(Value::from_iter(told), expected);
    assert_eq!(
        (&records[0]["folder"], &records[0]["repository"]),
        (&json!(scratch.path("app")), &json!("example.com/acme/shop"))
    );
    assert!(records[0]["user"].is_string() && records[0]["machine"].is_string());
    assert_eq!(scratch.run(&["alerts"]).stdout.matches("t.").count(), 0);
}

#[test]
fn the_noisiest_rule_comes_first_with_its_approval_rate() {
    let scratch = Scratch::new();
    let policy = r#"
        rule often on tool_call { when text contains "often"  ask low "O" }
        rule once on tool_call { when text contains "once"  ask low "O" }"#;
    scratch.policy(POLICY, policy);
    for id in ["1", "2", "3", "4"] {
        hook(&scratch, "claude-code", "PreToolUse", id, "often");
    }
    hook(&scratch, "claude-code", "PostToolUse", "2", "often");
    let denial = hook(&scratch, "codex", "PreToolUse", "5", "once").stdout;
    let code = &denial.split("ravelin allow ").nth(1).unwrap()[..10];
    scratch.run(&["allow", code, "--yes"]);
    assert!(!hook(&scratch, "codex", "PreToolUse", "6", "once").stdout.contains("deny"));

    let counts = scratch.run(&["log", "--by", "rule", "--json"]).json_lines();
    let told = counts.iter().map(|it| json!([it["rule"], it["asked"], it["approval_rate"]]));
    assert_eq!(Value::from_iter(told), json!([["t.often", 4, 0.25], ["t.once", 1, 1.0]]));
    let approved =
        scratch.run(&["log", "--json"]).json_lines().into_iter().map(|mut it| it["approved"].take());
    assert_eq!(Vec::from_iter(approved), [false, true, false, false, true]);
    assert_eq!(scratch.run(&["log", "--by", "Session", "--json"]).json()["count"], 5);
}

#[test]
fn recorded_events_are_masked_and_replay_in_order_with_their_state() {
    let scratch = Scratch::new();
    let old =
        r#"import std.secrets  rule seen on inbound { when text contains "payroll"  mark payroll for 1h }"#;
    let asking = r#"rule after on tool_call { when session has payroll and any path (resolved under ["~/out"])  ask low "A" }"#;
    scratch.policy("old.rvl", old).policy("new.rvl", &format!("{old} {asking}"));
    let write = |session: &str| json!({"kind": "tool_call", "session": session, "tool": "write", "args": {"path": scratch.path("out/a")}});
    let read = json!({"kind": "inbound", "session": "a", "text": "The payroll"});
    let events = lines(&[
        write("a"),
        read,
        write("a"),
        write("b"),
        json!({"kind": "outbound", "text": github_token()}),
    ]);
    let judge = || scratch.pipe(&["eval", "--policy", "old.rvl", "--state", "state"], &events);
    judge();
    assert!(!scratch.path("state/events.jsonl").exists());
    scratch.write(".config/ravelin/config.toml", "[audit]\nrecord = true\n");
    judge();

    let stored = scratch.path("state/events.jsonl");
    assert!(!std::fs::read_to_string(&stored).unwrap().contains(&github_token()[4..]));
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&stored.metadata().unwrap()) & 0o777, 0o600);
    let rows = scratch.run(&["log", "--events", "--state", "state"]);
    let records = rows.stdout.lines().map(|row| json!({"body": {"stringValue": row}}));
    let export = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": Vec::from_iter(records)}]}]});
    scratch.write("week.jsonl", &rows.stdout).write("collector/logs.json", lines(&[export.clone(), export]));
    assert_eq!(scratch.run(&["test", "old.rvl", "--corpus", "week.jsonl"]).code, 0);
    for corpus in ["week.jsonl", "collector"] {
        let report = scratch.run(&["diff", "old.rvl", "new.rvl", "--corpus", corpus]).stdout;
        assert!(report.contains("on 5 events this adds 1 ask, from t.after (1)"), "{report}");
    }
}

#[test]
fn recordings_stay_within_their_size() {
    let scratch = Scratch::new();
    scratch.write(".config/ravelin/config.toml", "[audit]\nrecord = true\nrecord_bytes = 10000\n");
    let events =
        Vec::from_iter((0..200).map(|number| json!({"kind": "outbound", "text": format!("Line {number}")})));
    scratch.pipe(&["eval", "--state", "state"], lines(&events));
    let kept = scratch.run(&["log", "--events", "--state", "state"]);
    assert!((8000..14000).contains(&kept.stdout.len()), "{}", kept.stdout.len());
    assert_eq!(kept.json_lines().pop().unwrap()["event"]["text"], "Line 199");
}

#[test]
fn diff_names_dates_agents_calls_and_lines() {
    let scratch = Scratch::new();
    let old = r#"
rule refund on tool_call {
  when tool == "refund" and args.amount > 500  ask high "Large"
  hit {"tool": "refund", "args": {"amount": 900}}
}
except refund { when room == "till"  reason "Tills"  until 2098-01-31 }
profile sre for agent "sre-*" { off refund }"#;
    scratch.policy("old.rvl", old);
    for (from, to, said, line) in [
        ("2098-01-31", "2099-12-31", "Tills (until 2098-01-31 → 2099-12-31)", 7),
        ("sre-*", "*", "\"sre-*\" → \"*\"", 8),
        ("ask high", "warn high", r#""amount":900"#, 3),
    ] {
        scratch.policy("new.rvl", &old.replace(from, to));
        let report = scratch.run(&["diff", "old.rvl", "new.rvl"]).stdout;
        assert!(report.contains(said) && report.contains(&format!("at new.rvl:{line}\n")), "{report}");
        let sarif = scratch.run(&["diff", "old.rvl", "new.rvl", "--format", "sarif"]).json();
        let result = &sarif["runs"][0]["results"][0];
        assert_eq!(result["ruleId"], "ravelin::loosens");
        assert_eq!(result["locations"][0]["physicalLocation"]["region"]["startLine"], line);
    }
}

#[test]
fn no_password_or_untried_redaction_reaches_a_file() {
    let scratch = Scratch::new();
    let policy = r#"rule any on tool_call { when true  warn low "A" }
        rule account on outbound { when text matches /\b847\d{8}\b/  redact high "C"  tags ["secret"] }
        rule bird on inbound { when text contains "osprey"  redact high "B"  shadow }"#;
    scratch.policy(POLICY, policy).write(".config/ravelin/config.toml", "audit.record = true");
    let password = ["Otter58", "Walnut"].concat();
    let calls = [
        json!({"argv": ["mysql", "--password", password]}),
        json!({"command": ["curl", "-u", format!("app:{password}"), "https://example.com"]}),
        json!({"command": ["sshpass", "-p", password, "ssh", "example.com"]}),
        json!({"password": [password]}),
        json!({"account": 84_736_251_937_u64}),
    ];
    let mut events = calls.map(|args| json!({"kind": "tool_call", "tool": "run", "args": args})).to_vec();
    events.push(json!({"kind": "inbound", "result": {"a": "An osprey"}}));
    scratch.pipe(&["eval", "--state", "state"], lines(&events));
    let [log, recordings] = ["audit", "events"]
        .map(|name| std::fs::read_to_string(scratch.path(&format!("state/{name}.jsonl"))).unwrap());
    for text in [&log, &recordings] {
        assert!(
            text.lines().count() == 6 && !text.contains(&password) && !text.contains("84736251937"),
            "{text}"
        );
    }
    assert!(!log.contains("osprey"));
    assert_eq!(
        scratch.run(&["log", "--events", "--rule", "t.bird", "--state", "state"]).json_lines().len(),
        1
    );
}
