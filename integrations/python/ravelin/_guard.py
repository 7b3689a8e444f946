"""A policy in force, with its limits, session labels and audit log."""

import json
import os
import uuid
from collections.abc import Mapping
from typing import Any, TypeAlias

from ._native import Native
from ._stream import Pieces, Stream
from ._verdict import Verdict, parse

Location: TypeAlias = str | os.PathLike[str] | None

_SEED = uuid.uuid4().hex


class Guard:
    """Keep one, and share it between threads. Each argument defaults as the command's option does."""

    def __init__(
        self,
        policy: Location = None,
        state: Location = None,
        *,
        profile: str | None = None,
        config: Location = None,
    ) -> None:
        self._native = Native.stateful(
            policy, state, profile, config or os.environ.get("RAVELIN_CONFIG") or None
        )
        self._profile = profile

    @property
    def run(self) -> str:
        """The `run` of this process's model calls, unless they name one."""
        # A forked child has the same seed.
        return f"{_SEED}-{os.getpid()}"

    def check(self, event: Mapping[str, Any]) -> Verdict:
        """Judges an event and, unless it is blocked, counts it. What is no event raises `ValueError`."""
        return parse(self._native.check(self._encode(event)))

    def stream(self, pieces: Pieces, **fields: object) -> Stream:
        """Judges a reply as it arrives. `fields` are those of its outbound event, such as `session`."""
        return Stream(self._native, pieces, fields)

    def spend_check(
        self,
        caller: str,
        model: str,
        tokens: int,
        *,
        output_tokens: int | None = None,
        cached_tokens: int | None = None,
        prompt: str | None = None,
        run: str | None = None,
    ) -> Verdict:
        """Asks whether a model call may go ahead, and counts nothing. `tokens` is input."""
        call = _call(caller, model, tokens, output_tokens, cached_tokens, prompt, run)
        return parse(self._native.spend(self._encode(call), has_happened=False))

    def spend_record(
        self,
        caller: str,
        model: str,
        tokens: int,
        *,
        output_tokens: int | None = None,
        cached_tokens: int | None = None,
        prompt: str | None = None,
        run: str | None = None,
    ) -> Verdict:
        """Counts a call that has happened, even past a limit."""
        call = _call(caller, model, tokens, output_tokens, cached_tokens, prompt, run)
        return parse(self._native.spend(self._encode(call), has_happened=True))

    def spend_reserve(
        self,
        caller: str,
        model: str,
        tokens: int,
        *,
        output_tokens: int | None = None,
        cached_tokens: int | None = None,
        prompt: str | None = None,
        run: str | None = None,
    ) -> Verdict:
        """Asks and counts in one atomic step. Unless it blocks, the verdict's `id` is for `spend_settle`."""
        call = _call(caller, model, tokens, output_tokens, cached_tokens, prompt, run)
        return parse(self._native.reserve(self._encode(call)))

    def spend_settle(
        self, id: str, tokens: int, *, output_tokens: int | None = None, cached_tokens: int | None = None
    ) -> float:
        """Puts a reserved call's real usage in place of its estimate, and returns its cost in dollars."""
        return self._native.settle(id, tokens, output_tokens, cached_tokens)

    def spend_stats(self) -> dict[str, Any]:
        """Each caller's use and each limit's, as `ravelin spend stats --json` prints them."""
        return dict(json.loads(self._native.stats(self._profile)))

    def spend_reset(self) -> None:
        """Forgets every count and reservation."""
        self._native.reset()

    def _encode(self, event: Mapping[str, Any]) -> str:
        fields = {**event}
        if fields.get("kind") == "model_call" and fields.get("run") is None:
            fields["run"] = self.run
        return json.dumps(fields, ensure_ascii=False, allow_nan=False)


def _call(
    caller: str,
    model: str,
    tokens: int,
    output_tokens: int | None,
    cached_tokens: int | None,
    prompt: str | None,
    run: str | None,
) -> dict[str, Any]:
    optional = {"output_tokens": output_tokens, "cached_tokens": cached_tokens, "prompt": prompt, "run": run}
    given = {name: value for name, value in optional.items() if value is not None}
    return {"kind": "model_call", "caller": caller, "model": model, "input_tokens": tokens, **given}
