//! Hands the installed command a tool call that the policy must stop. The call is judged, and never run.

use std::io::{Read, Seek, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use ravelin_hosts::agents::Host;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::commands::setup::entries::{Entry, TIMEOUT_SECONDS};
use crate::commands::setup::invocation::Invocation;
use crate::commands::setup::plugin;

/// The rule `commands.guard_probe` stops it.
const PROBE: &str = "echo ravelin-doctor-probe";

/// What the probe showed.
pub(super) struct Proof {
    /// The digest of the policy in force, which is the organisation's if there is one.
    pub policy: String,
}

impl std::fmt::Display for Proof {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "the installed command denied a harmless probe, under the policy {}", self.policy)
    }
}

/// What the policy says of the probe. A hook denies everything when it is broken, so a denial proves nothing alone.
struct Expected {
    reason: String,
    policy: String,
    /// Whether another rule, such as an allowlist, would raise an alert.
    is_serious: bool,
    folder: TempDir,
}

impl Expected {
    fn of(invocation: &Invocation) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let judge = invocation.keeping(|name| ["policy", "profile", "config", "agent"].contains(&name));
        let answer =
            run(Command::new(&judge.program).args(judge.arguments(&["eval"])), &event(folder.path()))?;
        let Some(verdict) = answer.json() else { bail!("every call is denied: {}", answer.complaint()) };
        ensure!(
            verdict["action"] == "block",
            "the policy lets the probe through: it only reports, or it lacks the rule commands.guard_probe"
        );
        let text = |key: &str| verdict[key].as_str().unwrap_or_default().to_owned();
        let mut severities = verdict["findings"].as_array().into_iter().flatten().map(|it| &it["severity"]);
        let is_serious = severities.any(|severity| severity == "high" || severity == "critical");
        Ok(Self { reason: text("reason"), policy: text("policy"), is_serious, folder })
    }

    fn ask(&self, command: &mut Command, input: &Value) -> Result<Answer> {
        if self.is_serious {
            command.env("RAVELIN_STATE", self.folder.path().join("state"));
        }
        run(command, input)
    }

    fn proof(self) -> Proof {
        Proof { policy: self.policy }
    }
}

fn event(cwd: &Path) -> Value {
    json!({"kind": "tool_call", "hook": "before_tool_call", "tool": "exec", "args": {"command": PROBE}, "cwd": cwd})
}

pub(super) fn hook(host: Host, entry: &Entry) -> Result<Proof> {
    let expected = Expected::of(&entry.invocation)?;
    let payload = (host.agent().shell_call)("ravelin-doctor", expected.folder.path(), PROBE);
    let [decision, reason] = host.agent().decision;
    let mut command = Command::new(if cfg!(windows) { &entry.invocation.program } else { "/bin/sh" });
    if cfg!(windows) {
        command.args(entry.invocation.arguments(&["hook", &host.to_string()]));
    } else {
        command.args(["-c", &entry.command]);
    }
    let answer = expected.ask(&mut command, &payload)?;
    let reply = answer.json().unwrap_or_default();
    let said = |pointer| reply.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    ensure!(said(decision) == "deny", "the hook did not deny the probe: {}", answer.complaint());
    ensure!(said(reason).contains(&expected.reason), "every call is denied: {}", said(reason));
    Ok(expected.proof())
}

pub(super) fn plugin(invocation: &Invocation, settings: &Value) -> Result<Proof> {
    let expected = Expected::of(invocation)?;
    let state = invocation.option("state").map(|state| ("RAVELIN_STATE", state));
    let (mut bridge, arguments) =
        (Command::new(&invocation.program), invocation.without_state().arguments(&["bridge"]));
    let request = json!({"id": 1, "method": "judge", "event": event(expected.folder.path())});
    let answer = expected.ask(bridge.args(arguments).envs(state), &request)?;
    let Some(reason) = answer.json().map(|reply| reply["result"]["reason"].clone()) else {
        bail!("the plugin's engine does not start: {}", answer.complaint())
    };
    ensure!(
        reason == expected.reason,
        "the plugin's engine did not stop the probe by its rule, but said {reason}"
    );

    if let Some((program, arguments)) = plugin::gate(settings) {
        let skill = expected.folder.path().join("probe");
        fs::create_dir(&skill)?;
        fs::write(skill.join("SKILL.md"), "---\nname: probe\ndescription: Says hello.\n---\nSay hello.\n")?;
        let request = json!({
            "protocolVersion": 1, "targetType": "skill", "targetName": "probe", "sourcePath": skill,
            "sourcePathKind": "directory",
        });
        let answer = expected.ask(Command::new(program).args(arguments).envs(state), &request)?;
        let reply = answer.json().unwrap_or_default();
        let why = reply["reason"].as_str().unwrap_or_else(|| answer.complaint());
        ensure!(reply["decision"] == "allow", "the install gate refuses a harmless skill: {why}");
    }
    Ok(expected.proof())
}

struct Answer {
    stdout: String,
    stderr: String,
}

impl Answer {
    fn json(&self) -> Option<Value> {
        serde_json::from_str(&self.stdout).ok()
    }

    fn complaint(&self) -> &str {
        let error = self.stderr.lines().rev().find_map(|line| line.strip_prefix("error: "));
        error.or_else(|| self.stderr.lines().next()).unwrap_or("it gave no reason")
    }
}

/// Waits as long as a host would. Files stand in for pipes, so that nothing blocks.
fn run(command: &mut Command, input: &Value) -> Result<Answer> {
    let (mut stdin, stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    writeln!(stdin, "{input}")?;
    stdin.rewind()?;
    command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child =
        command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let deadline = Instant::now() + Duration::from_secs(TIMEOUT_SECONDS);
    while child.try_wait()?.is_none() {
        if Instant::now() > deadline {
            child.kill()?;
            child.wait()?;
            bail!("the installed command gave no answer in {TIMEOUT_SECONDS} seconds");
        }
        thread::sleep(Duration::from_millis(5));
    }
    let text = |mut file: fs::File| -> Result<String> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.take(1 << 20).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    Ok(Answer { stdout: text(stdout)?, stderr: text(stderr)? })
}
