//! The open files, and which policy each is part of.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use lsp_types::Uri;
use ravelin_engine::Source;
use ravelin_runtime::{Error, Lock};
use url::Url;

#[derive(Default)]
pub(super) struct Workspace {
    pub folders: Vec<PathBuf>,
    /// The policy in force, if there is one.
    pub configured: Option<PathBuf>,
    /// By [`name`].
    pub buffers: BTreeMap<String, Buffer>,
}

pub(super) struct Buffer {
    pub uri: Uri,
    pub version: i32,
    pub text: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Extent {
    /// Every rule file below a folder.
    Tree(PathBuf),
    /// The rule files directly in a folder outside the workspace, below which may be a whole disk.
    Folder(PathBuf),
    Alone(String),
}

/// A policy as the editor sees it.
#[derive(Clone, PartialEq)]
pub(super) struct Files {
    pub own: Vec<Source>,
    pub standard: Vec<Source>,
    /// Why some could not be read.
    pub problems: Vec<String>,
}

pub(super) fn path(uri: &Uri) -> Option<PathBuf> {
    Url::parse(uri.as_str()).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

/// What the engine calls a document: its path, if it has one.
pub(super) fn name(uri: &Uri) -> String {
    path(uri).map_or_else(|| uri.as_str().to_owned(), |path| path.display().to_string())
}

impl Workspace {
    /// The built-in packs have none.
    pub(super) fn uri(&self, name: &str) -> Option<Uri> {
        let on_disk = || {
            let url = Url::from_file_path(name).ok()?;
            // A URL's path may hold these, and a URI's may not.
            let escape = |text: String, c: char| text.replace(c, &format!("%{:02X}", u32::from(c)));
            "[]^|".chars().fold(url.into(), escape).parse().ok()
        };
        self.buffers.get(name).map(|buffer| buffer.uri.clone()).or_else(on_disk)
    }

    pub(super) fn extent(&self, name: &str) -> Extent {
        let file = Path::new(name);
        let is_member = file.is_absolute() && is_rule_file(file) && self.configured.as_deref() != Some(file);
        let Some(parent) = file.parent().filter(|_| is_member) else { return Extent::Alone(name.to_owned()) };
        // The policy of a folder takes in nothing below a hidden folder or a lock.
        let reach = parent.ancestors().position(is_skipped).map_or(usize::MAX, |last| last + 1);
        let enclosing = || parent.ancestors().take(reach);
        let outermost = || {
            enclosing()
                .filter(|folder| self.folders.iter().any(|top| folder.starts_with(top)))
                .filter(|&folder| folder == parent || is_policy(folder))
                .last()
        };
        (enclosing().find(|&folder| self.configured.as_deref() == Some(folder)).or_else(outermost))
            .map_or_else(|| Extent::Folder(parent.to_owned()), |root| Extent::Tree(root.to_owned()))
    }

    pub(super) fn files(&self, extent: &Extent) -> Files {
        let (paths, root) = match extent {
            Extent::Tree(root) => (vec![root.clone()], root.as_path()),
            Extent::Folder(folder) => (rule_files_in(folder).collect(), folder.as_path()),
            Extent::Alone(name) => (Vec::new(), Path::new(name)),
        };
        let (mut texts, mut problems) = (BTreeMap::new(), Vec::new());
        let mut report = |error: Error| problems.push(format!("{:#}", anyhow::Error::from(error)));
        for path in paths.iter().filter(|path| path.exists()) {
            match ravelin_runtime::rule_files(path) {
                // Editors do not count a byte-order mark as a column.
                Ok(sources) => texts.extend(sources.into_iter().map(|Source { name, text }| {
                    (name.into_owned(), text.trim_start_matches('\u{feff}').to_owned())
                })),
                Err(Error::NoRuleFiles(_)) => {}
                Err(error) => report(error),
            }
        }
        for (name, buffer) in &self.buffers {
            if texts.contains_key(name) || self.extent(name) == *extent {
                texts.insert(name.clone(), buffer.text.clone());
            }
        }
        let locked = if root.is_absolute() { Lock::of(root).read() } else { Ok(None) };
        let standard = locked.map_err(report).ok().flatten().unwrap_or_else(ravelin_rules::sources);
        Files {
            own: texts.into_iter().map(|(name, text)| Source::new(name, text)).collect(),
            standard,
            problems,
        }
    }
}

fn is_policy(folder: &Path) -> bool {
    is_lock(folder) || Lock::of(folder).exists() || rule_files_in(folder).next().is_some()
}

fn is_lock(path: &Path) -> bool {
    path.parent().is_some_and(|parent| Lock::of(parent).folder() == path)
}

fn is_skipped(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) || is_lock(path)
}

fn is_rule_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rvl")) && !is_skipped(path)
}

fn rule_files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| is_rule_file(path) && path.is_file())
}
