"""What the tests against outside tools share."""

import os
import shutil
import subprocess
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
PEERS = Path(os.environ["PEERS"])
RAVELIN = Path(os.environ["RAVELIN"]).resolve(strict=True)
RULES = "policy/team.rvl"
CORPUS = "tests/corpus.jsonl"
SNAPSHOT = "tests/verdicts.snap"


def tool(name):
    """A missing tool fails the test; it never skips it."""
    path = shutil.which(name)
    assert path, f"{name} is not on PATH; run tests/peers/run"
    return Path(path)


class Repository:
    """A scratch git repository. Its programs get a scratch home and none of the caller's environment."""

    def __init__(self, scratch, name="repository"):
        self.path, self.home, self.bin = scratch / name, scratch / "home", scratch / f"{name}-bin"
        for folder in self.path, self.home, self.bin:
            folder.mkdir(exist_ok=True)
        (self.bin / "ravelin").symlink_to(RAVELIN)
        (self.bin / "git").symlink_to(tool("git"))
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.org\n")
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.bin}:{PEERS}/python/bin:{PEERS}/conda/bin:/usr/bin:/bin",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.must("git", "init", "--initial-branch=main")
        self.commit()

    def run(self, *command, env=None):
        """Standard error is part of `stdout`."""
        return subprocess.run(
            command,
            cwd=self.path,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def must(self, *command):
        done = self.run(*command)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def commit(self):
        self.must("git", "add", "--all")
        self.must("git", "commit", "--allow-empty", "--message=Change")
        return self.must("git", "rev-parse", "HEAD").strip()

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def update_snapshot(self):
        self.must("ravelin", "test", "policy", "--corpus", CORPUS, "--snapshot", SNAPSHOT, "--update")
