//! Reads and fingerprints the files that setup looks after.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

const LARGEST_FILE: u64 = 4 << 20;

pub(super) fn data_folder() -> Result<PathBuf> {
    Ok(etcetera::choose_base_strategy()?.data_dir().join("ravelin"))
}

pub(super) fn digest(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// None if there is no such file.
pub(super) fn read(path: &Path) -> Result<Option<String>> {
    let read = || match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            ensure!(!path.is_symlink(), "it is a link to a file that does not exist");
            Ok(None)
        }
        Err(error) => Err(error.into()),
        Ok(file) if !file.is_file() => bail!("it is not a regular file"),
        Ok(file) if file.len() > LARGEST_FILE => bail!("it is over {} MiB", LARGEST_FILE >> 20),
        Ok(_) => Ok(Some(fs::read_to_string(path)?)),
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// From the folder of `file` out to `outermost`, as long as they are empty.
pub(super) fn remove_empty_folders(file: &Path, outermost: &Path) {
    let mut folders = file.ancestors().skip(1).take_while(|folder| folder.starts_with(outermost));
    folders.try_for_each(fs::remove_dir).ok();
}
