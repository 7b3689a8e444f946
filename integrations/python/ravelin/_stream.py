"""A reply that is judged as it arrives."""

import json
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from ._native import Native
from ._verdict import Verdict, parse

Pieces: TypeAlias = Iterable[str] | AsyncIterable[str]


class Stream:
    """The text that may go out, as soon as no rule can still change it. It can be read once."""

    verdict: Verdict | None
    """The verdict on the whole reply, once the iteration has ended."""

    def __init__(self, native: Native, pieces: Pieces, fields: Mapping[str, Any]) -> None:
        self.verdict = None
        self._stream = native.stream(json.dumps({**fields, "kind": "outbound", "text": ""}))
        self._pieces = pieces
        self._outputs = self._read()

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        return next(self._outputs)

    async def __aiter__(self) -> AsyncIterator[str]:
        if not isinstance(self._pieces, AsyncIterable):
            raise TypeError("these pieces need `for`, not `async for`")
        async for piece in self._pieces:
            if (output := self._stream.push(piece)) is None:
                break
            if output:
                yield output
        if rest := self._finish():
            yield rest

    def _read(self) -> Iterator[str]:
        if not isinstance(self._pieces, Iterable):
            raise TypeError("these pieces need `async for`")
        for piece in self._pieces:
            if (output := self._stream.push(piece)) is None:
                break
            if output:
                yield output
        if rest := self._finish():
            yield rest

    def _finish(self) -> str:
        rest, verdict = self._stream.finish()
        self.verdict = parse(verdict)
        return rest
