"""Usage: target/peers/python/bin/python cli/benches/gateway.py BINARY

Streams Chat Completions on loopback: directly, through `ravelin serve --upstream` and through LiteLLM.
Prompts and replies are passages of this manual, and no prompt comes twice.
"""

import asyncio
import itertools
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PAGES = sorted((Path(__file__).resolve().parents[2] / "docs").glob("*.md"))
# Examples of attacks and secrets are left out, since a reply is measured and not a refusal.
TEXT = "".join(re.sub(r"(?s)```.*?```", "", page.read_text()) for page in PAGES if page.name != "rules.md")
KEY = "sk-" + "k" * 32
# Every call is still reserved and settled, against a limit that the run cannot reach.
POLICY = """pack bench "1.0.0" language 1
import std
profile default { off spend }
limit budget on model_call { sum cost  over 5m  block above $1000000 }
"""
PROMPT_CHARACTERS, REPLY_TOKENS, OPEN_STREAMS = 1024, 200, 500
NUMBERS = itertools.count()
Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def passage(number: int, size: int) -> str:
    start = number * 1009 % (len(TEXT) - size)
    return TEXT[start : start + size]


def chunk(choices: list[object], **more: object) -> bytes:
    event = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}
    data = f"data: {json.dumps(event | more)}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(data), data)


def reply(number: int) -> list[bytes]:
    """Its first event has whole words, so the time to it holds no wait for a later event."""
    tokens = ["Right, so it is ", *re.findall(r"\s?\S{1,5}|\s", passage(number, 2000))[: REPLY_TOKENS - 1]]
    events = [chunk([{"index": 0, "delta": {"content": token}}]) for token in tokens]
    usage = {"prompt_tokens": 250, "completion_tokens": REPLY_TOKENS, "total_tokens": 250 + REPLY_TOKENS}
    ending = [chunk([{"index": 0, "delta": {}, "finish_reason": "stop"}]), chunk([], usage=usage)]
    return [*events, *ending, b"e\r\ndata: [DONE]\n\n\r\n0\r\n\r\n"]


REPLIES = [reply(number) for number in range(200)]


async def provide(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """A request's `seed` is the pause after each event, in milliseconds. Each event is a write of its own."""
    with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
        while (head := (await reader.readuntil(b"\r\n\r\n")).lower()).startswith(b"post"):
            length = int(head.split(b"content-length:")[1].split(b"\r")[0])
            pause = json.loads(await reader.readexactly(length))["seed"] / 1000
            writer.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
            )
            for number, event in enumerate(REPLIES[next(NUMBERS) % len(REPLIES)]):
                writer.write(event)
                if pause or number == 0:
                    await asyncio.sleep(pause or 0.01)
    writer.close()


async def ask(connection: Connection, pause: int = 0) -> float:
    """Reads one whole stream, and gives the seconds to its first text."""
    reader, writer, number = *connection, next(NUMBERS)
    messages = [{"role": "user", "content": f"{number}. {passage(number, PROMPT_CHARACTERS)}"}]
    body = json.dumps({"model": "m", "stream": True, "max_tokens": 300, "seed": pause, "messages": messages})
    head = f"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {KEY}\r\n"
    start = time.perf_counter()
    writer.write(
        f"{head}content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
    )
    status = await reader.readline()
    if b" 200 " not in status:
        raise RuntimeError(status + await reader.read(1000))
    await reader.readuntil(b"Right")
    first = time.perf_counter() - start
    if b"[DONE]" not in await reader.readuntil(b"\r\n0\r\n\r\n"):
        raise RuntimeError("a stream was cut short")
    return first


async def repeat(port: int, seconds: float, pause: int = 0) -> list[float]:
    connection = await asyncio.open_connection("127.0.0.1", port, limit=1 << 20)
    end, times = time.monotonic() + seconds, []
    while not times or time.monotonic() < end:
        times.append(await ask(connection, pause))
    connection[1].close()
    return times


async def measure(name: str, port: int, process: int | None) -> tuple[float, float]:
    async def rate(seconds: float) -> float:
        start = time.monotonic()
        done = await asyncio.gather(*(repeat(port, seconds) for _ in range(16)))
        return sum(map(len, done)) / (time.monotonic() - start)

    # Both proxies build their caches as they go, so the first seconds are not counted.
    await rate(5)
    first, streams = statistics.median(await repeat(port, 10)) * 1000, await rate(10)
    line = f"{name:8} first token {first:6.2f} ms  {streams:7.1f} streams a second"
    if process:
        await asyncio.gather(*(repeat(port, 0, pause=50) for _ in range(OPEN_STREAMS)))
        peak = int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0])
        line += f"  {peak / 1024:5.0f} MiB at most, with {OPEN_STREAMS} open"
    print(line, flush=True)
    return first, streams


@contextmanager
def running(command: list[str], **options: object) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


async def main(binary: str, home: Path) -> None:
    provider = await asyncio.start_server(provide, "127.0.0.1", 0, backlog=OPEN_STREAMS)
    port = provider.sockets[0].getsockname()[1]
    direct, _ = await measure("direct", port, None)

    (home / "policy.rvl").write_text(POLICY)
    options = ["--listen=127.0.0.1:0", f"--upstream=http://127.0.0.1:{port}", f"--policy={home}/policy.rvl"]
    with running([binary, "serve", *options], env={"HOME": str(home)}, stdout=subprocess.PIPE) as ravelin:
        first, streams = await measure("Ravelin", int(ravelin.stdout.readline().split(b":")[-1]), ravelin.pid)

    model = {"model": "hosted_vllm/m", "api_base": f"http://127.0.0.1:{port}/v1", "api_key": "x"}
    config = {
        "model_list": [{"model_name": "m", "litellm_params": model}],
        "general_settings": {"master_key": KEY},
    }
    (home / "config.yaml").write_text(json.dumps(config))
    env = {
        "HOME": str(home),
        "CONFIG_FILE_PATH": f"{home}/config.yaml",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOG": "CRITICAL",
    }
    with socket.create_server(("127.0.0.1", 0), backlog=OPEN_STREAMS) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = ["litellm.proxy.proxy_server:app", f"--fd={listener.fileno()}", "--log-level=error"]
        quiet = {"stdout": subprocess.DEVNULL, "pass_fds": [listener.fileno()]}
        with running([sys.executable, "-m", "uvicorn", *app], env=env, cwd=home, **quiet) as litellm:
            await repeat(listener.getsockname()[1], 0)
            _, theirs = await measure("LiteLLM", listener.getsockname()[1], litellm.pid)
    print(f"Ravelin adds {first - direct:.2f} ms, and carries {streams / theirs:.1f} times LiteLLM's streams")


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(os.path.abspath(sys.argv[1]), Path(folder)))
