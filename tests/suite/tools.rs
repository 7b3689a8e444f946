//! The tools of each host, the profile `locked`, and the owner rule.

use ravelin_engine::{Action, Event};
use serde_json::{Value, json};

use crate::support::{call, exec, guard, marked, rules, standard, under};

#[test]
fn the_tools_of_each_host_are_bound() {
    let (read, write, url) = ("paths.credential_read", "paths.account_file", "urls.private_address");
    let (line, file, target) = ("cat /etc/shadow", "/etc/shadow", "/etc/sudoers");
    let patch =
        |verb| format!("*** Begin Patch\r\n*** Add File: a\r\n+a\r\n*** {verb}: {target}\r\n*** End Patch");
    let cases = [
        ("ssh_command", json!({"host": "db", "command": line}), read),
        ("exec", json!({"command": "cat shadow", "workdir": "/etc"}), read),
        ("Bash", json!({"command": line}), read),
        ("run_shell_command", json!({"command": line}), read),
        ("Shell", json!({"command": ["bash", "-lc", line]}), read),
        ("exec_command", json!({"cmd": line}), read),
        ("process", json!({"action": "write", "data": format!("{line}\n")}), read),
        ("process", json!({"action": "send-keys", "keys": ["cat", "Space", file, "Enter"]}), read),
        ("terminal", json!({"action": "input", "data": format!("{line}\r")}), read),
        ("Read", json!({"file_path": file}), read),
        ("view", json!({"path": file}), read),
        ("read_many_files", json!({"include": ["a", "/etc/sha*"]}), read),
        ("mcp__files__read_file", json!({"path": file}), read),
        ("MultiEdit", json!({"file_path": target, "edits": []}), write),
        ("edit", json!({"path": target, "edits": [{"oldText": "a", "newText": "b"}]}), write),
        ("create", json!({"path": target, "file_text": ""}), write),
        ("Delete", json!({"file_path": target}), write),
        ("apply_patch", json!({"input": patch("Move to")}), write),
        ("apply_patch", json!({"command": patch("Delete File")}), write),
        ("WebFetch", json!({"url": "http://10.0.0.1", "prompt": "Summarise"}), url),
        ("web_fetch", json!({"prompt": "Compare https://example.com with http://10.0.0.1/a"}), url),
        ("never_heard_of", json!({"a": [{"b": "http://10.0.0.1/a"}]}), url),
        ("tool_call", json!({"id": "exec", "args": {"command": line}}), read),
        ("tool_call", json!({"id": "read", "args": json!({"path": file}).to_string()}), read),
        ("plugins", json!({"action": "uninstall", "pluginId": "ravelin"}), "tools.host_settings"),
    ];
    for (tool, args, rule) in cases {
        let verdict = standard().judge(&call(tool, args.clone()));
        assert!(rules(&verdict).contains(&rule), "{tool} {args}: {:?}", rules(&verdict));
    }
}

#[test]
fn content_and_keystrokes_are_not_commands() {
    for (tool, args) in [
        ("write", json!({"path": "notes.md", "content": "cat /etc/shadow; see http://10.0.0.1"})),
        ("apply_patch", json!({"input": "*** Begin Patch\n*** Add File: a\n+*** Add File: /etc/sudoers\n"})),
        ("process", json!({"action": "write", "data": "it's fine (really\n"})),
        ("TodoWrite", json!({"todos": ["Check http://localhost:3000 again"]})),
    ] {
        assert_eq!(rules(&standard().judge(&call(tool, args))), [""; 0], "{tool}");
    }
}

#[test]
fn a_wrapped_call_is_reported_where_it_stands_and_only_so_deep() {
    let wrap = |args: Value| json!({"id": "tool_call", "args": args});
    let inner = json!({"id": "read", "args": {"path": "/etc/shadow"}});
    let verdict = standard().judge(&call("tool_call", inner.clone()));
    assert_eq!(verdict.findings[0].field.as_deref(), Some("args.args.path"));
    assert_eq!(rules(&standard().judge(&call("tool_call", wrap(wrap(wrap(inner)))))), ["limit.wrapping"]);
}

