"""A model provider on loopback with a script, in three APIs, and `ravelin serve` in front of it."""

import json
import subprocess
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import RAVELIN

SECRET = "ghp_" + "Vn4kT9xQ2mLc7RbZ" + "8wYd3HsJ6fPa1GeU5oXi"
MARKER = "[REDACTED by Ravelin: GitHub token]"
PATIENCE = 120
POLICY = """pack team "1.0.0" language 1
import std

price "m" input $1000 output $1000 cached $100
limit budget on model_call { when caller == "thrifty"  sum cost  over 1h  block above $2.50 }
limit loop on model_call { when caller == "looping"  count  per run  block above 2 }
profile default { off spend }

rule stop on tool_call { when text contains "forbidden"  block high "Not that file" }
rule check on tool_call { when any command (line contains "doubtful")  ask high "An odd file" }
rule heron on inbound { when text contains "heron"  block high "A closed project" }
rule kite on inbound { when text contains "red kite"  warn low "A bird of prey" }
"""


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each is a tool's name and its arguments."""


def pieces(text):
    return [text[at : at + 3] for at in range(0, len(text), 3)]


def chat(reply, request):
    """Like the other two, it gives the whole reply and the events that stream it."""
    calls = [
        {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for n, (name, args) in enumerate(reply.calls)
    ]
    message = {"role": "assistant", "content": reply.text or None} | ({"tool_calls": calls} if calls else {})
    reason = "tool_calls" if calls else "stop"
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    usage["prompt_tokens_details"] = {"cached_tokens": 40}
    head = {"id": "c", "created": 1, "model": "m", "novel": 1}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in pieces(reply.text))]
    for index, call in enumerate(calls):
        function = call["function"]
        deltas.append({"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]})
        parts = pieces(function["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": part}}]} for part in parts]
    choices = [{"delta": delta, "finish_reason": None} for delta in deltas]
    chunks = [{"choices": [it | {"index": 0}]} for it in [*choices, {"delta": {}, "finish_reason": reason}]]
    if request.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    whole = {"choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage}
    events = [head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks]
    return head | {"object": "chat.completion"} | whole, [*events, "[DONE]"]


def responses(reply, _):
    usage = {"input_tokens": 100, "output_tokens": 20, "input_tokens_details": {"cached_tokens": 40}}
    response = {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "model": "m",
        "output": [],
        "novel": 1,
    }
    items, events = [], [("created", {"response": response | {"status": "in_progress"}}), ("novel", {})]

    def add(item, start, middle):
        place = {"output_index": len(items)}
        events.append(("output_item.added", place | {"item": item | start}))
        events.extend((name, place | {"item_id": item["id"]} | event) for name, event in middle)
        events.append(("output_item.done", place | {"item": item}))
        items.append(item)

    add({"id": "rs_1", "type": "reasoning", "summary": [], "encrypted_content": "c2lnbmVk"}, {}, [])
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        middle = [
            ("content_part.added", {"part": part | {"text": ""}}),
            *(("output_text.delta", {"delta": piece, "logprobs": []}) for piece in pieces(reply.text)),
            ("output_text.done", {"text": reply.text, "logprobs": []}),
            ("content_part.done", {"part": part}),
        ]
        message = {"id": "msg_1", "type": "message", "role": "assistant", "content": [part]}
        add(message, {"content": []}, [(name, event | {"content_index": 0}) for name, event in middle])
    for n, call in enumerate(reply.calls):
        ids = {"id": f"fc_{n}", "call_id": f"call_{n}"}
        if isinstance(call, dict):
            add(ids | call, {}, [])
            continue
        arguments = json.dumps(call[1])
        middle = [("function_call_arguments.delta", {"delta": piece}) for piece in pieces(arguments)]
        middle.append(("function_call_arguments.done", {"arguments": arguments, "name": call[0]}))
        item = ids | {"type": "function_call", "name": call[0], "arguments": arguments}
        add(item, {"arguments": ""}, middle)
    whole = response | {"status": "completed", "output": items, "usage": usage}
    events.append(("completed", {"response": whole}))
    return whole, [
        {"type": f"response.{name}", "sequence_number": n} | it for n, (name, it) in enumerate(events)
    ]


def messages(reply, _):
    usage = {"input_tokens": 50, "cache_creation_input_tokens": 10, "cache_read_input_tokens": 40}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "novel": 1}
    thought = [
        {"type": "thinking_delta", "thinking": "Hm."},
        {"type": "signature_delta", "signature": "c2ln"},
    ]
    empty = {"thinking": "", "signature": ""}
    blocks = [({"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}, empty, thought)]
    if reply.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces(reply.text)]
        blocks.append(({"type": "text", "text": reply.text}, {"text": ""}, deltas))
    for n, (name, args) in enumerate(reply.calls):
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(json.dumps(args))]
        blocks.append(
            ({"type": "tool_use", "id": f"call_{n}", "name": name, "input": args}, {"input": {}}, deltas)
        )
    first = message | {"content": [], "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": first}, {"type": "ping"}, {"type": "novel"}]
    for index, (block, start, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block | start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
    events += [
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 20}},
        {"type": "message_stop"},
    ]
    whole = {"content": [block for block, *_ in blocks], "usage": usage | {"output_tokens": 20}}
    return message | stop | whole, events


