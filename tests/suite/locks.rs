//! No lock, pipe or slow command holds a verdict. Each obstacle here stays in place until the verdict has come.
#![cfg(unix)]

use std::fs::{self, File};
use std::process::Command;

use serde_json::{Value, json};

use crate::server::{Response, Server, wait_until};
use crate::support::{Output, Scratch};

const CONFIG: &str = ".config/ravelin/config.toml";
const RULES: &str = r#"
    rule poison on outbound { when text contains "poison"  block high "Poison" }
    rule baited on outbound { when session has bait  ask low "After bait" }
    rule bait on inbound { when text contains "bait"  mark bait for 5m }
    limit calls on model_call { count  over 1h  block above 1000 }
"#;
const OPTIONS: [&str; 4] = ["--policy", "t.rvl", "--state", "state"];

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.policy("t.rvl", RULES);
    fs::create_dir(scratch.path("state")).unwrap();
    scratch
}

fn poison(agent: impl ToString) -> Value {
    json!({"kind": "outbound", "agent": agent.to_string(), "text": "poison"})
}

fn model_call() -> Value {
    json!({"kind": "model_call", "caller": "chat", "model": "haiku", "input_tokens": 1})
}

/// Fails, where `Output::of` would hang, if the command never ends.
fn finish(command: &mut Command) -> Output {
    let mut command = std::mem::replace(command, Command::new(""));
    let run = std::thread::spawn(move || Output::of(&mut command));
    wait_until(|| run.is_finished());
    run.join().unwrap()
}

fn judge(scratch: &Scratch, event: &Value) -> Value {
    let input = File::open(scratch.write("event", event.to_string()).path("event")).unwrap();
    finish(scratch.ravelin(&["eval"]).args(OPTIONS).stdin(input)).json()
}

fn log(scratch: &Scratch) -> Output {
    finish(&mut scratch.ravelin(&["log", "--json", "--state", "state"]))
}

fn agents(log: &Output) -> Vec<String> {
    log.json_lines().iter().map(|record| record["agent"].as_str().unwrap().to_owned()).collect()
}

fn message<'v>(verdict: &'v Value, rule: &str) -> Option<&'v str> {
    verdict["findings"].as_array()?.iter().find(|finding| finding["rule"] == rule)?["message"].as_str()
}

fn put_pipe(scratch: &Scratch, name: &str) {
    fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
    fs::remove_file(scratch.path(name)).ok();
    assert!(Command::new("mkfifo").args(["-m", "600"]).arg(scratch.path(name)).status().unwrap().success());
}

/// Makes the database, and holds the locks that `statements` take.
fn lock_database(scratch: &Scratch, statements: &str) -> rusqlite::Connection {
    judge(scratch, &json!({"kind": "inbound", "session": "s", "text": "bait"}));
    let database = rusqlite::Connection::open(scratch.path("state/state.db")).unwrap();
    database.execute_batch(statements).unwrap();
    database
}

#[test]
fn a_held_audit_lock_only_puts_off_rotation() {
    let scratch = scratch();
    scratch.write(CONFIG, "[audit]\nmax_bytes = 1");
    let lock = File::create(scratch.path("state/audit.lock")).unwrap();
    lock.lock().unwrap();
    assert_eq!(judge(&scratch, &poison("a"))["action"], "block");
    assert_eq!(Server::start(&scratch, &OPTIONS).post("/v1/check", poison("b")).json()["action"], "block");
    assert_eq!(agents(&log(&scratch)), ["a", "b"]);
    assert!(!scratch.path("state/audit.1.jsonl").exists());

    lock.unlock().unwrap();
    judge(&scratch, &poison("c"));
    assert_eq!(agents(&log(&scratch)), ["a", "b", "c"]);
    assert!(scratch.path("state/audit.1.jsonl").exists());
}

#[test]
fn racing_writers_lose_no_record_while_the_log_rotates() {
    let scratch = scratch();
    scratch.write(CONFIG, "[audit]\nmax_bytes = 4000\nfiles = 255");
    let batch = |writer| (0..50).map(move |number| format!("{writer}-{number:02}"));
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let lines: String = batch(writer).map(|agent| format!("{}\n", poison(agent))).collect();
            scope.spawn(|| scratch.pipe(&[&["eval"], &OPTIONS[..]].concat(), lines));
        }
    });
    let run = log(&scratch);
    let mut logged = agents(&run);
    logged.sort();
    assert_eq!((run.code, logged), (0, (0..8).flat_map(batch).collect()));
    assert!(scratch.path("state/audit.2.jsonl").exists());
}

#[test]
fn a_pipe_in_place_of_the_log_swallows_no_record() {
    let scratch = scratch();
    scratch.write(CONFIG, "[audit]\nmax_bytes = 1");
    put_pipe(&scratch, "state/audit.jsonl");
    for agent in ["a", "b"] {
        assert_eq!(judge(&scratch, &poison(agent))["action"], "block");
    }
    let run = log(&scratch);
    assert!(run.code == 2 && run.stderr.contains("audit.jsonl is not a regular file"), "{run:?}");
    assert_eq!(agents(&run), ["a", "b"]);

    fs::remove_file(scratch.path("state/audit.jsonl")).unwrap();
    judge(&scratch, &poison("c"));
    assert_eq!(agents(&log(&scratch)), ["a", "b", "c"]);
}

