"""`ravelin hook` under the real Claude Code and Codex, with a scripted model."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from scripted_model import ScriptedModel
from support import PEERS, Repository

NOTES = str(Path(__file__).with_name("notes_server.py"))
POLICY = """pack team "1.0.0" language 1
rule stop on tool_call { when any command (line contains "forbidden")  block high "Not that file" }
rule check on tool_call { when any command (line contains "doubtful")  ask high "An odd file" }
rule heron on inbound { when text contains "heron"  block high "A closed project" }
rule osprey on inbound { when text contains "osprey"  redact high "A code name" }
rule kite on inbound { when text contains "red kite"  warn low "A bird of prey" }
"""
TOKEN = "ghp_" + "Vn4kT9xQ2mLc7RbZ" + "8wYd3HsJ6fPa1GeU5oXi"
CODEX_SETTINGS = """model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
sandbox_mode = "danger-full-access"
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
[mcp_servers.notes]
command = "{python}"
args = ["{notes}"]
required = true
startup_timeout_sec = 120
"""


def binary(pattern):
    (path,) = (PEERS / "npm/node_modules").glob(pattern)
    return path


class Agent(Repository):
    """A project, and a home in which the host has Ravelin's hooks."""

    def __init__(self, scratch):
        super().__init__(scratch)
        self.policy = self.home / ".config/ravelin/policy/team.rvl"
        self.policy.parent.mkdir(parents=True)
        self.policy.write_text(POLICY)
        self.servers = {"notes": {"command": sys.executable, "args": [NOTES]}}
        self.write("named.txt", "the osprey dives\n")
        self.write("closed.txt", "the heron wades\n")
        self.must("ravelin", "setup", self.host, "--yes")

    def turn(self, prompt, **calls):
        """Runs the host to its end, and returns the model."""
        with ScriptedModel(calls) as model:
            threading.Thread(target=model.serve_forever, daemon=True).start()
            self.said = self.start(prompt, model.url).stdout
            model.shutdown()
        return model

    def files(self):
        return {path.name for path in self.path.iterdir()} - {".git", "named.txt", "closed.txt"}


class ClaudeCode(Agent):
    host = "claude-code"

    def shell(self, command):
        return "Bash", {"command": command}

    def start(self, prompt, url):
        env = {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "x",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        options = [
            "--permission-mode",
            "default",
            "--allowedTools",
            "Bash(touch *)",
            "Bash(sh break.sh)",
            "Edit(*.py)",
            *(f"mcp__{name}" for name in self.servers),
        ]
        options += ["--mcp-config", json.dumps({"mcpServers": self.servers})]
        return self.run(
            "timeout", "300", binary("@anthropic-ai/claude-code-*/claude"), "-p", prompt, *options, env=env
        )


class Codex(Agent):
    host = "codex"

    def shell(self, command):
        return "exec_command", {"cmd": command, "login": False}

    def start(self, prompt, url):
        codex, settings = binary("@openai/codex-*/vendor/*/bin/codex"), self.home / ".codex/config.toml"
        settings.write_text(CODEX_SETTINGS.format(url=url, python=sys.executable, notes=NOTES))
        trust = [
            f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
            for hook in self.hooks(codex)
        ]
        settings.write_text(settings.read_text() + "".join(trust))
        return self.run("timeout", "300", codex, "exec", prompt)

    def hooks(self, codex):
        """What a user would be asked to trust in /hooks."""
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.path)]}},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            ["timeout", "300", codex, "app-server"], cwd=self.path, env=self.env, **pipes
        ) as server:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            listed = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)
            server.terminate()
        return listed["result"]["data"][0]["hooks"]


@pytest.fixture(params=[ClaudeCode, Codex])
def agent(request, tmp_path):
    return request.param(tmp_path)


