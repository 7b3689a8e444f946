//! The agents that Ravelin guards. Each has one module, which describes it for `hook`, `setup` and `doctor` alike.

mod agent;
mod claude_code;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod openclaw;

use serde::{Deserialize, Serialize};

pub use self::agent::Agent;
pub(crate) use self::agent::Stage;

/// An agent, by its name on the command line.
#[derive(
    Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, strum::VariantNames,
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

    /// Every event that the hook answers.
    pub(crate) fn known_events(self) -> impl Iterator<Item = (&'static str, Stage)> {
        self.agent().events.iter().chain(self.agent().other_events).copied()
    }
}
