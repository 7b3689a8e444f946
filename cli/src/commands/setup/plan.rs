//! A change to one settings file, worked out in full before anything is written, and its undoing.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ravelin_hosts::agents::Host;

use super::disk::{digest, read};
use super::document::Document;
use super::invocation::Choices;
use super::receipt::{self, Receipt, backup_of};
use super::{entries, plugin, services};
use crate::files;

const MOST_BACKUPS: usize = 1000;

/// A settings file as it is now.
pub(super) struct Target {
    pub path: PathBuf,
    /// None for Ravelin's own settings.
    pub host: Option<Host>,
    pub text: Option<String>,
    pub receipt: Option<Receipt>,
}

impl Target {
    pub(super) fn open(path: PathBuf, host: Option<Host>) -> Result<Self> {
        Ok(Self { text: read(&path)?, receipt: Receipt::of(&path)?, path, host })
    }

    pub(super) fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// The context of an error in its text.
    pub(super) fn left_alone(&self) -> String {
        format!("{} was left as it is", self.path.display())
    }

    /// What to back up. It is never our own work, however often setup is repeated.
    fn original(&self) -> Result<Option<String>> {
        if self.receipt.is_some() { self.undone() } else { Ok(self.text.clone()) }
    }

    /// The first name for a backup that is free, or that holds this very text. An earlier backup is never written over.
    pub(super) fn backup(&self) -> Result<PathBuf> {
        let original = self.original()?;
        let is_usable = |path: &PathBuf| {
            path.symlink_metadata().is_err()
                || !path.is_symlink() && read(path).is_ok_and(|text| text == original)
        };
        (0..MOST_BACKUPS)
            .map(|number| backup_of(&self.path, number))
            .find(is_usable)
            .with_context(|| format!("{} has {MOST_BACKUPS} backups; delete some", self.path.display()))
    }

    /// Backs the file up, and replaces it.
    pub(super) fn install(&self, text: &str, guarded: Vec<PathBuf>) -> Result<()> {
        self.ensure_unchanged()?;
        let (original, backup) = (self.original()?, self.backup()?);
        let new_folder = self.path.ancestors().skip(1).take_while(|folder| !folder.exists()).last();
        let earlier_folder = self.receipt.as_ref().and_then(|receipt| receipt.new_folder.as_deref());
        let receipt = Receipt {
            format: receipt::FORMAT,
            file: self.path.clone(),
            host: self.host,
            original: original.as_deref().map(digest),
            written: digest(text),
            tables: if self.host.is_none() { services::fingerprints(text)? } else { Default::default() },
            new_folder: new_folder.or(earlier_folder).map(Path::to_owned),
            guarded,
            backup: Some(backup.clone()).filter(|backup| *backup != backup_of(&self.path, 0)),
        };
        original.iter().try_for_each(|original| files::write_privately(&backup, original))?;
        receipt.save()?;
        // OpenClaw adds its tokens to this file.
        if self.text.is_none() && self.host == Some(Host::Openclaw) {
            files::write_privately(&self.path, text)
        } else {
            files::replace(&self.path, text)
        }
    }

    /// The original bytes if nothing else has changed since setup, and otherwise the text without our entries.
    pub(super) fn undone(&self) -> Result<Option<String>> {
        let Some(text) = &self.text else { return Ok(None) };
        let original = self.receipt.as_ref().and_then(|receipt| Some((receipt, receipt.original()?)));
        let undone = match (original, self.host) {
            (Some((receipt, original)), None) if receipt.written == digest(text) => Ok(original),
            // Entries that were there before the first setup go too.
            (Some((receipt, original)), Some(host)) if receipt.written == digest(text) => {
                original.map(|original| without_entries(&self.path, &original, host)).transpose()
            }
            (_, Some(host)) => without_entries(&self.path, text, host).map(Some),
            (Some((receipt, original)), None) => {
                services::restore(text, &original.unwrap_or_default(), &receipt.tables).map(Some)
            }
            (None, None) => Ok(Some(text.clone())),
        };
        undone.with_context(|| self.left_alone())
    }

    /// Writes what [`undone`](Self::undone) gave.
    pub(super) fn uninstall(&self, text: Option<&str>) -> Result<()> {
        self.ensure_unchanged()?;
        match text {
            _ if text == self.text.as_deref() => {}
            Some(text) => files::replace(&self.path, text)?,
            None => fs::remove_file(&self.path)
                .with_context(|| format!("cannot remove {}", self.path.display()))?,
        }
        self.receipt.iter().try_for_each(Receipt::discard)
    }

    /// The host may have written to it while the user was answering.
    fn ensure_unchanged(&self) -> Result<()> {
        ensure!(read(&self.path)? == self.text, "{} has just changed; try again", self.path.display());
        Ok(())
    }
}

/// What `settings` say of Ravelin, if they have it.
pub(super) fn installed(settings: &Document, host: Host) -> Option<Choices> {
    if host == Host::Openclaw {
        return plugin::find(&settings.value());
    }
    let entries = entries::find(settings, host);
    let mut events: Vec<_> = entries.iter().map(|entry| entry.event).collect();
    events.dedup();
    let invocation = entries.first()?.invocation.keeping(|name| !matches!(name, "event" | "paired"));
    Some(Choices { invocation, events, has_tools: None })
}

fn without_entries(file: &Path, text: &str, host: Host) -> Result<String> {
    let settings = Document::parse(file, text, host)?;
    let before = settings.value();
    if host == Host::Openclaw {
        plugin::remove(&settings)?;
    } else {
        entries::remove(&settings, host);
    }
    Ok(if settings.value() == before { text.to_owned() } else { settings.to_string() })
}
