//! `ravelin hook`
//!
//! A coding agent lets a call through when its hook crashes or is slow, so every way out of here is an answer.

#[cfg(feature = "fuzzing")]
pub(super) mod fuzzing;
mod host;
mod output;
mod payload;
mod reply;
mod ruling;
mod watchdog;

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, panic};

use anyhow::{Result, anyhow, bail};
use clap::{Args, CommandFactory, ValueEnum};
use ravelin_runtime::{Error, Mask};

use self::host::{Host, Point};
use self::payload::Payload;
use self::reply::Reply;
use self::ruling::Ruling;
use crate::options::Options;
use crate::render::{escape, shortened};
use crate::{Cli, Status};

const DEFAULT_SECONDS: f64 = 10.0;
const MOST_SECONDS: f64 = 3600.0;

#[derive(Args)]
pub(crate) struct Hook {
    /// The agent that runs the hook
    #[arg(ignore_case = true)]
    host: Host,
    /// The host's name for the event, if its payload has none
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Deny after this long; keep it below the host's own time-out
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_SECONDS, value_parser = seconds)]
    deadline: f64,
    /// In Cursor's preToolUse, leave shell and MCP calls to their own events, which must have this hook too
    #[arg(long)]
    paired: bool,
}

impl Hook {
    pub(crate) fn run(self, options: &Options) -> Status {
        let (options, is_paired) = (options.clone(), self.paired);
        self.answer(move |point, payload| {
            Ruling::on(point, payload, &options.stateful_guard().map_err(with_advice)?, is_paired)
        })
    }

    /// Denies, if the command line that could not be parsed was meant for a host's hook.
    pub(crate) fn refuse_usage(error: &clap::Error) -> Option<Status> {
        let matches = Cli::command().ignore_errors(true).try_get_matches().ok()?;
        matches.subcommand_matches("hook")?;
        let words = env::args_os().filter_map(|word| word.into_string().ok());
        let host =
            words.skip_while(|word| word != "hook").find_map(|word| Host::from_str(&word, true).ok())?;
        let error = error.to_string();
        let problem = error.lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned();
        let hook = Self { host, event: None, deadline: DEFAULT_SECONDS, paired: false };
        Some(hook.answer(move |_, _| bail!("the hook's command line is wrong: {problem}")))
    }

    fn answer(self, rule: impl FnOnce(Point, &Payload) -> Result<Ruling> + Send + 'static) -> Status {
        // The host passes standard error on to a model, and a panic's message may quote a secret.
        panic::set_hook(Box::new(|_| ()));
        send(self.reply(Payload::read, rule))
    }

    fn reply(
        self,
        read: impl FnOnce() -> Result<Payload> + Send + 'static,
        rule: impl FnOnce(Point, &Payload) -> Result<Ruling> + Send + 'static,
    ) -> Reply {
        let deadline = Instant::now() + Duration::from_secs_f64(self.deadline);
        let (payload, unread) = match attempt(deadline, read) {
            Ok(payload) => (Arc::new(payload), None),
            Err(problem) => (Arc::default(), Some(problem)),
        };
        let host = self.host.or_sender_of(&payload);
        let (point, ruling) = match (Point::find(host, self.event.as_deref(), &payload), unread) {
            (point, Some(problem)) => (point.unwrap_or(Point::call(host)), Err(problem)),
            (Ok(point), None) => {
                let payload = Arc::clone(&payload);
                (point, attempt(deadline, move || rule(point, &payload)))
            }
            (Err(error), None) => (Point::call(host), attempt(deadline, || Err(error))),
        };
        let ruling = ruling
            .unwrap_or_else(|problem| Ruling::Deny(format!("Ravelin could not judge this: {problem}.")));
        Reply::new(point, ruling, &payload)
    }
}

fn seconds(text: &str) -> Result<f64, String> {
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= MOST_SECONDS);
    seconds.ok_or_else(|| format!("give a number of seconds above 0, up to {MOST_SECONDS}"))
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

fn with_advice(error: Error) -> anyhow::Error {
    match error {
        Error::Invalid(_) => anyhow!("{error}, which `ravelin lint` lists"),
        other => other.into(),
    }
}

fn send(Reply { json, complaint, is_failure }: Reply) -> Status {
    let printed = json.map_or(Ok(Status::Proceed), |json| super::print(format!("{json}\n")));
    let unsent = printed.is_err().then(|| "Ravelin could not send its answer.".to_owned());
    if let Some(complaint) = complaint.or(unsent) {
        writeln!(io::stderr(), "{complaint}").ok();
    }
    if is_failure || printed.is_err() { Status::Failed } else { Status::Proceed }
}
