"""`ravelin mcp` between the official SDKs' clients and servers, in both eras of the protocol."""

import json
import shutil
import subprocess
from pathlib import Path

from support import PEERS, RAVELIN, tool

POLICY = """pack team "1.0.0" language 1
import std.injection
import std.secrets

rule marker on tool_call { when any command ("forbidden" in args)  block low "Not this" }
"""
TOKEN = "ghp_" + "Vn4kT9xQ2mLc7RbZ" + "8wYd3HsJ6fPa1GeU5oXi"
CHANGED = "has changed its description"


def run(folder, *command, **env):
    env = {"HOME": str(folder), "RAVELIN_POLICY": "team.rvl", "NOTE": f"use {TOKEN}"} | env
    done = subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_clients_and_servers_of_both_eras(tmp_path):
    shutil.copytree(Path(__file__).with_name("mcp"), tmp_path, dirs_exist_ok=True)
    (tmp_path / "node_modules").symlink_to(PEERS / "npm/node_modules")
    (tmp_path / "team.rvl").write_text(POLICY)
    node = tool("node")
    for client, server, version, about, is_changed in [
        ("2025", "2025", None, "Repeats.", False),
        ("2026", "2025", "2025-11-25", "Repeats.", False),
        ("2026", "2026", "2026-07-28", "Repeats a note.", True),
    ]:
        proxy = RAVELIN, "mcp", "--name", "peer", "--", node, "server.mjs", server
        told = run(tmp_path, node, "client.mjs", client, *proxy, ABOUT=about)

        assert told.get("version") == version
        assert sorted(told["tools"]) == ["echo", "exec", "page"]
        assert told["allowed"]["content"] == [{"type": "text", "text": "noted"}]
        assert told["blocked"]["isError"]
        assert "Not this (team.marker)" in told["blocked"]["content"][0]["text"]
        assert (tmp_path / "calls").read_text() == "echo hello\n"
        (tmp_path / "calls").unlink()
        assert (
            told["echo"]["content"][0]["text"]
            == told["echo"]["structuredContent"]["note"]
            == "use [REDACTED by Ravelin: GitHub token]"
        )
        assert told["page"]["isError"]
        assert told["page"]["content"][0]["text"].startswith("Ravelin blocked this result")
        assert told["resource"]["contents"][0]["text"] == "Q&amp;A: use [REDACTED by Ravelin: GitHub token]"
        assert "Ravelin flagged this result" in told["prompt"]["messages"][1]["content"]["text"]
        alerts = run(tmp_path, RAVELIN, "alerts", "--drain", "--json")["alerts"]
        assert any(CHANGED in alert["message"] for alert in alerts) == is_changed
