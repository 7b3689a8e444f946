"""A stand-in on loopback for GitHub's issue comments, for the real `gh` to talk to."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

ISSUES = "/repos/team/policy/issues"
NUMBER = 7


class CommentsApi(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.comments = []
        self.read_only = False

    def add(self, author_type, body):
        self.comments.append({"id": len(self.comments) + 1, "user": {"type": author_type}, "body": body})


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        api, path = self.server, self.path.split("?")[0]
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        by_path = {f"{ISSUES}/comments/{comment['id']}": comment for comment in api.comments}
        is_thread = path == f"{ISSUES}/{NUMBER}/comments"
        if self.command == "GET" and is_thread:
            status, reply = 200, api.comments
        elif api.read_only:
            status, reply = 403, {"message": "Resource not accessible by integration"}
        elif self.command == "POST" and is_thread:
            api.add("Bot", sent["body"])
            status, reply = 201, api.comments[-1]
        elif self.command == "PATCH" and path in by_path:
            by_path[path]["body"] = sent["body"]
            status, reply = 200, by_path[path]
        else:
            status, reply = 404, {"message": "Not Found"}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = answer
