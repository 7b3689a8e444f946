//! The guard of a process that stays running, which follows changes to the policy's files.

use std::io::Write;
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use ravelin_engine::Source;
use ravelin_runtime::{Guard, Lock, Telemetry};

use crate::options::Options;
use crate::render::escape;
use crate::telemetry;

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

/// What the policy's files hold, or why they cannot be read.
type Files = Result<Vec<(String, String)>, String>;

pub(crate) struct Live {
    current: RwLock<Arc<Guard>>,
    telemetry: Telemetry,
}

impl Live {
    /// The policy must be sound now. Later, one that is broken is reported and leaves the last in force.
    pub(crate) fn start(options: &Options) -> Result<Arc<Self>> {
        let files = files_of(options);
        let (guard, telemetry) = (options.stateful_guard()?, Telemetry::start(&options.settings()?)?);
        let live =
            Arc::new(Self { current: RwLock::new(guard.with_telemetry(&telemetry).into()), telemetry });
        let (options, weak) = (options.clone(), Arc::downgrade(&live));
        thread::Builder::new().spawn(move || follow(&weak, &options, files))?;
        Ok(live)
    }

    /// Take it once for each request, so that one policy judges all of that.
    pub(crate) fn guard(&self) -> Arc<Guard> {
        self.current.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Sends the last of the telemetry, which takes two seconds at most. Call it before the process exits.
    pub(crate) fn finish(&self) {
        telemetry::finish(&self.telemetry);
    }

    /// For a command that has no use of its own for SIGTERM and SIGINT.
    pub(crate) fn finish_on_signal(&self) -> Result<()> {
        Ok(telemetry::finish_on_signal(&self.telemetry)?)
    }

    fn reload(&self, options: &Options) {
        let news = match options.stateful_guard() {
            Ok(guard) => {
                let guard = guard.with_telemetry(&self.telemetry);
                let news = format!("the policy is now {}", guard.policy().digest());
                *self.current.write().unwrap_or_else(PoisonError::into_inner) = guard.into();
                news
            }
            Err(error) => format!("error: the policy was not reloaded: {:#}", anyhow::Error::new(error)),
        };
        writeln!(anstream::stderr(), "{}", escape::lines(&self.guard().mask().apply(&news))).ok();
    }
}

fn follow(live: &Weak<Live>, options: &Options, mut loaded: Files) {
    let mut last = loaded.clone();
    loop {
        thread::sleep(BETWEEN_LOOKS);
        let Some(live) = live.upgrade() else { return };
        let now = files_of(options);
        // Half of a change may compile, so the files must first hold still.
        if now != loaded && now == last {
            live.reload(options);
            loaded.clone_from(&now);
        }
        last = now;
    }
}

fn files_of(options: &Options) -> Files {
    let Some(path) = options.policy() else { return Ok(Vec::new()) };
    let read = || -> Result<_> {
        let sources = ravelin_runtime::rule_files(&path)?
            .into_iter()
            .chain(Lock::of(&path).read()?.into_iter().flatten());
        Ok(sources.map(|Source { name, text, .. }| (name.to_string(), text.to_string())).collect())
    };
    read().map_err(|error| error.to_string())
}
