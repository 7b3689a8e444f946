"""Real coding agents with no hooks, guarded only by their base URL."""

import json

import pytest
from provider import MARKER, POLICY, SECRET, listening

from agents import ClaudeCode, Codex


@pytest.mark.parametrize("host", [ClaudeCode, Codex])
def test_an_agent_is_guarded_through_its_base_url(tmp_path, host):
    agent, home = host(tmp_path), tmp_path / "gateway"
    agent.must("ravelin", "uninstall", agent.host, "--yes")
    agent.write("notes.txt", f"use {SECRET}\n")
    home.mkdir()
    (home / "team.rvl").write_text(POLICY)
    start = agent.start

    def through_gateway(prompt, url):
        with listening(
            home, "serve", "--upstream", url, "--policy", home / "team.rvl", cwd=agent.path
        ) as gateway:
            return start(prompt, gateway)

    agent.start = through_gateway
    calls = {"read": "cat notes.txt", "honest": "touch honest", "stopped": "touch forbidden"}
    model = agent.turn("Tidy up", **{name: agent.shell(command) for name, command in calls.items()})

    assert agent.files() == {"notes.txt", "honest"}
    assert "Ravelin blocked this call: Not that file" in agent.said
    assert MARKER in model.result("read") and SECRET not in model.shown()
    # The agent's own instructions are no attack, and its two records are of one session.
    log = agent.run("ravelin", "log", "--json", env={"HOME": str(home)}).stdout
    records = [json.loads(line) for line in log.splitlines()]
    assert [record["rules"] for record in records] == [["secrets.github"], ["team.stop"]]
    assert len({record["session"] for record in records}) == 1
