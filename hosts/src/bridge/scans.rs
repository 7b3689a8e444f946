//! The scanners, as the plugin's service and tools use them.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use ravelin_runtime::{FileReport, Guard, ScanFinding, ScanSettings, Scanner, Watcher};
use serde::Deserialize;
use serde_json::{Value, json};

const MOST_FINDINGS_SHOWN: usize = 20;

/// What to watch. The folders are added to those of the settings, and the intervals replace theirs.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Plan {
    files: bool,
    skills: bool,
    files_seconds: Option<NonZeroU32>,
    skills_seconds: Option<NonZeroU32>,
    workspaces: Vec<PathBuf>,
    skill_folders: Vec<PathBuf>,
}

/// Keeps the watcher of the last plan, which knows what is due.
pub(super) struct Cycles {
    settings: ScanSettings,
    current: Mutex<Option<(Plan, Watcher)>>,
}

impl Cycles {
    pub(super) fn new(settings: ScanSettings) -> Self {
        Self { settings, current: Mutex::default() }
    }

    pub(super) fn run(&self, guard: &Guard, plan: &Plan) -> Value {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        current.take_if(|(last, _)| last != plan);
        let (_, watcher) = current.get_or_insert_with(|| (plan.clone(), self.watcher(plan)));
        let errors = watcher.cycle(guard).errors;
        // A timer may fire a millisecond early, and an early cycle runs both scanners.
        let pause = u32::try_from(watcher.pause().as_millis() + 2).unwrap_or(u32::MAX);
        json!({"errors": errors, "pause_ms": pause})
    }

    fn watcher(&self, plan: &Plan) -> Watcher {
        let mut settings = self.settings.clone();
        settings.files_seconds = plan.files_seconds.unwrap_or(settings.files_seconds);
        settings.skills_seconds = plan.skills_seconds.unwrap_or(settings.skills_seconds);
        for (folders, more) in
            [(&mut settings.workspaces, &plan.workspaces), (&mut settings.skills, &plan.skill_folders)]
        {
            folders.extend_from_slice(more);
            folders.sort();
            folders.dedup();
        }
        Watcher::new(settings).scanning(plan.files, plan.skills)
    }
}

pub(super) fn files(guard: &Guard, workspace: &Path) -> Result<Value> {
    fn shown(FileReport { path, status, findings, .. }: &FileReport) -> Value {
        json!({"path": path, "status": status, "findings": for_a_model(findings)})
    }
    Ok(json!({"files": Value::from_iter(Scanner::new(guard).scan_files(workspace)?.iter().map(shown))}))
}

pub(super) fn skill(guard: &Guard, folder: &Path) -> Result<Value> {
    let report = Scanner::new(guard).scan_skill(folder)?;
    Ok(json!({"id": report.id, "verdict": report.verdict, "findings": for_a_model(&report.findings)}))
}

/// Without the evidence, which is the very text that the model should not read.
fn for_a_model(findings: &[ScanFinding]) -> Value {
    fn shown(ScanFinding { rule, severity, message, file, line, .. }: &ScanFinding) -> Value {
        json!({"rule": rule, "severity": severity, "message": message, "file": file, "line": line})
    }
    findings.iter().take(MOST_FINDINGS_SHOWN).map(shown).collect()
}
