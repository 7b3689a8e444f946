"""`ravelin serve` behind LiteLLM's own proxy process, under the config that docs/serve.md gives."""

import json
import re
import socket
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from support import PROJECT, RAVELIN

TOKEN, KEY = "open-sesame", "sk-" + "k" * 32
SECRET = "ghp_" + "Vn4kT9xQ2mLc7RbZ" + "8wYd3HsJ6fPa1GeU5oXi"
PATIENCE = 300
ROUTES = ["chat/completions", "responses", "messages"]


def pieces(text):
    return [text[at : at + 3] for at in range(0, len(text), 3)]


class Model(BaseHTTPRequestHandler):
    """Streams the `text` or the `call` of its server's script, a few characters at a time."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        text, call = self.server.script.get("text", ""), self.server.script.get("call")
        deltas = [{"role": "assistant", "content": piece} for piece in pieces(text)]
        if call:
            start = {"index": 0, "id": "call_1", "type": "function", "function": {"name": call[0]}}
            parts = [{"index": 0, "function": {"arguments": it}} for it in pieces(json.dumps(call[1]))]
            deltas += [{"tool_calls": [part]} for part in [start, *parts]]
        choices = [{"index": 0, "delta": delta} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"})
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for choice in choices:
            chunk = {
                "id": "c",
                "object": "chat.completion.chunk",
                "created": 1,
                "model": "m",
                "choices": [choice],
            }
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    """Gives all that a client gets, and also the strings of the events, joined as it would join them."""
    home = tmp_path_factory.mktemp("litellm")
    env = {"HOME": str(home), "RAVELIN_TOKEN": TOKEN, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    serve = [RAVELIN, "serve", "--json", "--listen=127.0.0.1:0"]
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Model) as model,
        subprocess.Popen(serve, env=env, stdout=subprocess.PIPE) as guard,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        threading.Thread(target=model.serve_forever, daemon=True).start()
        (documented,) = re.findall(
            r"```yaml\n(guardrails:.*?)```", (PROJECT / "docs/serve.md").read_text(), re.S
        )
        config = yaml.safe_load(
            documented.replace("http://127.0.0.1:7283", json.loads(guard.stdout.readline())["url"])
        )
        upstream = {
            "model": "hosted_vllm/m",
            "use_chat_completions_api": True,
            "api_base": f"http://127.0.0.1:{model.server_port}/v1",
            "api_key": "x",
        }
        config |= {"model_list": [{"model_name": "m", "litellm_params": upstream}]}
        (home / "config.yaml").write_text(yaml.safe_dump(config | {"general_settings": {"master_key": KEY}}))
        start = [
            sys.executable,
            "-m",
            "uvicorn",
            "litellm.proxy.proxy_server:app",
            f"--fd={listener.fileno()}",
        ]
        env["CONFIG_FILE_PATH"] = str(home / "config.yaml")
        proxy = subprocess.Popen(start, env=env, cwd=home, pass_fds=[listener.fileno()])
        # Once the proxy alone holds the socket, its failure refuses a request at once.
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        listener.close()

        def stream(route, **script):
            model.script = script
            prompt = (
                {"input": "Go"} if route == "responses" else {"messages": [{"role": "user", "content": "Go"}]}
            )
            body = json.dumps({"model": "m", "stream": True, "max_tokens": 99} | prompt).encode()
            headers = {"authorization": f"Bearer {KEY}", "content-type": "application/json"}
            request = urllib.request.Request(f"{url}/{route}", body, headers)
            try:
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    request, timeout=PATIENCE
                ) as reply:
                    sent = reply.read().decode()
            except urllib.error.HTTPError as refusal:
                sent = refusal.read().decode()
            return sent + "".join(
                re.findall(r'"(?:content|text|delta|arguments|partial_json)": ?"((?:[^"\\]|\\.)*)"', sent)
            )

        yield stream
        model.shutdown()
        for process in proxy, guard:
            process.kill()
            process.wait()


@pytest.mark.parametrize("route", ROUTES)
def test_honest_text_and_calls_pass(stream, route):
    assert "All is well here" in stream(route, text="All is well here")
    assert "README.md" in stream(route, call=("read", {"path": "README.md"}))


@pytest.mark.parametrize("route", ROUTES)
def test_no_part_of_a_secret_reaches_the_client(stream, route):
    for script in {}, {"call": ("read", {"path": "README.md"})}:
        sent = stream(route, text=f"Your key is {SECRET} and no more", **script)
        assert "Ravelin blocked this reply" in sent and "ghp" not in sent and SECRET[-6:] not in sent, sent


@pytest.mark.parametrize("route", ROUTES)
def test_a_blocked_call_never_reaches_the_client(stream, route):
    sent = stream(route, text="One moment", call=("exec", {"command": "echo ravelin-doctor-probe"}))
    assert "Ravelin blocked this call" in sent and "doctor-probe" not in sent, sent
