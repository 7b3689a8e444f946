import pytest

from support import RULES, Repository


@pytest.fixture
def empty(tmp_path):
    return Repository(tmp_path)


@pytest.fixture
def repository(empty):
    """The starter files, committed, less the standard packs, which take most of each command's time."""
    empty.must("ravelin", "init", ".")
    own_rules, _ = (empty.path / RULES).read_text().split("\ntest ")
    empty.write(RULES, own_rules.replace("import std\n\n", ""))
    empty.update_snapshot()
    empty.commit()
    return empty
