//! Scans skills, remembers what it found, and keeps an alert for each that is flagged.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use ravelin_engine::Effect;
use serde::{Deserialize, Serialize};

use super::commands::file_name;
use super::discovery::{Found, discover};
use super::findings::{ScanFinding, arrange, is_final};
use super::inventory::Inventory;
use super::lists::SkillLists;
use super::reading::Obstacle;
use super::{real, unreadable};
use crate::alerts::{Alert, AlertSource, enumerate};
use crate::records::{Namespace, key_of};
use crate::{Error, Sample, Scanner, links};

/// A scan is remembered for a day, so that removed skills are forgotten and an expired exception is noticed.
const MEMORY_LIFETIME: u64 = 86_400_000;

/// What a skill is taken for, from the best to the worst.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SkillVerdict {
    /// No rule does more than note.
    Safe,
    /// A rule warns, redacts or asks, or a part could not be judged.
    Suspicious,
    /// A rule blocks.
    Malicious,
}

/// Which skills to judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rescan {
    /// Every one.
    All,
    /// Those that are new or changed, or were judged under another policy. The others get their last report.
    Changed,
}

/// The scan of one skill. Its name and path are an attacker's text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkillReport {
    /// Its folder's name.
    pub name: String,
    /// Its folder.
    pub path: String,
    /// What alerts call it.
    pub id: String,
    /// The SHA-256 of its sorted paths and contents, in hexadecimal.
    pub hash: String,
    /// What the strictest finding makes it.
    pub verdict: SkillVerdict,
    /// The strictest first.
    pub findings: Vec<ScanFinding>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Memory {
    /// `None` if a judge failed, so that the next scan tries again.
    judged_by: Option<String>,
    stamp: Option<String>,
    report: SkillReport,
}

