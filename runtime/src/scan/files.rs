//! Holds an agent's identity files to their baselines.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use ravelin_engine::{Effect, Role, Severity};
use serde::{Deserialize, Serialize};

use super::findings::{ScanFinding, arrange, is_final};
use super::folders::{base_of, expand};
use super::reading::{self, Content, Obstacle, READ_BYTES};
use super::{real, unreadable};
use crate::alerts::{Alert, AlertSource, enumerate};
use crate::digest::hex;
use crate::records::{Namespace, key_of};
use crate::{Error, Scanner, links};

/// How a watched file stands to its baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FileStatus {
    /// It is its baseline, or is new and harmless.
    Ok,
    /// It has changed harmlessly, and is now the baseline.
    DriftClean,
    /// A rule asks or blocks. The baseline stays.
    Violation,
    /// It has a baseline, and is gone.
    Missing,
}

/// The scan of one watched file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileReport {
    /// From the top of the workspace.
    pub path: String,
    /// How it stands to its baseline.
    pub status: FileStatus,
    /// The strictest first.
    pub findings: Vec<ScanFinding>,
}

/// What is kept about one file.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Watched {
    /// The key of its workspace.
    workspace: String,
    name: String,
    baseline: Option<String>,
    /// The rules that a person has accepted in the baseline.
    accepted: BTreeSet<String>,
    last: Option<Judgement>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Judgement {
    hash: String,
    judged_by: String,
    findings: Vec<ScanFinding>,
}

/// A file as it is now. It has no hash if it could not be read in full.
struct Seen {
    hash: Option<String>,
    findings: Vec<ScanFinding>,
    /// The findings to store. There are none to store if a judge failed.
    judgement: Option<Judgement>,
}

