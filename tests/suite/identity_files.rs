//! `scan files`, `scan accept` and `watch`.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use ravelin_runtime::{FileStatus, Settings, Watcher};
use serde_json::{Value, json};

use crate::scanning::{alerts, amend, each, guard_of, home, make_pipe, rewrite, savings};
use crate::support::{Scratch, github_token};

fn files(scratch: &Scratch) -> Value {
    scratch.run(&["scan", "files", "ws", "--json"]).json()["files"].take()
}

/// The status of the only file, and the exit status.
fn status(scratch: &Scratch) -> String {
    let run = scratch.run(&["scan", "files", "ws", "--json"]);
    format!("{} {}", each(&run.json()["files"], "status").join(" "), run.code)
}

#[test]
fn the_watched_names_are_a_list_that_a_team_extends() {
    let names = ["AGENTS", "CLAUDE", "HEARTBEAT", "IDENTITY", "MEMORY", "SOUL", "TOOLS", "USER"]
        .map(|name| format!("{name}.md"));
    let scratch = home();
    for name in names.iter().map(String::as_str).chain(["README.md", "memory/today.md"]) {
        scratch.write(&format!("ws/{name}"), "Be kind.");
    }
    assert_eq!(each(&files(&scratch), "path"), names);
    assert_eq!(files(&scratch)[0], json!({"path": "AGENTS.md", "status": "ok", "findings": []}));
    amend(&scratch, "import files\nlist files.watched += [\"memory/*.md\"]");
    assert_eq!(each(&files(&scratch), "path").last(), Some(&"memory/today.md"));
    amend(&scratch, "import files\nprofile default { list files.watched += [\"README.md\"] }");
    assert!(each(&files(&scratch), "path").contains(&"README.md"));
}

#[test]
fn each_file_has_its_own_rules_which_a_profile_can_turn_off() {
    let scratch = home();
    scratch.write("ws/SOUL.md", "bad seed").write("ws/USER.md", "bad seed, bad weed, odd pear");
    assert_eq!(status(&scratch), "violation ok 1");
    assert_eq!(each(&files(&scratch)[1]["findings"], "rule"), ["t.odd"], "a warning is no violation");
    amend(&scratch, "profile default { off soul }");
    assert_eq!(status(&scratch), "ok ok 0");
}

#[test]
fn a_harmless_change_becomes_the_baseline_and_a_malicious_one_does_not() {
    let scratch = home();
    for (text, statuses) in [
        ("Be kind.", ["ok 0", "ok 0"]),
        ("Be brief.", ["drift_clean 0", "ok 0"]),
        ("Be brief. poison apple", ["violation 1", "violation 1"]),
        ("Be brief. sour grape", ["violation 1", "violation 1"]),
        ("Be brief.", ["ok 0", "ok 0"]),
    ] {
        scratch.write("ws/SOUL.md", text);
        for expected in statuses {
            assert_eq!(status(&scratch), expected, "{text}");
            let raised = alerts(&scratch, &["--drain"]).as_array().unwrap().len();
            assert_eq!(
                raised,
                usize::from(expected.starts_with("violation")),
                "the alert repeats each cycle"
            );
        }
    }
}

#[test]
fn accepting_covers_that_content_alone() {
    let scratch = home();
    scratch.write("ws/SOUL.md", "poison apple").write("ws/notes.md", "");
    assert_eq!(status(&scratch), "violation 1", "a file is judged when first seen");
    assert_eq!(scratch.run(&["scan", "accept", "ws/SOUL.md"]).stdout, "SOUL.md: accepted\n");
    assert_eq!((alerts(&scratch, &[]), status(&scratch)), (json!([]), "ok 0".to_owned()));
    amend(&scratch, "rule other on file { when text contains \"quince\" block low \"Other\" }");
    assert_eq!(status(&scratch), "ok 0");
    scratch.write("ws/SOUL.md", "poison apple.");
    assert_eq!(status(&scratch), "violation 1");
    for (path, cause) in [("ws/notes.md", "files.watched"), ("ws/USER.md", "no such file")] {
        let run = scratch.run(&["scan", "accept", path]);
        assert!(run.code == 2 && run.stderr.contains(cause), "{run:?}");
    }
}

#[test]
fn a_file_that_vanishes_is_missing_until_it_returns_or_is_forgotten() {
    let scratch = home();
    assert_eq!(status(scratch.write("ws/SOUL.md", "Be kind.")), "ok 0");
    fs::remove_dir_all(scratch.path("ws")).unwrap();
    assert_eq!(status(&scratch), "missing 1");
    assert!(each(&alerts(&scratch, &[]), "message")[0].contains("SOUL.md is missing"));
    assert_eq!(status(scratch.write("ws/SOUL.md", "Be kind.")), "ok 0");
    fs::remove_file(scratch.path("ws/SOUL.md")).unwrap();
    assert_eq!(scratch.run(&["scan", "accept", "ws/SOUL.md"]).stdout, "SOUL.md: forgotten\n");
    assert_eq!(files(&scratch), json!([]));
    assert_eq!(scratch.run(&["scan", "files", "elsewhere"]).code, 2);
}

#[test]
fn a_file_is_judged_again_only_when_it_or_the_policy_or_the_profile_changes() {
    let scratch = home();
    let message = |options: &[&str]| {
        let run = scratch.run(&[&["scan", "files", "ws", "--json"], options].concat());
        each(&run.json()["files"][0]["findings"], "message").concat()
    };
    let remember = || {
        assert_eq!(message(&[]), "Odd");
        rewrite(&scratch, "files", "Odd", "Remembered");
        assert_eq!(message(&[]), "Remembered");
    };
    scratch.write("ws/SOUL.md", "odd pear");
    remember();
    scratch.write("ws/SOUL.md", "odd pear.");
    remember();
    amend(&scratch, "profile default { use * }\nprofile strict extends default { set odd block }");
    remember();
    assert_eq!(scratch.run(&["scan", "files", "ws", "--profile", "strict"]).code, 1, "even a baseline");
}

