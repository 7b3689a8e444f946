"""A model on loopback that makes the calls it is told to, over Anthropic's, OpenAI's or Google's API."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, calls):
        """Each call is a tool's name and its arguments, under the id that its result will have."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = [(name, *call) for name, call in calls.items()]
        self.made, self.requests = list(calls), []

    def shown(self):
        """All that it was sent."""
        return json.dumps(self.requests)

    def result(self, call):
        """What it was told of one call."""
        last = self.requests[-1]
        if "contents" in last:
            parts = [part for content in last["contents"] for part in content["parts"]]
            responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
            return json.dumps(responses[self.made.index(call)])
        blocks = [block for message in last.get("messages", []) for block in message["content"]]
        items = [item for item in blocks + last.get("input", []) if isinstance(item, dict)]
        (found,) = (
            item for item in items if call == item.get("tool_use_id", "output" in item and item["call_id"])
        )
        return json.dumps(found)


def message_events(call):
    message = {"id": f"msg_{call[0] if call else 'end'}", "type": "message", "role": "assistant"}
    usage = {"input_tokens": 1, "output_tokens": 1}
    if call:
        block = {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    return [
        {"type": "message_start", "message": message | {"model": "m", "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def response_events(call):
    if call:
        item = {
            "type": "function_call",
            "call_id": call[0],
            "name": call[1],
            "arguments": json.dumps(call[2]),
        }
        if call[1].startswith("mcp__"):
            item["namespace"], item["name"] = call[1].rsplit("__", 1)
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r"}},
    ]


def content_events(call):
    part = {"functionCall": {"name": call[1], "args": call[2]}} if call else {"text": "Done."}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


EVENTS = {
    "/messages": message_events,
    "/responses": response_events,
    ":streamGenerateContent": content_events,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        events = next((each for end, each in EVENTS.items() if self.path.split("?")[0].endswith(end)), None)
        if not events:
            return self.send_error(404)
        call = None
        # A request without tools is the host's own business, such as naming the conversation.
        if request.get("tools"):
            model.requests.append(request)
            call = model.calls.pop(0) if model.calls else None
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(call):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass
