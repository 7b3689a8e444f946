//! Finds the paths that the policy's lists describe.

use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use wildmatch::WildMatch;

use crate::{Error, ScanSettings, Scanner};

impl Scanner<'_> {
    /// Where skills are installed: `scan.skills` of the settings, or else the policy's usual folders that exist, in
    /// the home, the usual workspaces, those of the settings, and `workspace`.
    pub fn skill_roots(&self, settings: &ScanSettings, workspace: &Path) -> Result<Vec<PathBuf>, Error> {
        if !settings.skills.is_empty() {
            return Ok(settings.skills.clone());
        }
        let workspaces =
            [vec![workspace.to_owned()], settings.workspaces.clone(), self.default_workspaces()?];
        self.default_skill_folders(&workspaces.concat())
    }

    /// The folders of `files.workspaces` that exist, or that had files with a baseline.
    pub(super) fn default_workspaces(&self) -> Result<Vec<PathBuf>, Error> {
        let mut folders = Vec::new();
        for entry in self.list("files.workspaces")? {
            // The agent can write in the working directory, so that is never implied.
            let Some((base, rest)) = anchored(&entry) else { continue };
            folders.extend(folders_at(&base, rest));
            let written = super::real(&base.join(rest))?;
            if !written.exists() && self.has_baselines(&written)? {
                folders.push(written);
            }
        }
        distinct(folders)
    }

    /// The folders of `skills.folders` that exist, in the home and in these workspaces.
    pub(super) fn default_skill_folders(&self, workspaces: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
        let mut folders = Vec::new();
        for entry in self.list("skills.folders")? {
            match anchored(&entry) {
                Some((base, rest)) => folders.extend(folders_at(&base, rest)),
                None => folders.extend(workspaces.iter().flat_map(|base| folders_at(base, entry.as_ref()))),
            }
        }
        distinct(folders)
    }
}

/// Splits off a leading `/`, `~` or `$VARIABLE`, if that stands for something.
fn anchored(entry: &str) -> Option<(PathBuf, &Path)> {
    let (first, rest) = entry.split_once('/').unwrap_or((entry, ""));
    let base = match first {
        "~" => etcetera::home_dir().ok()?,
        _ if Path::new(entry).is_absolute() => format!("{first}/").into(),
        _ => env::var_os(first.strip_prefix('$')?).filter(|value| !value.is_empty())?.into(),
    };
    Some((base, rest.as_ref()))
}

fn distinct(folders: Vec<PathBuf>) -> Result<Vec<PathBuf>, Error> {
    let mut folders = folders.iter().map(|folder| super::real(folder)).collect::<Result<Vec<_>, _>>()?;
    folders.sort();
    folders.dedup();
    Ok(folders)
}

/// A folder that may be entered and not listed, as a home often is, can still be reached by its exact name.
fn folders_at(base: &Path, glob: &Path) -> Vec<PathBuf> {
    let found = expand(base, glob).unwrap_or_else(|_| vec![base.join(glob)]);
    found.into_iter().filter(|path| path.is_dir()).collect()
}

/// What is in `base` and fits `glob`, a component at a time.
pub(super) fn expand(base: &Path, glob: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = vec![base.to_owned()];
    for part in glob.components().filter(|part| *part != Component::CurDir) {
        let part = matcher(part);
        for folder in std::mem::take(&mut found).into_iter().filter(|folder| folder.is_dir()) {
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                found.extend(part.matches(&entry.file_name().to_string_lossy()).then(|| entry.path()));
            }
        }
    }
    Ok(found)
}

/// The folder in which `glob` would find `path`, if there is one.
pub(super) fn base_of<'p>(path: &'p Path, glob: &Path) -> Option<&'p Path> {
    let mut parts = glob.components().rev().filter(|part| *part != Component::CurDir);
    parts.try_fold(path, |rest, part| {
        rest.parent()
            .filter(|_| rest.file_name().is_some_and(|name| matcher(part).matches(&name.to_string_lossy())))
    })
}

fn matcher(part: Component) -> WildMatch {
    WildMatch::new_case_insensitive(&part.as_os_str().to_string_lossy())
}
