//! Which of a host's settings files is meant, and what the administrator's needs.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use clap::Args;
use ravelin_hosts::agents::Host;
use ravelin_runtime::Organisation;

// With neither flag, it is the user's file.
#[derive(Args, Clone, Copy, Default)]
pub(super) struct Scope {
    /// The settings of the project in the working directory, and not the user's
    #[arg(long)]
    pub project: bool,
    /// The host's system-wide settings, which users cannot change
    #[arg(long, conflicts_with = "project")]
    pub managed: bool,
}

impl Scope {
    pub(super) fn file(self, host: Host) -> Result<PathBuf> {
        if self.managed {
            return host.managed_file().with_context(|| format!("{host} has no system-wide settings"));
        }
        host.file(self.project)
    }

    /// With a space before it.
    pub(super) fn flag(self) -> &'static str {
        match self {
            Self { project: true, .. } => " --project",
            Self { managed: true, .. } => " --managed",
            _ => "",
        }
    }

    /// Every user must be able to read what an administrator writes, whatever the administrator's own umask.
    pub(super) fn prepare(self) {
        if self.managed {
            rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
        }
    }
}

/// Where this program has to be copied, if a user could replace it or cannot run it where it is.
pub(super) fn safer_place() -> Result<Option<PathBuf>> {
    let is_safe = |path: &Path| path.metadata().is_ok_and(|it| it.uid() == 0 && it.mode() & 0o023 == 0o001);
    let copy = Organisation::system().folder().join("bin").join("ravelin");
    Ok((!env::current_exe()?.ancestors().all(is_safe)).then_some(copy))
}

pub(super) fn is_this_program(copy: &Path) -> bool {
    let own = env::current_exe().and_then(fs::read);
    own.is_ok_and(|own| fs::read(copy).is_ok_and(|copy| copy == own))
}

pub(super) fn copy_this_program(copy: &Path) -> Result<()> {
    let write = || {
        let folder = copy.with_file_name("");
        fs::create_dir_all(&folder)?;
        let staged = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
        fs::copy(env::current_exe()?, &staged)?;
        fs::set_permissions(&staged, PermissionsExt::from_mode(0o755))?;
        staged.persist(copy).map_err(|error| error.error)
    };
    write().with_context(|| format!("cannot write {}", copy.display()))
}
