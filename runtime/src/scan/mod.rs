//! The scanners of an agent's identity files and of its skills. Neither runs anything that it reads.

mod commands;
mod discovery;
mod files;
mod findings;
mod folders;
mod inventory;
mod lists;
mod programs;
mod reading;
mod review;
mod skills;
mod watcher;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use ravelin_engine::{Event, Finding};

pub use self::files::{FileReport, FileStatus};
pub use self::findings::ScanFinding;
pub use self::skills::{Rescan, SkillReport, SkillVerdict};
pub use self::watcher::{Cycle, Watcher, WorkspaceFile};
use crate::links::Links;
use crate::{Error, Guard, Sample};

/// Scans identity files and skills by a guard's policy, and keeps baselines and alerts in the guard's state.
#[derive(Clone, Copy, Debug)]
pub struct Scanner<'g> {
    guard: &'g Guard,
    /// Gathers the events that are flagged.
    samples: Option<&'g Mutex<Vec<Sample>>>,
}

impl<'g> Scanner<'g> {
    /// A scanner that judges with `guard`.
    pub fn new(guard: &'g Guard) -> Self {
        Self { guard, samples: None }
    }

    fn inspect(&self, event: &Event) -> Vec<Finding> {
        let verdict = self.guard.inspect(event);
        if let Some(mut samples) = self.samples.and_then(|samples| samples.lock().ok()) {
            samples.extend(verdict.decisive().map(|_| Sample::new(self.guard, event, &verdict)));
        }
        verdict.findings
    }

    /// Hashes everything besides a file's content that its findings depend on.
    fn judged_by(&self) -> String {
        self.guard.ask(&Event::outbound(""), |policy, event, context| {
            let parts = (
                env!("CARGO_PKG_VERSION"),
                (policy.digest(), policy.organisation().map(|organisation| organisation.digest())),
                &context.profile,
                &event.agent,
                self.guard.has_judge(),
            );
            ravelin_engine::state::session_key(&format!("{parts:?}"))
        })
    }
}

/// Where `path` leads, even if nothing is there.
fn real(path: &Path) -> Result<PathBuf, Error> {
    Ok(Links::default().follow(&std::path::absolute(path).map_err(unreadable(path))?))
}

fn unreadable(path: &Path) -> impl Fn(std::io::Error) -> Error {
    |source| Error::Read { path: path.to_owned(), source }
}