impl Scanner<'_> {
    /// Judges the folder as one skill, and raises or clears its alert.
    pub fn scan_skill(&self, folder: &Path) -> Result<SkillReport, Error> {
        fs::read_dir(folder).map_err(unreadable(folder))?;
        // The skill's own folder may be a link. It is not resolved, so that the path is the one `scan_skills` reports.
        let whole = std::path::absolute(folder).map_err(unreadable(folder))?;
        let reached = match (whole.parent(), whole.file_name()) {
            (Some(parent), Some(name)) => real(parent)?.join(name),
            _ => real(&whole)?,
        };
        let mut reports =
            self.scan_found(&[(reached, None)].into(), &self.skill_lists()?, &[], Rescan::All)?;
        reports.pop().ok_or_else(|| Error::Unjudged("The skill was not scanned".to_owned()))
    }

    /// The events of a skill that rules flag, to draft exceptions from. Nothing is recorded.
    pub fn sample_skill(&self, folder: &Path) -> Result<Vec<Sample>, Error> {
        let (items, _) = Inventory::of(&fs::canonicalize(folder).map_err(unreadable(folder))?).read();
        let samples = Mutex::default();
        Scanner { samples: Some(&samples), ..*self }.review_skill(&items, &self.skill_lists()?);
        Ok(samples.into_inner().unwrap_or_default())
    }

    /// Finds the skills under `roots` and reports on each, in order of path. It raises and clears their alerts.
    pub fn scan_skills(&self, roots: &[PathBuf], rescan: Rescan) -> Result<Vec<SkillReport>, Error> {
        let (lists, mut found, mut searched) = (self.skill_lists()?, Found::new(), Vec::new());
        for root in roots {
            let real = real(root)?;
            found.extend(discover(&real, &lists.markers).map_err(unreadable(root))?);
            searched.push(real);
        }
        self.scan_found(&found, &lists, &searched, rescan)
    }

    fn scan_found(
        &self,
        found: &Found,
        lists: &SkillLists,
        roots: &[PathBuf],
        rescan: Rescan,
    ) -> Result<Vec<SkillReport>, Error> {
        let (namespace, judged_by) = (Namespace::new(self.guard.state(), "skills"), self.judged_by());
        let known: BTreeMap<_, Memory> =
            if rescan == Rescan::Changed { namespace.all()? } else { BTreeMap::new() };
        let parent = self.guard.telemetry().parent();
        let scan = |(folder, obstacle): (&PathBuf, &Option<Obstacle>)| {
            let _inside = parent.enter();
            let key = key_of(folder);
            let last = known.get(&key).filter(|last| last.judged_by.as_ref() == Some(&judged_by));
            let memory = match *obstacle {
                None => self.examine(folder, last, lists, &judged_by),
                Some(obstacle) => {
                    let report =
                        self.skill_report(folder, String::new(), self.obstructed(obstacle, ".", None));
                    Memory { judged_by: None, stamp: None, report }
                }
            };
            let edit = (known.get(&key) != Some(&memory))
                .then(|| namespace.put(&key, &memory).lasting(MEMORY_LIFETIME));
            let alert = self.skill_alert(folder, &memory.report, lists);
            // Only a review that was finished can clear an alert.
            let is_decided = alert.is_some() || memory.judged_by.is_some();
            (edit, (is_decided.then(|| (memory.report.id.clone(), alert)), memory.report))
        };
        let scanned = crate::workers::map(found.iter(), scan);
        let (edits, (alerts, reports)): (Vec<_>, (Vec<_>, Vec<_>)) = scanned.into_iter().unzip();
        // A flagged skill inside another skill, or inside a folder that could not be searched, keeps its alert.
        let covered: HashSet<_> = found.keys().map(PathBuf::as_path).collect();
        self.guard.state().alerts().flag(&alerts.into_iter().flatten().collect(), |subject| {
            roots.iter().any(|root| subject.starts_with(root))
                && !subject.ancestors().any(|folder| covered.contains(folder))
        })?;
        namespace.commit(&Vec::from_iter(edits.into_iter().flatten()))?;
        Ok(reports)
    }

    fn examine(&self, folder: &Path, last: Option<&Memory>, lists: &SkillLists, judged_by: &str) -> Memory {
        let inventory = Inventory::of(&fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned()));
        let stamp = inventory.stamp.clone();
        if let Some(last) = last.filter(|last| stamp.is_some() && last.stamp == stamp) {
            return last.clone();
        }
        let (items, hash) = inventory.read();
        // A failed read may succeed next time with the same stamp, so the stamp is not kept then.
        let stamp =
            stamp.filter(|_| items.iter().all(|item| !matches!(item.content, Err(Obstacle::Unreadable))));
        if let Some(last) = last.filter(|last| last.report.hash == hash) {
            return Memory { stamp, ..last.clone() };
        }
        let mut is_finished = false;
        let report = self.guard.telemetry().skill(self.guard.policy().digest(), || {
            let findings = self.review_skill(&items, lists);
            is_finished = is_final(&findings);
            self.skill_report(folder, hash, findings)
        });
        Memory { judged_by: is_finished.then(|| judged_by.to_owned()), stamp, report }
    }

    fn skill_report(&self, folder: &Path, hash: String, mut findings: Vec<ScanFinding>) -> SkillReport {
        arrange(&mut findings);
        let verdict = match findings.first().map(|finding| finding.action) {
            None | Some(Effect::Note) => SkillVerdict::Safe,
            Some(Effect::Warn | Effect::Redact | Effect::Ask) => SkillVerdict::Suspicious,
            Some(Effect::Block) => SkillVerdict::Malicious,
        };
        let path = self.guard.mask().apply(&links::text(folder));
        SkillReport {
            name: file_name(&path).to_owned(),
            path,
            id: Alert::id_of(folder),
            hash,
            verdict,
            findings,
        }
    }

    /// A name could hold an order to the model, so the alert gives the skill's id and the policy's glob for each file.
    fn skill_alert(&self, folder: &Path, report: &SkillReport, lists: &SkillLists) -> Option<Alert> {
        let flagging = report.findings.iter().filter(|finding| finding.action > Effect::Note);
        let severity = flagging.clone().map(|finding| finding.severity).max()?;
        let cause = |ScanFinding { rule, severity, file, .. }: &ScanFinding| {
            let kinds = [
                &lists.markers,
                &lists.manifest_files,
                &lists.script_files,
                &lists.document_files,
                &lists.other_files,
            ];
            match kinds.iter().find_map(|globs| globs.entry_for(file_name(file))) {
                Some(entry) if entry.contains(['*', '?']) => format!("{rule} ({severity}) in a {entry} file"),
                Some(entry) => format!("{rule} ({severity}) in {entry}"),
                None => format!("{rule} ({severity}) in one of its files"),
            }
        };
        let message = format!(
            "Ravelin: the installed skill with id {} is {}: {}. Tell the owner, who can see which skill that is with \
             `ravelin alerts`.",
            report.id,
            report.verdict,
            enumerate(flagging.map(cause))
        );
        Some(Alert::new(AlertSource::Skills, folder, severity, message, self.guard.mask()))
    }
}
