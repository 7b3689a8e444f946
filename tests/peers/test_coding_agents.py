"""`ravelin hook` under the real coding agents, with a scripted model."""

import pytest

from agents import POLICY, ClaudeCode, Codex, Copilot, Gemini

TOKEN = "ghp_" + "Vn4kT9xQ2mLc7RbZ" + "8wYd3HsJ6fPa1GeU5oXi"


@pytest.fixture(params=[ClaudeCode, Codex, Gemini, Copilot])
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
        relayed=agent.recall("named.txt"),
        unrelayed=agent.recall("closed.txt"),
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
    agent.under_standard_packs()
    code = "s.replace('&', '&amp;')  # PPAR\N{GREEK SMALL LETTER GAMMA} 123456789012345678901234567890"
    agent.write("code.py", code)
    agent.write("keys.py", f"{code}\nT = '{TOKEN}'")
    model = agent.turn(
        "Go",
        honest=agent.recall("code.py"),
        shown=agent.shell("cat keys.py"),
        relayed=agent.recall("keys.py"),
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
    agent.under_standard_packs()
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