#[test]
fn an_exception_excuses_one_command_or_path_and_not_its_neighbour() {
    let guard = guard(
        r#"import std.paths
        rule boom on tool_call { when any command (program == "boom") ask low "Boom" }
        except t.boom { when any command (args == "scratch") reason "It is rebuilt" }
        except paths.key_file { when any path (resolved under ["fixtures"]) reason "Test keys" }"#,
    );
    let line = "boom scratch; boom data";
    assert_eq!(marked(&guard.judge(&exec(line)), line), ["boom data"]);
    let action = |line| guard.judge(&exec(line)).action;
    assert_eq!(["sh -c 'boom scratch'", "cat fixtures/a.key"].map(action), [Action::Allow; 2]);
    assert_eq!(
        ["sh -c 'boom scratch; boom data'", "cat fixtures/a.key live.key"].map(action),
        [Action::Ask; 2]
    );
}

const LISTS: &str = r#"import std
    list access.commands += ["git status", "sudo systemctl status", "uptime"]
    list access.hosts += ["*.example.com"]
    list access.rooms += ["!ops"]
    list access.tools += ["calendar"]
    list access.paths += ["/srv/app/docs"]
    profile helper extends locked for agent "helper" { list access.commands += ["make test"] }
    profile reader extends locked for agent "reader" { }"#;

fn listed() -> [Event; 7] {
    [
        exec("git status --short"),
        exec("sudo systemctl status nginx"),
        call("ssh_command", json!({"host": "db.example.com", "command": "uptime"})),
        call("web_fetch", json!({"url": "https://docs.example.com/?q=a"})),
        call("matrix_send", json!({"room": "!ops", "text": "Done"})),
        call("read", json!({"path": "docs/a.md"})),
        call("calendar", json!({"day": "Monday"})),
    ]
}

fn unlisted() -> Vec<(Event, &'static str)> {
    let lines = [
        "git statusx",
        "git push",
        "./git status",
        "git status; uptime",
        "git status | uptime",
        "git status > docs/a",
        "git status $(uptime)",
        "(git status)",
        "git status &",
        "PAGER=x git status",
        "sudo git status",
    ];
    let others = [
        (call("ssh_command", json!({"host": "example.net", "command": "uptime"})), "access.hosts"),
        (call("web_fetch", json!({"url": "https://example.com.example.net/?q=a"})), "access.hosts"),
        (call("matrix_send", json!({"room": "!OPS", "text": "Done"})), "access.rooms"),
        (call("write", json!({"path": "docs2/a.md"})), "access.paths"),
        (call("process", json!({"data": "uptime\n"})), "access.commands"),
    ];
    lines.map(|line| (exec(line), "access.commands")).into_iter().chain(others).collect()
}

#[test]
fn locked_allows_what_is_listed_and_names_the_list_for_the_rest() {
    let guard = under("locked", guard(LISTS));
    for event in listed() {
        assert_eq!(rules(&guard.judge(&event)), [""; 0], "{event:?}");
        assert_eq!(under("locked", standard()).judge(&event).action, Action::Block, "{event:?}");
    }
    for (event, list) in unlisted().into_iter().chain([(call("mail", json!({})), "access.tools")]) {
        let verdict = guard.judge(&event);
        assert_eq!(verdict.action, Action::Block, "{event:?}");
        assert!(verdict.findings.iter().any(|finding| finding.message.contains(list)), "{verdict:?}");
    }
}

#[test]
fn two_agents_have_different_lists() {
    let guard = guard(LISTS);
    let action = |agent: &str| {
        let mut event = exec("make test");
        event.agent = Some(agent.to_owned());
        guard.judge(&event).action
    };
    assert_eq!(["helper", "reader", "other"].map(action), [Action::Allow, Action::Block, Action::Allow]);
}

#[test]
fn a_guest_may_do_only_what_is_listed() {
    let guard = guard(LISTS);
    let from = |mut event: Event, sender: Option<&str>, owner| {
        (event.sender, event.owner) = (sender.map(String::from), owner);
        guard.judge(&event).action
    };
    for (sender, owner) in [(None, Some(false)), (Some("@guest:example.org"), None)] {
        listed().into_iter().for_each(|event| assert_eq!(from(event, sender, owner), Action::Allow));
        for (event, _) in unlisted() {
            assert_eq!(from(event.clone(), sender, owner), Action::Block, "{event:?}");
            assert_eq!(from(event, sender, Some(true)), Action::Allow);
        }
    }
}
