//! Writes files so that none is ever seen half-written.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

/// Keeps the file's permissions, and any link to it.
pub(crate) fn replace(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let real = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = real.parent().ok_or(io::ErrorKind::IsADirectory)?;
        fs::create_dir_all(folder)?;
        // Made as any other file is, where a temporary one would be owner-only.
        let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        if let Ok(old) = real.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&real).map(drop).map_err(|error| error.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
