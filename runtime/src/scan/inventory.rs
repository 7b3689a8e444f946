//! What a skill's folder holds. No link is followed out of it.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::reading::{self, Content, Obstacle, READ_BYTES};
use crate::digest::hex;
use crate::links::{self, Links};

const MOST_ENTRIES: usize = 10_000;
const DEEPEST: usize = 32;

/// The entries of a folder, in order of path, before any is opened.
pub(super) struct Inventory {
    entries: Vec<Entry>,
    /// Changes whenever a file does. `None` if that cannot be promised.
    pub stamp: Option<String>,
}

struct Entry {
    /// From the top of the skill.
    path: PathBuf,
    link: Option<PathBuf>,
    /// The regular file to read. `None` for a link to a folder of the skill, whose files have their own entries.
    source: Result<Option<PathBuf>, Obstacle>,
    stamp: Option<[i64; 4]>,
}

/// An entry, once read.
pub(super) struct Item {
    pub path: String,
    pub link: Option<String>,
    pub content: Result<Option<Content>, Obstacle>,
}

impl Inventory {
    /// `folder` must be a real path.
    pub(super) fn of(folder: &Path) -> Self {
        let mut entries = Vec::new();
        let whole = |obstacle| Entry { path: ".".into(), link: None, source: Err(obstacle), stamp: None };
        let relative = |path: &Path| path.strip_prefix(folder).unwrap_or(path).to_owned();
        // What is nearest the top is listed first, so that a flood of files cannot push `SKILL.md` past a limit.
        let top = WalkDir::new(folder).min_depth(1).max_depth(1).into_iter();
        let below = WalkDir::new(folder).min_depth(2).max_depth(DEEPEST).into_iter();
        for (count, found) in top.chain(below).enumerate() {
            if count == MOST_ENTRIES {
                entries.push(whole(Obstacle::TooMany));
                break;
            }
            let found = match found {
                Ok(found) => found,
                Err(error) => {
                    let path = error.path().map(relative).filter(|path| *path != *"").unwrap_or(".".into());
                    entries.push(Entry { path, ..whole(Obstacle::Unreadable) });
                    continue;
                }
            };
            let (kind, mut link) = (found.file_type(), None);
            let source = if kind.is_dir() && found.depth() < DEEPEST {
                continue;
            } else if kind.is_dir() {
                Err(Obstacle::TooDeep)
            } else if kind.is_symlink() {
                link = fs::read_link(found.path()).ok();
                target_of(found.path(), folder)
            } else if kind.is_file() {
                Ok(Some(found.path().to_owned()))
            } else {
                Err(Obstacle::SpecialFile)
            };
            let stamp = fs::symlink_metadata(found.path()).ok().as_ref().and_then(stamp);
            entries.push(Entry { path: relative(found.path()), link, source, stamp });
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        let stamped = entries.iter().try_fold(Sha256::new(), |mut hasher, entry| {
            entry.describe(&mut hasher);
            entry.stamp?.iter().for_each(|number| hasher.update(number.to_le_bytes()));
            Some(hasher)
        });
        let stamp = stamped.map(|hasher| hex(&hasher.finalize()));
        Self { entries, stamp }
    }

    /// Reads each file once, and gives the hash of the paths and contents.
    pub(super) fn read(self) -> (Vec<Item>, String) {
        let (mut hasher, mut budget) = (Sha256::new(), READ_BYTES);
        // The smallest first, so that padding cannot use up what the instructions need.
        let mut order = Vec::from_iter(self.entries.iter().enumerate());
        order.sort_by_cached_key(|(_, entry)| entry.size());
        let mut contents = Vec::from_iter(order.into_iter().map(|(at, entry)| {
            let read = |path: PathBuf| reading::read_regular(&path, budget);
            let content = entry.source.clone().and_then(|source| source.map(read).transpose());
            budget -= content.iter().flatten().map(|content| content.bytes_read).sum::<u64>();
            (at, content)
        }));
        contents.sort_by_key(|&(at, _)| at);
        let item = |(entry, (_, content)): (Entry, (_, Result<Option<Content>, _>))| {
            entry.describe(&mut hasher);
            match &content {
                Ok(Some(content)) => {
                    hasher.update([&[u8::from(content.is_whole)], &content.hash[..]].concat())
                }
                _ => hasher.update([2]),
            }
            Item { path: links::text(&entry.path), link: entry.link.as_deref().map(links::text), content }
        };
        let items = self.entries.into_iter().zip(contents).map(item).collect();
        (items, hex(&hasher.finalize()))
    }
}

impl Entry {
    /// No path holds a zero byte, so two different lists never give the same bytes.
    fn describe(&self, hasher: &mut Sha256) {
        for path in [&self.path, self.link.as_deref().unwrap_or("".as_ref())] {
            hasher.update(path.as_os_str().as_encoded_bytes());
            hasher.update([0]);
        }
        hasher.update([self.source.as_ref().map_or_else(|&obstacle| 1 + obstacle as u8, |_| 0)]);
    }

    fn size(&self) -> u64 {
        self.source.iter().flatten().flat_map(fs::symlink_metadata).map(|file| file.len()).sum()
    }
}

/// A link inside the skill is read under its own name too, as `run.sh` may lead to `notes.dat`.
fn target_of(link: &Path, folder: &Path) -> Result<Option<PathBuf>, Obstacle> {
    let target = Links::default().follow(link);
    if !target.starts_with(folder) {
        return Err(Obstacle::LinkOutside);
    }
    match target.symlink_metadata().map(|file| file.file_type()) {
        Ok(kind) if kind.is_file() => Ok(Some(target)),
        Ok(kind) if kind.is_dir() => Ok(None),
        Ok(kind) if !kind.is_symlink() => Err(Obstacle::SpecialFile),
        _ => Err(Obstacle::Unreadable),
    }
}

/// A writer can restore a file's size and its time of modification, but not its time of change. That time is coarse,
/// so it vouches only for a file that has been still for a while.
#[cfg(unix)]
fn stamp(file: &Metadata) -> Option<[i64; 4]> {
    use std::os::unix::fs::MetadataExt;
    const STILL_SECONDS: i64 = 2;
    let is_still = file.ctime() < ravelin_engine::Timestamp::now().as_second() - STILL_SECONDS;
    is_still.then(|| [file.ino().cast_signed(), file.size().cast_signed(), file.ctime(), file.ctime_nsec()])
}

#[cfg(not(unix))]
fn stamp(_: &Metadata) -> Option<[i64; 4]> {
    None
}