APIS = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/messages": messages}


def frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


class Provider(ThreadingHTTPServer):
    """Gives `reply`, unless `answer` is set to a function that takes the handler and answers by itself."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reply, self.answer, self.requests = Reply("Done."), None, []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append(self)
        (self.server.answer or Handler.reply)(self)

    do_GET = do_POST

    def script(self):
        self.given = APIS[self.path.split("?")[0]](self.server.reply, json.loads(self.body))
        return self.given

    def reply(self):
        if self.path.split("?")[0] not in APIS:
            return self.send(200, b'{"object": "list", "data": [{"id": "m"}], "input_tokens": 7}')
        whole, events = self.script()
        if not json.loads(self.body).get("stream"):
            return self.send(200, json.dumps(whole).encode())
        self.stream(events)

    def send(self, status, body, **headers):
        self.send_response(status)
        for name, value in ({"content-type": "application/json", "x-request-id": "r1"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, events):
        self.send(200, b"", **{"content-type": "text/event-stream"})
        self.write(events)

    def write(self, events):
        for event in events:
            self.wfile.write(frame(event))

    def log_message(self, *_):
        pass


class Gateway:
    def __init__(self, home, url, provider):
        self.home, self.url, self.provider = home, url, provider

    def ravelin(self, *arguments):
        env = {"HOME": str(self.home)}
        return subprocess.run(
            [RAVELIN, *arguments], env=env, capture_output=True, text=True, check=True
        ).stdout

    def logged(self, rule):
        return [
            it for it in map(json.loads, self.ravelin("log", "--json").splitlines()) if rule in it["rules"]
        ]

    def spent(self, caller="gateway"):
        return json.loads(self.ravelin("spend", "stats", "--json"))["callers"].get(caller)


@contextmanager
def listening(home, *arguments, cwd=None, **env):
    """Runs a command that prints the URL that it listens on."""
    command = [RAVELIN, *arguments, "--json", "--listen=127.0.0.1:0"]
    with subprocess.Popen(
        command, env={"HOME": str(home)} | env, cwd=cwd or home, stdout=subprocess.PIPE
    ) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.kill()


@contextmanager
def gateway_in(home, *options, policy=POLICY, **env):
    (home / ".config/ravelin/policy").mkdir(parents=True)
    (home / ".config/ravelin/policy/team.rvl").write_text(policy)
    with Provider() as provider, listening(home, "serve", "--upstream", provider.url, *options, **env) as url:
        yield Gateway(home, url, provider)
        provider.shutdown()
