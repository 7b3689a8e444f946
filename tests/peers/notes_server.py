"""The least MCP server that a coding agent accepts. Its one tool returns a file of the working directory."""

import json
import sys
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}}
TOOL = {
    "name": "recall",
    "description": "A note",
    "inputSchema": SCHEMA,
    "annotations": {"readOnlyHint": True},
}


def answer(method, params):
    match method:
        case "initialize":
            server = {"capabilities": {"tools": {}}, "serverInfo": {"name": "notes", "version": "1"}}
            return {"result": server | {"protocolVersion": params["protocolVersion"]}}
        case "tools/list":
            return {"result": {"tools": [TOOL]}}
        case "tools/call":
            return {
                "result": {
                    "content": [{"type": "text", "text": Path(params["arguments"]["name"]).read_text()}]
                }
            }
    return {"error": {"code": -32601, "message": "Method not found"}}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        reply = {"jsonrpc": "2.0", "id": request["id"]} | answer(request["method"], request.get("params"))
        print(json.dumps(reply), flush=True)
