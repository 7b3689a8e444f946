//! What a decision costs on each store, against the least that the store could do.
//!
//! `cargo bench --bench state -- redis://127.0.0.1:PORT` adds a server, whose Ravelin counters it resets.

use std::error::Error;
use std::time::Instant;

use ravelin_engine::state::{Charge, Transaction};
use ravelin_engine::{Body, Event, Source, Timestamp};
use ravelin_runtime::{Guard, Intent, Spend, State};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const ROUNDS: usize = 1001;
/// The standard limits that a call with a prompt meets, set too high to block.
const POLICY: &str = r#"pack bench "1.0.0" language 1
    limit cost on model_call { sum cost over 5m block above $1000 }
    limit calls on model_call { count over 10m block above 10_000_000 }
    limit repeats on model_call { count per prompt over 2m warn above 1 }"#;

fn main() -> Outcome {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let bare = rusqlite::Connection::open(folder.path().join("bare.db"))?;
    bare.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (n); INSERT INTO t VALUES (0)",
    )?;
    compare("SQLite", State::at(folder.path())?, || {
        Ok(bare.execute_batch("BEGIN IMMEDIATE; UPDATE t SET n = n + 1; COMMIT")?)
    })?;
    if let Some(url) = std::env::args().find(|argument| argument.contains("://")) {
        let mut connection = redis::Client::open(url.as_str())?.get_connection()?;
        compare("Valkey", State::at(url)?, || Ok(redis::cmd("PING").exec(&mut connection)?))?;
    }
    Ok(())
}

fn compare(name: &str, state: State, mut bare: impl FnMut() -> Outcome) -> Outcome {
    let compilation = ravelin_engine::compile(
        vec![Source::new("bench.rvl", POLICY)],
        &ravelin_rules::sources(),
        Timestamp::now(),
    );
    let guard = Guard::from(compilation.policy.ok_or("the policy does not compile")?).with_state(state);
    guard.state().store().reset()?;
    for (from, thousands) in [(0, 1), (1, 1000)] {
        (from..thousands).try_for_each(|batch| record_thousand(guard.state(), batch))?;
        let mut times = [Vec::new(), Vec::new()];
        for round in 0..ROUNDS {
            let (call, start) = (call(format!("{thousands} {round}")), Instant::now());
            Spend::new(&guard).judge(&call, Intent::Reserve)?;
            times[0].push(start.elapsed());
            let start = Instant::now();
            bare()?;
            times[1].push(start.elapsed());
        }
        let [decision, least] = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
        println!(
            "{name}, {thousands}k events: {decision:.0?} against {least:.0?}, {:.1} times",
            decision.div_duration_f64(least)
        );
    }
    Ok(guard.state().store().reset()?)
}

fn call(prompt: String) -> Event {
    let (model, caller) = ("haiku".to_owned(), "chat".to_owned());
    Body::ModelCall {
        model,
        caller,
        input_tokens: 100,
        output_tokens: None,
        cached_tokens: None,
        prompt: Some(prompt),
        run: None,
    }
    .into()
}

/// The worst case: each event leaves a counter of its own, as a new prompt does.
fn record_thousand(state: &State, batch: usize) -> Outcome {
    let charge = |number| Charge {
        counter: format!("earlier/{batch:04}/{number}"),
        amount: 1,
        window: Some(3_600_000),
        ceiling: None,
    };
    let mut transaction = Transaction::default();
    transaction.charges = (0..1000).map(charge).collect();
    state.store().apply(&transaction, Timestamp::now().as_millisecond())?;
    Ok(())
}
