"""`ravelin log --ship` through Rotel, a real collector, which hands on what it takes to a receiver."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest
from google.protobuf.json_format import MessageToDict

from collector import PATIENCE, Collector, attributes
from support import PEERS

POLICY = 'pack t "1.0.0" language 1\nrule stop on tool_call { when text contains "stop"  block high "No" }\n'


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def rotel(ports, receiver):
    (agent,) = PEERS.glob("python/lib/*/site-packages/rotel/rotel-agent")
    listening = [
        f"--otlp-{name}-endpoint=127.0.0.1:{port}" for name, port in zip(["grpc", "http"], ports, strict=True)
    ]
    with subprocess.Popen(
        [agent, "start", *listening, f"--otlp-exporter-endpoint={receiver.url}"], env={}
    ) as process:
        try:
            for port in ports:
                deadline = time.monotonic() + PATIENCE
                while (probe := socket.socket()).connect_ex(("127.0.0.1", port)):
                    probe.close()
                    assert process.poll() is None and time.monotonic() < deadline
                    time.sleep(0.05)
                probe.close()
            yield
        finally:
            process.kill()


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_every_record_arrives_once_through_an_outage_and_rotations(empty, protocol):
    ports, receiver, state = (
        [free_port(), free_port()],
        Collector("grpc"),
        empty.home / ".local/state/ravelin",
    )
    endpoint = f"http://127.0.0.1:{ports[protocol != 'grpc']}"
    settings = f"""audit = {{ max_bytes = 2000, files = 2, record = true }}
        telemetry = {{ endpoint = "{endpoint}", protocol = "{protocol}" }}"""
    empty.write("etc/config.toml", settings)
    empty.write("t.rvl", POLICY)
    empty.env |= {
        "RAVELIN_ORGANISATION": "etc",
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_port()}",
        "RAVELIN_POLICY": "t.rvl",
        "OTEL_EXPORTER_OTLP_TIMEOUT": "5000",
    }

    def judge(numbers):
        call = {"kind": "tool_call", "tool": "exec", "session": "s", "args": {"command": "echo stop"}}
        empty.write("events", "".join(json.dumps(call | {"call": str(number)}) + "\n" for number in numbers))
        empty.run("ravelin", "eval", "events", "--state", state)

    def ship():
        return empty.run("ravelin", "log", "--ship", "--events", "--json")

    def verdicts():
        return [attributes(it) for it in receiver.logs() if "security_rule.name" in attributes(it)]

    judge(range(2))
    assert ship().returncode == 2
    judge(range(2, 40))
    assert len(list(state.glob("audit*.jsonl"))) > 2
    with rotel(ports, receiver):
        assert json.loads(ship().stdout) == {"records": 40, "events": 40, "unreadable": 0}
        assert len(list(state.glob("audit*.jsonl"))) == 2
        judge(range(40, 60))
        assert [json.loads(ship().stdout)["records"] for _ in range(2)] == [20, 0]
        receiver.wait_for(lambda: len(receiver.logs()) >= 120)
    receiver.stop()

    assert sorted(int(it["gen_ai.tool.call.id"]) for it in verdicts()) == list(range(60))
    expected = {"host.name": socket.gethostname(), "gen_ai.conversation.id": "s", "ravelin.action": "block"}
    assert expected.items() <= verdicts()[0].items() and verdicts()[0]["user.name"]
    exports = [MessageToDict(each.request) for each in receiver.exports if each.signal == "logs"]
    empty.write("collected/logs.json", "".join(json.dumps(export) + "\n" for export in exports))
    assert "60 of 60 attacks" in empty.must("ravelin", "test", "t.rvl", "--corpus", "collected")
