//! `ravelin hook`

use std::env;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::{Args, CommandFactory};
use ravelin_hosts::agents::Host;
use ravelin_hosts::hook;
use ravelin_runtime::{Error, Guard};

use crate::options::{Options, host};
use crate::{Cli, Status};

pub(super) const DEADLINE_SECONDS: u64 = 10;
const MOST_SECONDS: f64 = 3600.0;

#[derive(Args)]
pub(crate) struct Hook {
    /// The agent that runs the hook
    #[arg(ignore_case = true, value_parser = host(Host::runs_hooks))]
    host: Host,
    /// The host's name for the event, if its payload has none
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Deny after this long; keep it below the host's own time-out
    #[arg(long, value_name = "SECONDS", default_value_t = DEADLINE_SECONDS as f64, value_parser = seconds)]
    deadline: f64,
    /// Where Cursor raises two events for one call, leave the call to the other, which must have this hook too
    #[arg(long)]
    paired: bool,
}

impl Hook {
    pub(crate) fn run(self, options: &Options) -> Status {
        let options = options.clone();
        self.answer(move || options.stateful_guard().map(Guard::with_leaked_policy).map_err(with_advice))
    }

    /// Denies, if the command line that could not be parsed was meant for a host's hook.
    pub(crate) fn refuse_usage(error: &clap::Error) -> Option<Status> {
        let matches = Cli::command().ignore_errors(true).try_get_matches().ok()?;
        matches.subcommand_matches("hook")?;
        let words = env::args_os().filter_map(|word| word.into_string().ok());
        let words = words.skip_while(|word| word != "hook");
        let host = words.filter_map(|word| word.to_lowercase().parse().ok()).find(Host::runs_hooks)?;
        let error = error.to_string();
        let problem = error.lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned();
        let hook = Self { host, event: None, deadline: DEADLINE_SECONDS as f64, paired: false };
        Some(hook.answer(move || bail!("the hook's command line is wrong: {problem}")))
    }

    fn answer(self, open: impl FnOnce() -> Result<Guard> + Send + 'static) -> Status {
        let Self { host, event, deadline, paired: is_paired } = self;
        let hook = hook::Hook { host, event, deadline: Duration::from_secs_f64(deadline), is_paired };
        if hook.run(open) { Status::Proceed } else { Status::Failed }
    }
}

fn seconds(text: &str) -> Result<f64, String> {
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= MOST_SECONDS);
    seconds.ok_or_else(|| format!("give a number of seconds above 0, up to {MOST_SECONDS}"))
}

fn with_advice(error: Error) -> anyhow::Error {
    match error {
        Error::Invalid(_) => anyhow!("{error}, which `ravelin lint` lists"),
        other => other.into(),
    }
}
