//! `ravelin watch`

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use jiff::SignedDuration;
use ravelin_hosts::telemetry;
use ravelin_runtime::{Cycle, FileStatus, SkillVerdict, Telemetry, Watcher, WorkspaceFile};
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

fn interval(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let interval = seconds.or_else(|| text.parse::<SignedDuration>().ok()?.try_into().ok());
    interval
        .filter(|interval| !interval.is_zero() && *interval <= LONGEST_INTERVAL)
        .ok_or_else(|| anyhow!("write a time above zero and within a year, such as 60, 500ms or 5m"))
}

impl Watch {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        telemetry::during(&options.settings()?, |telemetry| self.watch(options, telemetry))
    }

    fn watch(self, options: &Options, telemetry: &Telemetry) -> Result<Status> {
        let load = || options.stateful_guard().map(|guard| guard.with_telemetry(telemetry));
        let (mut guard, mut settings) = (load()?, options.settings()?.scan);
        for (given, set) in [(self.workspaces, &mut settings.workspaces), (self.skills, &mut settings.skills)]
        {
            if !given.is_empty() {
                *set = given;
            }
        }
        let mut watcher = self.interval.into_iter().fold(Watcher::new(settings), Watcher::every);
        let (mut said, mut worst) = ([BTreeSet::new(), BTreeSet::new()], Status::Proceed);
        for number in 1..=if self.once { 1 } else { self.cycles.unwrap_or(u64::MAX) } {
            thread::sleep(watcher.pause());
            // The last sound policy stays in force while its files are broken.
            let reloaded = (number > 1).then(|| load().map(|current| guard = current));
            let mut cycle = watcher.cycle(&guard);
            if let Some(Err(error)) = reloaded {
                let error = anyhow!(error).context("the policy was not reloaded");
                cycle.errors.push(guard.mask().apply(&format!("{error:#}")));
            }
            for error in &cycle.errors {
                writeln!(anstream::stderr(), "error: {}", escape::lines(error)).ok();
            }
            super::print(if options.json { format!("{}\n", json!(cycle)) } else { news(&cycle, &mut said) })?;
            worst = worst.max(status(cycle, options));
        }
        Ok(worst)
    }
}

/// What a person has not been told in the last cycle of each scanner.
fn news(cycle: &Cycle, said: &mut [BTreeSet<String>; 2]) -> String {
    let file = |WorkspaceFile { workspace, report, .. }: &WorkspaceFile| {
        let is_quiet = report.status == FileStatus::Ok && report.findings.is_empty();
        (!is_quiet)
            .then(|| format!("{}/{}", escape::line(workspace.trim_end_matches('/')), scans::file(report)))
    };
    let files = cycle.files.as_ref().map(|files| Vec::from_iter(files.iter().filter_map(file)));
    let skills = cycle.skills.as_ref().map(|skills| {
        let flagged = skills.iter().filter(|skill| skill.verdict != SkillVerdict::Safe);
        Vec::from_iter(flagged.map(scans::skill).chain([scans::tally(skills)]))
    });
    let mut news = String::new();
    for (now, said) in [files, skills].into_iter().zip(said).filter_map(|(now, said)| Some((now?, said))) {
        news.extend(now.iter().filter(|text| !said.contains(*text)).map(String::as_str));
        *said = now.into_iter().collect();
    }
    news
}

fn status(cycle: Cycle, options: &Options) -> Status {
    let files = Vec::from_iter(cycle.files.into_iter().flatten().map(|file| file.report));
    let found = files_status(&files, options).max(skills_status(&cycle.skills.unwrap_or_default(), options));
    if cycle.errors.is_empty() { found } else { Status::Failed }
}
