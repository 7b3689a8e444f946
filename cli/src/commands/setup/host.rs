//! The hosts: where each keeps its settings, and what it calls its events.

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::plugin;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Host {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
    Copilot,
    Openclaw,
}

impl Host {
    /// The events that Ravelin can judge.
    pub(super) fn events(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => &["PreToolUse", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure"],
            Self::Codex => &["PreToolUse", "UserPromptSubmit", "PostToolUse"],
            Self::Gemini => &["BeforeTool", "BeforeAgent", "AfterTool"],
            Self::Cursor => &[
                "beforeShellExecution",
                "preToolUse",
                "beforeMCPExecution",
                "beforeSubmitPrompt",
                "postToolUse",
            ],
            Self::Copilot => &["preToolUse", "userPromptSubmitted", "postToolUse", "postToolUseFailure"],
            Self::Openclaw => plugin::HOOKS,
        }
    }

    /// The event that comes before a shell command runs.
    pub(super) fn shell_event(self) -> &'static str {
        self.events()[0]
    }

    /// Where the file that installs the hooks is, in a home or a project.
    pub(super) fn usual_file(self, is_for_project: bool) -> &'static Path {
        Path::new(match self {
            Self::ClaudeCode => ".claude/settings.json",
            Self::Codex => ".codex/hooks.json",
            Self::Gemini => ".gemini/settings.json",
            Self::Cursor => ".cursor/hooks.json",
            Self::Copilot if is_for_project => ".github/hooks/ravelin.json",
            Self::Copilot => ".copilot/hooks/ravelin.json",
            Self::Openclaw => ".openclaw/openclaw.json",
        })
    }

    /// That file: the user's, or that of the project in the working directory.
    pub(super) fn file(self, is_for_project: bool) -> Result<PathBuf> {
        let usual = self.usual_file(is_for_project);
        if is_for_project {
            ensure!(self != Self::Openclaw, "openclaw has no settings for one project");
            return Ok(path::absolute(usual)?);
        }
        let name: &PathBuf = &usual.iter().skip(1).collect();
        let home = etcetera::home_dir()?;
        let moved = match self {
            Self::ClaudeCode => variable("CLAUDE_CONFIG_DIR").map(|own| own.join(name)),
            Self::Codex => variable("CODEX_HOME").map(|own| own.join(name)),
            Self::Gemini => variable("GEMINI_CLI_HOME").map(|home| home.join(usual)),
            Self::Cursor => None,
            Self::Copilot => variable("COPILOT_HOME").map(|own| own.join(name)),
            Self::Openclaw => variable("OPENCLAW_CONFIG_PATH")
                .or_else(|| variable("OPENCLAW_STATE_DIR").map(|own| own.join(name)))
                .or_else(|| variable("OPENCLAW_HOME").map(|home| home.join(usual)))
                .map(|path| expand_home(&path)),
        };
        Ok(path::absolute(moved.unwrap_or_else(|| home.join(usual)))?)
    }

    /// The user's other files that can switch the hooks off.
    pub(super) fn switches(self) -> Result<Vec<PathBuf>> {
        let file = self.file(false)?;
        Ok(match (self, file.parent()) {
            (Self::Codex, _) => vec![file.with_file_name("config.toml")],
            (Self::Copilot, Some(hooks)) => {
                vec![hooks.with_file_name("config.json"), hooks.with_file_name("settings.json")]
            }
            _ => Vec::new(),
        })
    }

    /// What is left for the user to do.
    pub(super) fn last_step(self) -> &'static str {
        match self {
            Self::Codex => "Start Codex and trust the hooks in /hooks: it skips them until then.",
            Self::Openclaw => "Restart the gateway.",
            _ => "Restart the agent.",
        }
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// OpenClaw reads a leading `~` as the home.
pub(super) fn expand_home(path: &Path) -> PathBuf {
    let in_home = path.strip_prefix("~").ok().zip(etcetera::home_dir().ok());
    in_home.map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest))
}