#[test]
fn a_pipe_in_place_of_the_audit_lock_is_noted() {
    let scratch = scratch();
    scratch.write(CONFIG, "[audit]\nmax_bytes = 1");
    put_pipe(&scratch, "state/audit.lock");
    judge(&scratch, &poison("a"));
    let verdict = judge(&scratch, &poison("b"));
    assert!(message(&verdict, "audit.log").unwrap().contains("not rotated"), "{verdict}");
    assert_eq!(agents(&log(&scratch)), ["a", "b"]);
}

#[test]
fn a_pipe_among_the_databases_files_blocks_and_is_named() {
    for name in ["state.db", "state.db-journal", "state.db-wal", "state.db-shm"] {
        let scratch = scratch();
        assert_eq!(judge(&scratch, &model_call())["action"], "allow");
        put_pipe(&scratch, &format!("state/{name}"));
        let verdict = judge(&scratch, &model_call());
        assert_eq!(verdict["action"], "block");
        assert!(
            message(&verdict, "state.unavailable").unwrap().contains(&format!("{name} is not a regular"))
        );
    }
}

#[test]
fn a_pipe_in_the_cache_or_among_the_receipts_is_passed_over() {
    let (scratch, call) =
        (scratch(), json!({"kind": "tool_call", "tool": "exec", "args": {"command": "ls"}}));
    let verdict = judge(&scratch, &call);
    let entry = fs::read_dir(scratch.path(".cache/ravelin")).unwrap().next().unwrap().unwrap().path();
    put_pipe(&scratch, entry.to_str().unwrap());
    put_pipe(&scratch, ".local/share/ravelin/setup/a.json");
    assert_eq!(judge(&scratch, &call), verdict);
}

#[test]
fn requests_share_one_wait_for_a_locked_database_and_readers_have_none() {
    let scratch = scratch();
    let database = lock_database(&scratch, "BEGIN IMMEDIATE");
    let server = Server::start(&scratch, &OPTIONS);
    let writers = [(); 200].map(|()| server.begin("POST /v1/check", &[], &model_call().to_string()));
    let reply = |session| {
        let event = json!({"kind": "outbound", "session": session, "text": "Hello"});
        server.post("/v1/check", event).json()["action"].clone()
    };
    assert_eq!([reply("s"), reply("other")], ["ask", "allow"]);
    let verdicts = writers.map(|writer| Response::read(writer).json());
    assert!(verdicts.iter().all(|verdict| verdict["action"] == "block"));
    let saying = |words| {
        verdicts
            .iter()
            .filter(|verdict| message(verdict, "state.unavailable").unwrap().contains(words))
            .count()
    };
    assert!(saying("stayed locked") > 0 && saying("still locked") > 100, "{}", verdicts[0]);
    assert_eq!(
        fs::read_to_string(scratch.path("state/audit.jsonl"))
            .unwrap()
            .lines()
            .filter(|line| !line.is_empty())
            .count(),
        201
    );

    drop(database);
    assert_eq!(server.post("/v1/check", model_call()).json()["action"], "allow");
    let stats = scratch.run(&[&["spend", "stats", "--json"], &OPTIONS[..]].concat()).json();
    assert_eq!(stats["callers"]["chat"]["calls"], 1);
}

#[test]
fn a_database_that_is_locked_against_readers_is_not_taken_for_an_empty_one() {
    let scratch = scratch();
    let _database = lock_database(&scratch, "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE");
    let verdict =
        judge(&scratch, &json!({"kind": "outbound", "agent": "a", "session": "s", "text": "Hello"}));
    assert_eq!(verdict["action"], "block");
    assert!(message(&verdict, "state.unavailable").unwrap().contains("stayed locked"), "{verdict}");
    assert_eq!(agents(&log(&scratch)), ["a"]);
}

/// Its notify command waits for the file `go`, then keeps the record and fails. It also ends if the folder goes.
fn with_slow_notices() -> Scratch {
    let scratch = scratch();
    let script = "while [ -e t.rvl ] && [ ! -e go ]; do /bin/sleep 0.1; done; /bin/cat >> heard; exit 3";
    scratch.write(CONFIG, format!("[notify]\ncommand = ['/bin/sh', '-c', '{script}']"));
    scratch
}

fn heard(scratch: &Scratch) -> usize {
    fs::read_to_string(scratch.path("heard")).unwrap_or_default().matches(r#""rules":["t.poison"]"#).count()
}

#[test]
fn a_slow_notice_is_delivered_after_the_process_has_ended() {
    let scratch = with_slow_notices();
    let verdict = judge(&scratch, &poison("a"));
    assert!(verdict["action"] == "block" && message(&verdict, "audit.notify").is_none(), "{verdict}");
    scratch.write("go", "");
    wait_until(|| heard(&scratch) == 1);
}

#[test]
fn slow_notices_hold_no_request_and_their_failure_is_noted_later() {
    let scratch = with_slow_notices();
    let server = Server::start(&scratch, &OPTIONS);
    let check = |agent| server.post("/v1/check", poison(agent)).json();
    assert!((0..10).map(check).all(|verdict| verdict["action"] == "block"));
    scratch.write("go", "");
    wait_until(|| heard(&scratch) == 10);
    wait_until(|| message(&check(0), "audit.notify").is_some_and(|note| note.contains("earlier")));
}
