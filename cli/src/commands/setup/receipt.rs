//! What setup remembers of each file that it has changed. The file's text may hold secrets, so only digests are here.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ravelin_hosts::agents::Host;
use serde::{Deserialize, Serialize};

use super::disk::{self, data_folder, digest};
use crate::files;

pub(super) const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    pub format: u32,
    pub file: PathBuf,
    /// None for Ravelin's own settings.
    pub host: Option<Host>,
    /// The digest of the backup, unless there was no file.
    pub original: Option<String>,
    /// The digest of what setup left.
    pub written: String,
    /// For Ravelin's own settings, the digest of each table that setup left.
    pub tables: BTreeMap<String, String>,
    /// The outermost folder that was made for the file.
    pub new_folder: Option<PathBuf>,
    /// Files that the standard packs would not know by their names. The runtime adds them to the guard's own.
    pub guarded: Vec<PathBuf>,
    /// Where the backup is, if an earlier one had the usual name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<PathBuf>,
}

impl Receipt {
    pub(super) fn of(file: &Path) -> Result<Option<Self>> {
        Self::read(&place(file)?)
    }

    pub(super) fn all() -> Result<Vec<Self>> {
        let places = fs::read_dir(folder()?).into_iter().flatten().flatten().map(|entry| entry.path());
        let places = places.filter(|place| place.extension().is_some_and(|extension| extension == "json"));
        places.filter_map(|place| Self::read(&place).transpose()).collect()
    }

    fn read(place: &Path) -> Result<Option<Self>> {
        let parse = |text: String| -> Result<Self> {
            let value: serde_json::Value = serde_json::from_str(&text)?;
            ensure!(value["format"] == FORMAT, "it is not in format {FORMAT}");
            Ok(serde_json::from_value(value)?)
        };
        disk::read(place)?.map(parse).transpose().with_context(|| format!("cannot read {}", place.display()))
    }

    pub(super) fn save(&self) -> Result<()> {
        files::replace(&place(&self.file)?, &serde_json::to_string_pretty(self)?)
    }

    /// The file as it was before setup: `Some(None)` if there was none, and `None` if the backup is lost or changed.
    pub(super) fn original(&self) -> Option<Option<String>> {
        let Some(expected) = &self.original else { return Some(None) };
        disk::read(&self.backup()).ok()?.filter(|text| digest(text) == *expected).map(Some)
    }

    fn backup(&self) -> PathBuf {
        self.backup.clone().unwrap_or_else(|| backup_of(&self.file, 0))
    }

    /// Removes the receipt, its backup, and the folders that held nothing else.
    pub(super) fn discard(&self) -> Result<()> {
        if self.original().flatten().is_some() {
            fs::remove_file(self.backup())?;
        }
        let place = place(&self.file)?;
        fs::remove_file(&place)?;
        disk::remove_empty_folders(&place, &data_folder()?);
        self.new_folder.iter().for_each(|outermost| disk::remove_empty_folders(&self.file, outermost));
        Ok(())
    }
}

pub(super) fn backup_of(file: &Path, number: usize) -> PathBuf {
    let numbered = if number == 0 { file.to_owned() } else { file.with_added_extension(number.to_string()) };
    numbered.with_added_extension("ravelin-backup")
}

fn folder() -> Result<PathBuf> {
    Ok(data_folder()?.join("setup"))
}

fn place(file: &Path) -> Result<PathBuf> {
    Ok(folder()?.join(digest(&file.to_string_lossy())).with_extension("json"))
}
