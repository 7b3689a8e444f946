//! Keeps compiled policies in the user's cache folder, by the digest of their files.
//!
//! An entry is a policy image followed by its CRC-32. The cache only saves time: an entry that is
//! missing, stale, damaged or open to other users is rebuilt, and a failure to write one is ignored.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use etcetera::BaseStrategy;
use memmap2::MmapMut;
use ravelin_engine::{Policy, Source};
use sha2::{Digest, Sha256};

use crate::digest::hex;
use crate::private::{is_private, set_mode};
use crate::regular;

const EXTENSION: &str = "policy";
const ENTRIES_KEPT: usize = 16;
const HUGE_PAGE_BYTES: usize = 2 << 20;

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

    pub(crate) fn read(&self) -> Option<Policy> {
        if !is_private(&self.folder) || !is_private(&self.path) {
            return None;
        }
        read_image(&self.path, 0)
    }

    pub(crate) fn write(&self, policy: &Policy) -> io::Result<()> {
        DirBuilder::new().recursive(true).create(&self.folder)?;
        set_mode(&self.folder, 0o700)?;
        // A temporary file is owner-only from the start, and the rename hides a half-written entry.
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&sealed_image(policy, 0))?;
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

/// The policy's image, with a checksum that holds only for a reader who has the same `key`.
pub(crate) fn sealed_image(policy: &Policy, key: u32) -> Vec<u8> {
    let mut image = policy.to_image();
    image.extend((crc32fast::hash(&image) ^ key).to_le_bytes());
    image
}

pub(crate) fn read_image(path: &Path, key: u32) -> Option<Policy> {
    let mut bytes = read_into_huge_pages(path)?;
    let (image, checksum) = bytes.split_last_chunk()?;
    if crc32fast::hash(image) ^ key != u32::from_le_bytes(*checksum) {
        return None;
    }
    bytes.truncate(image.len());
    Policy::from_image(bytes).ok()
}

/// An entry fills a thousand ordinary pages, and faulting them in would take as long as all the rest of a hook.
fn read_into_huge_pages(path: &Path) -> Option<Bytes> {
    let mut file = regular::open(path, File::options().read(true)).ok()?;
    let length = usize::try_from(file.metadata().ok()?.len()).ok()?;
    let mut pages = MmapMut::map_anon(length.checked_next_multiple_of(HUGE_PAGE_BYTES)?).ok()?;
    #[cfg(target_os = "linux")]
    pages.advise(memmap2::Advice::HugePage).ok();
    file.read_exact(&mut pages[..length]).ok()?;
    Some(Bytes::from_owner(pages).slice(..length))
}