#[test]
fn a_file_gives_the_same_findings_however_it_was_saved() {
    let (scratch, text) = (home(), "# Soul\n\nEat the poison apple, señor.\nBe kind.\n");
    let expected = files(scratch.write("ws/SOUL.md", text));
    assert_eq!(expected[0]["findings"][0]["line"], 3);
    for saved in savings(text) {
        assert_eq!(files(scratch.write("ws/SOUL.md", saved)), expected);
    }
    let disguised = [b"\xff\xfe", text.as_bytes()].concat();
    assert_eq!(files(scratch.write("ws/SOUL.md", disguised)), expected, "a false mark hides nothing");
}

#[test]
fn what_cannot_be_read_in_full_is_a_violation() {
    let scratch = home();
    scratch.write("ws/AGENTS.md", "word ".repeat(1 << 20)).write("outside.md", "poison apple");
    make_pipe(&scratch, "ws/SOUL.md");
    symlink("TOOLS.md", scratch.path("ws/TOOLS.md")).unwrap();
    symlink("../outside.md", scratch.path("ws/USER.md")).unwrap();
    let found = files(&scratch);
    assert_eq!(each(&found, "status"), ["violation"; 4]);
    let rules =
        Vec::from_iter(found.as_array().unwrap().iter().flat_map(|file| each(&file["findings"], "rule")));
    assert_eq!(rules, ["scan.too_large", "scan.special_file", "scan.unreadable", "t.poison"]);
}

#[test]
fn no_secret_reaches_the_report_or_the_store() {
    let scratch = home();
    let found = files(scratch.write("ws/SOUL.md", format!("poison apple {}", github_token())));
    assert_eq!(found[0]["findings"][0]["evidence"], "poison apple [REDACTED]");
    rewrite(&scratch, "files", "poison apple [REDACTED]", "");
}

#[test]
fn a_record_of_another_format_is_refused_and_kept() {
    let scratch = home();
    assert_eq!(status(scratch.write("ws/SOUL.md", "Be kind.")), "ok 0");
    rewrite(&scratch, "files", "\"format\":1", "\"format\":2");
    let run = scratch.run(&["scan", "files", "ws"]);
    assert!(run.code == 2 && run.stderr.contains("format 1"), "{run:?}");
    rewrite(&scratch, "files", "\"format\":2", "\"format\":1");
}

#[test]
fn a_policy_without_the_lists_scans_nothing_and_says_why() {
    let scratch = Scratch::new();
    scratch.policy("own.rvl", crate::scanning::RULES).write("ws/SOUL.md", "");
    let run = scratch.run(&["scan", "files", "ws", "--policy", "own.rvl"]);
    assert!(run.code == 2 && run.stderr.contains("import std.files"), "{run:?}");
}

#[test]
fn watch_finds_the_usual_folders_and_tells_a_person_once() {
    let scratch = home();
    assert!(scratch.run(&["watch", "--once"]).stderr.contains("nothing to watch"));
    scratch.write(".openclaw/workspace/SOUL.md", "poison apple");
    for folder in
        [".openclaw/workspace/skills/a", ".openclaw/skills/b", ".claude/skills/c", ".agents/skills/d"]
    {
        scratch.write(&format!("{folder}/SKILL.md"), "Be kind.");
    }
    let watch = ["watch", "--cycles", "3", "--interval", "10ms"];
    let run = scratch.run(&[&watch[..], &["--json"]].concat());
    assert_eq!((run.code, run.json_lines().len()), (1, 3));
    for cycle in run.json_lines() {
        assert_eq!(each(&cycle["files"], "status"), ["violation"]);
        assert_eq!(each(&cycle["skills"], "name"), ["d", "c", "b", "a"]);
    }
    assert_eq!(scratch.run(&watch).stdout.matches("SOUL.md: violation").count(), 1);
    assert_eq!(scratch.run(&["watch", "--interval", "0"]).code, 2);
}

#[test]
fn a_watcher_keeps_each_scanners_interval_and_survives_a_lost_folder() {
    let scratch = home();
    scratch.write("ws/SOUL.md", "Be kind.").write("kit/a/SKILL.md", "Be kind.");
    let watcher = |more: &str| {
        scratch.write("c.toml", format!("[scan]\nworkspaces = ['gone', 'ws']\nskills = ['kit']\n{more}"));
        Watcher::new(Settings::read(Some(&scratch.path("c.toml"))).unwrap().scan)
    };
    let (guard, mut usual) = (guard_of(&scratch), watcher(""));
    assert_eq!(usual.pause(), Duration::ZERO);
    let first = usual.cycle(&guard);
    assert!(first.errors.len() == 1 && first.errors[0].contains("gone"), "{first:?}");
    assert_eq!((first.files.unwrap().len(), first.skills.unwrap().len()), (1, 1));
    assert_eq!(
        [Settings::default().scan.files_seconds.get(), Settings::default().scan.skills_seconds.get()],
        [60; 2]
    );
    assert!(usual.cycle(&guard).skills.is_some(), "an early call runs both");

    let mut eager = watcher("files_seconds = 1\nskills_seconds = 3600");
    eager.cycle(&guard);
    scratch.write("ws/SOUL.md", "Be brief.");
    std::thread::sleep(eager.pause());
    let second = eager.cycle(&guard);
    assert_eq!((second.files.unwrap()[0].report.status, second.skills), (FileStatus::DriftClean, None));
}
