"""Every tool that a real host offers is declared, with each path, address or command that it takes."""

import json
import re

import pytest

from agents import ClaudeCode, Codex, Copilot, Gemini
from declarations import flatten, undeclared
from gateway import Gateway
from support import PEERS

# Where the name of a type is not the tool's.
CLAUDE_NAMES = {"FileEdit": "Edit", "FileRead": "Read", "FileWrite": "Write", "Mcp": None}


class CopilotOnGpt(Copilot):
    model = "gpt-5.5"


@pytest.mark.parametrize("host", [ClaudeCode, Codex, Gemini, Copilot, CopilotOnGpt])
def test_a_coding_agent(tmp_path, host):
    agent = host(tmp_path)
    agent.env["ENABLE_TOOL_SEARCH"] = "false"
    tools = [tool for tool in flatten(agent.turn("Go").requests[0]["tools"]) if "notes" not in tool[0]]
    assert len(tools) >= 10 and sorted(undeclared(tools)) == []


def test_the_tools_that_claude_code_offers_only_with_an_account():
    types = (PEERS / "npm/node_modules/@anthropic-ai/claude-code/sdk-tools.d.ts").read_text()
    tools = []
    for name, body in re.findall(r"^export interface (\w+)Input \{(\}|.*?\n\})", types, re.S | re.M):
        arguments = re.findall(r"^  (\w+)\??: (?:string|\[string)", body, re.M)
        name = CLAUDE_NAMES.get(name, f"{name}Tool" if "McpResource" in name else name)
        tools += [(name, {"properties": {argument: {} for argument in arguments}})] if name else []
    assert "Artifact" in dict(tools) and sorted(undeclared(tools)) == []


def test_openclaw(tmp_path):
    gateway = Gateway(tmp_path)
    gateway.configure(plugins={"allow": ["telegram", "browser", "canvas", "file-transfer"]}, security={})
    file = gateway.state / "openclaw.json"
    config = json.loads(file.read_text()) | {"tools": {"toolSearch": False, "profile": "full"}}
    # It offers the tools for media only if it has models for them.
    config["models"]["providers"]["mock"]["models"][0]["input"] = ["text", "image"]
    config["agents"]["defaults"] |= {"imageModel": "mock/m", "pdfModel": "mock/m"}
    config["agents"]["defaults"]["mediaModels"] = dict.fromkeys(["image", "music", "video"], "mock/m")
    file.write_text(json.dumps(config))
    try:
        gateway.start()
        tools = dict(flatten(gateway.say("Hello.", "Hello.").requests[0]["tools"]))
    finally:
        gateway.stop()
    assert {"automations", "browser", "image_generate", "nodes", "pdf", "view_image"} <= set(tools)
    assert sorted(undeclared(tools.items())) == []


def test_the_check_finds_a_new_tool_and_a_new_argument():
    schema = {"properties": {"file_path": {}, "backupPath": {}, "note": {}}}
    assert list(undeclared([("Read", schema), ("teleport", {})])) == ["read.backuppath", "teleport"]
