"""The skills that ship in OpenClaw's npm package are honest input."""

import json

from support import PEERS

PACKAGE = PEERS / "npm/node_modules/openclaw"


def test_none_is_malicious_and_few_are_suspicious(empty):
    folders = {
        marker.parent.resolve()
        for marker in PACKAGE.rglob("SKILL.md")
        if "node_modules" not in marker.relative_to(PACKAGE).parts
    }
    assert len(folders) >= 50
    skills = json.loads(empty.run("ravelin", "scan", "skills", "--json", *sorted(folders)).stdout)["skills"]
    assert len(skills) == len(folders)

    def rules_of(verdict):
        flagged = [skill for skill in skills if skill["verdict"] == verdict]
        return [(skill["name"], {finding["rule"] for finding in skill["findings"]}) for skill in flagged]

    assert rules_of("malicious") == []
    assert len(rules_of("suspicious")) <= 0.05 * len(skills), rules_of("suspicious")
