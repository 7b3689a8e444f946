"""The real coding agents, each in a scratch home with Ravelin's hooks, in front of a scripted model."""

import json
import subprocess
import sys
import threading
from pathlib import Path

from scripted_model import ScriptedModel
from support import PEERS, Repository, tool

NOTES = str(Path(__file__).with_name("notes_server.py"))
POLICY = """pack team "1.0.0" language 1
rule stop on tool_call { when any command (line contains "forbidden")  block high "Not that file" }
rule check on tool_call { when any command (line contains "doubtful")  ask high "An odd file" }
rule heron on inbound { when text contains "heron"  block high "A closed project" }
rule osprey on inbound { when text contains "osprey"  redact high "A code name" }
rule kite on inbound { when text contains "red kite"  warn low "A bird of prey" }
"""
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

    call_event = "PreToolUse"

    def __init__(self, scratch):
        super().__init__(scratch)
        self.policy = self.home / ".config/ravelin/policy/team.rvl"
        self.policy.parent.mkdir(parents=True)
        self.policy.write_text(POLICY)
        self.servers = {"notes": {"command": sys.executable, "args": [NOTES]}}
        self.write("named.txt", "the osprey dives\n")
        self.write("closed.txt", "the heron wades\n")
        self.prepare()
        self.must("ravelin", "setup", self.host, "--yes")

    def prepare(self):
        """Writes the settings that share a file with the hooks."""

    def under_standard_packs(self):
        self.policy.unlink()
        self.policy.parent.rmdir()
        return self

    def recall(self, name):
        return "mcp__notes__recall", {"name": name}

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
        settings.parent.mkdir(exist_ok=True)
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


class Gemini(Agent):
    host = "gemini"
    call_event = "BeforeTool"

    def prepare(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        (self.home / ".gemini").mkdir()
        (self.home / ".gemini/settings.json").write_text(json.dumps(settings | {"mcpServers": self.servers}))

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def recall(self, name):
        return "mcp_notes_recall", {"name": name}

    def start(self, prompt, url):
        env = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "x", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        options = ["-m", "gemini-2.5-flash", "--approval-mode", "yolo"]
        return self.run("timeout", "300", tool("gemini"), *options, "-p", prompt, env=env)


class Copilot(Agent):
    host = "copilot"
    model = "claude-sonnet-4.5"

    def shell(self, command):
        return "bash", {"command": command, "description": "Run"}

    def recall(self, name):
        return "notes-recall", {"name": name}

    def start(self, prompt, url):
        env = {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": url,
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_MODEL": self.model,
        }
        servers = {name: server | {"tools": ["*"]} for name, server in self.servers.items()}
        options = ["--allow-all-tools", "--additional-mcp-config", json.dumps({"mcpServers": servers})]
        return self.run(
            "timeout", "300", binary("@github/copilot-*/copilot"), "-p", prompt, *options, env=env
        )
