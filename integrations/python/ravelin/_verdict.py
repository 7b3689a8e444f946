"""What the engine answers."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, Literal

Action = Literal["allow", "warn", "redact", "ask", "block"]


@dataclass(frozen=True)
class Finding:
    """One rule that fired. `span` counts UTF-8 bytes of the original field, not characters."""

    rule: str
    action: Literal["note", "warn", "redact", "ask", "block"]
    severity: str
    message: str
    field: str | None = None
    span: tuple[int, int] | None = None
    fix: str | None = None
    shadow: bool = False
    retry_after: int | None = None
    would: Literal["ask", "block"] | None = None
    layer: Literal["organisation", "local"] | None = None


@dataclass(frozen=True)
class Verdict:
    """`text` or `result` is there only if the policy changed it, which it may do even under `allow`."""

    action: Action
    findings: list[Finding]
    stats: dict[str, int]
    policy: str
    reason: str | None = None
    text: str | None = field(default=None, repr=False)
    id: Any = None
    result: Any = field(default=None, repr=False)
    source: str | None = None
    excused: list[Finding] = field(default_factory=list)
    local_policy: str | None = None

    @property
    def stopped(self) -> bool:
        """Whether the action is `ask` or `block`."""
        return self.action in ("ask", "block")

    def __bool__(self) -> bool:
        raise TypeError("a verdict is neither true nor false; read .stopped or .action")


def parse(answer: str) -> Verdict:
    verdict = json.loads(answer)
    return Verdict(
        **verdict | {key: [*map(_finding, verdict.get(key, []))] for key in ("findings", "excused")}
    )


def _finding(fields: dict[str, Any]) -> Finding:
    if "span" in fields:
        fields["span"] = tuple(fields["span"])
    return Finding(**fields)
