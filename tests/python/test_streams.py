"""Replies that are judged as they arrive."""

import asyncio
import unittest

import ravelin

TOKEN = "ghp_" + "Vn4kT9xQ2mLc7RbZ" + "8wYd3HsJ6fPa1GeU5oXi"
REPLY = f"Good morning to you.\nUse {TOKEN} there, and then rest."


class Streams(unittest.TestCase):
    def test_text_comes_out_before_the_pieces_end(self):
        pieces = iter(REPLY)
        stream = ravelin.stream_outbound(pieces)
        first = next(stream)
        self.assertIsNone(stream.verdict)
        self.assertGreater(pieces.__length_hint__(), len(TOKEN))
        self.assertEqual(first + "".join(stream), ravelin.scan_outbound(REPLY).text)
        self.assertEqual(stream.verdict.action, "redact")

    def test_pieces_may_come_asynchronously(self):
        async def pieces():
            for piece in REPLY:
                yield piece

        async def read(stream):
            return "".join([text async for text in stream])

        stream = ravelin.Guard().stream(pieces(), session="chat")
        self.assertEqual(asyncio.run(read(stream)), REPLY.replace(TOKEN, "[REDACTED]"))
        self.assertEqual(stream.verdict.findings[0].rule, "secrets.github")

    def test_an_endless_word_is_blocked(self):
        stream = ravelin.stream_outbound(iter(lambda: "z" * 2**20, None))
        self.assertEqual(list(stream), [])
        self.assertEqual(stream.verdict.findings[0].rule, "limit.event_size")

    def test_an_unknown_field_is_an_error(self):
        with self.assertRaises(ValueError):
            ravelin.Guard().stream([], sesion="chat")
