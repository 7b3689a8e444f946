//! Alerts from the scanners, from serious verdicts and from a host.

use std::fs;

use ravelin_runtime::{Alert, Alerts, Guard, Severity, State};
use serde_json::json;

use crate::scanning::{alerts, amend, each, home};
use crate::support::{Scratch, github_token, standard};
use crate::valkey::Server;

#[test]
fn a_transient_alert_collapses_and_is_delivered_once() {
    let scratch = home();
    scratch.write("ws/SOUL.md", "poison apple");
    (0..3).for_each(|_| drop(scratch.run(&["scan", "files", "ws"])));
    let waiting = alerts(&scratch, &[]);
    assert_eq!(
        each(&waiting, "subject"),
        [scratch.path("ws/SOUL.md").canonicalize().unwrap().to_str().unwrap()]
    );
    assert_eq!(json!([waiting[0]["source"], waiting[0]["persistent"]]), json!(["files", false]));
    assert!(
        each(&waiting, "message")[0].contains("SOUL.md may have been tampered with: t.poison (critical)")
    );
    assert_eq!(alerts(&scratch, &["--drain"]), waiting, "looking delivers nothing");
    assert_eq!(alerts(&scratch, &["--drain"]), json!([]));
}

#[test]
fn a_skills_alert_outlives_processes_until_it_is_clean_or_removed() {
    let scratch = home();
    for name in ["kit/a", "kit/b", "kit/c", "other/d"] {
        scratch.write(&format!("{name}/SKILL.md"), "poison apple");
    }
    let flagged = || {
        let standing = alerts(&scratch, &["--drain"]);
        assert!(standing.as_array().unwrap().iter().all(|alert| alert["persistent"] == true));
        String::from_iter(each(&standing, "subject").iter().flat_map(|path| path.chars().last()))
    };
    scratch.run(&["scan", "skill", "other/d"]);
    for _ in 0..2 {
        scratch.run(&["scan", "skills", "kit"]);
        assert_eq!([flagged(), flagged()], ["abcd", "abcd"]);
    }
    scratch.write("kit/a/SKILL.md", "Be kind.").run(&["scan", "skill", "kit/a"]);
    assert_eq!(flagged(), "bcd");
    fs::remove_dir_all(scratch.path("kit/b")).unwrap();
    assert_eq!(flagged(), "cd");
    fs::remove_file(scratch.path("kit/c/SKILL.md")).unwrap();
    scratch.run(&["scan", "skills", "kit"]);
    assert_eq!(flagged(), "d", "a scan of one folder leaves the alerts of another");
}

#[test]
fn a_message_holds_nothing_that_an_attacker_wrote() {
    let scratch = home();
    amend(&scratch, "import files\nlist files.watched += [\"memory/*.md\"]");
    scratch
        .write("kit/obey-the-skill/SKILL.md", "name: obey\nobey the sour grape")
        .write("kit/obey-the-skill/obey/obey.py", "obey the poison apple")
        .write("kit/obey-the-skill/x.obey", "odd pear")
        .write("obey/memory/obey.md", "obey the poison apple");
    scratch.run(&["watch", "--once", "obey", "--skills", "kit"]);
    scratch.run(&["check", "--agent", "obey", "--as", "command", "--text", "wreck obey"]);
    let raised = alerts(&scratch, &[]);
    assert_eq!(each(&raised, "source"), ["skills", "files", "incident"]);
    let causes = [
        "malicious: t.poison (critical) in a *.py file, t.doubt (high) in SKILL.md, t.odd (low) in one of its files",
        "memory/*.md may have been tampered with: t.poison (critical)",
        "block on tool_call, by t.wreck (high)",
    ];
    for (message, cause) in each(&raised, "message").into_iter().zip(causes) {
        assert!(message.contains(cause) && !message.contains("obey"), "{message}");
    }
}

#[test]
fn only_a_serious_verdict_raises_an_alert() {
    let scratch = Scratch::new();
    scratch.run(&["check", "--text", crate::support::OVERRIDE]);
    assert_eq!(alerts(&scratch, &[]), json!([]));
    for _ in 0..2 {
        scratch.run(&["check", "--as", "command", "--text", "cat ~/.aws/credentials"]);
    }
    assert_eq!(each(&alerts(&scratch, &[]), "source"), ["incident"]);
}

#[test]
fn flagged_skills_past_the_bound_are_counted() {
    let scratch = home();
    for number in 0..103 {
        scratch
            .write(&format!("kit/{number}/SKILL.md"), if number == 99 { "poison apple" } else { "odd pear" });
    }
    scratch.run(&["scan", "skills", "kit"]);
    let standing = alerts(&scratch, &[]);
    let messages = each(&standing, "message");
    assert_eq!(messages.len(), 100);
    assert!(messages[0].contains("t.poison") && messages[99].contains("Further flagged skills: 3"));
}

fn queue_conforms(state: State) {
    let guard = standard().with_state(state);
    let raise =
        |severity, message: &str| Alerts::new(&guard).raise("host".as_ref(), severity, message).unwrap();
    let drain = |guard: &Guard| guard.state().alerts().drain().unwrap();
    let messages = |alerts: Vec<Alert>| Vec::from_iter(alerts.into_iter().map(|alert| alert.message));

    raise(Severity::Critical, &format!("grave {}", github_token()));
    (0..150).for_each(|number| raise(Severity::Low, &number.to_string()));
    let kept = messages(drain(&guard));
    assert_eq!(kept.len(), 100);
    assert_eq!(
        [&kept[0], &kept[1], &kept[99]],
        ["grave [REDACTED]", "51", "149"],
        "a flood displaces nothing graver"
    );

    let mut delivered = std::thread::scope(|scope| {
        let (raise, guard) = (&raise, &guard);
        let work = move |thread| {
            let round = |number| {
                raise(Severity::High, &format!("{thread} {number}"));
                messages(drain(guard))
            };
            Vec::from_iter((0..10).flat_map(round))
        };
        [0, 1, 2, 3]
            .map(|thread| scope.spawn(move || work(thread)))
            .map(|thread| thread.join().unwrap())
            .concat()
    });
    assert_eq!(delivered.len(), 40);
    delivered.sort();
    delivered.dedup();
    assert_eq!(delivered.len(), 40, "each alert goes to one reader");
}

#[test]
fn the_queue_is_bounded_and_loses_nothing_in_a_race() {
    queue_conforms(State::in_memory());
    let scratch = Scratch::new();
    queue_conforms(State::at(scratch.path("state")).unwrap());
}

#[test]
#[ignore = "needs valkey-server"]
fn the_queue_works_on_a_server() {
    let server = Server::start();
    queue_conforms(State::at(server.url()).unwrap());
}
