"""Ravelin's reading of PowerShell beside that of `pwsh`, which only parses these scripts."""

import json
import subprocess

import pytest

from support import PEERS, RAVELIN, tool

PARSE = """
$ErrorActionPreference = 'Stop'
$found = foreach ($text in Get-Content -Raw $args[0] | ConvertFrom-Json) {
    $errors = $null
    $tree = [Management.Automation.Language.Parser]::ParseInput($text, [ref]$null, [ref]$errors)
    $commands = $tree.FindAll({ $args[0] -is [Management.Automation.Language.CommandAst] }, $true)
    $names = @($commands | ForEach-Object { $_.GetCommandName() } | Where-Object { $_ })
    @{ valid = $errors.Count -eq 0; names = $names }
}
ConvertTo-Json -Depth 4 @($found)
"""

FORMS = [
    "a-1 x | a-2 -y:(a-3) 2>&1 && a-4 || a-5 &",
    "a-1 `\r\n  x <# a-9 #> ; a-2 # a-9\ra-3",
    "a-1 |\n a-2\n | a-3",
    "\"x $(a-1 \"y $(a-2)\") `$(a-9)\"; 'it''s $(a-9)'; “$(a-3)”",
    '@"\n$(a-1)\n"x"@\n"@; @\'\n$(a-9)\n\'@; a-2',
    "$a, $b = a-1; $a.b[(a-2)] += @{ k = a-3; 'l' = { a-4 } }; $c = $a ? (a-5) : @(a-6)",
    "if (a-1) { a-2 }\nelseif (a-3) { a-4 } else { a-5 }; try { a-6 } catch [A], [B] { a-7 } finally { a-8 }",
    ":l foreach ($i in a-1) { break l }; for ($i = 0; (a-2); $i++) { a-3 }; do { a-4 } until (a-5)",
    "switch -Regex (a-1) { 'x' { a-2 } { a-3 } { a-4 } default { a-5 } }",
    "function F([ValidateScript({ a-1 })][int[]]$x = (a-2)) { begin { a-3 } end { return a-4 } }",
    "[CmdletBinding()] param([Parameter(Mandatory)]\n[string] $x, $y = $(a-1)) a-2",
    "class C : B { [int]$n = (a-1); static [void] M([int]$x) { a-2 } }; enum E { A = 1; B }",
    "[Collections.Generic.List[string]]::new().Add((a-1)); (a-2).Where{ a-3 }; -not (a-4) -and 1..3",
    "& a-1 x; . 'a-2'; & { a-3 }; a-4 --% ; a-9",
    "a`-1; a-2 a#b; a-3 -- - --x=1,2 ${y}z $env:A\\b; 7z x",
]


def run(*command, home, stdin=None):
    env = {"HOME": str(home), "DOTNET_ROOT": str(PEERS / "conda/lib/dotnet")}
    env |= {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "POWERSHELL_TELEMETRY_OPTOUT": "1"}
    return subprocess.run(command, cwd=home, env=env, input=stdin, capture_output=True, text=True)


def pwsh(*arguments, **options):
    return run(tool("pwsh"), "-NoProfile", "-NonInteractive", *arguments, **options)


def reference(home, texts):
    (home / "parse.ps1").write_text(PARSE)
    (home / "texts.json").write_text(json.dumps(texts))
    return json.loads(pwsh("-File", "parse.ps1", "texts.json", home=home).stdout)


def rules_that_fire(home, names, texts):
    """There is one rule for each of the names, and one for what cannot be parsed."""
    conditions = [f"program == {json.dumps(name)}" for name in names] + ['unclear in ["syntax", "limit"]']
    rules = [
        f'rule r{n} on tool_call {{ when any command ({it}) warn low "x" }}'
        for n, it in enumerate(conditions)
    ]
    (home / "names.rvl").write_text("\n".join(['pack t "1.0.0" language 1', *rules]))
    events = "".join(
        json.dumps({"kind": "tool_call", "tool": "powershell", "args": {"command": text}}) + "\n"
        for text in texts
    )
    verdicts = run(RAVELIN, "eval", "--policy", "names.rvl", home=home, stdin=events).stdout.splitlines()
    named = {f"t.r{n}": name for n, name in enumerate([*names, "unclear"])}
    return [
        {named.get(it["rule"], it["rule"]) for it in json.loads(verdict)["findings"]} for verdict in verdicts
    ]


def shipped_scripts():
    files = sorted(file for file in (PEERS / "conda").rglob("*.ps*1") if file.suffix in (".ps1", ".psm1"))
    contents = [file.read_bytes() for file in files if file.stat().st_size < 100_000]
    return [content.decode("utf-16" if content[:2] == b"\xff\xfe" else "utf-8") for content in contents]


@pytest.mark.parametrize("source", [lambda: FORMS, shipped_scripts], ids=["forms", "shipped"])
def test_it_finds_the_commands_that_pwsh_finds(tmp_path, source):
    texts = source()
    parsed = reference(tmp_path, texts)
    assert len(texts) >= 5 and sum(it["valid"] for it in parsed) >= 0.9 * len(texts)
    # A path is known by its last part, so only cmdlets are compared.
    expected = [{name.lower() for name in it["names"] if "-" in name and "\\" not in name} for it in parsed]
    found = rules_that_fire(tmp_path, sorted(set().union(*expected, ["a-9"])), texts)
    for text, it, wanted, seen in zip(texts, parsed, expected, found, strict=True):
        if it["valid"]:
            assert wanted <= seen and not seen & {"unclear", "a-9"}, (text[:200], wanted ^ seen)


def test_the_hook_for_windows_denies_under_pwsh_also_when_the_binary_is_gone(tmp_path):
    assert run(RAVELIN, "setup", "copilot", "--yes", home=tmp_path).returncode == 0
    hooks = json.loads((tmp_path / ".copilot/hooks/ravelin.json").read_text())["hooks"]
    line = hooks["preToolUse"][0]["powershell"]

    def answer(line, command):
        payload = {"cwd": str(tmp_path), "toolName": "powershell", "toolArgs": {"command": command}}
        return pwsh("-Command", line, home=tmp_path, stdin=json.dumps(payload))

    assert json.loads(answer(line, "echo ravelin-doctor-probe").stdout)["permissionDecision"] == "deny"
    allowed = answer(line, "$x = 1")
    assert allowed.returncode == 0 and "deny" not in allowed.stdout
    assert answer(line.replace(str(RAVELIN), "/gone/ravelin"), "$x = 1").returncode == 2
