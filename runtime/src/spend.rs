//! Checks, records, reserves and settles model calls, and reports their totals.

use std::collections::BTreeMap;

use ravelin_engine::state::{Charge, Intent, Settlement, Transaction, duration};
use ravelin_engine::{Action, Body, Effect, Event, Limit, Timestamp, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Error, Guard};

/// Starts the name of each counter of a caller's use.
const USE: &str = "caller/each/";
const MEASURES: [&str; 3] = ["count", "tokens", "cost"];
const LONGEST_NAME: usize = 64;
const RESERVATION_FORMAT: u32 = 1;

/// What a call really used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are the fields of a `model_call`")]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
}

/// What has been counted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// Calls, tokens and billionths of a dollar, since the last reset.
    pub callers: BTreeMap<String, [u64; 3]>,
    /// Each limit in force: its id, what it allows, and the total of its fullest counter.
    pub windows: Vec<(String, Limit, u64)>,
}

impl Stats {
    /// As `ravelin spend stats --json` prints it, with money in dollars.
    pub fn to_json(&self) -> Value {
        let caller = |(name, &[calls, tokens, cost]): (&String, &[u64; 3])| {
            (name.clone(), json!({"calls": calls, "tokens": tokens, "cost_usd": in_dollars(cost)}))
        };
        let window = |(id, limit, used): &(String, Limit, u64)| {
            let amount =
                |amount: u64| if limit.is_money() { json!(in_dollars(amount)) } else { json!(amount) };
            let mut window = json!({
                "limit": id, "used": amount(*used), "warn": limit.warn.map(amount), "block": limit.block.map(amount),
                "over": limit.window.map(duration),
            });
            limit.ask.into_iter().for_each(|ask| window["ask"] = amount(ask));
            window
        };
        json!({"callers": Map::from_iter(self.callers.iter().map(caller)), "windows": Vec::from_iter(self.windows.iter().map(window))})
    }
}

/// Money is counted in billionths of a dollar.
pub fn in_dollars(amount: u64) -> f64 {
    amount as f64 / 1e9
}

/// The stored form of a reserved call. Its run and prompt are only in the names of the counters that it charged.
#[derive(Serialize, Deserialize)]
struct Reservation {
    format: u32,
    model: String,
    caller: String,
    charges: Vec<Charge>,
}

/// How a call is to be reserved.
#[derive(Clone, Copy)]
pub(crate) struct Reserving<'i> {
    pub id: &'i str,
    pub is_part: bool,
}

/// The third part of a counter's name says what it sums.
fn measure_of(charge: &Charge) -> &str {
    charge.counter.split('/').nth(2).unwrap_or_default()
}

/// Makes the charges that count calls add nothing.
pub(crate) fn uncount(charges: &mut [Charge]) {
    charges
        .iter_mut()
        .filter(|charge| measure_of(charge) == MEASURES[0])
        .for_each(|charge| charge.amount = 0);
}

/// Governs model calls by a guard's limits. Unlike [`Guard::judge`], its methods fail if the state does.
#[derive(Clone, Copy, Debug)]
pub struct Spend<'g> {
    guard: &'g Guard,
}

impl<'g> Spend<'g> {
    /// A governor that counts in the state of `guard`.
    pub fn new(guard: &'g Guard) -> Self {
        Self { guard }
    }

    /// Judges a model call, and counts it as `intent` says.
    pub fn judge(&self, call: &Event, intent: Intent) -> Result<Verdict, Error> {
        Ok(self.guard.judge_and_count(call, intent, None).map_err(|failure| failure.error)?)
    }

    /// Counts a model call unless it is blocked, and then also gives an id to [`settle`](Self::settle) it by.
    pub fn reserve(&self, call: &Event) -> Result<(Verdict, Option<String>), Error> {
        self.open(call, false)
    }

    /// As [`reserve`](Self::reserve), for part of a call that is counted by itself. It adds tokens and cost, but no call.
    pub fn reserve_part(&self, part: &Event) -> Result<(Verdict, Option<String>), Error> {
        self.open(part, true)
    }

