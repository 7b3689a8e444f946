//! Reads a file that an attacker may have put there, and names what can be wrong with one.

use std::fs::OpenOptions;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::UTF_8;
use infer::app;
use ravelin_engine::{Effect, Finding, Severity};
use sha2::{Digest, Sha256};

/// How much of one file is judged. Bytes that are not UTF-8 triple as text, which is still within an event's limit.
pub(super) const JUDGED_BYTES: usize = 4 << 20;
/// How much of one skill, or one identity file, is read.
pub(super) const READ_BYTES: u64 = 64 << 20;

/// Why something could not be judged in full. None of them proves malice, and none is safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Obstacle {
    #[error("A link leads out of the skill's folder")]
    LinkOutside,
    #[error("A pipe, socket, device or folder stands in the place of a file")]
    SpecialFile,
    #[error("It cannot be read")]
    Unreadable,
    #[error("It is over the limit of 4 MiB for a file or 64 MiB for a skill, and only its start was judged")]
    TooLarge,
    #[error("It holds more files or commands than the limit, and only some were judged")]
    TooMany,
    #[error("Folders nest deeper than the limit of 32 levels")]
    TooDeep,
    #[error("It is a compiled program, which no rule can read")]
    Executable,
}

impl From<Obstacle> for Finding {
    fn from(obstacle: Obstacle) -> Self {
        let (rule, fix) = match obstacle {
            Obstacle::LinkOutside => ("scan.link_outside", "Put a copy of what it needs in the skill"),
            Obstacle::SpecialFile => ("scan.special_file", "Remove it"),
            Obstacle::Unreadable => ("scan.unreadable", "Mend its permissions, link or syntax, or remove it"),
            Obstacle::TooLarge => ("scan.too_large", "Make it smaller, or review it by hand"),
            Obstacle::TooMany => ("scan.too_many", "Remove what is not needed, or review it by hand"),
            Obstacle::TooDeep => ("scan.too_deep", "Flatten the folders, or review them by hand"),
            Obstacle::Executable => ("scan.executable", "Ship its source, or install it from its makers"),
        };
        let mut finding = Self::new(rule, Effect::Ask, obstacle.to_string());
        let is_grave = matches!(obstacle, Obstacle::LinkOutside | Obstacle::Executable);
        finding.severity = if is_grave { Severity::High } else { Severity::Medium };
        finding.fix = Some(fix.to_owned());
        finding
    }
}

pub(super) struct Content {
    /// At most [`JUDGED_BYTES`].
    pub start: Vec<u8>,
    /// Of all that was read.
    pub hash: [u8; 32],
    pub bytes_read: u64,
    /// Whether all of it was read.
    pub is_whole: bool,
}

impl Content {
    pub(super) fn is_cut(&self) -> bool {
        !self.is_whole || self.bytes_read > self.start.len() as u64
    }

    /// What a reader can take it for. One that ignores the mark of UTF-16 sees UTF-8, and a lone carriage return ends a
    /// line of Markdown but not one of a script.
    pub(super) fn readings(&self) -> Vec<String> {
        let (text, encoding, _) = UTF_8.decode(&self.start);
        let unmarked = self.start.get(2..).filter(|_| encoding != UTF_8);
        let unmarked = unmarked.map(|bytes| String::from_utf8_lossy(bytes).replace('\0', ""));
        let unix = text.replace("\r\n", "\n");
        let broken = unix.contains('\r').then(|| unix.replace('\r', "\n"));
        [text.into_owned()].into_iter().chain(unmarked).chain(broken).collect()
    }

    /// A text may happen to start as a program does, but holds no zero byte.
    pub(super) fn is_program(&self) -> bool {
        let formats = [app::is_elf, app::is_exe, app::is_mach, app::is_wasm, app::is_java, app::is_dex];
        formats.iter().any(|is_format| is_format(&self.start)) && self.start.contains(&0)
    }
}

/// Reads at most `budget` bytes. The last component of `path` must be no link.
pub(super) fn read(path: &Path, budget: u64) -> Result<Content, Obstacle> {
    // Merely opening a device can have an effect.
    if !path.symlink_metadata().or(Err(Obstacle::Unreadable))?.is_file() {
        return Err(Obstacle::SpecialFile);
    }
    read_regular(path, budget)
}

/// As [`read`], for what was a regular file when last seen.
pub(super) fn read_regular(path: &Path, budget: u64) -> Result<Content, Obstacle> {
    let read = || -> io::Result<_> {
        let mut options = OpenOptions::new();
        // It may have become a link or a pipe since.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let file = options.read(true).open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Ok(Err(Obstacle::SpecialFile));
        }
        let mut start = Vec::with_capacity(metadata.len().min(budget) as usize);
        (&file).take(budget).read_to_end(&mut start)?;
        let (hash, bytes_read) = (Sha256::digest(&start).into(), start.len() as u64);
        start.truncate(JUDGED_BYTES);
        start.shrink_to_fit();
        Ok(Ok(Content { start, hash, bytes_read, is_whole: (&file).read(&mut [0])? == 0 }))
    };
    read().unwrap_or(Err(Obstacle::Unreadable))
}
