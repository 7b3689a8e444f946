//! Finds and reads the files of a policy.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use etcetera::BaseStrategy;
use ravelin_engine::{Compilation, Policy, Source, Timestamp, limits};
use walkdir::{DirEntry, WalkDir};

use crate::{Error, Lock, Organisation, lock, organisation};

/// The policy that applies when none is named: `RAVELIN_POLICY`, else `ravelin/policy` in the user's
/// config folder if that exists. Never the working directory, where an agent can write.
pub fn configured_policy() -> Option<PathBuf> {
    let in_config = || {
        let path = default_policy()?;
        (path.is_absolute() && !organisation::is_absent(&path)).then_some(path)
    };
    std::env::var_os("RAVELIN_POLICY").filter(|path| !path.is_empty()).map(PathBuf::from).or_else(in_config)
}

/// Where a policy is looked for in the user's config folder.
pub fn default_policy() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("ravelin").join("policy"))
}

/// Compiles the file or folder at `path` from source, or the standard packs if there is none.
/// Faults in the rules are in the result's diagnostics.
pub fn compile(path: Option<&Path>) -> Result<Compilation, Error> {
    let Some(path) = path else {
        return Ok(ravelin_engine::compile(
            ravelin_rules::sources(),
            &ravelin_rules::sources(),
            Timestamp::now(),
        ));
    };
    Ok(compile_sources(read(path)?, Lock::of(path).read()?)?.0)
}

/// The policy at `path`, from the user's cache if it is there. `organisation` is the digest of the organisation's.
pub(crate) fn open(path: &Path, organisation: Option<&str>) -> Result<Policy, Error> {
    let (sources, locked) = (read(path)?, Lock::of(path).read()?);
    let entry = |more: Option<&Source>| {
        crate::cache::Entry::for_sources(sources.iter().chain(locked.iter().flatten()).chain(more))
    };
    let alone = entry(None);
    let under = organisation.and_then(|digest| entry(Some(&Source::new("organisation", digest.to_owned()))));
    let files = Arc::new((sources, locked));
    let compile = move || compile_sources(files.0.clone(), files.1.clone());
    let read = |entry: &crate::cache::Entry| {
        let compile = compile.clone();
        entry.read(move || compile().ok()?.0.policy)
    };
    if let Some(policy) = alone.iter().chain(&under).find_map(read) {
        return Ok(policy);
    }
    let (mut compilation, is_under) = compile()?;
    let policy = compilation.policy.take().ok_or_else(|| Error::Invalid(Box::new(compilation)))?;
    // A read-only home makes the next start slower, and nothing else.
    if is_under { under } else { alone }.and_then(|entry| entry.write(&policy).ok());
    Ok(policy)
}

/// A policy that does not compile alone may use the organisation's names. Also says whether it was given those.
fn compile_sources(sources: Vec<Source>, locked: Option<Vec<Source>>) -> Result<(Compilation, bool), Error> {
    let standard = locked.unwrap_or_else(ravelin_rules::sources);
    let alone = ravelin_engine::compile(sources.clone(), &standard, Timestamp::now());
    let bundle = if alone.policy.is_none() { Organisation::configured().bundle()? } else { None };
    let Some([organisation, standard]) = bundle.map(|bundle| bundle.sources()) else {
        return Ok((alone, false));
    };
    // The authors of the organisation's policy have it installed too, and their draft stands alone.
    let pack = |source: &Source| source.pack().map(|(name, _)| name.to_owned());
    if sources
        .iter()
        .filter_map(pack)
        .any(|own| organisation.iter().filter_map(pack).any(|other| own == other))
    {
        return Ok((alone, false));
    }
    Ok((ravelin_engine::compile_under(sources, &organisation, &standard, Timestamp::now()), true))
}

/// The file at `path`, or every `.rvl` file below it that is not in a [`Lock`]. Each is named by its path.
pub fn read(path: &Path) -> Result<Vec<Source>, Error> {
    // Hidden entries are editors' lock files, `.git`, and the second copy in a Kubernetes volume.
    let is_visible = |entry: &DirEntry| {
        entry.depth() == 0
            || (!entry.file_name().as_encoded_bytes().starts_with(b".") && entry.file_name() != lock::FOLDER)
    };
    let is_rule_file =
        |path: &Path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rvl"));
    let is_hidden_below = |failed: &Path| {
        failed != path && failed.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let mut sources = Vec::new();
    for entry in
        WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible)
    {
        let entry = match entry {
            Err(error) if error.path().is_some_and(is_hidden_below) => continue,
            Err(error) => {
                let path = error.path().unwrap_or(path).to_owned();
                return Err(Error::Read {
                    path,
                    source: error.into_io_error().unwrap_or_else(|| io::Error::other("links form a loop")),
                });
            }
            Ok(entry) => entry,
        };
        let is_named = entry.depth() == 0 && !entry.file_type().is_dir();
        if is_named || (entry.file_type().is_file() && is_rule_file(entry.path())) {
            let text = read_file(entry.path())
                .map_err(|source| Error::Read { path: entry.path().to_owned(), source })?;
            sources.push(Source::new(entry.path().display().to_string(), text));
        }
    }
    if sources.is_empty() { Err(Error::NoRuleFiles(path.to_owned())) } else { Ok(sources) }
}

fn read_file(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limits::RULE_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limits::RULE_FILE_BYTES {
        // The compiler refuses it for its size, which it would not see if the cut split a character.
        return Ok(" ".repeat(bytes.len()));
    }
    String::from_utf8(bytes)
        .map_err(|_| io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text; save it as UTF-8"))
}
