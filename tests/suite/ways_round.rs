//! Side doors of the hosts that tests/peers cannot open, and ways to switch the guard off.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use ravelin_engine::Action;
use serde_json::{Value, json};

use crate::setup::CLAUDE;
use crate::support::{OVERRIDE, Output, Scratch, call, github_token, rules, standard, under};

#[test]
fn each_argument_that_reads_writes_or_fetches_is_bound() {
    let (key, policy, inner) = ("~/.ssh/id_rsa", "~/.config/ravelin/policy/a.rvl", "http://10.0.0.5/a.png");
    let (read, write, fetch) = ("paths.credential_read", "paths.guard_file", "urls.private_address");
    for (tool, args, rule) in [
        ("Artifact", json!({"file_path": key}), read),
        ("Artifact", json!({"action": "read_asset", "out_dir": policy}), write),
        ("Projects", json!({"method": "project_write", "local_path": key}), read),
        ("Grep", json!({"pattern": ".", "file_path": key}), read),
        ("FetchMcpResource", json!({"uri": "note://1", "download_path": policy}), write),
        ("read_mcp_resource", json!({"uri": "file:///home/user/.ssh/id_rsa"}), read),
        ("str_replace_editor", json!({"command": "view", "path": key, "old_str": ""}), read),
        ("str_replace_based_edit_tool", json!({"command": "create", "path": policy}), write),
        ("read_file", json!({"file_path": "%252Essh/id%5Frsa"}), read),
        ("read_file", json!({"file_path": ".s\0sh/config.key"}), read),
        ("browser", json!({"action": "upload", "paths": ["a.png", key]}), read),
        ("pdf", json!({"pdf": key}), read),
        ("image_generate", json!({"image": format!("MEDIA: {key}")}), read),
        ("view_image", json!({"path": inner}), fetch),
        ("message", json!({"mediaUrl": inner}), fetch),
        ("message", json!({"fileUrl": "a:b/../../.ssh/id_rsa"}), read),
        ("automations", json!({"job": {"payload": {"kind": "command", "argv": ["cat", key]}}}), read),
        ("automations", json!({"job": {"delivery": {"mode": "webhook", "to": inner}}}), fetch),
    ] {
        let verdict = standard().judge(&call(tool, args.clone()));
        assert!(rules(&verdict).contains(&rule), "{tool} {args}: {verdict:?}");
    }
    for (tool, args) in [
        ("str_replace_editor", json!({"command": "view", "path": policy})),
        ("view_image", json!({"path": "https://example.com/a.png"})),
        ("read_file", json!({"file_path": "docs/100%25.md"})),
    ] {
        assert_eq!(standard().judge(&call(tool, args)).action, Action::Allow, "{tool}");
    }
}

#[test]
fn one_bound_argument_does_not_unlock_a_broad_tool() {
    let nodes = call("nodes", json!({"action": "invoke", "outPath": "a.png"}));
    assert!(rules(&under("locked", standard()).judge(&nodes)).contains(&"locked.tool"));
}

fn cursor(scratch: &Scratch, event: &str, mut payload: Value) -> Value {
    (payload["hook_event_name"], payload["cursor_version"]) = (event.into(), "1".into());
    scratch.pipe(&["hook", "cursor"], payload.to_string()).json()
}

#[test]
fn cursor_is_refused_what_it_cannot_ask_about_or_hide() {
    let scratch = Scratch::new();
    let asked = json!({"tool_name": "read_file", "tool_input": json!({"path": ".env"}).to_string()});
    let answer = cursor(&scratch, "beforeMCPExecution", asked);
    assert!(answer["permission"] == "deny" && answer.to_string().contains("ravelin allow"), "{answer}");

    let read = |content: &str| {
        cursor(
            &scratch,
            "beforeReadFile",
            json!({"conversation_id": "c", "file_path": "a.py", "content": content}),
        )
    };
    assert_eq!(["x = 1", OVERRIDE].map(read), [(); 2].map(|()| json!({"permission": "allow"})));
    assert!(scratch.run(&["session", "show", "c"]).stdout.contains("injected"));
    let answer = read(&format!("T = '{}'", github_token()));
    assert!(answer["permission"] == "deny" && !answer.to_string().contains(&github_token()), "{answer}");
}

