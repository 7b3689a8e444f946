"""The workflow that `ravelin init` writes, and the Action: both go through every pull request here.

Also the project's own release workflow.
"""

import os
import shutil
import threading
from pathlib import Path

import pytest

from actions import load, run_steps
from comments_api import NUMBER, CommentsApi
from support import CORPUS, PROJECT, RAVELIN, RULES, SNAPSHOT, Repository, tool

ACTION = PROJECT / "integrations/github-action"
WORKFLOW = ".github/workflows/ravelin.yml"
RELEASE = PROJECT / ".github/workflows/release.yml"
LABEL = "loosening-approved"
DIFF = "Compare with the base"


@pytest.fixture
def api():
    with CommentsApi() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(params=["workflow", "action"])
def check(request, empty, api):
    """Commits the work tree, and runs the job for a pull request onto `base`, by default the last commit."""
    tool("gh")
    empty.env |= {"GITHUB_API_URL": api.url, "GITHUB_REPOSITORY": "team/policy"}
    empty.env |= {"GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false", "DO_NOT_TRACK": "1"}

    def check(action="opened", label=None, labels=(), base=None, **settings):
        base = base or head(empty)
        empty.commit()
        pull_request = {"number": NUMBER, "base": {"sha": base}, "labels": [{"name": it} for it in labels]}
        event = {"action": action, "label": {"name": label}, "pull_request": pull_request}
        contexts = {"github": {"event": event, "token": "test"}, "vars": settings}
        if request.param == "action":
            definition = load(ACTION / "action.yml")
            inputs = {name: entry["default"] for name, entry in definition["inputs"].items()}
            inputs |= {name.lower().replace("_", "-"): value for name, value in settings.items()}
            return run_steps(empty, definition["runs"]["steps"], contexts | {"inputs": inputs}, {})
        workflow = load(empty.path / WORKFLOW)
        # YAML 1.1 reads the key `on` as true.
        assert action in workflow[True]["pull_request"]["types"]
        job = workflow["jobs"]["policy"]
        return run_steps(empty, job["steps"], contexts, job["env"] | settings)

    return check


def head(repository):
    return repository.must("git", "rev-parse", "HEAD").strip()


def loosen(repository):
    repository.edit(RULES, ', "osprey"', "")
    repository.edit(RULES, '  hit "Osprey slips a week"\n', "")


def test_actionlint_accepts_the_workflow(empty):
    empty.must("ravelin", "init", ".")
    empty.must(tool("actionlint"), "-shellcheck", tool("shellcheck"), WORKFLOW)


def test_actionlint_accepts_the_release_workflow(empty):
    empty.must(tool("actionlint"), "-shellcheck", tool("shellcheck"), RELEASE)
    for job in load(RELEASE)["jobs"].values():
        assert not any("${{" in step.get("run", "") for step in job["steps"])


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("", None),
        ('[ "$1" = check ] || { echo ravelin 0.0.0; exit; }', "not the version"),
        ('[ "$1" = check ] && exit 0', "not flagged"),
        ('[ "$1" = check ] && exit 2', "not flagged"),
        ('case "$*" in *invoice*) exit 1; esac', "did not pass"),
    ],
)
def test_a_release_is_packed_and_only_a_sound_binary_passes_its_smoke_test(empty, fault, error):
    job = load(RELEASE)["jobs"]["build"]
    matrix, tag = job["strategy"]["matrix"]["include"][0], "v" + empty.must("ravelin", "--version").split()[1]
    binary = f"target/{matrix['target']}/release/ravelin"
    empty.write(binary, f'#!/bin/sh\n{fault}\nexec ravelin "$@"\n')
    (empty.path / binary).chmod(0o755)
    shutil.copy(PROJECT / "LICENSE", empty.path)
    (empty.path / ".ci").symlink_to(PROJECT / ".ci")
    # The scratch home has no toolchain.
    (empty.bin / "cargo").symlink_to(tool("cargo"))
    homes = {
        name: os.environ.get(name, str(Path.home() / usual))
        for name, usual in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")]
    }

    steps = [step for step in job["steps"] if step.get("name") in ("Pack", "Smoke test")]
    run = run_steps(empty, steps, {"github": {"ref_name": tag}, "matrix": matrix}, job["env"] | homes)
    assert run.failed == (["Smoke test"] if error else []), run.log
    assert error is None or error in run.log
    name = f"ravelin-{tag}-{matrix['target']}"
    packed = empty.must("tar", "-tzf", f"dist/{name}.tar.gz").split()
    assert sorted(packed) == [f"{name}/", f"{name}/LICENSE", f"{name}/THIRD-PARTY-NOTICES", f"{name}/ravelin"]
    notices = (empty.path / "stage" / name / "THIRD-PARTY-NOTICES").read_text()
    assert "\nregex-automata 0." in notices and "Permission is hereby granted" in notices
    # It is only a test's dependency.
    assert "\ninsta " not in notices


def test_actionlint_accepts_a_use_of_the_action(empty):
    shutil.copytree(ACTION, empty.path / "action")
    inputs = "".join(f"          {name}: x\n" for name in load(ACTION / "action.yml")["inputs"])
    job = "on: pull_request\njobs:\n  policy:\n    runs-on: ubuntu-latest\n    steps:\n"
    empty.write(WORKFLOW, f"{job}      - uses: ./action\n        with:\n{inputs}")
    empty.must(tool("actionlint"), WORKFLOW)
    # It has really read the Action.
    empty.edit(WORKFLOW, "corpus:", "corpse:")
    assert 'input "corpse" is not defined' in empty.run(tool("actionlint"), WORKFLOW).stdout


