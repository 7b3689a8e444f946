//! The store on a Valkey or Redis server, which a fleet shares. `valkey.lua` does the work there.

use std::collections::BTreeMap;
use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, io};

use ravelin_engine::state::{Charge, IDLE_LIFETIME, Label, Mark, RESERVATION_LIFETIME, Reading, Transaction};
use redis::{Client, Connection, FromRedisValue, IntoConnectionInfo, RedisError, RedisResult, Script};
use serde_json::{Value, json};

use super::{Edit, StateError, Store, other_format};

const FORMAT: u32 = 1;
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A router may drop a quiet connection without a word, and finding that out costs a whole time-out.
const LONGEST_IDLE: Duration = Duration::from_secs(60);
/// What a server answers while it starts, or while a replica takes over.
const FAILOVER_CODES: [&str; 5] = ["READONLY", "LOADING", "MASTERDOWN", "NOREPLICAS", "UNBLOCKED"];
static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("valkey.lua")));

pub(super) struct Valkey {
    client: Client,
    /// Each with the time of its last use.
    idle: Mutex<Vec<(Connection, Instant)>>,
}

/// The client's own would show the password.
impl fmt::Debug for Valkey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.client.get_connection_info().addr().fmt(f)
    }
}

impl Valkey {
    pub(super) fn new(url: &str) -> Result<Self, StateError> {
        let invalid = |_| StateError {
            place: "that URL".to_owned(),
            problem: "write redis://[USER:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS".to_owned(),
            is_outage: false,
        };
        // It fails only if the program has already chosen its cryptography, which then stands.
        crate::tls::provider().install_default().ok();
        let server = url.into_connection_info().map_err(invalid)?;
        // A signal in the middle of a greeting of several commands would cost a whole time-out.
        let greeting = server.redis_settings().clone().set_skip_set_lib_name();
        Ok(Self {
            client: Client::open(server.set_redis_settings(greeting)).map_err(invalid)?,
            idle: Mutex::default(),
        })
    }

    /// A request whose answer was lost may have been counted, so it is repeated only under a ticket by which the
    /// server knows it again.
    fn run<T: FromRedisValue>(&self, arguments: &[&str]) -> Result<T, StateError> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let ticket = format!("{:x}", RandomState::new().hash_one((std::process::id(), Instant::now())));
        let send = |mut connection: Connection, was_sent: bool| {
            let answer = despite_signals(|is_repeat| {
                SCRIPT.arg(arguments).arg(&ticket).arg(was_sent || is_repeat).invoke(&mut connection)
            })?;
            idle().push((connection, Instant::now()));
            Ok(answer)
        };
        let send_anew = |was_sent| send(despite_signals(|_| self.connect())?, was_sent);
        idle().retain(|(_, used)| used.elapsed() < LONGEST_IDLE);
        let known = idle().pop();
        let answer = match known.map(|(connection, _)| send(connection, false)) {
            None => send_anew(false),
            // The server closed the connection while it was idle, or another server has taken its address.
            Some(Err(error)) if is_outage(&error) && !error.is_timeout() => send_anew(true),
            Some(answer) => answer,
        };
        answer.map_err(|error: RedisError| {
            // Whatever broke one connection has probably broken the others.
            idle().clear();
            let problem = match error.code() {
                Some("FORMAT") => other_format(error.detail().unwrap_or_default(), FORMAT),
                _ => error.to_string(),
            };
            StateError {
                place: self.client.get_connection_info().addr().to_string(),
                problem,
                is_outage: is_outage(&error),
            }
        })
    }

    fn connect(&self) -> RedisResult<Connection> {
        let connection = self.client.get_connection_with_timeout(LONGEST_WAIT)?;
        connection.set_read_timeout(Some(LONGEST_WAIT))?;
        connection.set_write_timeout(Some(LONGEST_WAIT))?;
        Ok(connection)
    }

    /// Runs `operation` on every key of one kind.
    fn scan(&self, operation: &str, kind: &str) -> Result<BTreeMap<String, u64>, StateError> {
        let (mut cursor, mut totals) = ("0".to_owned(), BTreeMap::new());
        loop {
            let page: Vec<(String, i64)>;
            (cursor, page) = self.run(&[operation, kind, &cursor])?;
            totals.extend(
                page.into_iter()
                    .filter(|(_, total)| *total > 0)
                    .map(|(name, total)| (name, total.unsigned_abs())),
            );
            if cursor == "0" {
                return Ok(totals);
            }
        }
    }
}

fn is_outage(error: &RedisError) -> bool {
    error.is_io_error() || error.code().is_some_and(|code| FAILOVER_CODES.contains(&code))
}

