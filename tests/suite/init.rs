//! `ravelin init`. The workflow that it writes is run by tests/peers.

use std::fs;

use serde_json::json;

use crate::support::Scratch;

const FILES: [&str; 4] =
    ["policy/team.rvl", "tests/corpus.jsonl", ".github/workflows/ravelin.yml", "tests/verdicts.snap"];

#[test]
fn the_starter_passes_every_check_at_once() {
    let scratch = Scratch::new();
    // The workflow names no profile, so one given here must not reach the snapshot.
    let init = scratch.run(&["init", "new/my repo", "--json", "--profile", "locked"]);
    assert_eq!(init.code, 0, "{init:?}");
    assert_eq!(init.json()["created"], json!(FILES.map(|name| format!("new/my repo/{name}"))));
    assert!(init.json()["next"][1].as_str().unwrap().contains("ravelin test"));
    let (corpus, snapshot) = ("new/my repo/tests/corpus.jsonl", "new/my repo/tests/verdicts.snap");
    let verdicts = fs::read_to_string(scratch.path(snapshot)).unwrap();
    assert!(verdicts.contains("production-deploy: ask team.production_deploy\n"), "{verdicts}");
    assert!(!verdicts.contains("WRONG"), "{verdicts}");

    for policy in ["new/my repo/policy", "new/my repo"] {
        for arguments in [&["lint", "--deny-warnings", policy][..], &["fmt", "--check", policy]] {
            let run = scratch.run(arguments);
            assert_eq!(run.code, 0, "{arguments:?}: {run:?}");
        }
        let test = scratch.run(&[
            "test",
            policy,
            "--corpus",
            corpus,
            "--snapshot",
            snapshot,
            "--evade",
            "--coverage",
        ]);
        assert_eq!(test.code, 0, "{test:?}");
        assert!(test.stdout.contains("untested: 0 rules, 0 list entries, 0 alternatives"), "{test:?}");
        assert!(test.stdout.ends_with("is current\n"), "{test:?}");
    }
}

#[test]
fn it_names_what_is_in_the_way_and_writes_nothing() {
    for obstacle in ["tests/verdicts.snap", "policy/team.rvl", ".github", "policy/older.rvl"] {
        let scratch = Scratch::new();
        scratch.write(&format!("repo/{obstacle}"), "mine");
        let run = scratch.run(&["init", "repo"]);
        assert_eq!((run.code, run.stdout.as_str()), (2, ""), "{run:?}");
        assert!(run.stderr.ends_with(&format!("in the way: repo/{obstacle}\n")), "{run:?}");
        assert_eq!(fs::read_to_string(scratch.path("repo").join(obstacle)).unwrap(), "mine");
        assert_eq!(fs::read_dir(scratch.path("repo")).unwrap().count(), 1);
        assert!(FILES.iter().all(|&name| name == obstacle || !scratch.path("repo").join(name).exists()));
    }
}

#[cfg(unix)]
#[test]
fn it_does_not_write_through_a_dangling_link() {
    let scratch = Scratch::new();
    scratch.write("tests/other", "");
    std::os::unix::fs::symlink(scratch.path("elsewhere"), scratch.path("tests/corpus.jsonl")).unwrap();
    let run = scratch.run(&["init", "."]);
    assert!(run.code == 2 && run.stderr.contains("tests/corpus.jsonl"), "{run:?}");
    assert!(!scratch.path("elsewhere").exists());
}

#[test]
fn it_joins_a_repository_that_has_other_files() {
    let scratch = Scratch::new();
    scratch.write("policy/README.md", "mine").write(".github/workflows/build.yml", "mine");
    let run = scratch.run(&["init", "."]);
    assert!(run.code == 0 && run.stdout.contains("\nNext, in .:\n1. "), "{run:?}");
    assert!(FILES.iter().all(|name| scratch.path(name).is_file()));
    assert_eq!(fs::read_to_string(scratch.path(".github/workflows/build.yml")).unwrap(), "mine");
}
