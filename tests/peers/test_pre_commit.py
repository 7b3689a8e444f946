"""The hook, installed and run by the real pre-commit."""

import json
import shutil

import pytest

from support import CORPUS, PROJECT, RULES, SNAPSHOT, Repository, tool


@pytest.fixture
def commit(repository, tmp_path):
    """Tries a commit with the hook installed, from a repository that has the work tree's copy of it."""
    hooks = Repository(tmp_path, "hooks")
    shutil.copy(PROJECT / ".pre-commit-hooks.yaml", hooks.path)
    shutil.copytree(PROJECT / "integrations/pre-commit", hooks.path / "integrations/pre-commit")
    source = {"repo": str(hooks.path), "rev": hooks.commit()}
    repository.must(tool("pre-commit"), "install")

    def commit(*args):
        config = {"repos": [source | {"hooks": [{"id": "ravelin", "args": args}]}]}
        repository.write(".pre-commit-config.yaml", json.dumps(config))
        repository.must("git", "add", "--all")
        return repository.run("git", "commit", "--message=Change")

    return commit


def test_a_sound_change_is_committed(repository, commit):
    repository.edit(RULES, '"osprey"', '"osprey", "petrel"')
    done = commit()
    assert done.returncode == 0 and "Passed" in done.stdout, done.stdout


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("list codenames", 'list unused = ["x"]\nlist codenames', "ravelin::unused_name"),
        ("list codenames", "list   codenames", "needs formatting"),
        ('hit "./deploy production"', 'hit "./deploy preview"', "1 failed"),
        ("redact high", "block high", "accept them with --update"),
    ],
)
def test_a_fault_stops_the_commit(repository, commit, old, new, complaint):
    repository.edit(RULES, old, new)
    done = commit()
    assert done.returncode == 1 and complaint in done.stdout, done.stdout


def test_arguments_name_another_layout(repository, commit):
    repository.must("git", "mv", "policy", "our rules")
    repository.must("git", "rm", CORPUS, SNAPSHOT)
    assert f"{SNAPSHOT} is missing" in commit("--policy=our rules", "--corpus=").stdout
    assert "takes only" in commit("our rules").stdout
    done = commit("--policy=our rules", "--corpus=", "--snapshot=")
    assert done.returncode == 0 and "Passed" in done.stdout, done.stdout


def test_a_missing_binary_stops_the_commit(repository, commit):
    (repository.bin / "ravelin").unlink()
    repository.edit(RULES, '"osprey"', '"osprey", "petrel"')
    done = commit()
    assert done.returncode == 1 and "ravelin is not on PATH" in done.stdout, done.stdout
