//! The settings of one machine, which are no part of a policy.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::{fs, io};

use etcetera::BaseStrategy;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::judge::JudgeSettings;
use crate::telemetry::TelemetrySettings;
use crate::{Error, Organisation, organisation};

/// What `config.toml` says. docs/audit.md describes each key.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub(crate) audit: Audit,
    pub(crate) incidents: Option<Incidents>,
    pub(crate) judge: Option<JudgeSettings>,
    pub(crate) notify: Option<Notify>,
    /// Where and how often to scan.
    pub scan: ScanSettings,
    pub(crate) telemetry: TelemetrySettings,
    /// Where they were read from.
    #[serde(skip)]
    pub(crate) path: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Audit {
    pub enabled: bool,
    pub max_bytes: u64,
    pub files: u8,
    pub record: bool,
    pub record_bytes: u64,
}

impl Default for Audit {
    fn default() -> Self {
        Self { enabled: true, max_bytes: 10 << 20, files: 5, record: false, record_bytes: 500 << 20 }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Incidents {
    pub workspace: PathBuf,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Notify {
    /// A program and its arguments. No shell reads them.
    pub command: Vec<String>,
    pub quiet_seconds: Option<u32>,
}

/// The table `scan`. An empty list of folders stands for those that the policy names.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ScanSettings {
    /// The folders whose identity files are watched.
    pub workspaces: Vec<PathBuf>,
    /// The folders to look for skills in.
    pub skills: Vec<PathBuf>,
    /// The time between two scans of the identity files.
    pub files_seconds: NonZeroU32,
    /// The time between two scans of the skills.
    pub skills_seconds: NonZeroU32,
}

impl Default for ScanSettings {
    fn default() -> Self {
        let minute = NonZeroU32::MIN.saturating_add(59);
        Self { workspaces: Vec::new(), skills: Vec::new(), files_seconds: minute, skills_seconds: minute }
    }
}

impl Settings {
    /// Reads the file at `path`, or else `ravelin/config.toml` in the user's config folder if that exists. A table in the
    /// [organisation's settings](Organisation::settings) takes the place of the user's.
    pub fn read(path: Option<&Path>) -> Result<Self, Error> {
        let usual =
            || Some(etcetera::choose_base_strategy().ok()?.config_dir().join("ravelin").join("config.toml"));
        let file = path.map(Path::to_owned).or_else(|| usual().filter(|file| !organisation::is_absent(file)));
        file.map_or(Ok(Self::default()), |file| Ok(Self::read_file(&file)?.0)).and_then(Self::overruled)
    }

    pub(crate) fn overruled(self) -> Result<Self, Error> {
        fn either<T>(is_fixed: bool, fixed: T, own: T) -> T {
            if is_fixed { fixed } else { own }
        }
        let file = Organisation::configured().settings();
        if organisation::is_absent(&file) {
            return Ok(self);
        }
        let (mut fixed, tables) = Self::read_file(&file)?;
        fixed.telemetry.is_fixed = true;
        Ok(Self {
            audit: either(tables.contains_key("audit"), fixed.audit, self.audit),
            scan: either(tables.contains_key("scan"), fixed.scan, self.scan),
            telemetry: either(tables.contains_key("telemetry"), fixed.telemetry, self.telemetry),
            incidents: fixed.incidents.or(self.incidents),
            judge: fixed.judge.or(self.judge),
            notify: fixed.notify.or(self.notify),
            path: self.path,
        })
    }

    /// Also gives the names of the file's tables.
    fn read_file(file: &Path) -> Result<(Self, BTreeMap<String, IgnoredAny>), Error> {
        let unreadable = |source| Error::Read { path: file.to_owned(), source };
        let text = fs::read_to_string(file).map_err(unreadable)?;
        // The parser's own message would quote the line, which may hold a token.
        let invalid = |error: toml::de::Error| {
            let line = error.span().map_or(1, |span| ravelin_engine::Lines::new(&text).number(span.start));
            unreadable(io::Error::other(format!("line {line}: {}", error.message())))
        };
        let mut settings: Self = toml::from_str(&text).map_err(invalid)?;
        if settings.notify.as_ref().is_some_and(|notify| notify.command.is_empty()) {
            return Err(unreadable(io::Error::other("`notify.command` names no program")));
        }
        let file = std::path::absolute(file).map_err(unreadable)?;
        let noted = settings.incidents.iter_mut().map(|incidents| &mut incidents.workspace);
        for folder in noted.chain(&mut settings.scan.workspaces).chain(&mut settings.scan.skills) {
            let in_home = folder
                .strip_prefix("~")
                .ok()
                .zip(etcetera::home_dir().ok())
                .map(|(rest, home)| home.join(rest));
            *folder = in_home.unwrap_or_else(|| file.with_file_name("").join(&*folder));
        }
        Ok((Self { path: Some(file), ..settings }, toml::from_str(&text).map_err(invalid)?))
    }
}
