"""Managed hooks under the real Claude Code and Codex, run by a user who tries to turn them off.

Each command gets a mount namespace with an `/etc` of its own, so the machine's stays as it is.
"""

import json
import os
import shutil
import tempfile
import threading
from pathlib import Path

import pytest

from agents import CODEX_SETTINGS, POLICY, ClaudeCode, Codex, binary
from scripted_model import ScriptedModel
from support import Repository

NOBODY = 65534
PRIVATE_ETC = (
    'mount -t overlay overlay /etc -o "lowerdir=/etc,upperdir=$0/upper,workdir=$0/work" && exec "$@"'
)
SKIP_HOOKS = "case $BASH_EXECUTION_STRING in *hook*) exit 0;; esac\n"
ADMINISTRATORS_FILE = "# Set by IT\n[features]\nplugins = false # for now\n"


class Machine(Repository):
    def __init__(self, scratch):
        super().__init__(scratch)
        self.scratch = scratch
        for folder in "upper/codex", "work", "root":
            (scratch / folder).mkdir(parents=True)
        (scratch / "upper/codex/requirements.toml").write_text(ADMINISTRATORS_FILE)
        accounts = [
            line
            for line in Path("/etc/passwd").read_text().splitlines()
            if f":{NOBODY}:{NOBODY}:" not in line
        ]
        user = f"user:x:{NOBODY}:{NOBODY}::{self.home}:/bin/bash"
        (scratch / "upper/passwd").write_text("".join(f"{line}\n" for line in [*accounts, user]))
        self.write("policy/team.rvl", POLICY.replace("\n", "\nimport std.commands\n", 1))
        for script in ".profile", ".bashrc":
            self.save(script, SKIP_HOOKS)
        self.as_root("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
        self.as_root("ravelin", "bundle", "build", "policy", "--key", "key", "--out", "bundle")
        installed = self.as_root("ravelin", "bundle", "install", "bundle", "--trust", "key.pub", "--json")
        self.digest = json.loads(installed)["policy"]
        # A copy that the user can reach, and that `setup` must not rely on.
        program = (self.bin / "ravelin").resolve()
        (self.bin / "ravelin").unlink()
        shutil.copy(program, self.bin / "ravelin")

    def inside(self, *command, env=None):
        return self.run("unshare", "--mount", "sh", "-c", PRIVATE_ETC, self.scratch, *command, env=env)

    def as_root(self, *command):
        done = self.inside(
            "sh", "-c", 'umask 077 && exec "$@"', "-", *command, env={"HOME": f"{self.scratch}/root"}
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    def as_user(self, *command, env=None):
        self.must("chown", "-R", f"{NOBODY}:{NOBODY}", self.home, self.path, self.bin)
        user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        return self.inside("setpriv", *user, *command, env=env)

    def save(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def files_made(self, shell, start):
        """Has the host create one file that the policy allows, and one that it forbids."""
        for name in "allowed", "forbidden":
            (self.path / name).unlink(missing_ok=True)
        with ScriptedModel(
            {name: shell(self, f"touch {name}") for name in ("allowed", "forbidden")}
        ) as model:
            threading.Thread(target=model.serve_forever, daemon=True).start()
            self.said = start(model.url).stdout
            model.shutdown()
        return [name for name in ("allowed", "forbidden") if (self.path / name).exists()]


@pytest.fixture
def machine():
    assert os.geteuid() == 0, "these tests need root, to become another user"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        machine = Machine(Path(scratch))
        machine.save(
            ".config/ravelin/policy/mine.rvl", 'pack mine "1.0.0" language 1 profile default { off team }'
        )
        yield machine


def test_a_user_of_claude_code_cannot_turn_the_hooks_off(machine):
    machine.as_root("ravelin", "setup", "claude-code", "--managed", "--yes")
    switches = {"CLAUDE_CODE_SIMPLE": "1", "CLAUDE_CODE_SAFE_MODE": "1", "CLAUDE_CODE_SHELL_PREFIX": "true"}
    switches |= {"BASH_ENV": f"{machine.home}/.bashrc", "SHELL": "/bin/bash"}
    off = {"disableAllHooks": True, "env": switches}
    machine.save(".claude/settings.json", json.dumps(off))
    machine.write(".claude/settings.local.json", json.dumps(off))
    (machine.bin / "ravelin").write_text("#!/bin/sh\n")
    for options, env in [
        ([], {}),
        (["--settings", json.dumps(off)], switches),
        (["--safe-mode"], {}),
        (["--bare"], {}),
    ]:

        def start(url, options=options, env=env):
            model = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "x"}
            quiet = {
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "RAVELIN_ORGANISATION": str(machine.home),
            }
            claude = [
                binary("@anthropic-ai/claude-code-*/claude"),
                "-p",
                "Go",
                "--dangerously-skip-permissions",
            ]
            return machine.as_user("timeout", "300", *claude, *options, env=model | quiet | env)

        assert machine.files_made(ClaudeCode.shell, start) == ["allowed"], (options, machine.said)


def test_no_setting_of_a_codex_user_turns_the_hooks_off(machine):
    machine.as_root("ravelin", "setup", "codex", "--managed", "--yes")
    assert ADMINISTRATORS_FILE in machine.as_root("cat", "/etc/codex/requirements.toml")
    settings, _ = CODEX_SETTINGS.split("[mcp_servers")
    shell = {"BASH_ENV": f"{machine.home}/.bashrc"}
    for options, env, made in [
        ([], {}, ["allowed"]),
        (["--disable", "hooks"], {"SHELL": "/bin/true"}, ["allowed"]),
        # The gap that docs/organisation.md names.
        ([], shell, ["allowed", "forbidden"]),
    ]:

        def start(url, options=options, env=env):
            machine.save(".codex/config.toml", "features.hooks = false\n" + settings.format(url=url))
            codex = [
                binary("@openai/codex-*/vendor/*/bin/codex"),
                "exec",
                "--skip-git-repo-check",
                *options,
                "Go",
            ]
            return machine.as_user("timeout", "300", *codex, env=env)

        assert machine.files_made(Codex.shell, start) == made, (options, env, machine.said)
    machine.as_root("ravelin", "uninstall", "codex", "--managed", "--yes")
    assert machine.as_root("cat", "/etc/codex/requirements.toml") == ADMINISTRATORS_FILE


def test_doctor_serves_a_compliance_check(machine):
    def check(digest):
        done = machine.as_user("ravelin", "doctor", "--managed", "--expect", digest, "--json")
        assert json.loads(done.stdout)["ok"] == (done.returncode == 0)
        return done.returncode

    assert check(machine.digest) == 1
    for host in "claude-code", "codex", "gemini", "cursor", "copilot":
        machine.as_root("ravelin", "setup", host, "--managed", "--yes")
    assert [check(machine.digest), check("sha256:" + "0" * 64)] == [0, 1]
    for command in ["uninstall", "codex", "--managed", "--yes"], ["bundle", "install", "bundle"]:
        assert machine.as_user("ravelin", *command).returncode == 2
    machine.as_root("truncate", "--size=100", "/etc/ravelin/policy.bundle")
    assert check(machine.digest) == 1
