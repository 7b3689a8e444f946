//! Keeps compiled policies in the user's cache folder, by the digest of their files.
//!
//! An entry is a policy's [`image`]. The cache only saves time: an entry that is
//! missing, stale, damaged or open to other users is rebuilt, and a failure to write one is ignored.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::path::PathBuf;

use etcetera::BaseStrategy;
use ravelin_engine::{Policy, Source};
use sha2::{Digest, Sha256};

use crate::digest::hex;
use crate::image;
use crate::private::{is_private, set_mode};

const EXTENSION: &str = "policy";
const ENTRIES_KEPT: usize = 16;
/// An entry's name says what it was made from, so its key only shows that it was not cut short.
const KEY: u32 = u32::from_le_bytes(*b"end.");

#[derive(Clone)]
pub(crate) struct Entry {
    folder: PathBuf,
    path: PathBuf,
}

impl Entry {
    pub(crate) fn for_sources<'s>(sources: impl Iterator<Item = &'s Source>) -> Option<Self> {
        let mut hasher = Sha256::new_with_prefix(ravelin_rules::DIGEST);
        for part in sources.flat_map(|source| [&source.name, &source.text]) {
            hasher.update((part.len() as u64).to_le_bytes());
            hasher.update(part.as_bytes());
        }
        let name = hex(&hasher.finalize());
        let folder = etcetera::choose_base_strategy().ok()?.cache_dir().join("ravelin");
        folder.is_absolute().then(|| Self { path: folder.join(name).with_extension(EXTENSION), folder })
    }

    /// `compile` makes the policy afresh.
    pub(crate) fn read(
        &self,
        compile: impl Fn() -> Option<Policy> + Send + Sync + 'static,
    ) -> Option<Policy> {
        if !is_private(&self.folder) || !is_private(&self.path) {
            return None;
        }
        let entry = self.clone();
        image::open(&self.path, KEY, move || compile().inspect(|policy| drop(entry.write(policy))))
    }

    pub(crate) fn write(&self, policy: &Policy) -> io::Result<()> {
        DirBuilder::new().recursive(true).create(&self.folder)?;
        set_mode(&self.folder, 0o700)?;
        // A temporary file is owner-only from the start, and the rename hides a half-written entry.
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&image::with_key(policy, KEY))?;
        file.persist(&self.path)?;
        self.remove_oldest()
    }

    fn remove_oldest(&self) -> io::Result<()> {
        let paths = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path());
        let mut entries: Vec<_> =
            paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION)).collect();
        entries.sort_by_cached_key(|path| {
            std::cmp::Reverse(path.metadata().and_then(|file| file.modified()).ok())
        });
        entries.iter().skip(ENTRIES_KEPT).try_for_each(fs::remove_file)
    }
}
