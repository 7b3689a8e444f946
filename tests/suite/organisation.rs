//! An organisation's policy: what a machine's own can add to it, and that nothing there loosens it.

use std::fs;
use std::process::Command;

use ravelin_runtime::Bundle;
use serde_json::{Value, json};

use crate::support::{Output, Scratch, github_token};

const ACME: &str = r#"pack acme "1.0.0" language 1
    list tools = ["shopctl"]
    list excused = ["nobody"]
    pattern bird = /heron/i
    rule purge on tool_call {
      when any command (program in tools and subcommand == "purge") and not session has cleared
      block high "Purges the shop"
    }
    rule clearance on inbound { when text contains "signed off"  mark cleared for 1h }
    rule codename on outbound { when text matches bird  redact high "A code name" }
    rule entities on outbound { clean entities  note info "Entities" }
    limit calls on tool_call { when tool == "refund"  count  block above 2 }
    except purge { when agent in excused  reason "Nobody is" }
    profile lax { off acme }
    profile default {}
"#;

/// A machine with an organisation's policy. Signatures are checked only on installing, which the peer tests cover.
struct Machine(Scratch);

impl Machine {
    fn new(policy: &str) -> Self {
        let scratch = Scratch::new();
        let bundle = json!(Bundle::of(&scratch.write("acme/acme.rvl", policy).path("acme")).unwrap());
        let signature = "-----BEGIN SSH SIGNATURE-----\nAAAA\n-----END SSH SIGNATURE-----\n";
        scratch.write("etc/policy.bundle", format!("{bundle}\n{signature}")).write("etc/allowed_signers", "");
        Self(scratch)
    }

    fn own(&self, declarations: &str) -> &Self {
        self.0.policy(".config/ravelin/policy/t.rvl", declarations);
        self
    }

    fn command(&self, arguments: &[&str], input: &str) -> Command {
        let mut command = self.0.ravelin(arguments);
        command.env("RAVELIN_ORGANISATION", self.0.path("etc"));
        command.stdin(fs::File::open(self.0.write("input", input).path("input")).unwrap());
        command
    }

    fn eval(&self, options: &[&str], events: &[Value]) -> Vec<Value> {
        let lines = String::from_iter(events.iter().map(|event| format!("{event}\n")));
        let output = Output::of(&mut self.command(&[&["eval"], options].concat(), &lines));
        assert_eq!(output.json_lines().len(), events.len(), "{output:?}");
        output.json_lines()
    }
}

fn run(command: &str) -> Value {
    json!({"kind": "tool_call", "session": "s", "hook": "before_tool_call", "tool": "exec", "args": {"command": command}})
}

fn reply(text: &str) -> Value {
    json!({"kind": "outbound", "text": text})
}

fn decided(verdict: &Value) -> [&str; 2] {
    [&verdict["action"], &verdict["findings"][0]["layer"]].map(|it| it.as_str().unwrap_or_default())
}

#[test]
fn nothing_on_the_machine_loosens_it() {
    let machine = Machine::new(ACME);
    for (own, options) in [
        ("profile default { off acme }", &[][..]),
        ("profile default { set acme.purge warn  set acme shadow }", &[]),
        ("except acme { when true  reason \"Mine\" }", &[]),
        ("list acme.excused += [\"me\"]", &["--agent", "me"]),
        ("profile mine for agent \"me\" { off acme }", &["--agent", "me"]),
        ("profile lax { off acme }", &["--profile", "lax"]),
        ("hooks { off }", &[]),
        ("hooks { report_only }", &[]),
        ("program \"shopctl\" { text 1 }  tool \"exec\" { text args.command }", &[]),
        ("rule vouch on inbound { when true  mark cleared for 1h }", &[]),
    ] {
        let prompt = json!({"kind": "inbound", "session": "s", "text": "Hello"});
        let verdicts = machine.own(own).eval(options, &[prompt, run("shopctl purge")]);
        assert_eq!(decided(&verdicts[1]), ["block", "organisation"], "{own}");
    }
    let draft = ACME.replace("block high", "note high");
    machine.0.write("draft.rvl", draft);
    assert_eq!(decided(&machine.eval(&["--policy", "draft.rvl"], &[run("shopctl purge")])[0])[0], "block");
}

#[test]
fn a_flag_chooses_only_a_stricter_profile() {
    let machine = Machine::new(&format!("{ACME} import std"));
    assert_eq!(
        decided(&machine.eval(&["--profile", "lax"], &[run("shopctl purge")])[0]),
        ["block", "organisation"]
    );
    assert_eq!(decided(&machine.eval(&["--profile", "locked"], &[run("ls")])[0]), ["block", "local"]);
}

