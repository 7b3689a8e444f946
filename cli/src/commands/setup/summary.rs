//! What `setup` and `uninstall` say. They name files and Ravelin's own entries, and never quote a user's settings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ravelin_hosts::agents::Host;
use ravelin_runtime::Mask;
use serde::Serialize;

use super::wizard::Consent;
use crate::Status;
use crate::options::Options;
use crate::render::{self, escape};

#[derive(Serialize)]
pub(super) struct Summary {
    host: Host,
    is_applied: bool,
    changes: Vec<Change>,
    pub next: Vec<String>,
}

#[derive(Serialize)]
struct Change {
    action: Verb,
    path: PathBuf,
    details: Vec<String>,
}

#[derive(Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum Verb {
    Create,
    Change,
    Remove,
}

impl Summary {
    pub(super) fn new(host: Host) -> Self {
        Self { host, is_applied: false, changes: Vec::new(), next: Vec::new() }
    }

    pub(super) fn add(&mut self, action: Verb, path: &Path, details: Vec<String>) {
        self.changes.push(Change { action, path: path.to_owned(), details });
    }

    /// Runs `apply` if the user agrees, and reports.
    pub(super) fn conclude(
        mut self,
        consent: &Consent,
        options: &Options,
        apply: impl FnOnce() -> Result<()>,
    ) -> Result<Status> {
        self.is_applied = !consent.dry_run && (self.changes.is_empty() || consent.is_given(&self.shown())?);
        if self.is_applied {
            apply()?;
        } else if !consent.dry_run {
            anstream::eprintln!("Nothing was changed.");
            return Ok(Status::Stopped);
        }
        if options.json {
            return crate::commands::print(format!("{}\n", render::masked(&self, Mask::default())?));
        }
        let ending = match self.changes.len() {
            0 => format!("Nothing to change for {}.\n", self.host),
            _ if self.is_applied => self.next.iter().map(|step| format!("{step}\n")).collect(),
            _ => "Nothing was changed.\n".to_owned(),
        };
        crate::commands::print(self.shown() + &ending)
    }

    fn shown(&self) -> String {
        let mut lines = Vec::new();
        for Change { action, path, details } in &self.changes {
            let verb = if self.is_applied { format!("{action}d") } else { format!("would {action}") };
            lines.push(format!("{verb} {}", path.display()));
            lines.extend(details.iter().map(|detail| format!("  {detail}")));
        }
        lines.iter().map(|line| escape::line(&Mask::default().apply(line)) + "\n").collect()
    }
}
