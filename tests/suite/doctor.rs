//! `doctor`. tests/peers/test_setup.py holds its view of Codex's trust to Codex's own.

use std::fs;

use serde_json::json;

use crate::setup::{CLAUDE, HOSTS, OPENCLAW};
use crate::support::Scratch;

const PROBE_RULE: &str = r#"rule probe on tool_call {
  when args.command contains "ravelin-doctor-probe"
  block low "Probe"
  hit "echo ravelin-doctor-probe"
  miss "ls"
}"#;

fn assert_problem(scratch: &Scratch, host: &str, problem: &str) {
    let output = scratch.run(&["doctor", host]);
    assert!(output.code == 1 && output.stdout.contains("NOT LIVE"), "{output:?}");
    assert!(
        output.stdout.lines().any(|line| line.starts_with("  problem: ") && line.contains(problem)),
        "{output:?}"
    );
}

#[test]
fn every_installed_command_stops_the_probe_and_no_alert_is_raised() {
    for profile in ["default", "locked"] {
        let scratch = Scratch::new();
        assert_eq!(scratch.run(&["doctor"]).code, 1);
        for (host, _) in HOSTS {
            scratch.agree(&format!("setup {host} --profile {profile}"));
        }
        let report = scratch.run(&["doctor", "--json"]).json();
        for (index, (host, _)) in HOSTS.into_iter().enumerate() {
            let found = &report["hosts"][index];
            assert!(found["host"] == host && found["proof"].is_string(), "{found}");
            assert_eq!(found["live"], host != "codex", "{found}");
        }
        assert_problem(&scratch, "codex", "trust and enable them in /hooks");
        assert_eq!(scratch.run(&["alerts", "--json"]).json()["alerts"], json!([]));
        assert_eq!(scratch.run(&["doctor", "claude-code"]).code, 0);
    }
}

#[test]
fn a_path_is_text_to_the_shell() {
    let (scratch, policy) = (Scratch::new(), "it's $(touch ran) `touch ran` \"a\" \\ ;.rvl");
    assert_eq!(
        scratch.policy(policy, PROBE_RULE).run(&["setup", "gemini", "--yes", "--policy", policy]).code,
        0
    );
    let output = scratch.run(&["doctor"]);
    assert!(output.code == 0 && !scratch.path("ran").exists(), "{output:?}");
}

#[test]
fn a_denial_for_the_wrong_reason_is_no_proof() {
    let scratch = Scratch::new();
    scratch.policy("p.rvl", PROBE_RULE).agree("setup claude-code --policy p.rvl");
    scratch.agree("setup openclaw --policy p.rvl");
    for (declarations, problem) in [
        ("rule {".to_owned(), "every call is denied"),
        (PROBE_RULE.replace("ravelin-doctor-probe", "other"), "lets the probe through"),
    ] {
        scratch.policy("p.rvl", &declarations);
        assert_problem(&scratch, "claude-code", problem);
        assert_problem(&scratch, "openclaw", problem);
    }
    scratch.policy("p.rvl", PROBE_RULE).substitute(CLAUDE, "p.rvl", "p.rvl --unknown");
    assert_problem(&scratch, "claude-code", "every call is denied");
}

#[test]
fn what_keeps_a_host_from_its_hook_is_named() {
    let binary = fs::canonicalize(env!("CARGO_BIN_EXE_ravelin")).unwrap().display().to_string();
    let gemini = HOSTS[2].1;
    for (host, file, old, new, problem) in [
        ("claude-code", CLAUDE, binary.as_str(), "/moved/ravelin", "/moved/ravelin is gone"),
        ("claude-code", CLAUDE, "{", "{\"disableAllHooks\": true,", "`disableAllHooks`"),
        ("claude-code", CLAUDE, "\"hooks\": [", "\"matcher\": \"Edit\", \"hooks\": [", "a matcher"),
        ("claude-code", CLAUDE, "\"timeout\"", "\"async\": true, \"timeout\"", "`async`"),
        ("claude-code", CLAUDE, "hook claude-code", "hook claude-code >/dev/null", "did not deny"),
        ("claude-code", CLAUDE, "PreToolUse", "Other", "commands are not judged"),
        ("claude-code", CLAUDE, "hooks", "other", "not set up"),
        ("claude-code", CLAUDE, "{", "{{", "not valid JSON"),
        ("gemini", gemini, "{", "{\"hooksConfig\": {\"enabled\": false},", "`hooksConfig.enabled`"),
        ("gemini", gemini, "{", "{\"a\": [1,],", "Trailing commas"),
        ("claude-code", CLAUDE, "{", "{ // mine", "Comments are not allowed on line 1"),
        ("codex", HOSTS[1].1, "{", "\u{feff}{", "byte-order mark"),
        ("openclaw", OPENCLAW, "\"load\"", "\"allow\": [\"other\"], \"load\"", "`plugins.allow`"),
        ("openclaw", OPENCLAW, "Access\": true", "Access\": false", "allowConversationAccess"),
        ("openclaw", ".local/share/ravelin/openclaw/src/index.ts", "export", "// export", "plugin's files"),
    ] {
        let scratch = Scratch::new();
        scratch.agree(&format!("setup {host}"));
        scratch.substitute(file, old, new);
        assert_problem(&scratch, host, problem);
    }
}

#[test]
fn setup_warns_of_a_file_that_its_host_cannot_read() {
    for ((host, file), is_warned) in [(HOSTS[0], true), (HOSTS[2], false)] {
        let output = Scratch::new().write(file, "// mine\n{}").agree(&format!("setup {host}"));
        assert_eq!(output.stdout.contains("runs no hook"), is_warned, "{output:?}");
    }
}

#[test]
fn a_projects_command_is_run_only_when_asked_for() {
    let scratch = Scratch::new();
    scratch.agree("setup copilot --project");
    assert!(scratch.run(&["doctor"]).stdout.starts_with("No agent is set up"));
    assert_eq!(scratch.run(&["doctor", "--project"]).code, 0);
}
