//! Opens only regular files. A pipe in the place of one would keep a verdict waiting for ever.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;

/// Whether `path` leads to a pipe, a socket, a device or a folder.
pub(crate) fn is_special(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| !file.is_file())
}

/// Fails with [`InvalidData`](io::ErrorKind::InvalidData) if `path` [is special](is_special).
pub(crate) fn check(path: &Path) -> io::Result<()> {
    if is_special(path) { Err(refusal(path)) } else { Ok(()) }
}

/// Opens `path` without waiting, if it passes the [`check`].
pub(crate) fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    check(path)?;
    // It may have become a pipe since.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(options, libc::O_NONBLOCK);
    let file = options.open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(refusal(path)) }
}

fn refusal(path: &Path) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("{} is not a regular file; remove it", path.display()))
}