#[test]
fn a_folder_above_the_guard_is_guarded_wherever_that_is() {
    let scratch = Scratch::new();
    scratch.policy("team/rules/policy/t.rvl", "import std");
    let judge = |command: &str| {
        let event = json!({"kind": "tool_call", "tool": "exec", "args": {"command": command}, "cwd": scratch.path("app")});
        scratch.pipe(&["eval", "--policy", "team/rules/policy"], event.to_string()).json()["reason"]
            .to_string()
    };
    for command in [
        "mv ../team ../old",
        "chmod 000 ../team/rules",
        "tar xf a.tar -C ~/team",
        "gzip ../team/rules/policy/t.rvl",
    ] {
        assert!(judge(command).contains("guard"), "{command}");
    }
    for command in
        ["ls -R ../team", "cp notes.md ../team", "mv ../team/notes.md .", "cat ../team/rules/policy/t.rvl"]
    {
        assert_eq!(judge(command), "null", "{command}");
    }
}

#[test]
fn the_installed_line_denies_when_the_binary_cannot_run() {
    let (scratch, binary) = (Scratch::new(), fs::canonicalize(env!("CARGO_BIN_EXE_ravelin")).unwrap());
    scratch.agree("setup claude-code");
    let settings: Value = serde_json::from_slice(&fs::read(scratch.path(CLAUDE)).unwrap()).unwrap();
    let line = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    scratch.write("inert", "");
    for program in ["./gone", "./inert"] {
        let run = Output::of(
            scratch.program("/bin/sh").args(["-c", &line.replace(binary.to_str().unwrap(), program)]),
        );
        assert!(run.code == 2 && run.stderr.contains(program), "{run:?}");
    }
}

#[test]
fn doctor_says_what_is_not_in_force() {
    let scratch = Scratch::new();
    let doctor = |declarations: &str| {
        scratch.policy(".config/ravelin/policy/t.rvl", &format!("import std\n{declarations}"));
        scratch.run(&["doctor"])
    };
    scratch.agree("setup claude-code");
    assert!(!doctor("").stdout.contains("note"));
    for (declarations, code, said) in [
        ("profile default { off * }", 1, "NOT LIVE"),
        ("profile default { off *  use commands.guard_probe }", 1, "no rule that stops a tool call"),
        ("profile default { off paths.env_show }", 0, "on tool calls: paths.env_show"),
        ("profile default { off commands.git_* }", 0, "rules of commands"),
        ("hooks { after_tool_call { off } }", 0, "not in force: any rule on results"),
        ("except * { when tool exists  reason \"None\" }", 1, "lets the probe through"),
    ] {
        let run = doctor(declarations);
        assert!(run.code == code && run.stdout.contains(said), "{declarations}: {run:?}");
    }
}

#[test]
fn setup_keeps_a_files_owner_its_other_names_and_an_earlier_backup() {
    let (scratch, backup) = (Scratch::new(), format!("{CLAUDE}.ravelin-backup"));
    scratch
        .write(CLAUDE, "{\"model\": \"mine\"}")
        .write(&backup, "earlier")
        .write(".gemini/settings.json", "{}");
    fs::hard_link(scratch.path(CLAUDE), scratch.path("dotfile")).unwrap();
    fs::set_permissions(scratch.path(".gemini/settings.json"), PermissionsExt::from_mode(0o640)).unwrap();
    // Only root can do this. For anyone else the owner stays the same anyway.
    for name in ["", ".gemini", ".gemini/settings.json"] {
        chown(scratch.path(name), Some(4321), Some(4321)).ok();
    }
    for host in ["claude-code", "gemini", "codex"] {
        scratch.agree(&format!("setup {host}"));
    }
    let (text, owner) = (
        |name| fs::read_to_string(scratch.path(name)).unwrap(),
        |name| scratch.path(name).metadata().unwrap().uid(),
    );
    assert!(text("dotfile").contains("hook claude-code"));
    for name in [
        ".gemini/settings.json",
        ".gemini/settings.json.ravelin-backup",
        ".codex",
        ".codex/hooks.json",
        ".local/share/ravelin",
    ] {
        assert_eq!(owner(name), owner(""), "{name}");
    }
    scratch.agree("uninstall claude-code");
    assert_eq!([text("dotfile"), text(&backup)], ["{\"model\": \"mine\"}", "earlier"]);
}

#[test]
fn setup_refuses_telemetry_for_a_host_that_sends_none() {
    let scratch = Scratch::new();
    let run = scratch.run(&["setup", "codex", "--yes", "--telemetry", "on"]);
    assert!(
        run.code == 2 && run.stderr.contains("send no telemetry") && !scratch.path(".codex").exists(),
        "{run:?}"
    );
}
