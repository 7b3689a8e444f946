//! What every store must do. The tests that need a server are ignored here, and run by `tests/peers/run`.

use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use ravelin_engine::Timestamp;
use ravelin_engine::state::{Charge, Intent, Label, Mark, Reading, Settlement, Transaction};
use ravelin_runtime::{Edit, State};

use crate::support::{Output, Scratch};
use crate::valkey::Server;

const HOUR: u64 = 3_600_000;
pub(crate) const HEARTBEAT: [&str; 6] = ["--caller", "heartbeat", "--model", "haiku", "--tokens", "10"];

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

fn charge(counter: &str, amount: u64, window: Option<u64>, ceiling: u64) -> Charge {
    Charge { counter: counter.to_owned(), amount, window, ceiling: Some(ceiling) }
}

fn transaction(intent: Intent, charges: &[Charge]) -> Transaction {
    let mut transaction = Transaction::default();
    (transaction.intent, transaction.charges) = (intent, charges.to_vec());
    transaction
}

fn conforms(state: &State) {
    let store = state.store();
    let apply =
        |intent, charges: &[Charge]| store.apply(&transaction(intent, charges), now()).unwrap().unwrap();
    let held = |counter: &str| store.totals(now()).unwrap().get(counter).copied();
    let hourly = |amount| charge("hourly", amount, Some(HOUR), 10);

    assert_eq!(apply(Intent::Check, &[hourly(4)]), [Reading { total: 4, retry_after: None }]);
    assert_eq!(held("hourly"), None, "a check counts nothing");
    assert_eq!([4, 6].map(|amount| apply(Intent::Reserve, &[hourly(amount)])[0].total), [4, 10]);
    let refused = apply(Intent::Reserve, &[charge("other", 1, None, 10), hourly(1)]);
    assert!(
        refused[1].retry_after.is_some_and(|wait| (HOUR / 2..=HOUR + 1000).contains(&wait)),
        "{refused:?}"
    );
    assert_eq!([held("hourly"), held("other")], [Some(10), None], "a refusal adds to no counter");
    assert_eq!(apply(Intent::Reserve, &[hourly(11)])[0].retry_after, None, "this alone never fits");
    apply(Intent::Record, &[hourly(5)]);
    assert_eq!(held("hourly"), Some(15), "what has happened counts, even past the ceiling");

    let large = (1 << 50) - 1;
    apply(Intent::Record, &[charge("large", large, Some(HOUR), 1)]);
    assert_eq!(apply(Intent::Record, &[charge("large", large, Some(HOUR), 1)])[0].total, 2 * large);

    let mut reserving =
        transaction(Intent::Reserve, &[charge("cost", 8, Some(HOUR), 10), charge("all", 8, None, 10)]);
    reserving.opens = Some(("one".to_owned(), "any text".to_owned()));
    store.apply(&reserving, now()).unwrap();
    let (text, made) = store.reservation("one", now()).unwrap().unwrap();
    assert_eq!(text, "any text");
    let mut settling = transaction(Intent::Record, &[]);
    let refunds = vec![charge("cost", 5, Some(HOUR), 10), charge("all", 5, None, 10)];
    settling.closes = Some(Settlement { id: "one".to_owned(), made, refunds });
    assert_eq!([(); 2].map(|()| store.apply(&settling, now()).unwrap().is_some()), [true, false]);
    assert_eq!([held("cost"), held("all")], [Some(3); 2], "a reservation is settled once");

    let mut marking = transaction(Intent::Reserve, &[charge("brief", 10, Some(50), 10)]);
    marking.marks =
        [("a", "lasting", HOUR), ("a", "brief", 50), ("a", "lasting", 50), ("b", "lasting", HOUR)]
            .map(|(session, name, lifetime)| Mark {
                session: session.to_owned(),
                label: Label { name: name.to_owned(), cause: "a cause".to_owned(), lifetime },
            })
            .into();
    store.apply(&marking, now()).unwrap();
    sleep(Duration::from_millis(120));
    assert_eq!(apply(Intent::Reserve, &[charge("brief", 3, Some(50), 10)])[0].total, 3, "the window slides");
    let labels = |session| {
        Vec::from_iter(
            store.labels(session, now()).unwrap().into_iter().map(|label| (label.name, label.cause)),
        )
    };
    assert_eq!(labels("a"), [("lasting".to_owned(), "a cause".to_owned())]);

    store.reset().unwrap();
    assert_eq!((store.totals(now()).unwrap().len(), labels("a").len()), (0, 1));
    store.clear(Some("a")).unwrap();
    assert_eq!([labels("a").len(), labels("b").len()], [0, 1]);
    store.clear(None).unwrap();
    assert_eq!(labels("b"), []);
    keeps_records(state);
}

