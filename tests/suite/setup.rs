//! `setup` and `uninstall`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Output, Scratch, github_token, repository};

pub(crate) const HOSTS: [(&str, &str); 6] = [
    ("claude-code", CLAUDE),
    ("codex", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json"),
    ("cursor", ".cursor/hooks.json"),
    ("copilot", ".copilot/hooks/ravelin.json"),
    ("openclaw", OPENCLAW),
];
pub(crate) const CLAUDE: &str = ".claude/settings.json";
pub(crate) const OPENCLAW: &str = ".openclaw/openclaw.json";
const CONFIG: &str = ".config/ravelin/config.toml";
const PLUGIN: &str = ".local/share/ravelin/openclaw";

impl Scratch {
    pub(crate) fn agree(&self, arguments: &str) -> Output {
        let output = self.run(&arguments.split(' ').chain(["--yes"]).collect::<Vec<_>>());
        assert_eq!(output.code, 0, "{output:?}");
        output
    }

    pub(crate) fn text_of(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn settings_in(&self, name: &str) -> Value {
        jsonc_parser::parse_to_serde_value(
            self.text_of(name).trim_start_matches('\u{feff}'),
            &Default::default(),
        )
        .unwrap()
    }

    pub(crate) fn substitute(&self, name: &str, old: &str, new: &str) {
        assert!(self.text_of(name).contains(old), "{}", self.text_of(name));
        self.write(name, self.text_of(name).replacen(old, new, 1));
    }
}

/// Every file below `folder`, by its relative path.
fn tree(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            files.extend(tree(&entry.path()).into_iter().map(|(path, text)| (name.join(path), text)));
        } else {
            files.insert(name, String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into_owned());
        }
    }
    files
}

fn binary() -> String {
    fs::canonicalize(env!("CARGO_BIN_EXE_ravelin")).unwrap().display().to_string()
}

fn powershell(arguments: &str) -> String {
    format!("& '{}' 'hook' '{}'; if (-not $?) {{ exit 2 }}", binary(), arguments.replace(' ', "' '"))
}

#[test]
fn each_host_gets_its_own_form_of_entry_and_nothing_is_left_afterwards() {
    let command = |rest: &str| shell_words::quote(&binary()).into_owned() + " hook " + rest + " || exit 2";
    let entries = [
        (
            "/hooks/PreToolUse",
            json!([{"hooks": [{"type": "command", "command": command("claude-code"), "timeout": 15, "onFailure": "block"}]}]),
        ),
        (
            "/hooks/PostToolUse",
            json!([{"hooks": [{"type": "command", "command": command("codex"), "commandWindows": command("codex"), "timeout": 15, "onFailure": "block"}]}]),
        ),
        (
            "/hooks/BeforeAgent",
            json!([{"hooks": [{"type": "command", "command": command("gemini"), "timeout": 15000}]}]),
        ),
        (
            "/hooks/beforeMCPExecution",
            json!([{"command": command("cursor"), "timeout": 15, "failClosed": true}]),
        ),
        (
            "/hooks/postToolUse",
            json!([{"type": "command", "bash": command("copilot --event postToolUse"), "powershell": powershell("copilot --event postToolUse"), "timeoutSec": 15}]),
        ),
        (
            "/plugins/entries/ravelin",
            json!({"enabled": true, "hooks": {"allowConversationAccess": true}, "config": {"command": binary()}}),
        ),
    ];
    for ((host, file), (pointer, entry)) in HOSTS.into_iter().zip(entries) {
        let scratch = Scratch::new();
        scratch.agree(&format!("setup {host}"));
        assert_eq!(scratch.settings_in(file).pointer(pointer), Some(&entry), "{host}");
        let once = tree(&scratch.path(""));
        assert_eq!(
            scratch.agree(&format!("setup {host}")).stdout,
            format!("Nothing to change for {host}.\n")
        );
        assert_eq!(tree(&scratch.path("")), once, "{host}");
        scratch.agree(&format!("uninstall {host}"));
        assert_eq!(tree(&scratch.path("")), BTreeMap::new(), "{host}");
        assert!(!scratch.path(file.split('/').next().unwrap()).exists(), "{host}");
    }
}

