"""Holds the tools that a real host offers its model against the standard bindings."""

import json
import re
import subprocess
from fnmatch import fnmatchcase

from support import PROJECT, RAVELIN

# The last word of an argument's name, if it may hold a path, an address or a command.
TELLING = re.compile(
    r"(?:^|_)(?:path|file|filename|dir|directory|folder|cwd|workdir|glob|ur[il]|domain|host|command|cmd|argv|script|shell|fn"
    r"|media|image|video|pdf)s?$"
)
# Why each of these arguments needs no binding.
HARMLESS = {
    "It only narrows a search": "websearch.*_domains",
    "It is shown, and not opened": "reportfindings.findings.file message.presentation.* *.filename",
    "It names something inside the host": "gateway.path computer.path portal.path projects.path "
    "skill_workshop.*path sessions_list.workspacedir sessions_spawn.attachas.mountpath artifact.url",
    "The host takes only its own gateway's address": "*.gatewayurl",
    "It is script that can only call other tools": "workflow.script automations.job.*.script",
    "It runs inside the page": "browser.fn browser.request.fn",
    "It only narrows what a stored secret or cookie is used for": "secrets.allowedhosts browser.domains",
    "It names a function of a paired device; the host refuses those that run programs": "nodes.invokecommand",
    "Codex takes only the kind of shell from it": "exec_command.shell",
}


def flatten(tools):
    """Each tool's name and schema, in any of the three APIs."""
    for tool in tools:
        if inner := tool.get("functionDeclarations") or tool.get("tools"):
            yield from flatten(inner)
        else:
            tool = tool.get("function", tool)
            schemas = (tool.get(key) for key in ("input_schema", "parameters", "parametersJsonSchema"))
            yield tool.get("name") or tool["type"], next(filter(None, schemas), {})


def free_texts(schema, path=()):
    """The path of each argument that takes any string."""
    children = [((*path, name), child) for name, child in schema.get("properties", {}).items()]
    children += [(path, child) for key in ("anyOf", "oneOf", "allOf") for child in schema.get(key, [])]
    children += [(path, schema["items"])] if "items" in schema else []
    for inner, child in children:
        yield from free_texts(child, inner)
    if (
        path
        and not children
        and schema.get("type", "string") == "string"
        and not {"enum", "const"} & set(schema)
    ):
        yield path


def undeclared(tools):
    """The tools, and the telling arguments, that are neither bound nor known to be harmless."""
    policy = json.loads(subprocess.check_output([RAVELIN, "compile", PROJECT / "rules/packs"]))
    harmless = " ".join(HARMLESS.values()).split()
    for name, schema in tools:
        name = name.lower()
        declared = [
            each
            for each in policy["tools"]
            if any(fnmatchcase(name, it) for it in each["names"] if it != "*")
        ]
        lines = " ".join(
            line for each in declared for line in each["bindings"] if not line.startswith("text")
        )
        bound = [tuple(argument.split(".")) for argument in re.findall(r"\bargs\.([\w.]+)", lines)]
        if not declared:
            yield name
        for path in set(free_texts(schema)):
            full = ".".join((name, *path)).lower()
            is_telling = TELLING.search(re.sub("(?=[A-Z])", "_", path[-1]).lower())
            is_known = any(path[: len(it)] == it for it in bound) or any(
                fnmatchcase(full, it) for it in harmless
            )
            if is_telling and not is_known:
                yield full
