//! `ravelin scan`

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use ravelin_runtime::{Action, FileReport, FileStatus, Rescan, Scanner, SkillReport, SkillVerdict};
use serde_json::{Value, json};

use crate::Status;
use crate::options::Options;
use crate::render::{code_scanning, escape, scans};

#[derive(Subcommand)]
pub(crate) enum Scan {
    /// Hold a workspace's identity files to their baselines
    Files {
        /// The agent's workspace
        #[arg(value_name = "DIR")]
        workspace: PathBuf,
    },
    /// Take an identity file as it is now, or forget one that is gone
    Accept {
        /// The file
        path: PathBuf,
    },
    /// Judge one skill
    Skill {
        /// Its folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Print the narrowest exceptions for the findings, with their tests
        #[arg(long, conflicts_with = "format")]
        draft: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Find skills, and judge those that are new or changed
    Skills {
        /// Where to look [default: `scan.skills` in the settings, else the policy's `skills.folders`]
        #[arg(value_name = "ROOT")]
        roots: Vec<PathBuf>,
        /// Judge the unchanged ones again too
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Args)]
pub(crate) struct Output {
    /// How to print the findings
    #[arg(long, default_value = "human", ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Human,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

impl Scan {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let guard = options.stateful_guard()?;
        let scanner = Scanner::new(&guard);
        let (text, status) = match self {
            Self::Files { workspace } => {
                let reports = scanner.scan_files(&workspace)?;
                let text = match reports.as_slice() {
                    _ if options.json => format!("{}\n", json!({"files": reports})),
                    [] => "no watched files\n".to_owned(),
                    reports => reports.iter().map(scans::file).collect(),
                };
                (text, files_status(&reports, options))
            }
            Self::Accept { path } => {
                let report = scanner.accept_file(&path)?;
                let outcome = if report.status == FileStatus::Missing { "forgotten" } else { "accepted" };
                let text = format!("{}: {outcome}", escape::line(&report.path));
                let json = json!({"path": report.path, "accepted": true, "findings": report.findings});
                (format!("{}\n", if options.json { json.to_string() } else { text }), Status::Proceed)
            }
            Self::Skill { folder, draft: true, .. } => {
                let samples = scanner.sample_skill(&folder)?;
                (crate::draft::exceptions(&samples, &guard, options.policy())?, Status::Proceed)
            }
            Self::Skill { folder, output, .. } => {
                let reports = [scanner.scan_skill(&folder)?];
                (output.show(&reports, json!(reports[0]), "", options), skills_status(&reports, options))
            }
            Self::Skills { mut roots, all, output } => {
                if roots.is_empty() {
                    roots = scanner.skill_roots(&options.settings()?.scan, ".".as_ref())?;
                }
                let reports = scanner.scan_skills(&roots, if all { Rescan::All } else { Rescan::Changed })?;
                let text =
                    output.show(&reports, json!({"skills": reports}), &scans::tally(&reports), options);
                (text, skills_status(&reports, options))
            }
        };
        super::print(text).map(|_| status)
    }
}

impl Output {
    fn show(&self, reports: &[SkillReport], json: Value, tally: &str, options: &Options) -> String {
        match self.format {
            Format::Sarif => format!("{:#}\n", code_scanning::skills_sarif(reports)),
            Format::Human if !options.json => reports.iter().map(scans::skill).collect::<String>() + tally,
            Format::Human | Format::Json => format!("{json}\n"),
        }
    }
}

pub(super) fn files_status(reports: &[FileReport], options: &Options) -> Status {
    let action = |report: &FileReport| match report.status {
        FileStatus::Missing => Action::Ask,
        _ => report.findings.first().map_or(Action::Allow, |finding| finding.action.into()),
    };
    options.status(reports.iter().map(action).max().unwrap_or(Action::Allow))
}

pub(super) fn skills_status(reports: &[SkillReport], options: &Options) -> Status {
    options.status(match reports.iter().map(|report| report.verdict).max() {
        None | Some(SkillVerdict::Safe) => Action::Allow,
        Some(SkillVerdict::Suspicious) => Action::Ask,
        Some(SkillVerdict::Malicious) => Action::Block,
    })
}
