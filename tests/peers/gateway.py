"""A real OpenClaw gateway on loopback, between a scripted model and a mock of Telegram."""

import json
import socket
import subprocess
import threading
import time
import urllib.request
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import PEERS, RAVELIN, tool

OWNER, GUEST, GROUP = 111, 222, -100500
PATIENCE = 600


@dataclass
class Turn:
    requests: list
    sent: list

    @property
    def prompt(self):
        """What the model was given since it last spoke."""
        messages = self.requests[0]["messages"]
        spoke = max((n for n, message in enumerate(messages) if message["role"] == "assistant"), default=0)
        return "\n".join(text_of(message) for message in messages[spoke + 1 :])

    @property
    def results(self):
        """The tool result that each later request ends with."""
        tools = [
            [message for message in each["messages"] if message["role"] == "tool"] for each in self.requests
        ]
        return [text_of(messages[-1]) for messages in tools[1:]]


def text_of(message):
    content = message["content"] or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


class Mocks(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.updates, self.sent = [], [], [], []
        self.output_tokens = 10
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def complete(self, request):
        """A step of the script is a reply, or a tool's name and arguments."""
        self.requests.append(request)
        step = self.script.pop(0) if self.script else "The script has run out."
        if isinstance(step, str):
            delta, reason = {"content": step}, "stop"
        else:
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            call = {"index": 0, "id": f"call{len(self.requests)}", "type": "function", "function": function}
            delta, reason = {"tool_calls": [call]}, "tool_calls"
        usage = {"prompt_tokens": 100, "completion_tokens": self.output_tokens}
        chunks = [
            {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
            {"choices": [], "usage": usage | {"total_tokens": sum(usage.values())}},
        ]
        return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"

    def telegram(self, method, request):
        if method == "getMe":
            return {"id": 123456, "is_bot": True, "first_name": "Bot", "username": "test_bot"}
        if method == "getUpdates":
            time.sleep(0.2)
            return [update for update in self.updates if update["update_id"] >= request.get("offset", 0)]
        if method.startswith(("send", "edit")) and method != "sendChatAction":
            self.sent.append(request)
            chat = chat_of(int(request["chat_id"]))
            return {"message_id": 1000 + len(self.sent), "date": int(time.time()), "chat": chat}
        return True


def chat_of(number):
    return (
        {"id": number, "type": "supergroup", "title": "Team"}
        if number < 0
        else {"id": number, "type": "private"}
    )


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.path.endswith("/chat/completions"):
            kind, body = "text/event-stream", self.server.complete(request)
        else:
            result = self.server.telegram(self.path.rpartition("/")[2], request)
            kind, body = "application/json", json.dumps({"ok": True, "result": result})
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Gateway:
    def __init__(self, scratch):
        self.scratch, self.workspace, self.state = scratch, scratch / "ws", scratch / "openclaw"
        for folder in self.workspace, self.state, scratch / "home", scratch / "tmp":
            folder.mkdir()
        self.mocks, self.process = Mocks(), None
        self.command = [tool("node"), PEERS / "npm/node_modules/openclaw/openclaw.mjs"]
        self.env = {
            "PATH": f"{tool('node').parent}:/usr/bin:/bin",
            "HOME": str(scratch / "home"),
            "TMPDIR": str(scratch / "tmp"),
            "OPENCLAW_STATE_DIR": str(self.state),
            "OPENCLAW_NO_AUTO_UPDATE": "1",
            "OPENCLAW_DISABLE_BONJOUR": "1",
            "OPENCLAW_NO_RESPAWN": "1",
            "OPENCLAW_EXEC_SHELL_SNAPSHOT": "0",
            "DO_NOT_TRACK": "1",
        }
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def configure(self, plugins, security):
        model = {"id": "m", "name": "m", "contextWindow": 2_000_000, "maxTokens": 4096}
        provider = {"baseUrl": f"{self.mocks.url}/v1", "apiKey": "x", "api": "openai-completions"}
        config = {
            "gateway": {
                "mode": "local",
                "bind": "loopback",
                "port": self.port,
                "auth": {"mode": "token", "token": "test-token"},
                "controlUi": {"enabled": False},
            },
            "update": {"checkOnStart": False},
            "telemetry": {"enabled": False},
            "discovery": {"mdns": {"mode": "off"}},
            "cron": {"enabled": False},
            "logging": {"file": str(self.scratch / "openclaw.log")},
            "models": {
                "mode": "replace",
                "catalogRefresh": {"enabled": False},
                "providers": {"mock": provider | {"models": [model]}},
            },
            "agents": {
                "defaults": {
                    "workspace": str(self.workspace),
                    "model": {"primary": "mock/m"},
                    "heartbeat": {"every": "0m"},
                }
            },
            "commands": {"ownerAllowFrom": [f"telegram:{OWNER}"]},
            "channels": {
                "telegram": {
                    "enabled": True,
                    "botToken": "123456:TEST",
                    "apiRoot": self.mocks.url,
                    "dmPolicy": "allowlist",
                    "allowFrom": [str(OWNER), str(GUEST)],
                    "groupPolicy": "open",
                    "groups": {"*": {"requireMention": False}},
                }
            },
            "plugins": {"slots": {"memory": "none"}} | plugins,
            "security": security,
        }
        (self.state / "openclaw.json").write_text(json.dumps(config))

    def start(self):
        with (self.scratch / "gateway.log").open("w") as log:
            self.process = subprocess.Popen(
                [*self.command, "gateway", "run"],
                env=self.env,
                cwd=self.scratch,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.wait_for(self.is_ready)

    def is_ready(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            return direct.open(f"http://127.0.0.1:{self.port}/readyz", timeout=10).status == 200
        except OSError:
            return False

    def stop(self):
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(30)
            except subprocess.TimeoutExpired:
                self.process.kill()
        self.mocks.shutdown()

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            is_hopeful = self.process.poll() is None and time.monotonic() < deadline
            assert is_hopeful, (self.scratch / "gateway.log").read_text()[-4000:]
            time.sleep(0.2)

    def run(self, *command):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, env=self.env, cwd=self.scratch, text=True, timeout=PATIENCE, **streams)

    def ravelin(self, *arguments):
        return self.run(RAVELIN, *arguments).stdout

    def say(self, text, *script, sender=OWNER, chat=None):
        """Sends a message, and waits for the first that comes back."""
        mocks = self.mocks
        mocks.script, requests, sent = list(script), len(mocks.requests), len(mocks.sent)
        number = len(mocks.updates) + 1
        message = {
            "message_id": number,
            "date": int(time.time()),
            "from": {"id": sender, "is_bot": False, "first_name": "Test"},
            "chat": chat_of(chat or sender),
            "text": text,
        }
        mocks.updates.append({"update_id": number, "message": message})
        self.wait_for(lambda: len(mocks.sent) > sent)
        return Turn(
            mocks.requests[requests:], [each.get("text", json.dumps(each)) for each in mocks.sent[sent:]]
        )
