//! Runs both scanners in cycles. The caller does the waiting.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ravelin_engine::Timestamp;
use serde::Serialize;

use super::{FileReport, Rescan, Scanner, SkillReport, unreadable};
use crate::{Error, Guard, ScanSettings};

/// Knows where to scan, and when each scanner is due.
///
/// ```no_run
/// # use ravelin_runtime::{Alerts, Guard, Settings, State, Watcher};
/// let guard = Guard::standard()?.with_state(State::configured()?);
/// let mut watcher = Watcher::new(Settings::read(None)?.scan);
/// loop {
///     watcher.cycle(&guard);
///     for alert in Alerts::new(&guard).drain()? {
///         println!("{}", alert.message);
///     }
///     std::thread::sleep(watcher.pause());
/// }
/// # Ok::<(), ravelin_runtime::Error>(())
/// ```
#[derive(Debug)]
pub struct Watcher {
    settings: ScanSettings,
    /// The first timer is for the identity files, and the second for the skills.
    timers: [Timer; 2],
    rescan: Rescan,
    cycles: u64,
}

#[derive(Debug)]
struct Timer {
    interval: Duration,
    last: Option<Instant>,
    is_on: bool,
}

/// What one cycle found. A scanner that was not due, or failed, has `None`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Cycle {
    /// Its number, from 1.
    pub cycle: u64,
    /// When it began.
    pub time: Timestamp,
    /// The identity files of every workspace.
    pub files: Option<Vec<WorkspaceFile>>,
    /// Every skill, changed or not.
    pub skills: Option<Vec<SkillReport>>,
    /// What could not be scanned, and why, with secrets masked.
    pub errors: Vec<String>,
}

/// An identity file in a cycle.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WorkspaceFile {
    /// The folder that its path starts from.
    pub workspace: String,
    /// Its scan.
    #[serde(flatten)]
    pub report: FileReport,
}

impl Watcher {
    /// A watcher whose scanners are both due. It judges every skill in its first cycle, and then the changed ones.
    pub fn new(settings: ScanSettings) -> Self {
        let timers = [settings.files_seconds, settings.skills_seconds].map(|seconds| Timer {
            interval: Duration::from_secs(seconds.get().into()),
            last: None,
            is_on: true,
        });
        Self { settings, timers, rescan: Rescan::All, cycles: 0 }
    }

    /// Uses this interval for both scanners, whatever the settings say.
    pub fn every(self, interval: Duration) -> Self {
        Self { timers: self.timers.map(|timer| Timer { interval, ..timer }), ..self }
    }

    /// Runs only the scanners that are `true`.
    pub fn scanning(mut self, files: bool, skills: bool) -> Self {
        [self.timers[0].is_on, self.timers[1].is_on] = [files, skills];
        self
    }

    /// How long until a scanner is due.
    pub fn pause(&self) -> Duration {
        let now = Instant::now();
        self.timers.iter().map(|timer| timer.left(now)).min().unwrap_or_default()
    }

    /// Runs the scanners that are due, or both if it is called early. One folder's fault does not stop the others.
    pub fn cycle(&mut self, guard: &Guard) -> Cycle {
        let now = Instant::now();
        let is_early = self.timers.iter().all(|timer| !timer.left(now).is_zero());
        let [are_files_due, are_skills_due] = self.timers.each_mut().map(|timer| {
            let is_due = timer.is_on && (is_early || timer.left(now).is_zero());
            timer.last = if is_due { Some(now) } else { timer.last };
            is_due
        });
        self.cycles += 1;
        let mut cycle = Cycle { cycle: self.cycles, time: Timestamp::now(), ..Cycle::default() };
        let mut workspaces = self.settings.workspaces.clone();
        if workspaces.is_empty() {
            workspaces = cycle.attempt(Scanner::new(guard).default_workspaces()).unwrap_or_default();
        }
        let (telemetry, policy) = (guard.telemetry(), guard.policy().digest());
        if are_files_due && !workspaces.is_empty() {
            telemetry.file_cycle(policy, &mut cycle, |cycle| cycle.scan_files(guard, &workspaces));
        }
        if are_skills_due {
            let scan = |cycle: &mut Cycle| cycle.skills = self.scan_skills(guard, &workspaces, cycle);
            telemetry.skill_cycle(policy, &mut cycle, scan);
        }
        cycle.errors.iter_mut().for_each(|error| *error = guard.mask().apply(error));
        cycle
    }

    fn scan_skills(
        &mut self,
        guard: &Guard,
        workspaces: &[PathBuf],
        cycle: &mut Cycle,
    ) -> Option<Vec<SkillReport>> {
        let mut roots = self.settings.skills.clone();
        if roots.is_empty() {
            roots = cycle.attempt(Scanner::new(guard).default_skill_folders(workspaces))?;
        }
        if workspaces.is_empty() && roots.is_empty() {
            cycle.errors.push("there is nothing to watch: name a workspace or a folder of skills".to_owned());
        }
        roots.retain(|root| cycle.attempt(fs::read_dir(root).map_err(unreadable(root))).is_some());
        let reports = cycle.attempt(Scanner::new(guard).scan_skills(&roots, self.rescan))?;
        self.rescan = Rescan::Changed;
        Some(reports)
    }
}

impl Timer {
    fn left(&self, now: Instant) -> Duration {
        if !self.is_on {
            return Duration::MAX;
        }
        self.last.map_or(Duration::ZERO, |last| self.interval.saturating_sub(now.duration_since(last)))
    }
}

impl Cycle {
    fn scan_files(&mut self, guard: &Guard, workspaces: &[PathBuf]) {
        for folder in workspaces {
            let Some(reports) = self.attempt(Scanner::new(guard).scan_files(folder)) else { continue };
            let workspace = guard.mask().apply(&folder.to_string_lossy());
            let placed = |report| WorkspaceFile { workspace: workspace.clone(), report };
            self.files.get_or_insert_default().extend(reports.into_iter().map(placed));
        }
    }

    fn attempt<T>(&mut self, outcome: Result<T, Error>) -> Option<T> {
        outcome.map_err(|error| self.errors.push(error.with_causes())).ok()
    }
}
