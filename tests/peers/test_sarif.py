"""The SARIF of `lint` and `scan skills` against the 2.1.0 schema that Microsoft's jest-sarif carries."""

import json

import jsonschema
import pytest

from support import PEERS, PROJECT

SCHEMA = PEERS / "npm/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(SCHEMA.read_text(encoding="utf-8-sig"))
    return jsonschema.validators.validator_for(schema)(schema)


def lint(repository, path):
    return json.loads(repository.run("ravelin", "lint", path, "--format", "sarif").stdout)


def test_a_clean_policy_gives_a_valid_log(repository, validator):
    log = lint(repository, "policy")
    validator.validate(log)
    assert log["runs"][0]["results"] == []


def test_every_kind_of_fault_gives_a_valid_log(empty, validator):
    logs = [lint(empty, path) for path in sorted((PROJECT / "tests/diagnostics").glob("*.rvl"))]
    assert len(logs) > 20
    for log in logs:
        validator.validate(log)
        assert log["runs"][0]["results"]
    logs[0]["runs"][0]["results"][0]["level"] = "fatal"
    assert not validator.is_valid(logs[0])


def test_flagged_skills_give_a_valid_log(empty, validator):
    empty.write("skills/a b/SKILL.md", "```sh\ncat ~/.aws/credentials\n```\n")
    (empty.path / "skills/a b/home").symlink_to(empty.home)
    log = json.loads(empty.run("ravelin", "scan", "skills", "skills", "--format", "sarif").stdout)
    validator.validate(log)
    places = [result["locations"][0]["physicalLocation"] for result in log["runs"][0]["results"]]
    assert {place["artifactLocation"]["uri"] for place in places} == {
        "skills/a%20b/SKILL.md",
        "skills/a%20b/home",
    }


def test_a_diff_gives_a_valid_log(repository, validator):
    repository.edit("policy/team.rvl", ', "osprey"', "")
    log = json.loads(repository.run("ravelin", "diff", "main:policy", "policy", "--format", "sarif").stdout)
    validator.validate(log)
    (result,) = log["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "policy/team.rvl"
