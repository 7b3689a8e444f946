//! The hosts, and what each calls its events and tools.

use anyhow::{Context, Result};
use clap::ValueEnum;
use ravelin_engine::Origin;

use super::payload::Payload;

/// The hosts' own tools whose output comes from this machine, in lower case.
const LOCAL_TOOLS: &[&str] = &[
    "apply_patch",
    "bash",
    "bashoutput",
    "create",
    "delete",
    "edit",
    "glob",
    "grep",
    "grep_search",
    "list_bash",
    "list_directory",
    "ls",
    "lsp",
    "monitor",
    "notebookread",
    "powershell",
    "read",
    "read_bash",
    "read_file",
    "read_many_files",
    "read_powershell",
    "replace",
    "rg",
    "run_shell_command",
    "search_file_content",
    "shell",
    "todowrite",
    "update_plan",
    "view",
    "view_image",
    "write",
    "write_bash",
    "write_file",
    "write_stdin",
    "write_todos",
];
const WEB_TOOLS: &[&str] = &["google_web_search", "web_fetch", "web_search", "webfetch", "websearch"];
/// Claude Code gives a hook the whole file or list that these changed, and the model only word that they worked.
const CLAUDE_EDITORS: &[&str] = &["Edit", "MultiEdit", "NotebookEdit", "TodoWrite", "Write"];
/// Their output is the user's answer.
const ASKING_TOOLS: &[&str] = &["ask_user", "askuserquestion"];

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Host {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
    Copilot,
}

/// What a host is about to act on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Prompt,
    Call,
    Result,
    /// The output of a tool that failed, which no host lets a hook replace.
    Failure,
}

/// One event of one host.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub host: Host,
    pub name: &'static str,
    pub stage: Stage,
}

impl Host {
    /// The first is the one for any tool call.
    fn events(self) -> &'static [(&'static str, Stage)] {
        use Stage::*;
        match self {
            Self::ClaudeCode => &[
                ("PreToolUse", Call),
                ("UserPromptSubmit", Prompt),
                ("PostToolUse", Result),
                ("PostToolUseFailure", Failure),
            ],
            Self::Codex => &[("PreToolUse", Call), ("UserPromptSubmit", Prompt), ("PostToolUse", Result)],
            Self::Gemini => &[("BeforeTool", Call), ("BeforeAgent", Prompt), ("AfterTool", Result)],
            Self::Cursor => &[
                ("preToolUse", Call),
                ("beforeShellExecution", Call),
                ("beforeMCPExecution", Call),
                ("beforeReadFile", Call),
                ("beforeSubmitPrompt", Prompt),
                ("postToolUse", Result),
            ],
            Self::Copilot => &[
                ("preToolUse", Call),
                ("userPromptSubmitted", Prompt),
                ("postToolUse", Result),
                ("postToolUseFailure", Failure),
                // Its name for the prompt's event when it runs Claude Code's hooks.
                ("UserPromptSubmit", Prompt),
            ],
        }
    }

    /// Some hosts run the hooks in another's settings, and understand only their own answers.
    pub(super) fn or_sender_of(self, payload: &Payload) -> Self {
        let event = payload.text("hook_event_name").unwrap_or_default();
        let knows_event = |host: Self| host.events().iter().any(|&(name, _)| name == event);
        if payload.has("cursor_version") {
            Self::Cursor
        } else if knows_event(Self::Gemini) {
            Self::Gemini
        } else if payload.has("sessionId") || payload.has("timestamp") && !payload.has("transcript_path") {
            Self::Copilot
        } else if payload.has("turn_id") && payload.has("model") {
            Self::Codex
        } else if self != Self::Codex && payload.has("permission_mode") && knows_event(Self::ClaudeCode) {
            Self::ClaudeCode
        } else {
            self
        }
    }

    /// A tool's name as rules know it, which for one of an MCP server begins with `mcp_`.
    pub(super) fn tool(self, name: String) -> String {
        match self {
            Self::Cursor if let Some(tool) = name.strip_prefix("MCP:") => format!("mcp__{tool}"),
            _ if name.starts_with("mcp__") => name,
            Self::Copilot if let Some((server, tool)) = name.rsplit_once('-') => {
                format!("mcp__{server}__{tool}")
            }
            _ => name,
        }
    }

    /// Where the output of `tool` comes from, or `None` if the model is not shown it.
    pub(super) fn source(self, tool: &str) -> Option<Origin> {
        let is_among = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(tool));
        if self == Self::ClaudeCode && is_among(CLAUDE_EDITORS) {
            None
        } else if is_among(ASKING_TOOLS) {
            Some(Origin::User)
        } else if is_among(LOCAL_TOOLS) {
            Some(Origin::File)
        } else {
            Some(if is_among(WEB_TOOLS) { Origin::Web } else { Origin::Tool })
        }
    }
}

impl Point {
    /// The event that the payload names, else the one `given`, else the one that Copilot's fields imply.
    pub(super) fn find(host: Host, given: Option<&str>, payload: &Payload) -> Result<Self> {
        let fields = [
            ("toolResult", "postToolUse"),
            ("error", "postToolUseFailure"),
            ("toolName", "preToolUse"),
            ("prompt", "userPromptSubmitted"),
        ];
        let implied = fields.into_iter().find(|(field, _)| host == Host::Copilot && payload.has(field));
        let named = payload.text("hook_event_name");
        let wanted = named.as_deref().or(given).or(implied.map(|(_, name)| name));
        let wanted = wanted.context("the payload names no event, and there is no --event")?;
        let found = host.events().iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        let &(name, stage) = found.with_context(|| {
            let known: Vec<_> = host.events().iter().map(|&(name, _)| name).collect();
            format!("the hook is for the events {}, and not `{wanted}`", known.join(", "))
        })?;
        Ok(Self { host, name, stage })
    }

    /// The event to answer when there is no telling which it was.
    pub(super) fn call(host: Host) -> Self {
        Self { host, name: host.events()[0].0, stage: Stage::Call }
    }

    /// Elsewhere, a host runs the call or hangs when it is told to ask.
    pub(super) fn can_ask(self) -> bool {
        match self.host {
            Host::ClaudeCode | Host::Copilot => self.stage == Stage::Call,
            Host::Cursor => matches!(self.name, "beforeShellExecution" | "beforeMCPExecution"),
            Host::Codex | Host::Gemini => false,
        }
    }

    /// Whether Cursor raises an event of its own for this call as well.
    pub(super) fn has_twin(self, payload: &Payload) -> bool {
        let has_own_event = |tool: String| tool == "Shell" || tool.starts_with("mcp__");
        self.host == Host::Cursor && self.name == "preToolUse" && payload.tool(self).is_ok_and(has_own_event)
    }

    pub(super) fn can_replace(self, payload: &Payload) -> bool {
        let is_mcp = || payload.tool(self).is_ok_and(|tool| tool.starts_with("mcp__"));
        self.stage == Stage::Result && (self.host != Host::Cursor || is_mcp())
    }
}
