// The left half of the page: the rules, their faults, and what the edits to them change.

import { MOST_SHOWN, byId, counted, element, fill, prose, row } from "./dom.js";
import { Editor, spanReader } from "./editor.js";

const RULES_FILE = "playground.rvl";
const TOKENS =
  /(?<comment>#.*)|(?<string>"(?:[^"\\\n]|\\.)*"?|`[^`]*`)|(?<regex>\/(?:[^/\\\n]|\\.)+\/[a-z]*)|(?<keyword>(?<=^[ \t]{0,8})[a-z_]+|\b(?:on|and|or|not|in|any|contains|matches)\b)/gm;
const SHIFT_TONES = { loosens: "block", both: "block", unknown: "warn", tightens: "allow" };

export const editor = new Editor(byId("rules-editor"));

export function paintRules(faults = []) {
  const source = editor.input.value;
  const colours = [...source.matchAll(TOKENS)].map(({ 0: word, index, groups }) => ({
    range: [index, index + word.length],
    colour: Object.keys(groups).find((name) => groups[name]),
  }));
  const placed = faults.filter(({ range }) => range);
  const asides = placed.map(({ range, tone, message }) => {
    const end = `${source}\n`.indexOf("\n", range[0]);
    return { range: [end, end], tone, aside: message };
  });
  editor.paint([...colours, ...placed, ...asides]);
  byId("gutter").textContent = source.split("\n").map((_, index) => index + 1).join("\n");
}

export function showFaults({ diagnostics, failures, passed }) {
  const rangeOf = spanReader(editor.text);
  const { error = [], warning = [] } = Object.groupBy(diagnostics, ({ severity }) => severity);
  // The worst go first, since a line has room for one message.
  const all = [...error, ...failures.map((it) => ({ ...it, severity: "error", badge: "failed" })), ...warning];
  const faults = all.slice(0, MOST_SHOWN).map(({ severity, badge, message, help, file, line, span }) => ({
    tone: severity,
    badge,
    message,
    details: [help],
    ...(file === RULES_FILE ? { label: `line ${line}`, range: rangeOf(span) } : { label: `${file}:${line}` }),
  }));
  paintRules(faults);
  fill(byId("diagnostics"), faults.map((fault) => row(fault, () => editor.reveal(fault.range))), all.length);
  const counts = [[error, "error"], [failures, "failed test"], [warning, "warning"]].filter(([some]) => some.length);
  const words = counts.map(([some, noun]) => counted(some.length, noun)).join(", ") || "No faults";
  byId("summary").textContent = passed ? `${words}; ${counted(passed, "test")} passed` : words;
  byId("summary").className = `outcome ${all[0]?.severity ?? "allow"}`;
}

/** Shows the server's `diff`, or a remark in its place. */
export function showChanges({ changes = [], notes = [] }, remark) {
  const rangeOf = spanReader(editor.text);
  const rows = changes.slice(0, MOST_SHOWN).map(({ effect, rule, summary, profile, lost, gained, span }) => {
    const message = profile ? `${summary} (profile \`${profile}\`)` : summary;
    const line = row({ tone: SHIFT_TONES[effect] ?? "note", badge: effect, message, label: rule }, () =>
      editor.reveal(span && rangeOf(span)),
    );
    line.firstChild.append(...witness("Stops catching", lost), ...witness("Starts catching", gained));
    return line;
  });
  fill(byId("changes"), rows, changes.length);
  const remarks = changes.length ? notes : [remark ?? "No rule has changed.", ...notes];
  byId("changes").append(...remarks.map((text) => prose(text, "li", "remark")));
}

function witness(label, found) {
  if (!found) return [];
  const { text, before, after } = found;
  const verdict = before === after ? `the verdict stays ${after}` : `${before} → ${after}`;
  return [element("small", "", `${label} `, element("code", "", text), ` (${verdict})`)];
}
