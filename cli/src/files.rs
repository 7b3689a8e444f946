//! Writes files so that none is seen half-written, and none passes to root because root wrote it.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// Keeps the file's owner, its permissions, and any link to it.
pub(crate) fn replace(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let real = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let (folder, old) = (make_folder_of(&real)?, real.metadata().ok());
        // Its other names would keep the old text if a new file took its place.
        if old.as_ref().is_some_and(|old| old.nlink() > 1) {
            let mut file = File::options().write(true).open(&real)?;
            file.write_all(text.as_bytes())?;
            return file.set_len(text.len() as u64).and_then(|()| file.sync_all());
        }
        // Made as any other file is, where a temporary one would be owner-only.
        let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        old.iter().try_for_each(|old| file.as_file().set_permissions(old.permissions()))?;
        finish(file, text, &real, &old.map_or_else(|| folder.metadata(), Ok)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// For the owner alone, and never through a link.
pub(crate) fn write_privately(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let folder = make_folder_of(path)?;
        finish(NamedTempFile::new_in(folder)?, text, path, &folder.metadata()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn finish(mut file: NamedTempFile, text: &str, path: &Path, owner: &Metadata) -> io::Result<()> {
    give(file.path(), owner);
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// A new folder belongs to whoever owns the one that it is made in.
fn make_folder_of(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    if !folder.exists() {
        let outer = make_folder_of(folder)?.metadata()?;
        fs::create_dir_all(folder)?;
        give(folder, &outer);
    }
    Ok(folder)
}

/// Only root can give a file away. Anyone else keeps it, as with any editor.
fn give(path: &Path, owner: &Metadata) {
    lchown(path, Some(owner.uid()), Some(owner.gid())).ok();
}