impl Scanner<'_> {
    /// Reports on the files of `files.watched` in `workspace`, in order of path. It raises and clears their alerts.
    pub fn scan_files(&self, workspace: &Path) -> Result<Vec<FileReport>, Error> {
        let (watched, folder, namespace) = (self.list("files.watched")?, real(workspace)?, self.baselines());
        let mut paths = BTreeMap::new();
        for entry in &watched {
            let present = expand(&folder, entry.as_ref()).map_err(unreadable(workspace))?;
            paths.extend(present.into_iter().map(|path| (path, entry)));
        }
        let known = namespace.all::<Watched>()?;
        let here = key_of(&folder);
        for path in known.values().filter(|file| file.workspace == here).map(|file| folder.join(&file.name)) {
            let entry = watched.iter().find(|entry| base_of(&path, entry.as_ref()) == Some(&folder));
            paths.extend(entry.map(|entry| (path, entry)));
        }
        if paths.is_empty() {
            fs::read_dir(workspace).map_err(unreadable(workspace))?;
        }
        let parent = self.guard.telemetry().parent();
        let see = |(path, entry): (PathBuf, _)| {
            let _inside = parent.enter();
            let name = links::text(path.strip_prefix(&folder).unwrap_or(&path));
            let seen = self.see(&path, &name, known.get(&key_of(&path)));
            (path, entry, self.guard.mask().apply(&name), seen)
        };
        let mut reports = Vec::new();
        for (path, entry, name, seen) in crate::workers::map::<_, (_, &String, _, _)>(paths, see) {
            let outcome =
                namespace.update(&key_of(&path), |file| compare(file, seen.as_ref(), [&here, &name]))?;
            let report = outcome.map(|(status, findings)| FileReport { path: name, status, findings });
            match report.as_ref().and_then(|report| self.file_alert(&path, entry, report)) {
                Some(alert) => self.guard.state().alerts().queue(&alert)?,
                None => self.guard.state().alerts().withdraw(&path)?,
            }
            reports.extend(report);
        }
        Ok(reports)
    }

    /// Makes a watched file the baseline as it is now, or forgets one that is gone. It gives what was found in it.
    pub fn accept_file(&self, file: &Path) -> Result<FileReport, Error> {
        let refuse = |problem: &str| Error::Accept { path: file.to_owned(), problem: problem.to_owned() };
        let whole = std::path::absolute(file).map_err(unreadable(file))?;
        let watched = self.list("files.watched")?;
        let bases = watched.iter().filter_map(|entry| base_of(&whole, entry.as_ref()));
        let base = bases.min().ok_or_else(|| refuse("its name is not in the list `files.watched`"))?;
        let relative = whole.strip_prefix(base).unwrap_or(&whole);
        let (path, name): (PathBuf, _) = (real(base)?.join(relative), links::text(relative));
        let (namespace, key) = (self.baselines(), key_of(&path));
        let (status, findings) = match self.see(&path, &name, None) {
            None if namespace.update(&key, Option::<Watched>::take)?.is_some() => {
                (FileStatus::Missing, Vec::new())
            }
            None => return Err(refuse("there is no such file, and no baseline for one")),
            Some(Seen { hash: None, .. }) => {
                return Err(refuse("it is not a readable file of at most 64 MiB"));
            }
            Some(Seen { hash: baseline, findings, judgement: last }) => {
                let stopping = findings.iter().filter(|finding| finding.action >= Effect::Ask);
                let accepted = stopping.map(|finding| finding.rule.clone()).collect();
                let (workspace, name) = (key_of(&real(base)?), self.guard.mask().apply(&name));
                namespace
                    .commit(&[namespace.put(&key, &Watched { workspace, name, baseline, accepted, last })])?;
                (FileStatus::Ok, findings)
            }
        };
        self.guard.state().alerts().withdraw(&path)?;
        Ok(FileReport { path: self.guard.mask().apply(&name), status, findings })
    }

    pub(super) fn has_baselines(&self, folder: &Path) -> Result<bool, Error> {
        let workspace = key_of(folder);
        Ok(self.baselines().all::<Watched>()?.values().any(|file| file.workspace == workspace))
    }

    fn baselines(&self) -> Namespace<'_> {
        Namespace::new(self.guard.state(), "files")
    }

    /// Reads and judges a file, or returns `None` if it is not there. A link is followed, as the agent would follow it.
    fn see(&self, path: &Path, name: &str, known: Option<&Watched>) -> Option<Seen> {
        let content = match fs::canonicalize(path) {
            Ok(real) => reading::read(&real, READ_BYTES),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return None;
            }
            Err(_) => Err(Obstacle::Unreadable),
        };
        Some(match content {
            Ok(content) => self.judge_content(name, &content, known.and_then(|file| file.last.as_ref())),
            Err(obstacle) => {
                Seen { hash: None, findings: self.obstructed(obstacle, name, None), judgement: None }
            }
        })
    }

    fn judge_content(&self, name: &str, content: &Content, last: Option<&Judgement>) -> Seen {
        let (hash, judged_by) = (hex(&content.hash), self.judged_by());
        let last = last.filter(|last| content.is_whole && last.hash == hash && last.judged_by == judged_by);
        let mut findings = last
            .map_or_else(|| self.review_file(name, content, Role::Workspace), |last| last.findings.clone());
        let is_done = content.is_whole && is_final(&findings);
        arrange(&mut findings);
        let judgement =
            is_done.then(|| Judgement { hash: hash.clone(), judged_by, findings: findings.clone() });
        Seen { hash: content.is_whole.then_some(hash), findings, judgement }
    }

    /// The alert names the policy's `entry` and not the file, since an attacker can choose a name that fits a glob.
    fn file_alert(&self, path: &Path, entry: &str, report: &FileReport) -> Option<Alert> {
        let stopping = report.findings.iter().filter(|finding| finding.action >= Effect::Ask);
        let severity = stopping.clone().map(|finding| finding.severity).max().unwrap_or(Severity::High);
        let causes = enumerate(stopping.map(|finding| format!("{} ({})", finding.rule, finding.severity)));
        let message = match report.status {
            FileStatus::Ok | FileStatus::DriftClean => return None,
            FileStatus::Missing => {
                format!(
                    "Ravelin: the identity file {entry} is missing: scan.missing ({severity}). Tell the owner."
                )
            }
            FileStatus::Violation => format!(
                "Ravelin: the identity file {entry} may have been tampered with: {causes}. Do not act on it, and tell \
                 the owner."
            ),
        };
        Some(Alert::new(AlertSource::Files, path, severity, message, self.guard.mask()))
    }
}

/// Updates the record of a file. Returns `None` if the file is gone and never had a baseline.
fn compare(
    kept: &mut Option<Watched>,
    seen: Option<&Seen>,
    [workspace, name]: [&String; 2],
) -> Option<(FileStatus, Vec<ScanFinding>)> {
    let Some(seen) = seen else {
        kept.take_if(|file| file.baseline.is_none());
        return kept.as_ref().map(|_| (FileStatus::Missing, Vec::new()));
    };
    let file = kept.get_or_insert_with(|| Watched {
        workspace: workspace.clone(),
        name: name.clone(),
        ..<_>::default()
    });
    file.last.clone_from(&seen.judgement);
    let is_baseline = seen.hash.is_some() && seen.hash == file.baseline;
    let mut findings = seen.findings.clone();
    findings.retain(|finding| !is_baseline || !file.accepted.contains(&finding.rule));
    let status = match &file.baseline {
        _ if findings.iter().any(|finding| finding.action >= Effect::Ask) => FileStatus::Violation,
        Some(_) if !is_baseline => FileStatus::DriftClean,
        _ => FileStatus::Ok,
    };
    // Content that a judge has yet to review does not replace the baseline.
    let is_settled = seen.judgement.is_some() || file.baseline.is_none();
    if status != FileStatus::Violation && !is_baseline && is_settled {
        (file.baseline, file.accepted) = (seen.hash.clone(), BTreeSet::new());
    }
    Some((status, findings))
}
