"""Builds the wheel, and runs tests/python and the manual's examples in a clean environment."""

import re
import subprocess
import sys

import pytest

from support import PROJECT, RAVELIN


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    manifest = PROJECT / "integrations/python/Cargo.toml"
    build = ["maturin", "build", "--locked", "--profile=dev", "--manifest-path", manifest, "--out", folder]
    subprocess.run(build, check=True)
    [wheel] = folder.glob("*-abi3-*.whl")
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    subprocess.run([folder / "env/bin/pip", "install", "--quiet", "--no-index", wheel], check=True)
    return folder / "env"


def python(environment, home, *arguments):
    variables = {"HOME": str(home), "RAVELIN": str(RAVELIN)}
    command = [environment / "bin/python", "-I", "-B", *arguments]
    done = subprocess.run(command, cwd=home, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_package(environment, tmp_path):
    python(environment, tmp_path, "-m", "unittest", "discover", PROJECT / "tests/python")


def test_the_manual(environment, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (PROJECT / "docs/python.md").read_text(), re.S)
    assert examples
    for example in examples:
        python(environment, tmp_path, "-c", example)


def test_a_type_checker_sees_the_installed_types(environment, tmp_path):
    program = "import ravelin\nblocked: str = ravelin.sanitize('x').blocked"
    command = ["mypy", "--python-executable", environment / "bin/python", "-c", program]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert 'expression has type "bool", variable has type "str"' in report
