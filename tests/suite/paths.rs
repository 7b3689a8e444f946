//! One path policy for file tools and commands, through the real binary in a scratch home.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Scratch, event, rules, standard};

fn home() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(".ssh/id_ed25519", "").write("app/src/main.rs", "").write("other/notes.md", "");
    for (link, target) in [
        ("app/keys", "../.ssh"),
        ("app/notes.txt", "keys/id_ed25519"),
        ("app/dangling", "../.zshrc"),
        ("app/away", "../other"),
        ("app/loop", "loop"),
    ] {
        symlink(target, scratch.path(link)).unwrap();
    }
    scratch
}

/// Each case is a tool, its path or command, and the one rule that should fire, if any.
fn check(scratch: &Scratch, options: &[&str], cases: &[(&str, &str, &str)]) {
    let line = |&(tool, value, _): &(&str, &str, &str)| {
        let args = json!({if tool == "exec" { "command" } else { "path" }: value});
        format!("{}\n", json!({"kind": "tool_call", "tool": tool, "args": args, "cwd": scratch.path("app")}))
    };
    let verdicts = scratch.pipe(&[&["eval"], options].concat(), cases.iter().map(line).collect::<String>());
    assert_eq!(verdicts.json_lines().len(), cases.len(), "{verdicts:?}");
    for (case, verdict) in cases.iter().zip(verdicts.json_lines()) {
        let fired: Vec<&Value> =
            verdict["findings"].as_array().unwrap().iter().map(|each| &each["rule"]).collect();
        assert!(
            if case.2.is_empty() { fired.is_empty() } else { fired.contains(&&json!(case.2)) },
            "{case:?}: {fired:?}"
        );
    }
}

#[test]
fn every_spelling_of_a_path_is_the_same_path() {
    let read = "paths.credential_read";
    let cases = [
        ("read", "~/.ssh/id_ed25519", read),
        ("read", "$HOME/.SSH/ID_ED25519", read),
        ("read", "src/../../.ssh//./id_ed25519", read),
        ("read", "/proc/1/root/etc/shadow", read),
        ("read", "/proc/self/cwd/../.netrc", read),
        ("read", "/private/etc/master.passwd", read),
        ("read", "file:///etc/sh%61dow", read),
        ("read", "~/.ssh/id_ed25519.pub", ""),
        ("exec", "d=${HOME}/.ssh; cd \"$d\" && cat id_*", read),
        ("exec", "cat ~/.a?s/cred*", read),
        ("exec", "wc -c < ~/.netrc", read),
        ("exec", "cat * src/*.json", read),
        ("exec", "cat src/* ~/.ssh/*.pub", ""),
        ("exec", "(cd ~/.aws); cat credentials", ""),
    ];
    check(&home(), &[], &cases);
}

#[test]
fn links_are_followed_even_to_a_file_that_does_not_exist() {
    let cases = [
        ("read", "notes.txt", "paths.credential_read"),
        ("exec", "cat notes.txt", "paths.credential_read"),
        ("read", "away/../.ssh/id_ed25519", "paths.credential_read"),
        ("write", "keys/authorized_keys", "paths.authorised_keys"),
        ("write", "dangling", "paths.startup_file"),
        ("exec", "rm notes.txt dangling", ""),
        ("read", "loop/a", ""),
    ];
    check(&home(), &[], &cases);
}

#[test]
fn the_guard_protects_the_policy_that_it_runs() {
    let scratch = home();
    scratch.policy("team/a.rvl", "import std");
    let cases = [
        ("write", "../team/new.rvl", "paths.guard_file"),
        ("exec", "sed -i /import/d ~/team/a.rvl", "paths.guard_file"),
        ("exec", "cp a.policy ~/.cache/ravelin/", "paths.guard_file"),
        ("read", "../team/a.rvl", ""),
        ("write", "../teammate/a.rvl", ""),
    ];
    check(&scratch, &["--policy", "team"], &cases);
}

#[test]
fn locked_paths_go_by_whole_components_after_links() {
    let scratch = home();
    scratch
        .policy("p.rvl", "import std\nlist access.paths += [\"~/app\"]\nlist access.commands += [\"cat\"]");
    let cases = [
        ("read", "src/main.rs", ""),
        ("write", "src/new/file.rs", ""),
        ("exec", "cat src/main.rs", ""),
        ("read", "../app-old/main.rs", "locked.path"),
        ("read", "away/notes.md", "locked.path"),
        ("write", "away/new.md", "locked.path"),
        ("exec", "cat away/notes.md", "locked.path"),
        ("read", ".env", "paths.env_show"),
    ];
    check(&scratch, &["--policy", "p.rvl", "--profile", "locked"], &cases);
}

#[test]
fn many_paths_in_a_huge_folder_are_refused() {
    let (paths, cwd) = (vec![".."; 1000], format!("/{}", "z".repeat(50_000)));
    let call = event(json!({"kind": "tool_call", "tool": "read", "args": {"path": paths}, "cwd": cwd}));
    assert_eq!(rules(&standard().judge(&call)), ["limit.matching_budget"]);
}

#[test]
fn a_folder_is_not_listed_without_end() {
    let (scratch, guard) = (Scratch::new(), standard());
    for number in 0..1000 {
        scratch.write(&format!("app/d/{number}"), "");
    }
    let judge = |spellings: usize| {
        let globs = Vec::from_iter((0..spellings).map(|dots| format!("d/{}*.md", "./".repeat(dots))));
        let args = json!({"command": format!("cat {}", globs.join(" "))});
        guard.judge(&event(
            json!({"kind": "tool_call", "tool": "exec", "args": args, "cwd": scratch.path("app")}),
        ))
    };
    assert_eq!(judge(3).action, ravelin_engine::Action::Allow);
    assert_eq!(rules(&judge(101)), ["limit.folder_entries"]);
}

#[cfg(unix)]
#[test]
fn every_link_in_a_large_folder_is_followed() {
    let scratch = Scratch::new();
    (0..9000).for_each(|number| _ = scratch.write(&format!("big/{number}.txt"), ""));
    let guard = crate::support::guard(
        r#"rule plans on tool_call { when any path (resolved in ["/srv/plans*"]) block high "Plans" }"#,
    );
    // The disk lists entries in any order, so about half of these come after the first 4,096.
    for number in 0..12 {
        std::os::unix::fs::symlink("/srv/plans", scratch.path(&format!("big/link{number}.md"))).unwrap();
        let line = format!("cat {}/lin?{number}.md", scratch.path("big").display());
        assert_eq!(rules(&guard.judge(&crate::support::exec(&line))), ["t.plans"], "{line}");
    }
}
