//! Finds where paths lead on this machine.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use foldhash::HashSet;
use ravelin_engine::limits::Refusal;

/// As many as Linux follows in one path.
const MOST_LINKS: usize = 40;
/// Entries kept from one folder, besides its links. The engine tests a glob against the policy's own paths anyway.
const MOST_PLAIN_ENTRIES: usize = 4096;

/// Follows links. The paths of one call share most of their folders, so it remembers those that are no link.
#[derive(Default)]
pub(crate) struct Links {
    plain: HashSet<OsString>,
}

impl Links {
    /// Follows every link in `path`, as opening or creating it would. What does not exist is kept as written.
    pub(crate) fn follow(&mut self, path: &Path) -> PathBuf {
        let mut real = PathBuf::with_capacity(path.as_os_str().len());
        self.descend(&mut real, path, &mut Progress::default());
        real
    }

    fn descend(&mut self, real: &mut PathBuf, path: &Path, progress: &mut Progress) {
        for part in path.components() {
            match part {
                Component::ParentDir => progress.missing = progress.missing.saturating_sub(real.pop().into()),
                Component::CurDir => {}
                Component::Normal(name) if progress.missing > 0 || is_own_process(real, name) => {
                    real.push(name);
                    progress.missing += 1;
                }
                Component::Normal(name) => {
                    real.push(name);
                    if self.plain.contains(real.as_os_str()) {
                        continue;
                    }
                    match fs::read_link(&real) {
                        Ok(target) if progress.links < MOST_LINKS => {
                            progress.links += 1;
                            real.pop();
                            self.descend(real, &target, progress);
                        }
                        Err(error) if is_no_link(&error) => self.plain.extend([real.as_os_str().to_owned()]),
                        _ => progress.missing = 1,
                    }
                }
                root => real.push(root),
            }
        }
    }

    /// The names in `folder` and, for the links among them, where they lead. It reads no more than are `left`.
    pub(crate) fn entries(
        &mut self,
        folder: &Path,
        left: &mut usize,
    ) -> Result<Vec<(String, Option<String>)>, Refusal> {
        let mut entries = Vec::new();
        for (number, entry) in fs::read_dir(folder).into_iter().flatten().flatten().enumerate() {
            *left = left.checked_sub(1).ok_or(Refusal::FolderEntries)?;
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            if is_link || number < MOST_PLAIN_ENTRIES {
                let target = is_link.then(|| text(&self.follow(&entry.path())));
                entries.push((entry.file_name().to_string_lossy().into_owned(), target));
            }
        }
        Ok(entries)
    }
}

#[derive(Default)]
struct Progress {
    links: usize,
    /// How many of the last components are known not to exist.
    missing: usize,
}

fn is_no_link(error: &io::Error) -> bool {
    const NOT_A_REPARSE_POINT: i32 = 4390;
    error.kind() == io::ErrorKind::InvalidInput
        || (cfg!(windows) && error.raw_os_error() == Some(NOT_A_REPARSE_POINT))
}

/// These would lead into the guard's own process, and not the one that opens the path.
fn is_own_process(folder: &Path, name: &OsStr) -> bool {
    folder == Path::new("/proc") && matches!(name.to_str(), Some("self" | "thread-self"))
}

/// A path as the engine writes it.
pub(crate) fn text(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
