//! Today's build opens what an earlier release stored. tests/released/README.md describes the files.
#![cfg(unix)]

use std::fs;
use std::path::PathBuf;

use ravelin_engine::Timestamp;
use ravelin_runtime::{Edit, State};
use regex::{Captures, Regex};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::judge_mock::{Mock, Reply};
use crate::support::{Output, Scratch, repository};
use crate::valkey::Server;

/// The scratch home in which `make.sh` runs a release.
const OLD_HOME: &str = "/tmp/released";
/// The paths in that home whose hashes are stored.
const HASHED_PATHS: [&str; 6] = [
    "workspace",
    "workspace/SOUL.md",
    "workspace/USER.md",
    "skills/orchard",
    "state/audit.jsonl",
    ".local/state/ravelin/audit.jsonl",
];

fn fixture(name: &str) -> PathBuf {
    repository().join("tests/released/32f717e").join(name)
}

fn stored(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

fn sha256(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A scratch home with the files that the release was given.
fn given() -> Scratch {
    let scratch = Scratch::new();
    let mut copy = scratch.program("/bin/cp");
    assert!(copy.arg("-R").arg(fixture("../given/.")).arg(".").status().unwrap().success());
    scratch
}

/// Unpacks a policy with `import std` and a `std.lock` of format 1 as `locked`, and returns its path.
fn locked_policy(scratch: &Scratch) -> PathBuf {
    let mut tar = std::process::Command::new("tar");
    tar.arg("-xzf").arg(fixture("locked.tar.gz")).current_dir(scratch.path(""));
    assert!(tar.status().unwrap().success());
    scratch.path("locked")
}

/// Moves the paths in `text`, and the keys and ids that are made from them, to the scratch home.
fn moved(scratch: &Scratch, text: &str) -> String {
    let home = scratch.path("").canonicalize().unwrap().display().to_string();
    HASHED_PATHS.iter().fold(text.replace(OLD_HOME, &home), |text, path| {
        let [old, new] = [OLD_HOME, &home].map(|home| sha256(&format!("{home}/{path}")));
        text.replace(&old[..32], &new[..32]).replace(&old[..12], &new[..12])
    })
}

/// The milliseconds since the release ran. They make whole seconds, to which expiries are rounded.
fn age() -> i64 {
    1000 * (Timestamp::now().as_second() - stored("time.txt").trim().parse::<i64>().unwrap())
}

fn restore_sqlite(scratch: &Scratch) {
    scratch.write("state/state.db", fs::read(fixture("sqlite/state.db")).unwrap());
    let (database, age) = (rusqlite::Connection::open(scratch.path("state/state.db")).unwrap(), age());
    for table in ["counters", "entries", "labels", "records"] {
        let later = format!("UPDATE {table} SET expiry = expiry + ?1 WHERE expiry < ?2");
        // Two entries are a second apart, so moving one by a small age could land it on the other.
        database.execute(&later, [-(1 << 50), i64::MAX]).unwrap();
        database.execute(&later, [(1 << 50) + age, i64::MAX]).unwrap();
    }
    database.execute("UPDATE reservations SET made = made + ?1", [age]).unwrap();
    let mut query = database.prepare("SELECT rowid, key, text FROM records").unwrap();
    let rows = query.query_map([], |row| row.try_into()).unwrap();
    for (id, key, text) in rows.collect::<Result<Vec<(i64, String, String)>, _>>().unwrap() {
        let values = (id, moved(scratch, &key), moved(scratch, &text));
        database.execute("UPDATE records SET key = ?2, text = ?3 WHERE rowid = ?1", values).unwrap();
    }
}

fn restore_valkey(scratch: &Scratch, server: &Server) {
    let host = Output::of(std::process::Command::new("uname").arg("-n")).stdout;
    let (keys, age) = (stored("valkey/keys.jsonl").replace("@HOST", &format!("@{}", host.trim())), age());
    let later = |time: &Captures| format!("\"{}", time[1].parse::<i64>().unwrap() + age);
    let keys = Regex::new(r#""(\d{13})\b"#).unwrap().replace_all(&keys, later);
    for line in moved(scratch, &keys).lines() {
        let (key, kind, values): (String, String, Vec<String>) = serde_json::from_str(line).unwrap();
        let mut values = Vec::from_iter(values.iter().map(String::as_str));
        let command = match kind.as_str() {
            "string" => "SET",
            "hash" => "HSET",
            "list" => "RPUSH",
            _ => {
                // A sorted set is read with each score after its member, and written with it before.
                values.reverse();
                "ZADD"
            }
        };
        server.ask::<()>(&[&[command, &key], &values[..]].concat());
    }
}

/// The state that a release left in one kind of store.
struct Restored {
    scratch: Scratch,
    store: &'static str,
    place: String,
}

impl Restored {
    fn pipe(&self, arguments: &[&str], input: impl ToString) -> Output {
        let options = ["--policy", "policy", "--state", &self.place, "--json"];
        self.scratch.pipe(&[&options, arguments].concat(), input.to_string())
    }

    fn run(&self, arguments: &[&str]) -> Output {
        self.pipe(arguments, "")
    }

    fn printed(&self, name: &str) -> Value {
        serde_json::from_str(&moved(&self.scratch, &stored(&format!("{}/{name}.json", self.store)))).unwrap()
    }

    fn records(&self, namespace: &str) -> Vec<(String, String)> {
        Vec::from_iter(self.state().store().records(namespace, Timestamp::now().as_millisecond()).unwrap())
    }

    fn state(&self) -> State {
        State::at(&self.place).unwrap()
    }

    fn check(&self) {
        assert_eq!(self.run(&["alerts"]).json(), self.printed("alerts"));
        self.check_spend();
        self.check_labels();
        self.check_scans();
        self.check_tools();
        self.check_judge();
    }

    fn check_spend(&self) {
        assert_eq!(self.run(&["spend", "stats"]).json(), self.printed("stats"));
        let ask = || self.run(&["spend", "check", "--caller", "chat", "--model", "haiku", "--tokens", "200"]);
        assert_eq!(ask().json()["action"], "block");
        let reserved = self.printed("reserve");
        let settled = self.run(&["spend", "settle", reserved["id"].as_str().unwrap(), "--tokens", "300"]);
        assert_eq!(settled.code, 0, "{settled:?}");
        assert_eq!(self.run(&["spend", "stats"]).json()["windows"][0]["used"], 400);
        assert_eq!(ask().json()["action"], "allow");
    }

    fn check_labels(&self) {
        let reply =
            |session| self.pipe(&["eval"], json!({"kind": "outbound", "session": session, "text": "Hi"}));
        assert_eq!(["s1", "s2"].map(|session| reply(session).json()["action"].clone()), ["ask", "allow"]);
    }

    fn check_scans(&self) {
        self.scratch.write("workspace/SOUL.md", "Be brief.\n");
        let files = self.run(&["scan", "files", "workspace"]).json();
        let statuses = Vec::from_iter(files["files"].as_array().unwrap().iter().map(|file| &file["status"]));
        assert_eq!(statuses, ["drift_clean", "ok"], "{files}");
        assert_eq!(self.run(&["scan", "skills", "skills"]).json(), self.printed("skills"));
    }

    fn check_tools(&self) {
        let is_changed = || {
            let server = ["/bin/sh", "-c", "read -r request; /bin/cat tools.json"];
            let request = r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}"#.to_owned() + "\n";
            let run = self.pipe(&[&["mcp", "--name", "orchard", "--"], &server[..]].concat(), request);
            assert_eq!(run.json()["id"], 1);
            let alerts = self.run(&["alerts"]).json();
            alerts["alerts"].as_array().unwrap().iter().any(|alert| alert["source"] == "host")
        };
        let original = fs::read_to_string(self.scratch.path("tools.json")).unwrap();
        assert!(!is_changed());
        self.scratch.write("tools.json", original.replace("fruit", "nuts"));
        assert!(is_changed());
    }

    /// An answer's hash covers the judge's port, so the stored yes is moved to the hash that today's request has.
    fn check_judge(&self) {
        let (old, mock) = (self.records("judge").remove(0), Mock::always(Reply::fits(false)));
        let edit = |edit| self.state().store().edit(&[edit], Timestamp::now().as_millisecond()).unwrap();
        edit(Edit::delete("judge", &old.0));
        self.scratch.write("judge.toml", mock.table("chat", ""));
        let options = ["eval", "--policy", "judged.rvl", "--config", "judge.toml", "--state", &self.place];
        let ask = || self.scratch.pipe(&options, r#"{"kind": "outbound", "text": "A wren"}"#).json();
        assert_eq!(ask()["action"], "allow");
        let (hash, new) = (Regex::new("[0-9a-f]{64}").unwrap(), self.records("judge").remove(0));
        edit(Edit::put("judge", &new.0, hash.replace(&old.1, hash.find(&new.1).unwrap().as_str())));
        assert_eq!((&ask()["action"], mock.requests().len()), (&json!("ask"), 1));
    }
}

#[test]
fn state_in_sqlite_is_carried_on() {
    let scratch = given();
    restore_sqlite(&scratch);
    Restored { place: scratch.path("state").display().to_string(), scratch, store: "sqlite" }.check();
}

#[test]
#[ignore = "needs valkey-server"]
fn state_in_valkey_is_carried_on() {
    let (scratch, server) = (given(), Server::start());
    restore_valkey(&scratch, &server);
    Restored { scratch, store: "valkey", place: server.url() }.check();
}

#[test]
fn the_audit_log_is_read_and_added_to() {
    let (scratch, old) = (given(), stored("audit.jsonl"));
    scratch.write("state/audit.jsonl", &old);
    scratch.pipe(
        &["eval", "--policy", "policy", "--state", "state"],
        r#"{"kind": "outbound", "text": "A cherry pit"}"#,
    );
    let run = scratch.run(&["log", "--json", "--state", "state"]);
    let mut records = run.json_lines();
    assert_eq!((run.code, &records.pop().unwrap()["rules"]), (0, &json!(["own.pit"])));
    assert_eq!(records, Vec::from_iter(old.lines().map(|line| serde_json::from_str::<Value>(line).unwrap())));
}

#[test]
fn a_verdict_snapshot_still_holds_and_still_shows_a_change() {
    let (scratch, old) = (given(), stored("verdicts.txt"));
    let test = |snapshot: &str| {
        scratch.write("verdicts.txt", snapshot).run(&[
            "test",
            "--policy",
            "policy",
            "--snapshot",
            "verdicts.txt",
        ])
    };
    assert_eq!([test(&old).code, test(&old.replace("block", "ask")).code], [0, 1]);
}

#[test]
fn uninstall_undoes_an_earlier_setup() {
    let scratch = given();
    let original = fs::read_to_string(scratch.path("settings.json")).unwrap();
    let file = moved(&scratch, &format!("{OLD_HOME}/.claude/settings.json"));
    let receipt = format!(".local/share/ravelin/setup/{}.json", sha256(&file));
    scratch
        .write(&file, stored("settings.json"))
        .write(&format!("{file}.ravelin-backup"), &original)
        .write(&receipt, moved(&scratch, &stored("receipt.json")));
    let run = scratch.run(&["uninstall", "claude-code", "--yes"]);
    assert_eq!((run.code, fs::read_to_string(file).unwrap()), (0, original), "{run:?}");
    assert!(!scratch.path(&receipt).exists());
}

#[test]
fn a_locked_policy_opens_and_judges_as_before() {
    let scratch = given();
    let (policy, events) = (locked_policy(&scratch), fs::read(scratch.path("events.jsonl")).unwrap());
    let run = scratch.pipe(&["eval", "--policy", policy.to_str().unwrap()], events);
    let outcomes = |verdicts: &str| {
        let outcome = |line| {
            let verdict: Value = serde_json::from_str(line).unwrap();
            let rules = verdict["findings"].as_array().unwrap().iter().map(|finding| finding["rule"].clone());
            (verdict["action"].clone(), Vec::from_iter(rules))
        };
        Vec::from_iter(verdicts.lines().map(outcome))
    };
    assert_eq!(outcomes(&run.stdout), outcomes(&stored("locked.jsonl")), "{}", run.stderr);
}

#[test]
fn a_locked_policy_gains_what_its_binary_did_for_results() {
    let scratch = given();
    let policy = locked_policy(&scratch);
    let judge = |command: &str, output: &str| {
        let event =
            json!({"kind": "inbound", "tool": "Bash", "args": {"command": command}, "result": output});
        scratch.pipe(&["eval", "--policy", policy.to_str().unwrap()], event.to_string()).json()
    };
    let page = judge("curl https://example.com", "Q&amp;A");
    assert_eq!((&page["source"], &page["result"]), (&json!("web"), &Value::Null));
    let file = judge("cat notes", &["ghp_", "Vn4kT9xQ2mLc7RbZ", "8wYd3HsJ6fPa1GeU5oXi"].concat());
    assert_eq!((&file["source"], &file["action"]), (&json!("file"), &json!("redact")));
}