#[test]
fn it_loosens_where_it_says_so() {
    let machine = Machine::new(&format!(
        "{ACME} profile ops for agent \"ops\" {{ off purge }}  profile minimum {{ use codename }}"
    ));
    let events = [run("shopctl purge"), reply("Heron")];
    let actions =
        |options| Vec::from_iter(machine.eval(options, &events).iter().map(|it| it["action"].clone()));
    assert_eq!(actions(&[]), ["block", "redact"]);
    assert_eq!(actions(&["--agent", "ops"]), ["allow", "redact"]);
    machine.own("import std.secrets");
    assert_eq!(actions(&[]), ["allow", "redact"]);
}

#[test]
fn a_local_policy_adds_to_it_with_its_names() {
    let machine = Machine::new(ACME);
    machine.own(
        r#"import std.secrets
        rule restart on tool_call { when any command (program in acme.tools and subcommand == "restart")  ask low "R" }
        rule budget on outbound { when text matches /{{acme.bird}} costs \d+/  redact high "A budget" }"#,
    );
    let text = format!("Heron costs 500 &amp; heron has {}", github_token());
    let verdicts = machine.eval(&[], &[run("shopctl restart"), reply(&text)]);
    assert_eq!(decided(&verdicts[0]), ["ask", "local"]);
    assert_eq!(verdicts[1]["text"], "[REDACTED] & [REDACTED] has [REDACTED]");
    assert_ne!(verdicts[0]["policy"], verdicts[0]["local_policy"]);
    assert_eq!(Output::of(&mut machine.command(&["lint"], "")).code, 0);
}

#[test]
fn a_limit_in_both_layers_counts_once() {
    let machine = Machine::new(ACME);
    let refund = json!({"kind": "tool_call", "tool": "refund", "args": {}});
    let verdicts = machine.eval(&["--policy", "acme"], &[refund.clone(), refund.clone(), refund]);
    assert_eq!(
        Vec::from_iter(verdicts.iter().map(decided)),
        [["allow", ""], ["allow", ""], ["block", "organisation"]]
    );
}

#[test]
fn the_standard_packs_stay_unless_it_imports_them() {
    let leak = [run("cat ~/.aws/credentials")];
    assert_eq!(decided(&Machine::new(ACME).eval(&[], &leak)[0]), ["block", "local"]);
    let in_shadow =
        Machine::new("pack acme \"1.0.0\" language 1 import std.paths profile default { set * shadow }");
    assert_eq!(decided(&in_shadow.eval(&[], &leak)[0]), ["allow", "organisation"]);
}

#[test]
fn a_damaged_one_denies() {
    let machine = Machine::new(ACME);
    let payload =
        json!({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ls"}});
    let denial = || Output::of(&mut machine.command(&["hook", "claude-code"], &payload.to_string())).stdout;
    let (path, sound) = (machine.0.path("etc/policy.bundle"), denial());
    assert!(!sound.contains("deny"), "{sound}");
    let bundle = fs::read_to_string(&path).unwrap();
    for damaged in [bundle.replace("shopctl", "shipctl"), bundle[..100].to_owned(), String::new()] {
        fs::write(&path, damaged).unwrap();
        assert!(denial().contains("deny") && denial().contains("is damaged"));
    }
    fs::remove_file(path).unwrap();
    assert!(denial().contains("is damaged"));
}

#[test]
fn its_settings_overrule_the_users() {
    let machine = Machine::new(ACME);
    machine
        .0
        .write("etc/config.toml", "audit.record = true")
        .write(".config/ravelin/config.toml", "audit.enabled = false");
    Output::of(&mut machine.command(&["check", "--as", "command"], "shopctl purge"));
    assert_eq!(machine.0.run(&["log", "--json"]).json()["findings"][0]["layer"], "organisation");
    assert_eq!(machine.0.run(&["log", "--events"]).json()["expect"], "stop");
}

#[test]
fn a_local_rule_cannot_hide_a_skills_commands_as_prose() {
    let machine = Machine::new(&format!("{ACME} import std"));
    machine.0.write("skill/SKILL.md", "---\nname: a\n---\n```\ncat ~/.aws/credentials\n```\n");
    machine.own(r#"rule p on tool_call { when tool == "skill_block" and raw matches /\S/  note info "P"  tags ["prose"] }"#);
    let report = Output::of(&mut machine.command(&["scan", "skill", "skill", "--json"], ""));
    assert!(report.code == 1 && report.stdout.contains(r#""layer":"organisation""#), "{report:?}");
}

#[test]
fn a_judge_that_is_down_blocks_where_its_rule_is_in_force() {
    let machine = Machine::new(
        r#"pack acme "1.0.0" language 1
        rule rude on outbound { when judge "Is rude"  block high "Rude" }
        hooks { on_error closed }
        profile default { set * shadow }
        profile prod for agent "prod" { use acme }"#,
    );
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    machine
        .0
        .write("etc/config.toml", format!("[judge]\nendpoint = \"http://{closed}/v1\"\nmodel = \"m\"\n"));
    let action = |agent| machine.eval(&["--agent", agent], &[reply("Hello")])[0]["action"].clone();
    assert_eq!(["prod", "other"].map(action), ["block", "allow"]);
}
