//! `ravelin watch`

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use jiff::{SignedDuration, Timestamp};
use ravelin_runtime::{FileReport, FileStatus, Guard, Rescan, ScanSettings, SkillReport, SkillVerdict};
use serde::Serialize;
use serde_json::json;

use super::scan::{files_status, skills_status};
use crate::Status;
use crate::options::Options;
use crate::render::{escape, scans};

const LONGEST_INTERVAL: Duration = Duration::from_secs(366 * 86_400);

#[derive(Args)]
pub(crate) struct Watch {
    /// The agents' workspaces [default: `scan.workspaces` in the settings, else the policy's `files.workspaces`]
    #[arg(value_name = "DIR")]
    workspaces: Vec<PathBuf>,
    /// Where to look for skills [default: `scan.skills` in the settings, else the policy's `skills.folders`]
    #[arg(long, value_name = "ROOT")]
    skills: Vec<PathBuf>,
    /// The time between cycles, in seconds or as in 5m [default: the settings, else 60]
    #[arg(long, value_name = "TIME", value_parser = interval)]
    interval: Option<Duration>,
    /// Stop after this many cycles
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    cycles: Option<u64>,
    /// Stop after one cycle
    #[arg(long, conflicts_with = "cycles")]
    once: bool,
}

/// A scanner that was not due, or failed, has `None`.
#[derive(Default, Serialize)]
struct Cycle {
    cycle: u64,
    time: Timestamp,
    files: Option<Vec<Placed>>,
    skills: Option<Vec<SkillReport>>,
    errors: Vec<String>,
}

#[derive(Serialize)]
struct Placed {
    workspace: String,
    #[serde(flatten)]
    report: FileReport,
}

fn interval(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let interval = seconds.or_else(|| text.parse::<SignedDuration>().ok()?.try_into().ok());
    interval
        .filter(|interval| !interval.is_zero() && *interval <= LONGEST_INTERVAL)
        .ok_or_else(|| anyhow!("write a time above zero and within a year, such as 60, 500ms or 5m"))
}

impl Watch {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let (mut guard, mut settings) = (options.stateful_guard()?, options.settings()?.scan);
        for (given, set) in [(self.workspaces, &mut settings.workspaces), (self.skills, &mut settings.skills)]
        {
            if !given.is_empty() {
                *set = given;
            }
        }
        let intervals = [settings.files_seconds, settings.skills_seconds]
            .map(|seconds| self.interval.unwrap_or(Duration::from_secs(seconds.get().into())));
        let (mut due, mut rescan, mut worst) = ([Instant::now(); 2], Rescan::All, Status::Proceed);
        let mut said = [BTreeSet::new(), BTreeSet::new()];
        for number in 1..=if self.once { 1 } else { self.cycles.unwrap_or(u64::MAX) } {
            thread::sleep(due[0].min(due[1]).saturating_duration_since(Instant::now()));
            let (start, mut cycle) =
                (Instant::now(), Cycle { cycle: number, time: Timestamp::now(), ..<_>::default() });
            // The last sound policy stays in force while its files are broken.
            if number > 1
                && let Some(current) =
                    cycle.attempt(options.stateful_guard().context("the policy was not reloaded"))
            {
                guard = current;
            }
            let is_due = due.map(|due| due <= start);
            cycle.scan(&guard, &settings, is_due, rescan);
            if cycle.skills.is_some() {
                rescan = Rescan::Changed;
            }
            for scanner in (0..2).filter(|&scanner| is_due[scanner]) {
                due[scanner] = start + intervals[scanner];
            }
            cycle.errors.iter_mut().for_each(|error| *error = guard.mask().apply(error));
            for error in &cycle.errors {
                writeln!(anstream::stderr(), "error: {}", escape::lines(error)).ok();
            }
            super::print(if options.json { format!("{}\n", json!(cycle)) } else { cycle.news(&mut said) })?;
            worst = worst.max(cycle.status(options));
        }
        Ok(worst)
    }
}

impl Cycle {
    fn attempt<T>(&mut self, outcome: Result<T, impl Into<anyhow::Error>>) -> Option<T> {
        outcome.map_err(|error| self.errors.push(format!("{:#}", error.into()))).ok()
    }

    /// One folder's fault does not keep the others from being scanned.
    fn scan(&mut self, guard: &Guard, settings: &ScanSettings, [files, skills]: [bool; 2], rescan: Rescan) {
        let mut workspaces = settings.workspaces.clone();
        if workspaces.is_empty() {
            workspaces = self.attempt(guard.default_workspaces()).unwrap_or_default();
        }
        for folder in workspaces.iter().filter(|_| files) {
            let Some(reports) = self.attempt(guard.scan_files(folder)) else { continue };
            let workspace = guard.mask().apply(&folder.to_string_lossy());
            let placed = reports.into_iter().map(|report| Placed { workspace: workspace.clone(), report });
            self.files.get_or_insert_default().extend(placed);
        }
        if !skills {
            return;
        }
        let mut roots = settings.skills.clone();
        if roots.is_empty() {
            let Some(usual) = self.attempt(guard.default_skill_folders(&workspaces)) else { return };
            roots = usual;
        }
        if workspaces.is_empty() && roots.is_empty() {
            self.errors
                .push("there is nothing to watch: name a workspace, or a folder with --skills".to_owned());
        }
        roots.retain(|root| {
            self.attempt(fs::read_dir(root).with_context(|| format!("cannot read {}", root.display())))
                .is_some()
        });
        self.skills = self.attempt(guard.scan_skills(&roots, rescan));
    }

    /// What a person has not been told in the last cycle of each scanner.
    fn news(&self, said: &mut [BTreeSet<String>; 2]) -> String {
        let file = |Placed { workspace, report }: &Placed| {
            let is_quiet = report.status == FileStatus::Ok && report.findings.is_empty();
            (!is_quiet)
                .then(|| format!("{}/{}", escape::line(workspace.trim_end_matches('/')), scans::file(report)))
        };
        let files = self.files.as_ref().map(|files| Vec::from_iter(files.iter().filter_map(file)));
        let skills = self.skills.as_ref().map(|skills| {
            let flagged = skills.iter().filter(|skill| skill.verdict != SkillVerdict::Safe);
            Vec::from_iter(flagged.map(scans::skill).chain([scans::tally(skills)]))
        });
        let mut news = String::new();
        for (now, said) in [files, skills].into_iter().zip(said).filter_map(|(now, said)| Some((now?, said)))
        {
            news.extend(now.iter().filter(|text| !said.contains(*text)).map(String::as_str));
            *said = now.into_iter().collect();
        }
        news
    }

    fn status(self, options: &Options) -> Status {
        let files = Vec::from_iter(self.files.into_iter().flatten().map(|placed| placed.report));
        let found =
            files_status(&files, options).max(skills_status(&self.skills.unwrap_or_default(), options));
        if self.errors.is_empty() { found } else { Status::Failed }
    }
}
