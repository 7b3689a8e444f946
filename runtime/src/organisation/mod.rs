//! The organisation's policy on this machine: where it is, how it is opened, and how a bundle replaces it.
//!
//! The folder holds the bundle as it was signed, the trusted keys, and the bundle's compiled image. Only an administrator
//! can write there, so opening it checks for damage and not for a signature. The user's cache plays no part.

mod bundle;
mod install;
mod signature;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, io};

use ravelin_engine::Policy;

pub use self::bundle::Bundle;
pub use self::install::Installed;
use crate::{Error, image, regular};

const BUNDLE: &str = "policy.bundle";
const IMAGE: &str = "policy.image";
const SIGNERS: &str = "allowed_signers";

/// The folder of an organisation's policy and settings, which may not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Organisation {
    folder: PathBuf,
}

impl Organisation {
    /// The system's folder.
    pub fn system() -> Self {
        Self { folder: if cfg!(windows) { r"C:\ProgramData\ravelin" } else { "/etc/ravelin" }.into() }
    }

    /// The system's folder or, only where that does not exist, the one that `RAVELIN_ORGANISATION` names.
    pub fn configured() -> Self {
        let named = env::var_os("RAVELIN_ORGANISATION").filter(|folder| !folder.is_empty());
        let named = named.filter(|_| is_absent(&Self::system().folder));
        named.map_or_else(Self::system, |folder| Self { folder: folder.into() })
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The settings that overrule the user's.
    pub fn settings(&self) -> PathBuf {
        self.folder.join("config.toml")
    }

    /// The installed bundle, if there is one.
    pub fn bundle(&self) -> Result<Option<Bundle>, Error> {
        self.bytes()?.map(|bytes| Bundle::parse(&bytes).map_err(|problem| self.damaged(problem))).transpose()
    }

    /// Its policy, if a bundle is installed.
    pub fn policy(&self) -> Result<Option<Policy>, Error> {
        let Some(bytes) = self.bytes()?.map(Arc::new) else { return Ok(None) };
        // After an upgrade of Ravelin the image no longer opens, until the bundle is installed again.
        let compile = || Bundle::parse(&bytes)?.compile().map(|(policy, _)| policy);
        self.image(bytes.clone()).map_or_else(compile, Ok).map(Some).map_err(|problem| self.damaged(problem))
    }

    /// Changes whenever the installed bundle does.
    pub fn stamp(&self) -> String {
        let file = self.folder.join(BUNDLE).metadata().ok();
        format!("{:?}", file.map(|file| (file.len(), file.modified().ok())))
    }

    fn image(&self, bundle: Arc<Vec<u8>>) -> Option<Policy> {
        image::open(&self.folder.join(IMAGE), crc32fast::hash(&bundle), move || {
            Some(Bundle::parse(&bundle).ok()?.compile().ok()?.0)
        })
    }

    fn bytes(&self) -> Result<Option<Vec<u8>>, Error> {
        let path = self.folder.join(BUNDLE);
        // Keys with no bundle mean that it was lost.
        if is_absent(&path) && is_absent(&self.folder.join(SIGNERS)) {
            return Ok(None);
        }
        let bytes = regular::check(&path).and_then(|()| fs::read(&path));
        bytes.map(Some).map_err(|error| self.damaged(format!("cannot read {BUNDLE}: {error}")))
    }

    fn damaged(&self, problem: String) -> Error {
        Error::Organisation { path: self.folder.clone(), problem }
    }
}

/// A dangling link or a closed folder is damage, and not absence.
pub(crate) fn is_absent(path: &Path) -> bool {
    path.symlink_metadata()
        .is_err_and(|error| matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory))
}
