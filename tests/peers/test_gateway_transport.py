"""The gateway on the wire: exact bytes, limits, and clients and providers that stall or hang up."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest
from provider import APIS, PATIENCE, POLICY, SECRET, Reply, frame, gateway_in

CHAT = "/v1/chat/completions"
PROMPT = {"model": "m", "max_tokens": 1000, "messages": [{"role": "user", "content": "Go"}]}
STREAM = PROMPT | {"stream": True}


@pytest.fixture
def gateway(tmp_path):
    with gateway_in(tmp_path) as gateway:
        yield gateway


def begin(gateway, body=PROMPT, path=CHAT, method="POST", **headers):
    connection = HTTPConnection(gateway.url.removeprefix("http://"), timeout=PATIENCE)
    connection.request(method, path, body if isinstance(body, bytes) else json.dumps(body), headers)
    return connection


def post(*arguments, **options):
    response = begin(*arguments, **options).getresponse()
    return response.status, response.read()


def read_until(response, wanted):
    seen = b""
    while wanted not in seen:
        line = response.readline()
        assert line, seen
        seen += line


def pause_after(gateway, count):
    """Has the provider stop after this many events, until the result is set."""
    goes_on = threading.Event()

    def answer(handler):
        events = handler.script()[1]
        handler.stream(events[:count])
        goes_on.wait(PATIENCE)
        handler.write(events[count:])

    gateway.provider.answer = answer
    return goes_on


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("path", APIS)
def test_what_no_rule_changes_passes_byte_for_byte(gateway, path):
    body = b'{ "model":"m", "z": 1.50e1,\n "input":"caf\\u00e9", "novel": [18446744073709551617] }'
    response = begin(gateway, body, f"{path}?beta=true", **{"anthropic-beta": "x"}).getresponse()
    (request,) = gateway.provider.requests
    assert (request.body, request.path, request.headers["anthropic-beta"]) == (body, f"{path}?beta=true", "x")
    assert (response.read().decode(), response.headers["x-request-id"]) == (
        json.dumps(request.given[0]),
        "r1",
    )

    gateway.provider.reply = Reply("", [] if path == CHAT else [("exec", {"command": "ls"})])
    _, events = post(gateway, STREAM | {"stream_options": {"include_usage": True}}, path)
    assert events == b"".join(map(frame, gateway.provider.requests[-1].given[1]))


@pytest.mark.parametrize("path", APIS)
def test_text_comes_before_the_stream_ends(gateway, path):
    has_read = pause_after(gateway, 20)
    gateway.provider.reply = Reply("Zounds, " + "it rains on. " * 9)
    response = begin(gateway, STREAM, path).getresponse()
    read_until(response, b"Zo")
    has_read.set()
    assert b"rains" in response.read()


def test_a_policy_that_can_block_a_reply_holds_all_of_it(tmp_path):
    rule = 'rule egret on outbound { when text contains "egret"  block high "A code name" }'
    with gateway_in(tmp_path, policy=POLICY + rule) as gateway:
        gateway.provider.reply = Reply("Zounds, it rains on and on, on the egret.")
        for path in APIS:
            for body in PROMPT, STREAM:
                _, answer = post(gateway, body, path)
                assert b"Ravelin blocked this reply: A code name" in answer and b"Zo" not in answer


def test_logprobs_do_not_spell_out_a_secret(gateway):
    def answer(handler):
        events = handler.script()[1]
        for choice in (choice for event in events[:-1] for choice in event["choices"]):
            choice["logprobs"] = {"content": [{"token": choice["delta"].get("content", ""), "logprob": 0}]}
        handler.stream(events)

    gateway.provider.answer = answer
    assert b'"token":"Don"' in post(gateway, STREAM)[1]
    gateway.provider.reply = Reply(SECRET)
    assert b"ghp" not in post(gateway, STREAM)[1]


def test_a_redaction_leaves_the_rest_of_a_reply_as_it_was_spelled(gateway):
    call = '{"type": "tool_use", "name": "note", "input": {"z": 123456789012345678901234567890, "a": 1}}'
    reply = f'{{"content": [{{"type": "text", "text": "{SECRET}"}}, {call}]}}'
    gateway.provider.answer = lambda it: it.send(200, reply.encode())
    answer = post(gateway, path="/v1/messages")[1].decode()
    assert call in answer and SECRET not in answer


def test_a_compaction_is_charged_and_an_early_error_is_not(gateway):
    gateway.provider.answer = lambda it: it.stream([{"type": "error", "error": {"type": "overloaded_error"}}])
    assert b"overloaded_error" in post(gateway, STREAM, "/v1/messages")[1]
    assert gateway.spent()["tokens"] == 0
    usage = {"input_tokens": 10, "output_tokens": 1}
    steps = [{"type": "compaction", "input_tokens": 900, "output_tokens": 80}, {"type": "message"} | usage]
    gateway.provider.answer = lambda it: it.send(
        200, json.dumps({"usage": usage | {"iterations": steps}}).encode()
    )
    post(gateway, path="/v1/messages")
    assert gateway.spent()["tokens"] == 991


def test_calls_at_once_cannot_pass_a_budget(gateway):
    release = threading.Event()
    gateway.provider.answer = lambda handler: release.wait(PATIENCE) and handler.reply()
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(post, gateway, **{"x-ravelin-caller": "thrifty"}) for _ in range(8)]
        wait_for(lambda: sum(call.done() for call in calls) + len(gateway.provider.requests) == 8)
        release.set()
    assert sorted(call.result()[0] for call in calls) == [200] * 2 + [429] * 6
    assert gateway.spent("thrifty")["tokens"] == 240


def test_a_client_that_hangs_up_is_charged_the_usage_that_follows(gateway):
    has_left = pause_after(gateway, 1)
    response = begin(gateway, STREAM, connection="close").getresponse()
    read_until(response, b"assistant")
    response.close()
    has_left.set()
    wait_for(lambda: gateway.spent()["tokens"] == 120)


@pytest.mark.parametrize("body", [PROMPT, STREAM])
def test_a_call_whose_client_has_gone_is_cancelled_and_estimated(gateway, body):
    is_cancelled = threading.Event()

    def answer(handler):
        if body is STREAM:
            handler.stream(handler.script()[1][:2])
        if handler.rfile.read(1) == b"":
            is_cancelled.set()

    gateway.provider.answer = answer
    connection = begin(gateway, body)
    wait_for(lambda: gateway.provider.requests)
    connection.close()
    assert is_cancelled.wait(PATIENCE)
    # Of a stream, what was written is known. Any other reply may have been written to its maximum.
    wait_for(
        lambda: (0 < gateway.spent()["tokens"] < 100) if body is STREAM else gateway.spent()["tokens"] > 1000
    )


def test_a_client_that_does_not_read_holds_the_provider_back_and_is_then_dropped(tmp_path):
    with gateway_in(tmp_path, "--timeout=1") as gateway:
        written, has_ended = [], threading.Event()

        def answer(handler):
            handler.stream([])
            try:
                while True:
                    handler.write([{"choices": [], "padding": "x" * 100_000}])
                    written.append(time.monotonic())
                    time.sleep(0.002)
            except OSError:
                has_ended.set()

        gateway.provider.answer = answer
        connection = begin(gateway, STREAM)
        assert has_ended.wait(PATIENCE)
        gaps = [later - earlier for earlier, later in zip(written, written[1:], strict=False)]
        # It had to wait while the client's buffers were full.
        assert max(gaps) > 0.3
        connection.close()


def test_a_silent_provider_times_out(tmp_path):
    with gateway_in(tmp_path, "--upstream-timeout=1") as gateway:
        gateway.provider.answer = lambda handler: handler.rfile.read(1)
        assert post(gateway)[0] == 504
        gateway.provider.answer = lambda handler: (handler.stream([]), handler.rfile.read(1))
        status, events = post(gateway, STREAM)
        assert status == 200 and b'"error"' in events and b"timed out" in events


def test_what_cannot_be_judged_is_refused_in_both_directions(gateway):
    twice = b'{"messages": [{"role": "user", "content": "The heron"}], "messages": []}'
    for body, headers, status in [
        (b"[1", {}, 400),
        (twice, {}, 400),
        (b'{"messages": ' + b"[" * 200 + b"]" * 200 + b"}", {}, 400),
        (b'{"input": "\xff"}', {}, 400),
        (b"{}", {"content-encoding": "gzip"}, 415),
        (b" " * (33 << 20), {}, 413),
    ]:
        found, error = post(gateway, body, **headers)
        assert found == status and json.loads(error)["error"]["message"].startswith("Ravelin")
    assert post(gateway, b"", "/v1/models/../responses/resp_1", "GET")[0] == 403
    assert post(gateway, b"", "/v1/models/%2e%2e/responses/resp_1", "GET")[0] == 403
    assert gateway.provider.requests == []

    for answer in (
        lambda it: it.send(200, SECRET.encode()),
        lambda it: it.send(200, b"{}", **{"content-encoding": "br"}),
        lambda it: it.send(307, b"", location=gateway.provider.url),
        lambda it: it.send(200, b" " * (32 << 20) + b"{}"),
        lambda it: None,
    ):
        gateway.provider.answer = answer
        status, error = post(gateway)
        assert status == 502 and SECRET.encode() not in error
    gateway.provider.answer = lambda it: it.stream([SECRET])
    assert b"not JSON" in post(gateway, STREAM)[1]


def test_the_servers_own_token_stays_with_it(tmp_path):
    with gateway_in(tmp_path, RAVELIN_TOKEN="open-sesame") as gateway:
        assert post(gateway, authorization="Bearer key")[0] == 401
        assert post(gateway, authorization="Bearer key", **{"x-ravelin-token": "open-sesame"})[0] == 200
        assert post(gateway, authorization="Bearer open-sesame")[0] == 200
        keys = [request.headers["authorization"] for request in gateway.provider.requests]
        assert keys == ["Bearer key", None]
        assert not any("sesame" in str(request.headers) for request in gateway.provider.requests)