#[test]
fn a_file_keeps_its_form_and_comes_back_byte_for_byte() {
    let usual = "{\n\t// mine\n\t\"z\": 1.50, /* also mine */\n\t\"hooks\": {},\n\t\"a\": \"\\u00e9\",\n}\n";
    let forms = [
        usual.into(),
        format!("\u{feff}{}", usual.replace('\n', "\r\n")),
        String::new(),
        "\n".into(),
        "{}".into(),
    ];
    for ((host, file), original) in
        [HOSTS[0], HOSTS[3], HOSTS[5]].into_iter().flat_map(|host| forms.iter().map(move |form| (host, form)))
    {
        let scratch = Scratch::new();
        scratch.write(file, original);
        fs::set_permissions(scratch.path(file), fs::Permissions::from_mode(0o640)).unwrap();
        let (before, backup) = (tree(&scratch.path("")), format!("{file}.ravelin-backup"));
        scratch.agree(&format!("setup {host}"));
        scratch.agree(&format!("setup {host} --profile locked"));

        let (text, mode) =
            (scratch.text_of(file), |name| scratch.path(name).metadata().unwrap().permissions().mode());
        assert!(scratch.settings_in(file).to_string().contains("locked"), "{text}");
        assert_eq!((mode(file) & 0o777, mode(&backup) & 0o777), (0o640, 0o600));
        assert_eq!(scratch.text_of(&backup), *original);
        if let Some((start, _)) = original.split_once("\"hooks\"") {
            assert!(text.starts_with(start) && text.contains("\"a\": \"\\u00e9\""), "{text}");
            assert_eq!(
                text.matches('\r').count(),
                text.matches('\n').count() * usize::from(start.contains('\r'))
            );
        }
        scratch.agree(&format!("uninstall {host}"));
        assert_eq!(tree(&scratch.path("")), before, "{host}");
    }
}

#[test]
fn after_other_edits_only_our_entries_go() {
    let theirs = json!({"matcher": "Bash", "hooks": [{"type": "command", "command": "echo ravelin hook claude-code"}]});
    for is_repeated in [false, true] {
        let scratch = Scratch::new();
        scratch.write(CLAUDE, format!("{:#}", json!({"hooks": {"PreToolUse": [theirs]}, "model": "a"})));
        scratch.agree("setup claude-code");
        assert_eq!(scratch.settings_in(CLAUDE)["hooks"]["PreToolUse"][0], theirs);
        scratch.substitute(CLAUDE, "\"model\": \"a\"", "\"model\": \"b\" // later");
        if is_repeated {
            scratch.agree("setup claude-code --hooks pretooluse");
        }
        scratch.agree("uninstall claude-code");
        let expected = format!("{:#}", json!({"hooks": {"PreToolUse": [theirs]}, "model": "b"}));
        assert_eq!(scratch.text_of(CLAUDE), expected.replace("\"b\"", "\"b\" // later"));
    }
}

#[test]
fn a_changed_backup_is_not_restored() {
    let scratch = Scratch::new();
    scratch.write(CLAUDE, "{\"model\": \"a\"}").agree("setup claude-code");
    scratch
        .write(".claude/settings.json.ravelin-backup", "{\"model\": \"forged\"}")
        .agree("uninstall claude-code");
    assert_eq!(scratch.settings_in(CLAUDE), json!({"model": "a"}));
}

#[test]
fn a_repeat_keeps_the_earlier_answers() {
    let scratch = Scratch::new();
    scratch.agree("setup copilot --profile locked --hooks preToolUse");
    scratch.substitute(HOSTS[4].1, &binary(), "/old/bin/ravelin");
    scratch.agree("setup copilot");
    let command = format!("{} hook copilot --event preToolUse --profile locked || exit 2", binary());
    let hooks = json!({"preToolUse": [{"type": "command", "bash": command, "powershell": powershell("copilot --event preToolUse --profile locked"), "timeoutSec": 15}]});
    assert_eq!(scratch.settings_in(HOSTS[4].1), json!({"version": 1, "hooks": hooks}));
}