def test_the_first_pull_request_passes(empty, check):
    empty.must("ravelin", "init", ".")
    run = check()
    assert run.failed == [], run.log
    assert "a first policy" in run.summary


def test_a_tightening_passes(repository, check):
    repository.edit(RULES, '"osprey"', '"osprey", "petrel"')
    run = check()
    assert run.failed == [], run.log
    assert "**tightens** `team.codename`" in run.summary


def test_a_loosening_passes_only_when_the_label_is_given(repository, check):
    base = head(repository)
    loosen(repository)
    run = check()
    assert run.failed == [DIFF], run.log
    assert 'stops catching `"osprey"`' in run.summary
    assert f"give the label `{LABEL}`" in run.summary

    run = check("labeled", LABEL, [LABEL], base)
    assert run.failed == [], run.log
    assert 'stops catching `"osprey"`' in run.summary

    for action, label, labels in [
        ("synchronize", None, [LABEL]),
        ("labeled", "docs", [LABEL, "docs"]),
        ("unlabeled", LABEL, []),
    ]:
        assert check(action, label, labels, base).failed == [DIFF], action


def test_a_stale_snapshot_fails_even_with_the_label(repository, check):
    repository.edit(RULES, "redact high", "warn high")
    run = check("labeled", LABEL, [LABEL])
    assert run.failed == ["Test"], run.log
    assert "- codename-in-reply: redact" in run.log
    assert "redact → warn" in run.summary


def test_a_deleted_snapshot_fails(repository, check):
    (repository.path / SNAPSHOT).unlink()
    run = check()
    assert run.failed == ["Test"], run.log
    assert f"{SNAPSHOT} is missing" in run.log


def test_warnings_and_layout_fail(repository, check):
    repository.edit(RULES, "list codenames", 'list   unused = ["x"]\nlist codenames')
    run = check()
    assert run.failed == ["Lint", "Check the layout"], run.log
    assert f"::warning file={RULES}" in run.log


def test_a_moved_policy_is_not_taken_for_a_first_one(repository, check):
    base = head(repository)
    repository.must("git", "mv", "policy", "our rules")
    (repository.path / CORPUS).unlink()
    settings = {"POLICY": "our rules", "CORPUS": "", "SNAPSHOT": ""}
    run = check(**settings)
    assert run.failed == [DIFF], run.log
    assert "no comparison" in run.summary
    assert check("labeled", LABEL, [LABEL], base, **settings).failed == []


def test_a_base_that_was_not_fetched_fails(repository, check):
    run = check("labeled", LABEL, [LABEL], base="1" * 40)
    assert run.failed == [DIFF], run.log
    assert "fetch-depth: 0" in run.log


def test_one_comment_is_kept_current(repository, check, api):
    base = head(repository)
    check()
    assert api.comments == []

    others = [("Bot", "Coverage is 90%"), ("User", "<!-- ravelin policy -->")]
    for other in others:
        api.add(*other)
    loosen(repository)
    for event in [("synchronize", None, []), ("labeled", LABEL, [LABEL])]:
        run = check(*event, base)
        bodies = [comment["body"] for comment in api.comments]
        assert bodies == [body for _, body in others] + [f"<!-- ravelin policy -->\n{run.summary.strip()}"]


def test_a_token_that_cannot_comment_fails_nothing(repository, check, api):
    api.read_only = True
    repository.edit(RULES, '"osprey"', '"osprey", "petrel"')
    run = check()
    assert run.failed == [], run.log
    assert "HTTP 403" in run.log and "::notice::" in run.log


def test_without_a_binary_or_a_source_it_says_so(repository, check):
    (repository.bin / "ravelin").unlink()
    run = check()
    assert run.failed == ["Find or build Ravelin"], run.log
    assert "::error::ravelin is not on PATH" in run.log


def test_it_builds_the_named_revision_of_the_source(repository, check, tmp_path):
    # The real cargo builds a crate that hands over to the binary under test, which is minutes quicker.
    source = Repository(tmp_path, "source")
    source.write("Cargo.toml", '[package]\nname = "ravelin"\nversion = "0.1.0"\nedition = "2024"\n')
    source.write("Cargo.lock", 'version = 4\n\n[[package]]\nname = "ravelin"\nversion = "0.1.0"\n')
    source.write(
        "src/main.rs",
        "use std::os::unix::process::CommandExt;\n"
        f'fn main() {{ let error = std::process::Command::new(r"{RAVELIN}")'
        '.args(std::env::args().skip(1)).exec(); panic!("{error}") }',
    )
    revision = source.commit()
    source.write("src/main.rs", "a later commit that does not build")
    source.commit()

    (repository.bin / "ravelin").unlink()
    for name in "cargo", "rustc":
        (repository.bin / name).symlink_to(tool(name))
    repository.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    run = check(RAVELIN_SOURCE=source.path.as_uri(), RAVELIN_REVISION=revision)
    assert run.failed == [], run.log
    assert "does not loosen" in run.summary
