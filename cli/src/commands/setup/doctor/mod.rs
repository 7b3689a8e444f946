//! `ravelin doctor`

mod coverage;
mod obstacles;
mod probe;
mod switches;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use ravelin_hosts::agents::Host;
use ravelin_runtime::{Mask, Organisation};
use serde::Serialize;
use serde_json::json;
use strum::VariantArray;

use super::document::Document;
use super::scope::Scope;
use super::{disk, entries, plan};
use crate::Status;
use crate::options::{self, Options};
use crate::render::{self, escape};

#[derive(Args)]
pub(crate) struct Doctor {
    /// The agent to check [default: each that is set up]
    #[arg(ignore_case = true, value_parser = options::host(|_| true))]
    host: Option<Host>,
    #[command(flatten)]
    scope: Scope,
    /// Fail unless the policy with this digest is in force: the organisation's, if there is one
    #[arg(long, value_name = "DIGEST")]
    expect: Option<String>,
}

#[derive(Serialize)]
struct Report {
    host: Host,
    file: PathBuf,
    managed: bool,
    live: bool,
    /// The digest of the policy in force.
    policy: Option<String>,
    /// What the probe showed.
    proof: Option<String>,
    problems: Vec<String>,
    notes: Vec<String>,
}

impl Doctor {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let reports = self.reports()?;
        // A damaged one is a problem of each host.
        let version = Organisation::configured().bundle().ok().flatten().map(|bundle| bundle.version());
        let expected = self
            .expect
            .as_ref()
            .map(|it| format!("sha256:{}", it.trim().to_lowercase().trim_start_matches("sha256:")));
        let has_expected = expected.is_none() || reports.iter().all(|report| report.policy == expected);
        let is_ok = !reports.is_empty() && has_expected && reports.iter().all(|report| report.live);
        if options.json {
            let all =
                json!({"ok": is_ok, "expected": expected, "organisation_version": version, "hosts": reports});
            crate::commands::print(format!("{}\n", render::masked(&all, Mask::default())?))?;
        } else if reports.is_empty() {
            crate::commands::print("No agent is set up; run `ravelin setup HOST`.\n")?;
        } else {
            let version =
                version.map(|version| format!("The organisation's policy is at version {version}.\n"));
            let complaint = (!has_expected).then(|| "The expected policy is NOT in force.\n".to_owned());
            crate::commands::print(
                reports.iter().map(Report::shown).chain(version).chain(complaint).collect::<String>(),
            )?;
        }
        Ok(Status::stopped_if(!is_ok))
    }

    fn reports(&self) -> Result<Vec<Report>> {
        let all = Host::VARIANTS
            .iter()
            .copied()
            .filter(|&host| self.scope.flag().is_empty() || self.scope.file(host).is_ok());
        // A file that was never ours may be as broken as it likes.
        let is_ours = |file: &Path| {
            disk::read(file).is_ok_and(|text| text.is_some_and(|text| text.contains("ravelin")))
        };
        let mut reports = Vec::new();
        for host in self.host.map_or_else(|| all.collect(), |host| vec![host]) {
            let (file, managed) =
                (self.scope.file(host)?, host.managed_file().filter(|_| self.scope.flag().is_empty()));
            let managed =
                managed.filter(|file| is_ours(file)).and_then(|file| Report::on(host, &file, false));
            let is_expected =
                self.host.is_some() && managed.is_none() || super::receipt::Receipt::of(&file)?.is_some();
            reports.extend(managed);
            if is_expected || is_ours(&file) {
                reports.extend(Report::on(host, &file, is_expected));
            }
        }
        Ok(reports)
    }
}

impl Report {
    /// None if Ravelin is not set up for `host`, and was not expected to be.
    fn on(host: Host, file: &Path, is_expected: bool) -> Option<Self> {
        let mut report = Self {
            host,
            file: file.to_owned(),
            managed: host.managed_file().is_some_and(|managed| managed == file),
            live: false,
            policy: None,
            proof: None,
            problems: Vec::new(),
            notes: Vec::new(),
        };
        match report.examine() {
            Ok(true) => {}
            Ok(false) if is_expected => {
                let flag = if report.managed { " --managed" } else { "" };
                report.problems.push(format!("not set up; run `ravelin setup {host}{flag}`"))
            }
            Ok(false) => return None,
            Err(error) => report.problems.push(format!("{error:#}")),
        }
        Some(Self { live: report.problems.is_empty(), ..report })
    }

    /// Whether Ravelin is in the settings at all.
    fn examine(&mut self) -> Result<bool> {
        let (host, text) = (self.host, disk::read(&self.file)?.unwrap_or_default());
        let settings = Document::parse(&self.file, &text, host)?;
        let Some(choices) = plan::installed(&settings, host) else { return Ok(false) };
        let left_out: Vec<_> = host.events().into_iter().filter(|it| !choices.events.contains(it)).collect();
        self.notes.extend((!left_out.is_empty()).then(|| format!("not judged: {}", left_out.join(", "))));

        let entries = entries::find(&settings, host);
        if host == Host::Openclaw {
            self.problems.extend(obstacles::in_openclaw(&settings.value())?);
            self.notes.extend(obstacles::missing_gate(&settings.value()));
        } else {
            self.problems.extend(obstacles::in_coding_agent(host, &self.file, &text, &entries)?);
            self.notes.extend(obstacles::fails_open(&entries));
        }
        for invocation in entries.iter().map(|entry| &entry.invocation).chain([&choices.invocation]) {
            let program = Path::new(&invocation.program);
            let is_there = program.is_relative() || program.is_file();
            ensure!(is_there, "{} is gone; set it up again", program.display());
        }
        let event = host.events()[0];
        ensure!(
            choices.events.contains(&event),
            "commands are not judged; set it up again with `--hooks all`"
        );
        let proof = match entries.iter().find(|entry| entry.event == event) {
            Some(entry) => probe::hook(host, entry)?,
            None => probe::plugin(&choices.invocation, &settings.value())?,
        };
        (self.proof, self.policy) = (Some(proof.to_string()), Some(proof.policy));
        self.notes.extend(host.agent().managed_gap.filter(|_| self.managed).map(String::from));
        self.notes.extend(coverage::gaps(&choices.invocation, !host.runs_hooks())?);
        Ok(true)
    }

    fn shown(&self) -> String {
        let heading = format!(
            "{}: {} ({})",
            self.host,
            if self.live { "live" } else { "NOT LIVE" },
            self.file.display()
        );
        let proof = self.proof.iter().map(|proof| format!("  ok: {proof}"));
        let problems = self.problems.iter().map(|problem| format!("  problem: {problem}"));
        let notes = self.notes.iter().map(|note| format!("  note: {note}"));
        let lines = [heading].into_iter().chain(proof).chain(problems).chain(notes);
        lines.map(|line| escape::line(&Mask::default().apply(&line)) + "\n").collect()
    }
}