#[test]
fn what_cannot_be_done_changes_nothing_and_shows_no_secret() {
    let secret = "hunter2-of-no-known-form";
    let cases: [(&str, &[u8], &str); 15] = [
        ("claude-code", b"{}", "no terminal"),
        ("claude-code -y", b"{\"key\": \"hunter2-of-no-known-form\"\n\"a\": 1}", "not valid JSON"),
        ("claude-code -y", b"{\"key\": hunter2-of-no-known-form}", "on line 1"),
        ("claude-code -y", b"[]", "not a JSON object"),
        ("claude-code -y", b"\xff\xfe{\0}\0", "UTF-8"),
        ("claude-code -y", b"{\"hooks\": []}", "`hooks` is not an object"),
        ("claude-code -y", b"{\"hooks\": {\"PostToolUse\": {}}}", "`PostToolUse` is not a list"),
        ("claude-code -y", b"{\"hooks\": {}, \"hooks\": {}}", "`hooks` twice"),
        ("claude-code -y --hooks Stop", b"{}", "choose from PreToolUse"),
        ("claude-code -y --profile none", b"{}", "none"),
        ("claude-code -y --policy missing", b"{}", "missing"),
        ("claude-code -y --tools on", b"{}", "only for openclaw"),
        ("claude-code -y --judge http://127.0.0.1:1/v1", b"{}", "`judge.model` is missing"),
        (
            "claude-code -y --judge enkrypt --judge-key-variable hunter2-of-no-known-form",
            b"{}",
            "unset or empty",
        ),
        ("claude-code -y --state redis://:hunter2-of-no-known-form@127.0.0.1", b"{}", "RAVELIN_STATE"),
    ];
    for (arguments, text, cause) in cases {
        let scratch = Scratch::new();
        let before = tree(&scratch.write(CLAUDE, text).path(""));
        let output = scratch.run(&["setup"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>());
        assert!(
            output.code == 2 && output.stderr.contains(cause) && !output.stderr.contains(secret),
            "{output:?}"
        );
        assert_eq!(tree(&scratch.path("")), before, "{arguments}");
    }
}

#[test]
fn a_dry_run_only_tells_and_secrets_stay_beside_their_file() {
    let (scratch, token) = (Scratch::new(), github_token());
    let before = tree(&scratch.write(OPENCLAW, format!("{{token: '{token}'}}")).path(""));
    let told = scratch.run(&["setup", "openclaw", "--dry-run", "--telemetry", "on"]);
    assert!(
        told.code == 0 && told.stdout.contains("would change") && told.stdout.contains(CONFIG),
        "{told:?}"
    );
    assert_eq!(tree(&scratch.path("")), before);

    let done = scratch.agree("setup openclaw --json");
    assert_eq!(done.json()["changes"][1]["action"], "change");
    assert!(!format!("{told:?}{done:?}{:?}", tree(&scratch.path(".local"))).contains(&token));
    let installed = tree(&scratch.path(""));
    assert!(scratch.run(&["uninstall", "openclaw", "--dry-run"]).stdout.contains("would remove"));
    assert_eq!(scratch.run(&["uninstall", "openclaw"]).code, 2);
    assert_eq!(tree(&scratch.path("")), installed);
}

#[test]
fn the_judge_and_telemetry_are_shared_and_go_with_the_last_host() {
    let original =
        "\u{feff}# mine\r\n[audit]\r\nfiles = 3\r\n\r\n[telemetry]\r\nenabled = false # for now\r\n";
    for files in ["files = 3", "files = 4"] {
        let scratch = Scratch::new();
        scratch.write(CONFIG, original);
        scratch.agree("setup codex --judge http://127.0.0.1:1/v1 --judge-model m");
        scratch.agree("setup openclaw --telemetry http://127.0.0.1:2 --telemetry-protocol grpc");
        let added = "endpoint = \"http://127.0.0.1:2\"\r\nprotocol = \"grpc\"\r\n\r\n\
                     [judge]\r\nendpoint = \"http://127.0.0.1:1/v1\"\r\nmodel = \"m\"\r\n";
        assert_eq!(scratch.text_of(CONFIG), original.replace("false", "true") + added);
        scratch.substitute(CONFIG, "files = 3", files);
        scratch.agree("uninstall codex");
        assert!(scratch.text_of(CONFIG).contains("[judge]"));
        scratch.agree("uninstall openclaw");
        assert_eq!(scratch.text_of(CONFIG), original.replace("files = 3", files));
    }
}

#[test]
fn a_new_judge_is_not_sent_the_old_ones_key() {
    let scratch = Scratch::new();
    scratch.write(CONFIG, "[judge]\nendpoint = 'http://127.0.0.1:1'\nmodel = 'm'\nkey_variable = 'HOME'\n");
    scratch.agree("setup codex --judge http://127.0.0.1:1");
    assert!(scratch.text_of(CONFIG).contains("key_variable"));
    scratch.agree("setup codex --judge http://127.0.0.1:2");
    assert_eq!(scratch.text_of(CONFIG), "[judge]\nmodel = 'm'\nendpoint = \"http://127.0.0.1:2\"\n");
}

/// Whether the standard packs stop an agent from writing each of the files.
fn assert_all_guarded(scratch: &Scratch) {
    let files: Vec<_> = tree(&scratch.path("")).into_keys().map(|name| scratch.path("").join(name)).collect();
    let call =
        |path| json!({"kind": "tool_call", "tool": "write", "args": {"path": path}}).to_string() + "\n";
    let verdicts = scratch.pipe(&["eval"], files.iter().map(call).collect::<String>()).json_lines();
    assert_eq!(verdicts.len(), files.len());
    for (file, verdict) in files.iter().zip(verdicts) {
        assert!(verdict["action"] == "ask" || verdict["action"] == "block", "{file:?}: {verdict}");
    }
}

#[test]
fn an_agent_cannot_edit_what_setup_writes() {
    let scratch = Scratch::new();
    for (host, file) in HOSTS {
        scratch.write(file, "{}").agree(&format!("setup {host} --judge http://127.0.0.1:1 --judge-model m"));
    }
    scratch.agree("setup copilot --project");
    assert!(scratch.path(".github/hooks/ravelin.json").exists());
    assert_all_guarded(&scratch);
}

#[test]
fn the_hosts_variables_and_links_are_followed_and_guarded() {
    let scratch = Scratch::new();
    for (host, variable, value, file) in [
        ("claude-code", "CLAUDE_CONFIG_DIR", "a", "a/settings.json"),
        ("codex", "CODEX_HOME", "b", "b/hooks.json"),
        ("gemini", "GEMINI_CLI_HOME", "c", "c/.gemini/settings.json"),
        ("copilot", "COPILOT_HOME", "d", "d/hooks/ravelin.json"),
        ("openclaw", "OPENCLAW_STATE_DIR", "~/e", "e/openclaw.json"),
        ("openclaw", "OPENCLAW_CONFIG_PATH", "f.json", "f.json"),
        ("openclaw", "OPENCLAW_HOME", "g", "g/.openclaw/openclaw.json"),
    ] {
        assert_eq!(Output::of(scratch.ravelin(&["setup", host, "--yes"]).env(variable, value)).code, 0);
        assert!(scratch.text_of(file).contains(&binary()), "{variable}");
    }
    fs::create_dir(scratch.path(".claude")).unwrap();
    symlink(scratch.path("dotfiles/claude.json"), scratch.path(CLAUDE)).unwrap();
    assert!(
        scratch.run(&["setup", "claude-code", "--yes"]).stderr.contains("link to a file that does not exist")
    );
    scratch.write("dotfiles/claude.json", "{ }").agree("setup claude-code");
    assert!(scratch.text_of("dotfiles/claude.json").contains("PreToolUse"));
    scratch.write("b/config.toml", "");
    assert_all_guarded(&scratch);
    scratch.agree("uninstall claude-code");
    assert!(scratch.path(CLAUDE).is_symlink() && scratch.text_of(CLAUDE) == "{ }");
}

#[test]
fn the_plugin_is_written_whole() {
    let (scratch, source) = (Scratch::new(), repository().join("integrations/openclaw"));
    scratch.agree("setup openclaw");
    let unshipped = ["tsconfig.json", "prepack.mjs", "test", "node_modules", "Cargo.toml", "files.rs"];
    let mut shipped = tree(&source);
    shipped.retain(|name, _| !unshipped.iter().any(|it| name.starts_with(it)));
    let written = tree(&scratch.path(PLUGIN));
    assert_eq!(written.keys().collect::<Vec<_>>(), shipped.keys().collect::<Vec<_>>());
    assert!(written == shipped);

    let manifest = scratch.settings_in(&format!("{PLUGIN}/openclaw.plugin.json"));
    let hooks = manifest["configSchema"]["properties"]["hooks"]["items"]["enum"].as_array().unwrap();
    let offered = scratch.run(&["setup", "openclaw", "--yes", "--hooks", "none"]).stderr;
    let mut offered: Vec<_> = offered.trim().split_once("choose from ").unwrap().1.split(", ").collect();
    offered.sort_by_key(|name| hooks.iter().position(|hook| hook == name));
    assert_eq!(offered, *hooks);
}

#[test]
fn openclaw_keeps_its_other_plugins_and_another_install_policy() {
    let scratch = Scratch::new();
    let original = "{\n  port: 1,\n  plugins: { allow: ['telegram'], load: { paths: ['/x'] } },\n  \
                    security: { installPolicy: { enabled: true, exec: { command: '/bin/vet' } } },\n}\n";
    let before = scratch.write(OPENCLAW, original).settings_in(OPENCLAW);
    let output = scratch.agree("setup openclaw --tools on --hooks before_tool_call --profile locked");
    assert!(output.stdout.contains("will not vet installs"), "{output:?}");
    let after = scratch.settings_in(OPENCLAW);
    assert_eq!(after["security"], before["security"]);
    assert_eq!(after["plugins"]["allow"], json!(["telegram", "ravelin"]));
    assert_eq!(after["plugins"]["load"]["paths"], json!(["/x", scratch.path(PLUGIN)]));
    let config =
        json!({"command": binary(), "profile": "locked", "tools": true, "hooks": ["before_tool_call"]});
    assert_eq!(after["plugins"]["entries"]["ravelin"]["config"], config);

    scratch.substitute(OPENCLAW, "port: 1", "port: 0x1");
    scratch.agree("uninstall openclaw");
    assert_eq!(scratch.settings_in(OPENCLAW), before);
    assert!(scratch.text_of(OPENCLAW).contains("port: 0x1") && !scratch.path(PLUGIN).exists());
}

#[test]
fn cursors_general_hook_is_paired_only_beside_its_twins() {
    let scratch = Scratch::new();
    for (hooks, is_paired) in [("", true), (" --hooks preToolUse,beforeShellExecution", false)] {
        scratch.agree(&format!("setup cursor{hooks}"));
        let hooks = &scratch.settings_in(".cursor/hooks.json")["hooks"];
        assert_eq!(hooks["preToolUse"].to_string().contains("--paired"), is_paired, "{hooks}");
        assert_eq!(hooks.to_string().matches("--paired").count(), 2 * usize::from(is_paired), "{hooks}");
        assert_eq!(hooks["beforeReadFile"].to_string().contains("--paired"), is_paired, "{hooks}");
    }
}