fn keeps_records(state: &State) {
    let store = state.store();
    let edit = |edits: &[Edit]| store.edit(edits, now()).unwrap();
    let read = |key| store.record("s", key, now()).unwrap();
    let keys = |namespace| Vec::from_iter(store.records(namespace, now()).unwrap().into_keys());
    let odd = "7 \"é\"\n\0 *";
    assert!(edit(&[]) && keys("s").is_empty() && read("a").is_none());
    assert!(edit(&[
        Edit::put("s", "a", odd).expecting(None),
        Edit::put("s", odd, ""),
        Edit::put("s2", "a", "2")
    ]));
    assert_eq!([read("a"), read(odd)], [Some(odd.to_owned()), Some(String::new())]);
    assert_eq!(store.records("s2", now()).unwrap(), [("a".to_owned(), "2".to_owned())].into());

    for wrong in [None, Some(""), Some("other")] {
        assert!(!edit(&[Edit::put("s", "b", "new"), Edit::delete("s", "a").expecting(wrong)]));
    }
    assert_eq!(keys("s"), [odd, "a"], "one unmet expectation stops the whole batch");
    assert!(edit(&[Edit::delete("s", "a").expecting(Some(odd)), Edit::delete("s", odd).expecting(Some(""))]));

    assert!(edit(&["brief", "kept"].map(|key| Edit::put("s", key, "x").lasting(50))));
    assert!(edit(&[Edit::put("s", "kept", "y"), Edit::put("s", "long", "z").lasting(u64::MAX)]));
    sleep(Duration::from_millis(120));
    assert_eq!((read("brief"), keys("s")), (None, vec!["kept".to_owned(), "long".to_owned()]));
    assert!(edit(&[Edit::put("s", "brief", "again").expecting(None)]), "a lapsed record is none");
    store.reset().and_then(|()| store.clear(None)).unwrap();
    assert_eq!(keys("s"), ["brief", "kept", "long"]);

    let claim = || edit(&[Edit::put("s", "claim", "mine").expecting(None)]);
    let won =
        std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(claim)).map(|racer| racer.join().unwrap()));
    assert_eq!(won.iter().filter(|&&won| won).count(), 1);
}

fn spend(scratch: &Scratch, state: &str, action: &str) -> Child {
    let mut command = scratch.ravelin(&["spend", action, "--state", state]);
    command.args(HEARTBEAT).stdout(Stdio::null()).spawn().unwrap()
}

fn counted(scratch: &Scratch, state: &str) -> u64 {
    let stats = scratch.run(&["spend", "stats", "--json", "--state", state]).json();
    stats["callers"]["heartbeat"]["calls"].as_u64().unwrap_or(0)
}

fn admits_exactly_the_limit(state: &str) {
    let scratch = Scratch::new();
    let racers: Vec<_> = (0..100).map(|_| spend(&scratch, state, "reserve")).collect();
    let codes: Vec<_> = racers.into_iter().map(|mut racer| racer.wait().unwrap().code()).collect();
    assert_eq!([0, 1].map(|code| codes.iter().filter(|&&each| each == Some(code)).count()), [30, 70]);
    assert_eq!(counted(&scratch, state), 30);
}

fn keeps_what_it_acknowledged(state: &str) {
    let (scratch, mut random, mut acknowledged) = (Scratch::new(), fastrand::Rng::with_seed(6), 0);
    for round in 1..=60 {
        let mut child = spend(&scratch, state, "record");
        sleep(Duration::from_micros(random.u64(..25_000)));
        child.kill().unwrap();
        let code = child.wait().unwrap().code();
        assert_ne!(code, Some(2));
        acknowledged += u64::from(code.is_some());
        assert!((acknowledged..=round).contains(&counted(&scratch, state)));
    }
}

#[test]
fn memory_conforms() {
    conforms(&State::in_memory());
}

#[test]
fn sqlite_conforms() {
    let scratch = Scratch::new();
    conforms(&State::at(scratch.path("state")).unwrap());
}

#[test]
fn sqlite_admits_exactly_the_limit_in_a_race() {
    admits_exactly_the_limit("state");
}

