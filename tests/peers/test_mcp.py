"""`ravelin mcp` between the official SDKs' clients and servers, in both eras and over each transport."""

import json
import shutil
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
from provider import MARKER, Provider, listening

from support import PEERS, RAVELIN, tool

POLICY = """pack team "1.0.0" language 1
import std.injection
import std.secrets

rule marker on tool_call { when any command ("forbidden" in args)  block low "Not this" }
rule doubt on tool_call { when any command ("doubtful" in args)  ask low "Odd" }
"""
TOKEN = "ghp_" + "Vn4kT9xQ2mLc7RbZ" + "8wYd3HsJ6fPa1GeU5oXi"
CHANGED = "has changed its description"


def settings(folder, **env):
    return {"HOME": str(folder), "RAVELIN_POLICY": "team.rvl", "NOTE": f"use {TOKEN}"} | env


def run(folder, *command, **env):
    env = settings(folder, **env)
    done = subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(Path(__file__).with_name("mcp"), tmp_path, dirs_exist_ok=True)
    (tmp_path / "node_modules").symlink_to(PEERS / "npm/node_modules")
    (tmp_path / "team.rvl").write_text(POLICY)
    return tmp_path


@contextmanager
def remote(folder, era, about=""):
    command, env = [tool("node"), "server.mjs", era, "http"], settings(folder, ABOUT=about)
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def talk(folder, transports, client, server, about):
    client, proxy = [tool("node"), "client.mjs", client], ["mcp", "--name", "peer"]
    if transports == "stdio":
        return run(folder, *client, RAVELIN, *proxy, "--", tool("node"), "server.mjs", server, ABOUT=about)
    with remote(folder, server, about) as url:
        if transports == "stdio to http":
            header = "Authorization: Bearer sesame"
            return run(folder, *client, RAVELIN, *proxy, "--upstream", url, RAVELIN_MCP_HEADER=header)
        with listening(folder, *proxy, "--upstream", url, RAVELIN_POLICY="team.rvl") as front:
            return run(folder, *client, front, "Bearer sesame")


@pytest.mark.parametrize("transports", ["stdio", "stdio to http", "http"])
def test_clients_and_servers_of_both_eras(folder, transports):
    for client, server, version, about, is_changed in [
        ("2025", "2025", None, "Repeats.", False),
        ("2026", "2025", "2025-11-25", "Repeats.", False),
        ("2026", "2026", "2026-07-28", "Repeats a note.", True),
    ]:
        told = talk(folder, transports, client, server, about)

        assert told.get("version") == version
        assert sorted(told["tools"]) == ["echo", "exec", "page"]
        assert told["allowed"]["content"] == [{"type": "text", "text": "noted"}]
        assert told["blocked"]["isError"]
        assert "Not this (team.marker)" in told["blocked"]["content"][0]["text"]
        assert "did not approve" in told["refused"]["content"][0]["text"]
        assert told["approved"] == told["allowed"]
        assert (folder / "calls").read_text() == "echo hello\necho doubtful\n"
        (folder / "calls").unlink()
        assert (
            told["echo"]["content"][0]["text"]
            == told["echo"]["structuredContent"]["note"]
            == "use [REDACTED by Ravelin: GitHub token]"
        )
        assert told["page"]["isError"]
        assert told["page"]["content"][0]["text"].startswith("Ravelin blocked this result")
        assert told["resource"]["contents"][0]["text"] == "Q&amp;A: use [REDACTED by Ravelin: GitHub token]"
        assert "Ravelin flagged this result" in told["prompt"]["messages"][1]["content"]["text"]
        alerts = run(folder, RAVELIN, "alerts", "--drain", "--json")["alerts"]
        assert any(CHANGED in alert["message"] for alert in alerts) == is_changed
    if transports != "stdio":
        requests = set((folder / "requests").read_text().splitlines())
        assert {"GET null", "POST =?base64?Y2Fmw6k=?="} <= requests
        assert ("DELETE null" in requests) == (transports == "stdio to http")


def test_a_remote_server_that_refuses_or_is_down_gives_an_answer(folder):
    def error(url):
        request = '{"jsonrpc": "2.0", "id": 7, "method": "tools/list"}\n'
        options = {"cwd": folder, "env": settings(folder), "text": True, "input": request}
        reply = json.loads(
            subprocess.check_output([RAVELIN, "mcp", "--grace=300", "--upstream", url], **options)
        )
        assert reply["id"] == 7
        return reply["error"]["message"]

    def status(url, **headers):
        request = urllib.request.Request(url, b'{"jsonrpc": "2.0", "id": 7, "method": "ping"}', headers)
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=300)
        return refusal.value.code, refusal.value.headers["www-authenticate"]

    with remote(folder, "2026") as url, listening(folder, "mcp", "--upstream", url) as front:
        assert "401 Unauthorized" in error(url)
        assert status(front) == (401, "Bearer")
        assert status(front, origin="https://example.net") == (403, None)
    assert "refused" in error(url)


def test_an_expired_session_is_opened_again_and_a_broken_stream_is_resumed(folder):
    sessions = iter(["old", "new"])

    def answer(handler):
        stream = {"content-type": "text/event-stream"}
        method = json.loads(handler.body or "{}").get("method")
        if method == "initialize":
            handler.send(
                200, b'{"jsonrpc": "2.0", "id": 1, "result": {}}', **{"mcp-session-id": next(sessions)}
            )
        elif handler.headers["mcp-session-id"] == "old":
            handler.send(404, b"")
        elif method == "tools/call":
            handler.send(200, b"id: 1\nretry: 0\ndata:\n\n", **stream, **{"content-length": "999"})
        elif handler.headers["last-event-id"] == "1":
            reply = {"jsonrpc": "2.0", "id": 7, "result": {"content": [{"type": "text", "text": TOKEN}]}}
            handler.send(200, f"id: 2\r\ndata: {json.dumps(reply)}\r\n\r\n".encode(), **stream)
        else:
            handler.send(202, b"")

    with Provider() as server:
        server.answer = answer
        requests = '{"jsonrpc": "2.0", "id": 1, "method": "initialize"}\n'
        requests += '{"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "echo"}}\n'
        options = {"cwd": folder, "env": settings(folder), "text": True, "input": requests}
        told = subprocess.check_output([RAVELIN, "mcp", "--grace=300", "--upstream", server.url], **options)
        server.shutdown()
    opened, called = map(json.loads, told.splitlines())
    assert (opened["id"], called["result"]["content"][0]["text"]) == (1, MARKER)
