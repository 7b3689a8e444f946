//! What there is to know of an agent.

use std::path::Path;

use serde_json::{Value, json};

/// What a host is about to act on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Prompt,
    Call,
    Result,
    /// The output of a tool that failed, which no host lets a hook replace.
    Failure,
    /// A file that the host has read for the model, which a hook can refuse and cannot change.
    File,
}

/// The JSON that an agent can read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// No trailing commas, and these only if it says so.
    #[expect(missing_docs, reason = "the names say it")]
    Strict { takes_byte_order_mark: bool, takes_comments: bool },
    /// Nothing that JSON with comments allows is known to fail.
    Lenient,
    /// Bare names and single quotes as well.
    Json5,
}

/// How an agent runs a hook on Windows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnWindows {
    /// With no shell, from `command` and `args`.
    Directly,
    /// Through PowerShell, from this field.
    PowerShell(&'static str),
    /// Through `cmd`, from this field.
    Cmd(&'static str),
}

/// An agent's events, abilities and settings files.
pub struct Agent {
    /// The events that `setup` gives a hook. The first comes before a shell command runs.
    pub(crate) events: &'static [(&'static str, Stage)],
    /// The events that the hook answers too, though `setup` leaves them out.
    pub(crate) other_events: &'static [(&'static str, Stage)],
    /// Each first event closes a way round the second, so it is installed with it.
    pub(crate) companions: &'static [(&'static str, &'static str)],
    /// The event that comes before any tool call.
    pub(crate) call_event: &'static str,
    /// The events at which it can ask a person. At any other, it runs the call or hangs when told to ask.
    pub(crate) asks_at: &'static [&'static str],
    /// Whether the model can type into a running command without a hook seeing the keys.
    pub(crate) has_open_input: bool,
    /// Whether `@PATH` in a prompt gives the model that file, with no event for it.
    pub(crate) attaches_files: bool,

    /// The file that installs the hooks, below the home. It starts with the agent's own folder.
    pub user_file: &'static str,
    /// The same file, below a project.
    pub project_file: Option<&'static str>,
    /// The administrator's file, which users cannot write, on Linux, macOS and Windows.
    pub(crate) managed_files: Option<[&'static str; 3]>,
    /// What that file needs besides the hooks, given the folder of their program.
    pub managed_settings: fn(&Path) -> Value,
    /// How a user can still turn those hooks off.
    pub managed_gap: Option<&'static str>,
    /// The variables that move the user's file, strongest first, each with the file's path below its value.
    pub(crate) variables: &'static [(&'static str, &'static str)],
    /// The other files in its own folder that can switch the hooks off.
    pub(crate) switches: &'static [&'static str],
    /// The same, below a project.
    pub project_switches: &'static [&'static str],
    /// An administrator's files that can, and folders of such files, on Linux and on macOS.
    pub system_switches: &'static [&'static str],
    /// The variables that switch the hooks off, in the environment or in the `env` of its settings.
    pub off_variables: &'static [&'static str],
    /// The syntax of the file that installs the hooks.
    pub syntax: Syntax,
    /// Whether an event lists groups of handlers, or the handlers themselves.
    pub has_groups: bool,
    /// The field of a handler that holds its command.
    pub command_key: &'static str,
    /// How it runs a hook on Windows.
    pub on_windows: OnWindows,
    /// A handler's other fields, given its time-out in seconds.
    pub handler: fn(u64) -> Value,
    /// What is left for the user to do after `setup`.
    pub last_step: &'static str,

    /// Its payload before a shell command, given the session, the working directory and the command.
    pub shell_call: fn(&str, &Path, &str) -> Value,
    /// Where it looks for the decision and the reason in the reply to that, as JSON pointers.
    pub decision: [&'static str; 2],
}

/// What an agent has unless its module says otherwise. Most follow Claude Code's forms.
pub(super) const DEFAULT: Agent = Agent {
    events: &[],
    other_events: &[],
    companions: &[],
    call_event: "PreToolUse",
    asks_at: &[],
    has_open_input: false,
    attaches_files: false,
    user_file: "",
    project_file: None,
    managed_files: None,
    managed_settings: |_| json!({}),
    managed_gap: None,
    variables: &[],
    switches: &[],
    project_switches: &[],
    system_switches: &[],
    off_variables: &[],
    syntax: Syntax::Lenient,
    has_groups: true,
    command_key: "command",
    on_windows: OnWindows::PowerShell("command"),
    handler: |seconds| json!({"type": "command", "timeout": seconds}),
    last_step: "Restart the agent.",
    shell_call: |session, cwd, command| tool_call("PreToolUse", "Bash", session, cwd, command),
    decision: ["/hookSpecificOutput/permissionDecision", "/hookSpecificOutput/permissionDecisionReason"],
};

pub(super) fn tool_call(event: &str, tool: &str, session: &str, cwd: &Path, command: &str) -> Value {
    let input = json!({"command": command});
    json!({"hook_event_name": event, "session_id": session, "cwd": cwd, "tool_name": tool, "tool_input": input})
}
