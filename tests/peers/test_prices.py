"""The pack `model_prices`, against the table that LiteLLM ships."""

import json
import re

from support import PEERS

MAKERS = ("openai", "anthropic", "gemini", "xai", "deepseek")
CLOUDS = ("bedrock", "vertex", "azure")
BEST_KNOWN = re.compile(r"claude|gpt-[3-6]|gemini-\d|\bo[134]\b")
SIDES = ("input", "output")
POLICY = """pack t "1.0.0" language 1
rule unknown on model_call { when not priced  note low "Unknown" }
limit cost on model_call { sum cost  per caller  over 1h  warn above $0.000001 }
"""


def test_no_model_is_counted_for_less_than_it_costs(empty):
    (file,) = PEERS.glob("python/lib/*/site-packages/litellm/model_prices_and_context_window_backup.json")
    table = json.loads(file.read_text())
    modes = ("chat", "responses", "completion")
    calls = [
        (name, side, row)
        for name, row in table.items()
        for side in SIDES
        if row.get("mode") in modes and row.get(f"{side}_cost_per_token")
    ]
    # With 100 million tokens, a cost in cents shows every digit of a price.
    events = [
        {
            "kind": "model_call",
            "caller": str(number),
            "model": name,
            "input_tokens": 0,
            f"{side}_tokens": 10**8,
        }
        for number, (name, side, _) in enumerate(calls)
    ]
    empty.write("t.rvl", POLICY)
    empty.write("calls.jsonl", "".join(json.dumps(event) + "\n" for event in events))
    verdicts = empty.must("sh", "-c", "ravelin eval --policy t.rvl < calls.jsonl").splitlines()

    cheap, unknown = [], []
    for (name, side, row), verdict in zip(calls, verdicts, strict=True):
        counted = float(re.search(r"cost \$([\d,.]+)", verdict)[1].replace(",", ""))
        is_listed = row["litellm_provider"].startswith(MAKERS + CLOUDS) and "us-gov" not in name
        is_unknown = "t.unknown" in verdict
        if (is_listed or is_unknown) and counted < 0.999 * 10**8 * row[f"{side}_cost_per_token"]:
            cheap.append(f"{name} {side}")
        if is_listed and is_unknown and BEST_KNOWN.search(name):
            unknown.append(name)
    assert len(calls) > 5000 and (cheap, unknown) == ([], [])
