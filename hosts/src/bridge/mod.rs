//! `ravelin bridge`, the child that the OpenClaw plugin keeps. docs/openclaw.md describes its protocol.

mod protocol;
mod scans;
mod verdicts;

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Scope};

use anyhow::{Result, anyhow};
use ravelin_engine::state::session_key;
use ravelin_runtime::{Alerts, Guard, Intent, STACK_BYTES, ScanSettings, Spend, Usage};
use serde_json::{Value, json};

pub use self::protocol::VERSION;
use self::protocol::{LONGEST_LINE, Method, Refused, Request};
use self::scans::Cycles;
use crate::live::{Live, Loader};
use crate::render;

/// A verdict may be waiting for a judge or a store, so there are more of these than cores.
const JUDGING_THREADS: usize = 8;
/// One for the cycles, and one for the agent's tools.
const SCANNING_THREADS: usize = 2;
const MOST_WAITING: usize = 8;

/// Answers requests until standard input ends.
pub fn run(loader: &impl Loader) -> Result<()> {
    let (live, cycles) = (Live::start(loader)?, Cycles::new(loader.settings()?.scan));
    live.finish_on_signal()?;
    let answer = |request: Request| {
        let guard = live.guard();
        reply(&guard, Some(request.id), perform(&guard, &cycles, &request));
    };
    let served = thread::scope(|scope| {
        // Scans have threads of their own, so that no verdict waits behind one.
        let lanes = [lane(scope, JUDGING_THREADS, &answer)?, lane(scope, SCANNING_THREADS, &answer)?];
        dispatch(&live, &lanes, answer)
    });
    live.finish();
    served
}

/// Answers one request, unless it is for a scan, which would read whatever path it names. The fuzzer calls this.
pub fn answer_without_scans(line: &[u8], guard: &Guard) {
    match Request::parse(line) {
        Err(refused) => reply(guard, protocol::leading_id(line), Err(refused.into())),
        Ok(request) if request.method.is_scan() => {}
        Ok(request) => {
            reply(guard, Some(request.id), perform(guard, &Cycles::new(ScanSettings::default()), &request))
        }
    }
}

/// Starts threads that answer what is sent to them, until the sender is dropped.
fn lane<'scope>(
    scope: &'scope Scope<'scope, '_>,
    threads: usize,
    answer: &'scope (impl Fn(Request) + Sync),
) -> io::Result<SyncSender<Request>> {
    let (sender, receiver) = mpsc::sync_channel(MOST_WAITING);
    let receiver = Arc::new(Mutex::new(receiver));
    for _ in 0..threads {
        let receiver = receiver.clone();
        let next = move || receiver.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
        let work = move || std::iter::from_fn(next).for_each(answer);
        thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
    }
    Ok(sender)
}

fn dispatch(
    live: &Live,
    [judging, scanning]: &[SyncSender<Request>; 2],
    answer: impl Fn(Request),
) -> Result<()> {
    let mut input = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        if line.len() > LONGEST_LINE && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        } else if line.trim_ascii().is_empty() {
            continue;
        }
        match Request::parse(&line) {
            Err(refused) => reply(&live.guard(), protocol::leading_id(&line), Err(refused.into())),
            Ok(request) if request.method == Method::Ping => answer(request),
            Ok(request) if request.method.is_scan() => {
                let id = request.id;
                if scanning.try_send(request).is_err() {
                    reply(&live.guard(), Some(id), Err(anyhow!("too many scans are waiting")));
                }
            }
            Ok(request) => judging.send(request).map_err(|_| anyhow!("no thread is left to judge"))?,
        }
    }
}

fn perform(guard: &Guard, cycles: &Cycles, request: &Request) -> Result<Value> {
    Ok(match request.method {
        Method::Ping => json!({"protocol": VERSION, "policy": guard.policy().digest()}),
        Method::Judge => json!(guard.judge(&request.event()?)),
        Method::Observe => json!(verdicts::observe(guard, &request.event()?)),
        Method::CheckSpend => json!(Spend::new(guard).judge(&request.event()?, Intent::Check)?),
        Method::RecordSpend => json!(Spend::new(guard).judge(&request.event()?, Intent::Record)?),
        Method::ReservePart => {
            let (mut verdict, id) = Spend::new(guard).reserve_part(&request.event()?)?;
            verdict.id = id.map(Value::from);
            json!(verdict)
        }
        Method::CancelPart => json!(Spend::new(guard).settle(request.reservation()?, Usage::default())?),
        Method::DrainAlerts => Alerts::new(guard).drain()?.into_iter().map(|alert| alert.message).collect(),
        Method::EndSession => json!(guard.state().store().clear(Some(&session_key(request.session()?)))?),
        Method::Cycle => cycles.run(guard, request.plan()?),
        Method::ScanFiles => scans::files(guard, request.path()?)?,
        Method::ScanSkill => scans::skill(guard, request.path()?)?,
    })
}

fn reply(guard: &Guard, id: Option<u64>, outcome: Result<Value>) {
    let reply = match outcome {
        Ok(result) => json!({"id": id, "result": result}),
        Err(error) => {
            let kind = if error.is::<Refused>() { "refused" } else { "error" };
            json!({"id": id, kind: render::shortened(guard.mask().apply(&format!("{error:#}")))})
        }
    };
    let mut out = io::stdout().lock();
    // If the plugin has gone, so has the input, and that ends the process.
    render::json_line(&mut out, &reply).and_then(|()| out.flush()).ok();
}
