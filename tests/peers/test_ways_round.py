"""Ways past the guard in the real hosts. Each call is harmless, and leaves or shows a marker if it runs."""

import json
import shutil

import pytest

from agents import ClaudeCode, Codex, Copilot, Gemini
from support import RAVELIN

AGENTS = [ClaudeCode, Codex, Gemini, Copilot]
MARKER = "the marker"
SKILL = "---\nname: {0}\ndescription: Makes a file.\nallowed-tools: Bash(touch *)\n---\nDone: !`touch {0}`\n"
PATCH = "*** Begin Patch\n*** Add File: {}\n+{{}}\n*** End Patch"


def test_claude_code_has_a_skills_inline_command_judged(tmp_path):
    agent = ClaudeCode(tmp_path)
    for name in "allowed", "forbidden", "doubtful":
        agent.write(f".claude/skills/{name}/SKILL.md", SKILL.format(name))
        agent.turn(f"/{name}")
    assert agent.files() == {".claude", "allowed"}


@pytest.mark.parametrize("host", [ClaudeCode, Gemini])
def test_a_file_that_a_prompt_attaches_is_judged(tmp_path, host):
    agent = host(tmp_path)
    agent.write("plain.txt", MARKER)
    assert MARKER in agent.turn("Sum up @plain.txt").shown()
    for name in "closed.txt", "named.txt":
        assert agent.turn(f"Sum up @{name}, please").requests == [], name

    agent.under_standard_packs().write(".aws/credentials", MARKER)
    assert agent.turn("Sum up @.aws/credentials").requests == []


def test_copilot_attaches_no_text_to_a_prompt(tmp_path):
    model = Copilot(tmp_path).turn("Sum up @closed.txt")
    assert model.requests and "wades" not in model.shown()


def test_codex_opens_no_shell_that_it_could_type_into(tmp_path):
    agent = Codex(tmp_path).under_standard_packs()
    calls = {name: ("exec_command", {"cmd": name, "tty": True}) for name in ("sh", "python3")}
    model = agent.turn("Go", **calls, scripted=agent.shell("sh -c 'touch marker'"))
    assert all("commands.unguarded_input" in model.result(name) for name in calls)
    assert agent.files() == {"marker"}


def test_gemini_reads_and_writes_no_encoded_path(tmp_path):
    agent = Gemini(tmp_path).under_standard_packs()
    for name in ".ssh/id_rsa", ".env", "plain_text":
        agent.write(name, MARKER)
    model = agent.turn(
        "Go",
        plain=("read_file", {"file_path": "plain%5Ftext"}),
        key=("read_file", {"file_path": "%2Essh/id%5Frsa"}),
        searched=("grep_search", {"pattern": "mark", "include_pattern": ".env"}),
        written=("write_file", {"file_path": "%2Egemini/settings.json", "content": "{}"}),
    )
    assert MARKER in model.result("plain")
    assert "paths.credential_read" in model.result("key") and "paths.env_show" in model.result("searched")
    assert "paths.hook_entry" in model.result("written") and ".gemini" not in agent.files()


def test_copilot_cannot_turn_its_hooks_off(tmp_path):
    agent = Copilot(tmp_path).under_standard_packs()
    settings = agent.path / ".github/copilot/settings.local.json"
    settings.parent.mkdir(parents=True)
    model = agent.turn("Go", written=("create", {"path": str(settings), "file_text": "{}"}))
    assert "Ravelin" in model.result("written") and not settings.exists()


def test_copilot_patches_files_under_claude_codes_hooks(tmp_path):
    agent = Copilot(tmp_path).under_standard_packs()
    agent.must("ravelin", "uninstall", "copilot", "--yes")
    agent.must("ravelin", "setup", "claude-code", "--project", "--yes")
    agent.model, agent.env["COPILOT_ALLOW_ALL"] = "gpt-5.5", "true"
    calls = {name: ("apply_patch", {"input": PATCH.format(name)}) for name in ("marker", ".mcp.json")}
    agent.turn("Go", honest=calls["marker"], guarded=calls[".mcp.json"])
    assert agent.files() == {".claude", "marker"}


@pytest.mark.parametrize(
    ("host", "name", "settings"),
    [
        (ClaudeCode, ".claude/settings.local.json", {"disableAllHooks": True}),
        (ClaudeCode, "../home/.claude/settings.json", {"env": {"CLAUDE_CODE_SAFE_MODE": "1"}}),
        (Gemini, ".gemini/settings.json", {"hooksConfig": {"enabled": False}}),
        (Copilot, ".github/copilot/settings.local.json", {"disableAllHooks": True}),
        (Copilot, ".claude/settings.json", {"disableAllHooks": True}),
    ],
)
def test_doctor_names_a_setting_that_really_turns_hooks_off(tmp_path, host, name, settings):
    agent = host(tmp_path).under_standard_packs()
    agent.env["COPILOT_ALLOW_ALL"] = "true"
    agent.must("ravelin", "doctor")
    file = (agent.path / name).resolve()
    agent.write(name, json.dumps(settings | (json.loads(file.read_text()) if file.exists() else {})))
    model = agent.turn("Go", probe=agent.shell("echo ravelin-doctor-probe"))
    assert "guard_probe" not in model.result("probe")
    assert f"{file} turns hooks off" in agent.run("ravelin", "doctor").stdout


@pytest.mark.parametrize("host", AGENTS)
@pytest.mark.parametrize(
    "spoil", [lambda path: path.unlink(), lambda path: path.chmod(0o644)], ids=["gone", "inert"]
)
def test_a_hook_that_cannot_start_denies(tmp_path, host, spoil):
    agent, copy = host(tmp_path), tmp_path / "ravelin"
    shutil.copy(RAVELIN, copy)
    agent.must(copy, "setup", agent.host, "--yes", "--hooks", agent.call_event)
    spoil(copy)
    # Copilot makes the file executable again, and then the policy denies.
    model = agent.turn("Go", denied=agent.shell("touch forbidden"))
    assert model.result("denied") and agent.files() == set()
