//! Finds where paths lead on this machine.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows in one path.
const MOST_LINKS: usize = 40;
/// Entries read from one folder.
const MOST_ENTRIES: usize = 4096;

/// Follows every link in `path`, as opening or creating it would. What does not exist is kept as written.
pub(crate) fn follow(path: &Path) -> PathBuf {
    let parts =
        |path: &Path| path.components().rev().map(|part| PathBuf::from(part.as_os_str())).collect::<Vec<_>>();
    let (mut real, mut pending) = (PathBuf::new(), parts(path));
    // `missing` counts the last components of `real` that are known not to exist.
    let (mut links, mut missing) = (0, 0usize);
    while let Some(part) = pending.pop() {
        match part.components().next() {
            Some(Component::ParentDir) => missing = missing.saturating_sub(usize::from(real.pop())),
            Some(Component::CurDir) => {}
            Some(Component::Normal(_)) if missing > 0 || is_own_process(&real, &part) => {
                real.push(part);
                missing += 1;
            }
            Some(Component::Normal(_)) => {
                real.push(part);
                match fs::read_link(&real) {
                    Ok(target) if links < MOST_LINKS => {
                        links += 1;
                        real.pop();
                        pending.extend(parts(&target));
                    }
                    Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => {}
                    _ => missing = 1,
                }
            }
            _ => real.push(part),
        }
    }
    real
}

/// These would lead into the guard's own process, and not the one that opens the path.
fn is_own_process(folder: &Path, name: &Path) -> bool {
    folder == Path::new("/proc") && matches!(name.to_str(), Some("self" | "thread-self"))
}

/// The names in `folder` and, for the links among them, where they lead.
pub(crate) fn entries(folder: &Path) -> Vec<(String, Option<String>)> {
    let entry = |entry: fs::DirEntry| {
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        (entry.file_name().to_string_lossy().into_owned(), is_link.then(|| text(&follow(&entry.path()))))
    };
    fs::read_dir(folder).into_iter().flatten().flatten().take(MOST_ENTRIES).map(entry).collect()
}

/// A path as the engine writes it.
pub(crate) fn text(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
