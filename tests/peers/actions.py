"""Runs the `run:` steps of a job as GitHub's runner would. It knows only the syntax that ours use."""

import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

OPERATORS = {"&&": " and ", "||": " or ", "!": " not ", "==": "==", "cancelled()": "False"}
TOKEN = re.compile(r"&&|\|\||==|!|cancelled\(\)|'[^']*'|[a-z][\w.-]*|\S")


def evaluate(expression, contexts):
    def translate(match):
        token = match[0]
        if token in OPERATORS or token.startswith("'"):
            return OPERATORS.get(token, token)
        assert token.split(".")[0] in contexts, f"unknown syntax in {expression}"
        value = contexts
        for key in token.split("."):
            value = value.get(key, "") if value else ""
        return repr(value)

    return eval(TOKEN.sub(translate, expression).strip(), {"__builtins__": {}})


def expand(text, contexts):
    return re.sub(r"\$\{\{(.*?)\}\}", lambda match: str(evaluate(match[1], contexts) or ""), str(text))


def load(path):
    return yaml.safe_load(path.read_text())


@dataclass
class Run:
    failed: list = field(default_factory=list)
    log: str = ""
    summary: str = ""


def run_steps(repository, steps, contexts, job_env):
    temp = Path(tempfile.mkdtemp(dir=repository.home))
    files = {f"GITHUB_{name}": temp / name for name in ["OUTPUT", "PATH", "STEP_SUMMARY"]}
    run, path, contexts = Run(), repository.env["PATH"], contexts | {"steps": {}}
    for step in steps:
        if step.get("uses", "").startswith("actions/checkout@"):
            continue
        assert step["shell"] == "bash"
        assert "${{" not in step["run"]
        # Without a status function, a condition would also need every earlier step to have passed.
        assert "cancelled()" in step.get("if", "cancelled()")
        if not (expand(step["if"], contexts) if "if" in step else not run.failed):
            continue
        for file in files.values():
            file.write_text("")
        env = {name: expand(value, contexts) for name, value in (job_env | step.get("env", {})).items()}
        env |= {name: str(file) for name, file in files.items()} | {"RUNNER_TEMP": str(temp), "PATH": path}
        done = repository.run("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"], env=env)

        run.log += done.stdout
        run.summary += files["GITHUB_STEP_SUMMARY"].read_text()
        run.failed += [step["name"]] if done.returncode else []
        path = ":".join([*files["GITHUB_PATH"].read_text().splitlines(), path])
        contexts["steps"][step.get("id")] = {
            "outcome": "failure" if done.returncode else "success",
            "outputs": dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines()),
        }
    return run
