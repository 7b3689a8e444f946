//! Answers a coding agent's hook.
//!
//! A coding agent lets a call through when its hook crashes or is slow, so every way out of here is an answer.

mod attachments;
mod judging;
mod payload;
mod point;
mod reply;
mod result;
mod watchdog;

use std::borrow::Borrow;
use std::io::{self, Write};
use std::panic;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use ravelin_runtime::{Guard, Mask};

use self::payload::Payload;
use self::point::Point;
use self::reply::Reply;
use crate::agents::Host;
use crate::escape;
use crate::fit::Outcome;
use crate::render::shortened;

/// One run of a hook.
pub struct Hook {
    /// The agent whose settings name the hook.
    pub host: Host,
    /// The host's name for the event, if its payload has none.
    pub event: Option<String>,
    /// The hook denies after this long.
    pub deadline: Duration,
    /// Whether a call that Cursor raises two events for is left to the other one.
    pub is_paired: bool,
}

impl Hook {
    /// Answers the payload on standard input, with the guard that `open` gives. Says whether to exit 0.
    pub fn run(self, open: impl FnOnce() -> Result<Guard> + Send + 'static) -> bool {
        // The host passes standard error on to a model, and a panic's message may quote a secret.
        panic::set_hook(Box::new(|_| ()));
        send(self.reply(Payload::read, open))
    }

    /// Whether the host would be told to stop. The fuzzer calls this.
    pub fn stops(self, payload: Vec<u8>, guard: &'static Guard) -> bool {
        self.reply(|| Payload::parse(payload), move || Ok(guard)).complaint.is_some()
    }

    fn reply<G: Borrow<Guard>>(
        self,
        read: impl FnOnce() -> Result<Payload> + Send + 'static,
        open: impl FnOnce() -> Result<G> + Send + 'static,
    ) -> Reply {
        let deadline = Instant::now() + self.deadline;
        let (payload, unread) = match attempt(deadline, read) {
            Ok(payload) => (Arc::new(payload), None),
            Err(problem) => (Arc::default(), Some(problem)),
        };
        let host = point::sender(self.host, &payload);
        let (point, outcome) = match (Point::find(host, self.event.as_deref(), &payload), unread) {
            (point, Some(problem)) => (point.unwrap_or(Point::call(host)), Err(problem)),
            (Ok(point), None) => {
                let payload = Arc::clone(&payload);
                (
                    point,
                    attempt(deadline, move || {
                        judging::judge(point, &payload, open()?.borrow(), self.is_paired)
                    }),
                )
            }
            (Err(error), None) => (Point::call(host), attempt(deadline, || Err(error))),
        };
        let outcome = outcome
            .unwrap_or_else(|problem| Outcome::Deny(format!("Ravelin could not judge this: {problem}.")));
        Reply::new(point, outcome, &payload)
    }
}

/// What `work` gives, or one line that is fit to show on why it gave nothing.
fn attempt<T: Send + 'static>(
    deadline: Instant,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T, String> {
    let describe =
        |error: anyhow::Error| escape::line(&shortened(Mask::default().apply(&format!("{error:#}"))));
    watchdog::run(deadline, move || work().map_err(describe))?
}

fn send(Reply { json, complaint, is_failure }: Reply) -> bool {
    let mut out = io::stdout().lock();
    let printed =
        json.map_or(Ok(()), |json| out.write_all(format!("{json}\n").as_bytes()).and_then(|()| out.flush()));
    let unsent = printed.is_err().then(|| "Ravelin could not send its answer.".to_owned());
    if let Some(complaint) = complaint.or(unsent) {
        writeln!(io::stderr(), "{complaint}").ok();
    }
    !is_failure && printed.is_ok()
}
