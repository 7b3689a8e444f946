//! A copy of the standard packs beside a policy, which `import std` loads in place of the built-in ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ravelin_engine::Source;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Error, digest, policy_files};

pub(crate) const FOLDER: &str = "std.lock";
/// Where the old copy is while a new one takes its place.
const SET_ASIDE: &str = ".std.lock.old";
const MANIFEST: &str = "lock.json";
const FORMAT: u32 = 2;
/// The packs in a lock of format 1 say nothing about results, which the binary itself dealt with then.
const MISSING_FROM_FORMAT_1: [&str; 3] =
    ["std/bindings/results.rvl", "std/sanitize/results.rvl", "std/secrets/results.rvl"];

/// The locked standard packs of one policy, which may not exist yet.
#[derive(Clone, Debug)]
pub struct Lock {
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    #[serde(default)]
    packs: BTreeMap<String, Pack>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Pack {
    version: String,
    sha256: String,
}

impl Lock {
    /// The lock in the policy's folder, or beside its one file.
    pub fn of(policy: &Path) -> Self {
        let parent = if policy.is_dir() { Some(policy) } else { policy.parent() };
        Self { folder: parent.unwrap_or(policy).join(FOLDER) }
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether the policy is locked, soundly or not.
    pub fn exists(&self) -> bool {
        [&self.folder, &self.folder.with_file_name(SET_ASIDE)]
            .iter()
            .any(|path| path.symlink_metadata().is_ok())
    }

    /// The locked files, if there is a lock.
    pub fn read(&self) -> Result<Option<Vec<Source>>, Error> {
        if !self.exists() {
            return Ok(None);
        }
        let damaged = |problem: String| Error::Lock { path: self.folder.clone(), problem };
        let text = fs::read_to_string(self.folder.join(MANIFEST))
            .map_err(|error| damaged(format!("cannot read {MANIFEST}: {error}")))?;
        let manifest: Manifest = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| damaged(format!("{MANIFEST}: {error}")))?;
        if !(1..=FORMAT).contains(&manifest.format) {
            return Err(damaged(format!(
                "it has format {}, and this Ravelin reads formats 1 to {FORMAT}",
                manifest.format
            )));
        }
        let mut sources = policy_files::read(&self.folder)?;
        // Git may have converted the line ends.
        for source in sources
            .iter_mut()
            .filter(|source| source.text.contains('\r') || source.text.starts_with('\u{feff}'))
        {
            source.text = source.text.trim_start_matches('\u{feff}').replace("\r\n", "\n").into();
        }
        let found = packs(&sources);
        match manifest
            .packs
            .keys()
            .chain(found.keys())
            .find(|&name| manifest.packs.get(name) != found.get(name))
        {
            Some(name) => Err(damaged(format!("pack `{name}` does not have the SHA-256 in {MANIFEST}"))),
            None if manifest.format == 1 => Ok(Some(migrated(sources))),
            None => Ok(Some(sources)),
        }
    }

    /// Copies the built-in packs there, in place of any earlier copy, and returns how many there are.
    pub fn write(&self) -> io::Result<usize> {
        let parent =
            self.folder.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let staging = tempfile::tempdir_in(parent)?;
        let (new, sources) = (staging.path().join(FOLDER), ravelin_rules::sources());
        for source in &sources {
            let path = new.join(source.name.trim_start_matches("std/"));
            fs::create_dir_all(path.parent().unwrap_or(&new))?;
            fs::write(path, source.text.as_bytes())?;
        }
        let manifest = Manifest { format: FORMAT, packs: packs(&sources) };
        fs::write(new.join(MANIFEST), serde_json::to_string_pretty(&manifest)? + "\n")?;
        let old = self.folder.with_file_name(SET_ASIDE);
        if self.folder.exists() {
            remove(&old)?;
            fs::rename(&self.folder, &old)?;
        }
        fs::rename(new, &self.folder)?;
        remove(&old).map(|()| manifest.packs.len())
    }
}

/// Adds the built-in files that a lock of format 1 lacks, each under the version of the locked pack that it joins.
fn migrated(mut locked: Vec<Source>) -> Vec<Source> {
    for source in ravelin_rules::sources().into_iter().filter(|it| MISSING_FROM_FORMAT_1.contains(&&*it.name))
    {
        let Some((pack, version)) = source.pack() else { continue };
        let joined = locked.iter().filter_map(Source::pack).find(|(name, _)| *name == pack);
        let text = joined.map(|(_, locked_version)| source.text.replacen(version, locked_version, 1));
        locked.extend(text.map(|text| Source::new(source.name.clone(), text)));
    }
    locked
}

fn remove(folder: &Path) -> io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}

/// A pack's hash is that of its files' hashes, in ascending order.
fn packs(sources: &[Source]) -> BTreeMap<String, Pack> {
    let mut hashes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for source in sources {
        hashes
            .entry(source.pack().unwrap_or_default())
            .or_default()
            .push(Sha256::digest(source.text.as_bytes()).to_vec());
    }
    let pack = |((name, version), mut files): ((&str, &str), Vec<_>)| {
        files.sort();
        let sha256 = digest::sha256(files.concat());
        (name.to_owned(), Pack { version: version.to_owned(), sha256 })
    };
    hashes.into_iter().map(pack).collect()
}
