"""The two layers that work alone, as `ravelin sanitize` and `ravelin gate` do."""

import json
import os
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from ._native import Native
from ._stream import Pieces, Stream
from ._verdict import Action, Finding, Verdict, parse

Mode = Literal["clean", "warn", "strip", "reject"]
Source = Literal["user", "group", "email", "web", "webhook", "file", "tool"]


@dataclass(frozen=True)
class Sanitized:
    """`text` is safe to show a model, and is empty if `blocked`."""

    text: str = field(repr=False)
    blocked: bool
    reason: str | None
    stats: dict[str, int]
    action: Action
    findings: list[Finding]


@dataclass(frozen=True)
class Scanned:
    """`text` is empty if `blocked`. `clean` says that no rule flagged it."""

    text: str = field(repr=False)
    clean: bool
    blocked: bool
    action: Action
    findings: list[Finding]


def sanitize(
    text: str, *, source: Source = "web", mode: Mode | None = None, max_tokens: int | None = None
) -> Sanitized:
    """Cleans and judges untrusted text, and then cuts it at `max_tokens`, else the profile's, else 8,000."""
    if max_tokens is not None and max_tokens < 1:
        raise ValueError("max_tokens must be at least 1")
    event = json.dumps({"kind": "inbound", "source": source, "text": text}, ensure_ascii=False)
    verdict = parse(_guard(mode, max_tokens).check(event))
    return Sanitized(
        _outgoing(verdict, text),
        verdict.stopped,
        verdict.reason,
        verdict.stats,
        verdict.action,
        verdict.findings,
    )


def scan_outbound(text: str, redact: bool = True) -> Scanned:
    """Judges a reply. Without `redact`, secrets are reported and left in `text`."""
    verdict = parse(
        _guard(None, None).check(json.dumps({"kind": "outbound", "text": text}, ensure_ascii=False))
    )
    outgoing = text if verdict.action == "redact" and not redact else _outgoing(verdict, text)
    return Scanned(outgoing, verdict.action == "allow", verdict.stopped, verdict.action, verdict.findings)


def stream_outbound(pieces: Pieces) -> Stream:
    """Judges a reply as it arrives. Joined, the output is the `text` of `scan_outbound`."""
    return Stream(_guard(None, None), pieces, {})


def _outgoing(verdict: Verdict, text: str) -> str:
    if verdict.stopped:
        return ""
    return text if verdict.text is None else verdict.text


@lru_cache(maxsize=8)
def _guard(mode: Mode | None, max_tokens: int | None) -> Native:
    return Native.passing(os.environ.get("RAVELIN_CONFIG") or None, mode, max_tokens)
