"""`ravelin bundle` with the keys and the signatures of OpenSSH."""

import functools
import hashlib
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import Repository

POLICY = """pack acme "{version}" language 1
rule stop on tool_call {{ when text contains "{word}"  block high "No"  hit "{word}"  miss "ls" }}
"""


class Team(Repository):
    def __init__(self, scratch):
        super().__init__(scratch)
        self.env["RAVELIN_ORGANISATION"] = str(scratch / "etc")
        for name, kind in [("old", "ed25519"), ("new", "ecdsa")]:
            self.must("ssh-keygen", "-q", "-t", kind, "-N", "", "-f", name)
        self.must("ravelin", "bundle", "install", self.build("1.0.0", "first"), "--trust", "old.pub")

    def build(self, version, word, key="old"):
        self.write("policy/acme.rvl", POLICY.format(version=version, word=word))
        self.must("ravelin", "bundle", "build", "policy", "--key", key, "--out", f"{word}.bundle")
        return f"{word}.bundle"

    def install(self, source):
        return self.run("ravelin", "bundle", "install", source)

    def stops(self, word):
        return self.run("ravelin", "check", "--as", "command", "--text", f"echo {word}").returncode == 1

    def resigned(self, name, change):
        """What a careless signer could make without Ravelin."""
        bundle = json.loads((self.path / name).read_text().splitlines()[0])
        change(bundle)
        parts = [bundle[key] for key in ("version", "signers", "sources", "lock")]
        packed = json.dumps(parts, separators=(",", ":"), sort_keys=True, ensure_ascii=False)
        self.write(
            "line", json.dumps(bundle | {"sha256": hashlib.sha256(packed.encode()).hexdigest()}) + "\n"
        )
        (self.path / "line.sig").unlink(missing_ok=True)
        self.must("ssh-keygen", "-Y", "sign", "-n", "ravelin", "-f", "old", "line")
        return (self.path / "line").read_bytes() + (self.path / "line.sig").read_bytes()


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


def test_the_same_files_give_the_same_bundle_whatever_their_line_ends(team):
    rules = team.path / "policy/acme.rvl"
    rules.write_bytes(b"\xef\xbb\xbf" + rules.read_bytes().replace(b"\n", b"\r\n"))
    team.must("ravelin", "bundle", "build", team.path / "policy", "--key", "old", "--out", "again")
    assert (team.path / "again").read_bytes() == (team.path / "first.bundle").read_bytes()
    assert team.install("again").stdout.startswith("already installed")


def test_a_refused_bundle_leaves_the_last_good_one(team):
    def rules(text, name="acme.rvl"):
        return team.resigned("second.bundle", lambda bundle: bundle.update(sources={name: text}))

    def read(name):
        return (team.path / name).read_bytes()

    good, policy = read(team.build("2.0.0", "second")), POLICY.format(version="2.0.0", word="second")
    for content, reason in [
        (read(team.build("2.0.0", "stranger", key="new")), "no trusted key"),
        (good.replace(b"second", b"secomd"), "no trusted key"),
        (good + b"\n", "changed"),
        (good[: len(good) // 2], "cut short"),
        (good.replace(b"\n", b"\r\n"), "line ends"),
        (read(team.build("0.9.0", "older")), "older than"),
        (read(team.build("1.0.0", "same")), "raise a pack's version"),
        (rules(policy, "../acme.rvl"), "leaves its folder"),
        (rules(policy + "rule"), "does not compile"),
        (rules(policy.replace('miss "ls"', 'miss "second"')), "a test fails at acme.rvl:2"),
        (rules(policy + 'rule j on outbound { when judge "Rude"  ask low "J" }'), "needs a judge"),
    ]:
        (team.path / "bad").write_bytes(content)
        refusal = team.install("bad")
        assert refusal.returncode == 2 and reason in refusal.stdout, refusal.stdout
        assert team.stops("first")
    assert team.install("second.bundle").returncode == 0
    assert team.stops("second") and not team.stops("first")


def test_a_bundle_comes_from_a_web_host(team):
    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/latest":
                self.send_response(302)
                self.send_header("location", "/second.bundle")
                self.end_headers()
            elif self.path == "/broken":
                self.send_response(200)
                self.send_header("content-length", "1000")
                self.end_headers()
            else:
                super().do_GET()

    team.build("2.0.0", "second")
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=team.path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for path in "/broken", "/missing?token=hidden":
            refusal = team.install(url + path).stdout
            assert "the download from" in refusal and "hidden" not in refusal and team.stops("first")
        assert team.install(f"{url}/latest").returncode == 0 and team.stops("second")
        server.shutdown()


def test_keys_are_rotated_by_a_bundle(team):
    team.write("policy/signers", "# From this release on\r\n" + (team.path / "new.pub").read_text())
    handover = team.build("2.0.0", "second")
    assert [team.install(handover).returncode for _ in range(2)] == [0, 0]
    assert "no trusted key" in team.install(team.build("3.0.0", "retired")).stdout
    assert team.install(team.build("3.0.0", "third", key="new")).returncode == 0


def test_a_private_key_is_neither_trusted_nor_shown(team):
    refusal = team.run("ravelin", "bundle", "install", "first.bundle", "--trust", "old").stdout
    assert "must hold public keys" in refusal and "PRIVATE" not in refusal


def test_a_damaged_image_is_passed_over_and_then_mended(team, tmp_path):
    image = tmp_path / "etc/policy.image"
    sound = image.read_bytes()
    image.write_bytes(sound[:-1] + bytes([sound[-1] ^ 1]))
    assert team.stops("first") and not team.stops("other")
    team.install("first.bundle")
    assert image.read_bytes() == sound
