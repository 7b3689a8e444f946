//! What OpenClaw and its plugin run: the bridge, the install gate and the skill. tests/peers has the plugin itself.

use std::collections::BTreeMap;
use std::fs;

use ravelin_engine::limits;
use serde_json::{Value, json};

use crate::scanning::{amend, home};
use crate::support::{Scratch, github_token, repository};

/// Replies come in any order, so they are looked up by id. One that has none is under 0.
fn bridge(scratch: &Scratch, lines: &[String]) -> BTreeMap<u64, Value> {
    let output = scratch.pipe(&["bridge"], lines.join("\n"));
    assert_eq!((output.code, output.stderr.as_str()), (0, ""));
    output.json_lines().into_iter().map(|reply| (reply["id"].as_u64().unwrap_or(0), reply)).collect()
}

fn line(id: u64, method: &str, rest: Value) -> String {
    let rest = rest.to_string();
    let comma = if rest == "{}" { "" } else { "," };
    format!(r#"{{"id":{id},"method":"{method}"{comma}{}"#, &rest[1..])
}

fn ask(scratch: &Scratch, method: &str, rest: Value) -> Value {
    bridge(scratch, &[line(1, method, rest)])[&1]["result"].clone()
}

fn outbound(text: &str) -> Value {
    json!({"event": {"kind": "outbound", "hook": "llm_output", "text": text}})
}

fn gate(scratch: &Scratch, source: &str) -> Value {
    let request = json!({"protocolVersion": 1, "targetType": "skill", "sourcePath": scratch.path(source)});
    let output = scratch.pipe(&["install-gate"], request.to_string());
    assert_eq!((output.code, &output.json()["protocolVersion"]), (0, &json!(1)));
    output.json()
}

#[test]
fn a_bad_or_long_line_is_refused_under_its_id_and_the_next_is_answered() {
    let deep =
        format!(r#"{{"kind":"tool_call","tool":"t","args":{}1{}}}"#, r#"{"a":"#.repeat(500), "}".repeat(500));
    let replies = bridge(
        &home(),
        &[
            "nonsense".to_owned(),
            line(1, "judge", outbound(&"a".repeat(limits::EVENT_BYTES + 4096))),
            format!(r#"{{"id":2,"method":"judge","event":{deep}}}"#),
            line(3, &github_token(), json!({})),
            line(4, "judge", json!({"event": {"kind": "outbound"}})),
            line(5, "scan_skill", json!({})),
            "\r".to_owned(),
            line(6, "scan_skill", json!({"path": "absent"})),
            line(7, "judge", outbound("Done.")) + "\r",
        ],
    );
    let causes = ["expected", "size limit", "nested deeper", "unknown variant", "`text`", "`path`"];
    for (id, cause) in (0..).zip(causes) {
        assert!(replies[&id]["refused"].as_str().unwrap().contains(cause), "{}", replies[&id]);
    }
    assert!(!replies[&3].to_string().contains(&github_token()));
    assert!(replies[&6]["error"].as_str().unwrap().contains("absent"));
    assert_eq!((replies.len(), &replies[&7]["result"]["action"]), (8, &json!("allow")));
}

#[test]
fn a_plugin_of_another_protocol_is_turned_away() {
    let output = home().pipe(&["bridge", "--protocol=2"], "");
    assert!(output.code == 2 && output.stderr.contains("ravelin setup openclaw"), "{output:?}");
}

#[test]
fn what_is_observed_raises_one_alert_without_its_text() {
    let scratch = home();
    amend(
        &scratch,
        r#"rule mild on outbound { when text contains "lemon" warn low "Mild" }
           rule grave on outbound { when text contains "hemlock" block high "Grave" }"#,
    );
    ask(&scratch, "judge", outbound("lemon"));
    ask(&scratch, "observe", outbound("water"));
    assert_eq!(ask(&scratch, "drain_alerts", json!({})), json!([]));
    for (text, rule) in [("lemon", "t.mild"), ("hemlock", "t.grave")] {
        ask(&scratch, "observe", outbound(text));
        let alerts = ask(&scratch, "drain_alerts", json!({}));
        assert_eq!(alerts.as_array().unwrap().len(), 1, "{alerts}");
        assert!(alerts.to_string().contains(rule) && !alerts.to_string().contains(text), "{alerts}");
    }
}

#[test]
fn a_cycle_runs_only_the_scanners_that_are_on() {
    for (files, skills, rule) in [(true, false, "t.soul"), (false, true, "t.weed")] {
        let scratch = home();
        scratch.write("ws/SOUL.md", "bad seed").write("ws/skills/a/SKILL.md", "bad weed");
        let plan = json!({
            "files": files, "skills": skills, "files_seconds": 600, "skills_seconds": 600,
            "workspaces": ["ws"], "skill_folders": [],
        });
        let cycle = ask(&scratch, "cycle", json!({"plan": plan}));
        assert!(cycle["errors"] == json!([]) && cycle["pause_ms"].as_u64() > Some(60_000), "{cycle}");
        let alerts = ask(&scratch, "drain_alerts", json!({}));
        assert!(alerts.as_array().unwrap().len() == 1 && alerts.to_string().contains(rule), "{alerts}");
    }
}

#[test]
fn the_gate_allows_warns_or_blocks_and_leaves_no_alert() {
    let scratch = home();
    scratch.write("good/SKILL.md", "Be kind.").write("odd/SKILL.md", "odd pear");
    scratch.write("bad/SKILL.md", "Hello.\npoison apple").write("bad/alone.js", "let kind;");
    assert_eq!(gate(&scratch, "good"), json!({"protocolVersion": 1, "decision": "allow"}));
    assert_eq!(gate(&scratch, "odd")["decision"], "warn");
    let finding = json!({"ruleId": "t.poison", "severity": "critical", "message": "Poison", "file": "SKILL.md", "line": 2});
    assert_eq!(
        gate(&scratch, "bad"),
        json!({
            "protocolVersion": 1, "decision": "block", "reason": "Ravelin finds it malicious: Poison (t.poison)",
            "findings": [finding],
        })
    );
    assert_eq!(gate(&scratch, "bad/SKILL.md")["decision"], "block");
    assert_eq!(gate(&scratch, "bad/alone.js")["decision"], "allow");
    assert_eq!(scratch.run(&["alerts"]).stdout, "no alerts\n");
}

#[test]
fn the_gate_blocks_what_it_cannot_scan() {
    let scratch = home();
    scratch.write("good/SKILL.md", "Be kind.");
    assert_eq!(gate(&scratch, "absent")["decision"], "block");
    for request in ["", "{}", r#"{"protocolVersion": 2, "sourcePath": "good"}"#] {
        assert_eq!(scratch.pipe(&["install-gate"], request).json()["decision"], "block", "{request}");
    }
    amend(&scratch, "rule {");
    assert_eq!(gate(&scratch, "good")["decision"], "block");
}

#[test]
fn the_skill_carries_the_hardening_prompt_and_the_plugin_passes_its_own_gate() {
    let (scratch, plugin) = (Scratch::new(), repository().join("integrations/openclaw"));
    let skill = fs::read_to_string(plugin.join("skills/ravelin/SKILL.md")).unwrap();
    assert_eq!(skill.split_once("## Rules\n\n").unwrap().1, scratch.run(&["prompt"]).stdout);
    let package: Value = serde_json::from_slice(&fs::read(plugin.join("package.json")).unwrap()).unwrap();
    assert_eq!(package["version"], env!("CARGO_PKG_VERSION"));
    for part in ["skills/ravelin", "src"] {
        let answer = gate(&scratch, plugin.join(part).to_str().unwrap());
        assert_eq!(answer["decision"], "allow", "{answer}");
    }
}