/// Any signal ends a read from a socket that has a time-out, and the client then passes over that answer.
fn despite_signals<T>(mut attempt: impl FnMut(bool) -> RedisResult<T>) -> RedisResult<T> {
    let is_signal = |error: &RedisError| {
        let cause = error.source().and_then(|cause| cause.downcast_ref::<Arc<dyn Error + Send + Sync>>());
        let cause = cause.and_then(|cause| cause.downcast_ref::<io::Error>());
        cause.is_some_and(|cause| cause.kind() == io::ErrorKind::Interrupted)
    };
    let (start, mut outcome) = (Instant::now(), attempt(false));
    while outcome.as_ref().is_err_and(is_signal) && start.elapsed() < 2 * LONGEST_WAIT {
        outcome = attempt(true);
    }
    outcome
}

fn rows(charges: &[Charge]) -> Value {
    let row = |charge: &Charge| {
        json!([
            charge.counter,
            charge.amount,
            charge.window.unwrap_or(0),
            charge.grain(),
            charge.ceiling.map_or(-1, |most| most as i64)
        ])
    };
    charges.iter().map(row).collect()
}

/// The time that a stored value starts with, and the rest.
fn timed(value: &str) -> Option<(i64, String)> {
    let (time, rest) = value.split_once(' ')?;
    Some((time.parse().ok()?, rest.to_owned()))
}

impl Store for Valkey {
    fn apply(&self, transaction: &Transaction, _: i64) -> Result<Option<Vec<Reading>>, StateError> {
        let mark = |Mark { session, label }: &Mark| json!([session, label.name, label.cause, label.lifetime]);
        let marks: Value = transaction.marks.iter().map(mark).collect();
        let mut request = json!({"intent": transaction.intent, "idle_lifetime": IDLE_LIFETIME.to_string()});
        (request["charges"], request["marks"]) = (rows(&transaction.charges), marks);
        if let Some((id, text)) = &transaction.opens {
            request["opens"] = json!([id, text, RESERVATION_LIFETIME.to_string()]);
        }
        if let Some(settlement) = &transaction.closes {
            (request["closes"], request["made"], request["refunds"]) =
                (json!(settlement.id), json!(settlement.made), rows(&settlement.refunds));
        }
        let readings: Option<Vec<(u64, i64)>> = self.run(&["apply", &request.to_string()])?;
        Ok(readings.map(|all| {
            all.into_iter()
                .map(|(total, wait)| Reading { total, retry_after: wait.try_into().ok() })
                .collect()
        }))
    }

    fn labels(&self, session: &str, _: i64) -> Result<Vec<Label>, StateError> {
        let (now, stored): (i64, BTreeMap<String, String>) = self.run(&["labels", session])?;
        let live = |(name, value): (String, String)| {
            let (expiry, cause) = timed(&value).filter(|(expiry, _)| *expiry > now)?;
            Some(Label { name, cause, lifetime: expiry.abs_diff(now) })
        };
        Ok(stored.into_iter().filter_map(live).collect())
    }

    fn totals(&self, _: i64) -> Result<BTreeMap<String, u64>, StateError> {
        self.scan("totals", "counter")
    }

    fn reservation(&self, id: &str, _: i64) -> Result<Option<(String, i64)>, StateError> {
        let stored: Option<String> = self.run(&["reservation", id])?;
        Ok(stored.as_deref().and_then(timed).map(|(made, text)| (text, made)))
    }

    fn reset(&self) -> Result<(), StateError> {
        self.scan("drop", "reservation").and_then(|_| self.scan("drop", "counter")).map(drop)
    }

    fn clear(&self, session: Option<&str>) -> Result<(), StateError> {
        session
            .map_or_else(|| self.scan("drop", "labels").map(drop), |session| self.run(&["forget", session]))
    }

    fn record(&self, namespace: &str, key: &str, _: i64) -> Result<Option<String>, StateError> {
        self.run(&["record", namespace, key])
    }

    fn records(&self, namespace: &str, _: i64) -> Result<BTreeMap<String, String>, StateError> {
        self.run::<Vec<(String, String)>>(&["records", namespace]).map(BTreeMap::from_iter)
    }

    fn edit(&self, edits: &[Edit], _: i64) -> Result<bool, StateError> {
        // Lua takes JSON's `null` for a value, so what is absent is `false`.
        let or_false = |text: &Option<String>| text.as_deref().map_or(Value::Bool(false), Value::from);
        let row = |edit: &Edit| {
            let mut row = json!({"namespace": edit.namespace, "key": edit.key, "text": or_false(&edit.text)});
            row["lifetime"] = edit.lifetime.map_or(Value::Bool(false), Value::from);
            edit.expected.iter().for_each(|expected| row["expected"] = or_false(expected));
            row
        };
        Ok(edits.is_empty() || self.run(&["edit", &Value::from_iter(edits.iter().map(row)).to_string()])?)
    }
}