    fn open(&self, call: &Event, is_part: bool) -> Result<(Verdict, Option<String>), Error> {
        // Two calls of one process may share a time, and two processes a seed.
        let id = format!(
            "{:x}-{:016x}",
            Timestamp::now().as_nanosecond(),
            fastrand::u64(..) ^ u64::from(std::process::id())
        );
        let reserving = Some(Reserving { id: &id, is_part });
        let verdict =
            self.guard.judge_and_count(call, Intent::Reserve, reserving).map_err(|failure| failure.error)?;
        let id = (verdict.action < Action::Block).then_some(id);
        Ok((verdict, id))
    }

    /// Replaces a reservation with the real usage, and returns its cost in billionths of a dollar. An unused amount
    /// is refunded, and any excess is counted from now.
    pub fn settle(&self, id: &str, usage: Usage) -> Result<u64, Error> {
        let (store, now) = (self.guard.state().store(), Timestamp::now().as_millisecond());
        let (text, made) = store.reservation(id, now)?.ok_or(Error::NoReservation)?;
        let reservation = serde_json::from_str::<Reservation>(&text)
            .ok()
            .filter(|found| found.format == RESERVATION_FORMAT);
        let Reservation { model, caller, charges, .. } = reservation.ok_or(Error::NoReservation)?;
        let Usage { input_tokens, output_tokens, cached_tokens } = usage;
        let call: Event = Body::ModelCall {
            model,
            caller,
            input_tokens,
            output_tokens,
            cached_tokens,
            prompt: None,
            run: None,
        }
        .into();
        let measures = self.guard.policy().measures(&call).map_err(Error::Usage)?;
        let (mut transaction, mut refunds) = (Transaction::default(), Vec::new());
        for charge in charges {
            let used = measures.get(measure_of(&charge)).copied().unwrap_or(charge.amount);
            let changes = if used > charge.amount { &mut transaction.charges } else { &mut refunds };
            changes.extend(
                (used != charge.amount).then(|| Charge { amount: used.abs_diff(charge.amount), ..charge }),
            );
        }
        (transaction.intent, transaction.closes) =
            (Intent::Record, Some(Settlement { id: id.to_owned(), made, refunds }));
        store.apply(&transaction, now)?.ok_or(Error::NoReservation)?;
        Ok(self.guard.policy().cost(&call).unwrap_or(0))
    }

    /// The use of each caller, and of each limit under `profile` or else the default one.
    pub fn stats(&self, profile: Option<&str>) -> Result<Stats, Error> {
        let (totals, mut stats) =
            (self.guard.state().store().totals(Timestamp::now().as_millisecond())?, Stats::default());
        let starting = |start: &str| {
            totals
                .range(start.to_owned()..)
                .map_while(|(name, total)| Some((name.strip_prefix(start)?, *total)))
                .collect::<Vec<_>>()
        };
        for (column, measure) in MEASURES.iter().enumerate() {
            for (caller, total) in starting(&format!("{USE}{measure}/")) {
                stats.callers.entry(caller.to_owned()).or_default()[column] = total;
            }
        }
        for (rule, _) in
            self.guard.policy().rules_under(profile).filter(|(_, effect)| *effect > Some(Effect::Note))
        {
            let fullest = |limit: &Limit| {
                starting(&limit.counters).into_iter().map(|(_, total)| total).max().unwrap_or(0)
            };
            stats.windows.extend(rule.limit().map(|limit| (rule.id.clone(), limit.clone(), fullest(limit))));
        }
        Ok(stats)
    }
}

impl Guard {
    /// Adds the caller's use to a model call's transaction and, when `reserving`, the reservation.
    pub(crate) fn add_use(&self, call: &Event, transaction: &mut Transaction, reserving: Option<Reserving>) {
        let Body::ModelCall { model, caller, .. } = &call.body else { return };
        let Ok(measures) = self.policy().measures(call) else { return };
        let caller = self.mask().shortened(caller, LONGEST_NAME);
        let calls = u64::from(!reserving.is_some_and(|it| it.is_part));
        transaction.charges.extend(MEASURES.iter().map(|measure| {
            let amount = measures.get(measure).copied().unwrap_or(calls);
            Charge { counter: format!("{USE}{measure}/{caller}"), amount, window: None, ceiling: None }
        }));
        transaction.opens = reserving.map(|Reserving { id, .. }| {
            let reservation = Reservation {
                format: RESERVATION_FORMAT,
                model: self.mask().apply(model),
                caller,
                charges: transaction.charges.clone(),
            };
            (id.to_owned(), serde_json::to_string(&reservation).unwrap_or_default())
        });
    }
}
