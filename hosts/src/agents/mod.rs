//! The agents that Ravelin guards. Each has one module, which describes it for `hook`, `setup` and `doctor` alike.

mod agent;
mod claude_code;
mod codex;
mod copilot;
mod cursor;
mod gemini;
pub mod openclaw;

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub(crate) use self::agent::Stage;
pub use self::agent::{Agent, OnWindows, Syntax};

/// An agent, by its name on the command line.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[expect(missing_docs, reason = "each is a product's name")]
pub enum Host {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
    Copilot,
    Openclaw,
}

impl Host {
    /// What is known of it.
    pub fn agent(self) -> &'static Agent {
        match self {
            Self::ClaudeCode => &claude_code::AGENT,
            Self::Codex => &codex::AGENT,
            Self::Gemini => &gemini::AGENT,
            Self::Cursor => &cursor::AGENT,
            Self::Copilot => &copilot::AGENT,
            Self::Openclaw => &openclaw::AGENT,
        }
    }

    /// Whether it runs `ravelin hook`. If not, it loads the plugin.
    pub fn runs_hooks(&self) -> bool {
        !self.agent().events.is_empty()
    }

    /// The events that `setup` offers. The first comes before a shell command runs.
    pub fn events(self) -> Vec<&'static str> {
        match self {
            Self::Openclaw => openclaw::HOOKS.to_vec(),
            _ => self.agent().events.iter().map(|&(name, _)| name).collect(),
        }
    }

    /// The `chosen` events and their companions, in the order of [`events`](Self::events).
    pub fn with_companions(self, chosen: &[&str]) -> Vec<&'static str> {
        let follows =
            |event| self.agent().companions.iter().any(|&(it, of)| it == event && chosen.contains(&of));
        self.events().into_iter().filter(|&event| chosen.contains(&event) || follows(event)).collect()
    }

    /// The file that installs the hooks: the user's, or that of the project in the working directory.
    pub fn file(self, is_for_project: bool) -> Result<PathBuf> {
        let Agent { user_file, project_file, variables, .. } = self.agent();
        if is_for_project {
            let file = project_file.with_context(|| format!("{self} has no settings for one project"))?;
            return Ok(path::absolute(file)?);
        }
        let home = etcetera::home_dir()?;
        let moved = variables.iter().find_map(|(name, below)| {
            let mut path = PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?);
            path.extend(Path::new(below));
            Some(if self == Self::Openclaw { expand_home(&path) } else { path })
        });
        Ok(path::absolute(moved.unwrap_or_else(|| home.join(user_file)))?)
    }

    /// The administrator's file, if the agent has one.
    pub fn managed_file(self) -> Option<PathBuf> {
        let system = if cfg!(windows) { 2 } else { usize::from(cfg!(target_os = "macos")) };
        self.agent().managed_files.map(|files| files[system].into())
    }

    /// The user's other files that can switch the hooks off.
    pub fn switches(self) -> Result<Vec<PathBuf>> {
        let (file, Agent { user_file, switches, .. }) = (self.file(false)?, self.agent());
        let own_folder = file.ancestors().nth(user_file.matches('/').count());
        Ok(switches.iter().filter_map(|name| Some(own_folder?.join(name))).collect())
    }

    /// Every event that the hook answers.
    pub(crate) fn known_events(self) -> impl Iterator<Item = (&'static str, Stage)> {
        self.agent().events.iter().chain(self.agent().other_events).copied()
    }
}

/// Reads a leading `~` as the home, as some hosts do.
pub fn expand_home(path: &Path) -> PathBuf {
    let in_home = path.strip_prefix("~").ok().zip(etcetera::home_dir().ok());
    in_home.map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest))
}