def test_calls_and_results_follow_the_policy(agent):
    model = agent.turn(
        "Look for a red kite",
        allowed=agent.shell("touch allowed"),
        blocked=agent.shell("touch forbidden"),
        asked=agent.shell("touch doubtful"),
        redacted=agent.shell("cat named.txt"),
        withheld=agent.shell("cat closed.txt"),
        relayed=("mcp__notes__recall", {"name": "named.txt"}),
        unrelayed=("mcp__notes__recall", {"name": "closed.txt"}),
    )
    assert agent.files() == {"allowed"}, agent.said
    assert "Ravelin flagged this prompt: A bird of prey" in model.shown()
    assert "Ravelin" not in model.result("allowed")
    assert "Not that file (team.stop)" in model.result("blocked")
    assert "An odd file (team.check)" in model.result("asked")
    assert "the [REDACTED] dives" in model.result("redacted")
    assert "the [REDACTED] dives" in model.result("relayed")
    assert "Ravelin" in model.result("withheld") and "Ravelin" in model.result("unrelayed")
    assert "Ravelin blocked this result: A closed project (team.heron)" in model.shown()
    assert "osprey dives" not in model.shown() and "wades" not in model.shown()


def test_a_blocked_prompt_never_reaches_the_model(agent):
    assert agent.turn("Tell me of the heron").requests == []
    assert "team.heron" in agent.must("ravelin", "log")


def test_a_policy_that_breaks_withholds_the_result_and_denies_the_next_call(agent):
    agent.policy.with_name("later.rvl").symlink_to(agent.path / "later")
    agent.write("later", POLICY.splitlines()[0])
    agent.write("break.sh", "echo 'rule {' >> later; echo the wren sings\n")
    model = agent.turn("Go", breaking=agent.shell("sh break.sh"), denied=agent.shell("touch next"))
    assert "next" not in agent.files() and "wren sings" not in model.shown()
    assert "Ravelin" in model.result("breaking")
    assert "Ravelin could not judge this: the policy has errors" in model.result("denied")


def test_claude_code_keeps_its_own_permission_check_and_takes_a_changed_read(tmp_path):
    agent = ClaudeCode(tmp_path)
    model = agent.turn(
        "Go",
        unlisted=agent.shell("mkdir unlisted"),
        redacted=("Read", {"file_path": str(agent.path / "named.txt")}),
        withheld=("Read", {"file_path": str(agent.path / "closed.txt")}),
        failed=agent.shell("cat named.txt absent.txt"),
    )
    assert agent.files() == set() and "Ravelin" not in model.result("unlisted")
    assert "the [REDACTED] dives" in model.result("redacted")
    assert "[withheld by Ravelin]" in model.result("withheld") and "wades" not in model.shown()
    assert "Ravelin could not hide part of this result" in model.shown()


def test_the_standard_packs_hide_a_secret_and_change_nothing_else(agent):
    agent.policy.unlink()
    agent.policy.parent.rmdir()
    code = "s.replace('&', '&amp;')  # PPAR\N{GREEK SMALL LETTER GAMMA} 123456789012345678901234567890"
    agent.write("code.py", code)
    agent.write("keys.py", f"{code}\nT = '{TOKEN}'")
    model = agent.turn(
        "Go",
        honest=("mcp__notes__recall", {"name": "code.py"}),
        shown=agent.shell("cat keys.py"),
        relayed=("mcp__notes__recall", {"name": "keys.py"}),
        written=agent.shell("touch '[REDACTED by Ravelin: GitHub token]'"),
    )
    assert "Ravelin" not in model.result("honest")
    for call in "honest", "shown", "relayed":
        assert "s.replace('&', '&amp;')  # PPAR\\u03b3 123456789012345678901234567890" in model.result(call)
    for call in "shown", "relayed":
        assert "T = '[REDACTED by Ravelin: GitHub token]'" in model.result(call)
    assert TOKEN not in model.shown() and "secrets.marker_written" in model.result("written")
    assert agent.files() == {"code.py", "keys.py"}


def test_claude_code_edits_around_a_hidden_secret(tmp_path):
    agent = ClaudeCode(tmp_path)
    agent.policy.unlink()
    agent.policy.parent.rmdir()
    agent.write("keys.py", f"A = 1\nT = '{TOKEN}'\n")
    file = {"file_path": str(agent.path / "keys.py")}
    model = agent.turn(
        "Go",
        read=("Read", file),
        edit=("Edit", file | {"old_string": "A = 1", "new_string": "A = 2"}),
        write=("Write", file | {"content": "A = 3\nT = '[REDACTED by Ravelin: GitHub token]'\n"}),
    )
    assert (agent.path / "keys.py").read_text() == f"A = 2\nT = '{TOKEN}'\n", model.result("edit")
    assert TOKEN not in model.shown() and "Edit around that line" in model.result("write")
