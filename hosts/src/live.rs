//! The guard of a process that stays running, which follows changes to the policy's files.

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use ravelin_engine::Source;
use ravelin_runtime::{Error, Guard, Lock, Mask, Organisation, Settings, Telemetry};

use crate::telemetry;

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

/// What the policy's files hold, or why they cannot be read.
type Files = Result<Vec<(String, String)>, String>;

/// Opens a guard, at the start and after each change to its policy.
pub trait Loader: Clone + Send + 'static {
    /// The policy's file or folder, or `None` for the standard packs.
    fn policy(&self) -> Option<PathBuf>;
    /// Ravelin's own settings.
    fn settings(&self) -> Result<Settings, Error>;
    /// A guard for live events, which count against the shared limits and are logged.
    fn stateful_guard(&self) -> Result<Guard, Error>;
    /// Tells a person why the policy was not reloaded.
    fn report(&self, error: &anyhow::Error, mask: Mask);
}

/// The guard in force.
pub struct Live {
    current: RwLock<Arc<Guard>>,
    is_stale: AtomicBool,
    telemetry: Telemetry,
}

impl Live {
    /// The policy must be sound now. Later, one that is broken is reported and leaves the last in force.
    pub(crate) fn start(loader: &impl Loader) -> Result<Arc<Self>> {
        let files = files_of(loader);
        let (guard, telemetry) = (loader.stateful_guard()?, Telemetry::start(&loader.settings()?)?);
        let live = Arc::new(Self {
            current: RwLock::new(guard.with_telemetry(&telemetry).into()),
            is_stale: false.into(),
            telemetry,
        });
        let (loader, weak) = (loader.clone(), Arc::downgrade(&live));
        thread::Builder::new().spawn(move || follow(&weak, &loader, files))?;
        Ok(live)
    }

    /// A guard that is never reloaded.
    pub fn fixed(guard: Arc<Guard>) -> Arc<Self> {
        Arc::new(Self { current: guard.into(), is_stale: false.into(), telemetry: Telemetry::default() })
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

    /// Whether the last change to the policy failed to load, so that an older one is in force.
    pub(crate) fn is_stale(&self) -> bool {
        self.is_stale.load(Ordering::Relaxed)
    }

    fn successor(&self, loader: &impl Loader) -> Result<Guard> {
        // With the config folder's policy gone, the loader would fall back on the standard packs.
        ensure!(
            self.guard().path().is_none() || loader.policy().is_some(),
            "ravelin/policy is gone from the config folder"
        );
        Ok(loader.stateful_guard()?.with_telemetry(&self.telemetry))
    }

    fn adopt(&self, loader: &impl Loader, successor: Result<Guard>) {
        self.is_stale.store(successor.is_err(), Ordering::Relaxed);
        match successor {
            Ok(guard) => {
                let guard = Arc::new(guard);
                *self.current.write().unwrap_or_else(PoisonError::into_inner) = guard.clone();
                writeln!(anstream::stderr(), "the policy is now {}", guard.policy().digest()).ok();
            }
            Err(error) => loader.report(&error.context("the policy was not reloaded"), self.guard().mask()),
        }
    }
}

fn follow(live: &Weak<Live>, loader: &impl Loader, mut tried: Files) {
    let mut last = tried.clone();
    loop {
        thread::sleep(BETWEEN_LOOKS);
        let Some(live) = live.upgrade() else { return };
        let now = files_of(loader);
        // Half of a change may compile, so the files must hold still, both before they are loaded and meanwhile.
        if now != tried && now == last {
            let successor = live.successor(loader);
            if files_of(loader) == now {
                live.adopt(loader, successor);
                tried.clone_from(&now);
            }
        }
        last = now;
    }
}

fn files_of(loader: &impl Loader) -> Files {
    let organisation = (String::new(), Organisation::configured().stamp());
    let Some(path) = loader.policy() else { return Ok(vec![organisation]) };
    let read = || -> Result<_> {
        let sources = ravelin_runtime::rule_files(&path)?
            .into_iter()
            .chain(Lock::of(&path).read()?.into_iter().flatten());
        Ok(sources
            .map(|Source { name, text, .. }| (name.to_string(), text.to_string()))
            .chain([organisation])
            .collect())
    };
    read().map_err(|error| error.to_string())
}
