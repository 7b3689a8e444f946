//! Finds the skills under a folder. Hosts follow links to find them, so this does too.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::lists::Globs;
use super::reading::Obstacle;

/// OpenClaw looks six levels deep.
const DEEPEST: usize = 8;
const MOST_FOLDERS: usize = 100_000;

/// Each skill's folder as it was reached, and each folder that may hide some, with the reason.
pub(super) type Found = BTreeMap<PathBuf, Option<Obstacle>>;

/// `root` must be a real path. A skill within a skill is part of the outer one.
pub(super) fn discover(root: &Path, markers: &Globs) -> io::Result<Found> {
    let mut found = Found::new();
    let mut queue = VecDeque::from([(root.to_owned(), root.to_owned(), 0)]);
    let mut seen = HashSet::from([root.to_owned()]);
    while let Some((folder, real, depth)) = queue.pop_front() {
        let children = match look_into(&real, markers) {
            Ok(Some(children)) => children,
            Ok(None) => {
                found.insert(folder, None);
                continue;
            }
            Err(error) if depth == 0 => return Err(error),
            Err(error) => {
                found.extend(
                    (error.kind() != io::ErrorKind::NotFound).then_some((folder, Some(Obstacle::Unreadable))),
                );
                continue;
            }
        };
        for (is_link, child) in children.into_iter().filter(|_| depth < DEEPEST) {
            let reached = folder.join(child.file_name().unwrap_or_default());
            let target =
                if is_link { fs::canonicalize(child).ok().filter(|real| real.is_dir()) } else { Some(child) };
            // A link to a folder above the root is a loop too.
            let Some(target) = target.filter(|target| !root.starts_with(target)) else { continue };
            if seen.len() > MOST_FOLDERS {
                found.insert(root.to_owned(), Some(Obstacle::TooMany));
            } else if seen.insert(target.clone()) {
                queue.push_back((reached, target, depth + 1));
            }
        }
    }
    Ok(found)
}

/// `None` for a skill. Otherwise its folders and then its links, each in order.
fn look_into(folder: &Path, markers: &Globs) -> io::Result<Option<Vec<(bool, PathBuf)>>> {
    let mut children = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        if !kind.is_dir() && markers.has(&entry.file_name().to_string_lossy()) {
            return Ok(None);
        }
        children.extend((kind.is_dir() || kind.is_symlink()).then(|| (kind.is_symlink(), entry.path())));
    }
    children.sort();
    Ok(Some(children))
}