#[test]
fn sqlite_keeps_what_it_acknowledged_when_killed() {
    keeps_what_it_acknowledged("state");
}

#[test]
fn sqlite_drops_what_has_lapsed() {
    let scratch = Scratch::new();
    let state = State::at(scratch.path("state")).unwrap();
    for hour in 0..50 {
        let charges =
            [charge(&format!("prompt{hour}"), 1, Some(1000), 10), charge("calls", 1, Some(1000), 10)];
        state.store().apply(&transaction(Intent::Reserve, &charges), hour * HOUR as i64).unwrap();
    }
    let database = rusqlite::Connection::open(scratch.path("state/state.db")).unwrap();
    let rows = "SELECT (SELECT count(*) FROM counters) + (SELECT count(*) FROM entries)";
    assert_eq!(
        database.query_row(rows, [], |row| row.get::<_, i64>(0)).unwrap(),
        7,
        "those of the last two hours"
    );
}

#[test]
fn a_clock_that_jumps_ahead_and_back_erases_no_count() {
    let scratch = Scratch::new();
    let state = State::at(scratch.path("state")).unwrap();
    let add = |counter, at| {
        state.store().apply(&transaction(Intent::Record, &[charge(counter, 1, Some(HOUR), 10)]), at).unwrap()
    };
    let (start, ahead) = (now(), now() + 1000 * HOUR as i64);
    for (counter, at) in [
        ("used", start),
        ("idle", start),
        ("used", ahead),
        ("used", ahead + 120_000),
        ("used", start + 180_000),
    ] {
        add(counter, at);
    }
    let totals = state.store().totals(start + 200_000).unwrap();
    assert_eq!([totals["used"], totals["idle"]], [4, 1]);
}

#[test]
fn a_damaged_or_newer_database_is_an_error_and_is_left_alone() {
    let scratch = Scratch::new();
    let (path, run) = (scratch.path("state/state.db"), |action| {
        Output::of(scratch.ravelin(&["spend", action, "--state", "state"]).args(if action == "reset" {
            &[]
        } else {
            &HEARTBEAT[..]
        }))
    });
    assert_eq!(run("record").code, 0);
    let sound = std::fs::read(&path).unwrap();
    let mut newer = sound.clone();
    // SQLite keeps `user_version` in bytes 60 to 63.
    newer[63] = 2;
    for (content, problem) in [
        (&newer[..], "has format 2"),
        (b"not a database", "not a database"),
        (b"", "empty"),
        (&sound[..5000], "malformed"),
    ] {
        std::fs::write(&path, content).unwrap();
        for failed in ["check", "reserve", "record", "reset"].map(run) {
            assert!(
                failed.code == 2 && failed.stdout.is_empty() && failed.stderr.contains(problem),
                "{failed:?}"
            );
        }
        let call = r#"{"kind": "model_call", "caller": "chat", "model": "haiku", "input_tokens": 1}"#;
        assert_eq!(scratch.pipe(&["eval", "--state", "state"], call).json()["action"], "block");
        assert_eq!(std::fs::read(&path).unwrap(), content);
    }
}

#[test]
fn a_full_disk_is_not_taken_for_a_free_budget() {
    let scratch = Scratch::new();
    assert!(spend(&scratch, "state", "record").wait().unwrap().success());
    let script = "trap '' XFSZ; ulimit -f 1; exec \"$@\"";
    let ravelin = [env!("CARGO_BIN_EXE_ravelin"), "spend", "reserve", "--state", "state"];
    let run = Output::of(scratch.program("/bin/sh").args(["-c", script, "sh"]).args(ravelin).args(HEARTBEAT));
    assert!(run.code == 2 && run.stdout.is_empty() && run.stderr.contains("cannot use the state"), "{run:?}");
    assert_eq!(counted(&scratch, "state"), 1);
}

#[test]
#[ignore = "needs valkey-server"]
fn valkey_conforms() {
    conforms(&State::at(Server::start().url()).unwrap());
}

#[test]
#[ignore = "needs valkey-server"]
fn valkey_admits_exactly_the_limit_in_a_race() {
    admits_exactly_the_limit(&Server::start().url());
}

#[test]
#[ignore = "needs valkey-server"]
fn valkey_keeps_what_it_acknowledged_when_clients_are_killed() {
    keeps_what_it_acknowledged(&Server::start().url());
}
