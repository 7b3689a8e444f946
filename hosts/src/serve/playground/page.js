// Rules and text reach the page only as text nodes, never as markup.

const PAUSE_MS = 200;
const MOST_SHOWN = 500;
const RULES_FILE = "playground.rvl";
/** From the mildest. Where marks overlap, the strictest shows. */
const TONES = ["note", "warning", "warn", "redact", "ask", "block", "error"];
const TOKENS =
  /(?<comment>#.*)|(?<string>"(?:[^"\\\n]|\\.)*"?)|(?<regex>\/(?:[^/\\\n]|\\.)+\/[a-z]*)|(?<keyword>(?<=^[ \t]{0,8})[a-z_]+|\b(?:on|and|or|not|in|any|contains|matches)\b)/gm;

const byId = (id) => document.getElementById(id);
const [rules, text, kind, token] = ["rules", "text", "kind", "token"].map(byId);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** The server counts bytes of UTF-8, and a string counts units of UTF-16. Gives a function from one span to the other. */
function spanReader(source) {
  const encoder = new TextEncoder();
  const indexes = [];
  let index = 0;
  for (const character of source) {
    encoder.encode(character).forEach(() => indexes.push(index));
    index += character.length;
  }
  return (span) => span?.map((byte) => indexes[byte] ?? source.length);
}

/** Fills `target` with `source`. Each layer is a range with a `colour` or a `tone`, or a place with an `aside`. */
function paint(target, source, layers) {
  const starting = Map.groupBy(layers, ({ range }) => range[0]);
  const cuts = [...new Set([0, source.length, ...layers.flatMap(({ range }) => range)])].sort((a, b) => a - b);
  const painted = document.createDocumentFragment();
  let open = [];
  cuts.forEach((start, number) => {
    const fresh = starting.get(start) ?? [];
    const aside = fresh.find((layer) => layer.aside);
    if (aside) painted.append(element("span", `aside ${aside.tone}`, aside.aside));
    open = [...open, ...fresh].filter(({ range }) => range[1] > start);
    const piece = source.slice(start, cuts[number + 1]);
    const colour = open.find((layer) => layer.colour)?.colour;
    const tone = TONES.findLast((known) => open.some((layer) => layer.tone === known));
    const coloured = colour ? element("span", colour, piece) : piece;
    painted.append(tone ? element("mark", tone, coloured) : coloured);
  });
  // A textarea shows a last line that is empty, and a `pre` does not.
  target.replaceChildren(painted, "\n");
}

function paintRules(faults = []) {
  const source = rules.value;
  const colours = [...source.matchAll(TOKENS)].map(({ 0: word, index, groups }) => ({
    range: [index, index + word.length],
    colour: Object.keys(groups).find((name) => groups[name]),
  }));
  const placed = faults.filter(({ range }) => range);
  const asides = placed.map(({ range, tone, message }) => {
    const end = `${source}\n`.indexOf("\n", range[0]);
    return { range: [end, end], tone, aside: message };
  });
  paint(byId("rules-paint"), source, [...colours, ...placed, ...asides]);
  byId("gutter").textContent = source.split("\n").map((_, index) => index + 1).join("\n");
}

function paintText(findings = []) {
  paint(byId("text-paint"), text.value, findings.filter(({ range }) => range));
}

/** Lists faults or findings. A click selects the place in `editor`. */
function list(target, editor, entries, total = entries.length) {
  const rows = entries.map(({ tone, message, label, advice, range }) => {
    const row = element("button", tone, element("span", "badge", tone), element("span", "", message));
    row.append(element("code", "", label), element("small", "", advice ?? ""));
    row.addEventListener("click", () => {
      if (range) editor.setSelectionRange(...range);
      editor.focus();
    });
    return element("li", "", row);
  });
  if (total > entries.length) rows.push(element("li", "bar", `${total - entries.length} more are not shown.`));
  target.replaceChildren(...rows);
}

function showDiagnostics(diagnostics) {
  const rangeOf = spanReader(rules.value);
  // Errors go first, since a line has room for one message.
  const ordered = diagnostics.toSorted((a, b) => TONES.indexOf(b.severity) - TONES.indexOf(a.severity));
  const faults = ordered.slice(0, MOST_SHOWN).map(({ severity, message, help, file, line, span }) => ({
    tone: severity,
    message,
    advice: help,
    ...(file === RULES_FILE ? { label: `line ${line}`, range: rangeOf(span) } : { label: `${file}:${line}` }),
  }));
  paintRules(faults);
  list(byId("diagnostics"), rules, faults, diagnostics.length);
  const counts = Object.entries(Object.groupBy(ordered, ({ severity }) => severity));
  const words = counts.map(([severity, { length }]) => `${length} ${severity}${length === 1 ? "" : "s"}`);
  byId("summary").textContent = words.join(", ") || "No faults";
  byId("summary").className = counts[0]?.[0] ?? "sound";
}

function showVerdict({ action = "", reason = "", findings = [], text: changed }) {
  const rangeOf = spanReader(text.value);
  const shown = findings.slice(0, MOST_SHOWN).map((finding) => ({
    tone: finding.shadow ? "note" : finding.action,
    message: finding.message,
    advice: finding.fix,
    label: finding.rule,
    range: ["text", "args.command"].includes(finding.field) ? rangeOf(finding.span) : undefined,
  }));
  paintText(shown);
  list(byId("findings"), text, shown, findings.length);
  byId("verdict").className = `bar ${action}`;
  byId("action").textContent = action;
  byId("reason").textContent = reason;
  byId("changed").hidden = changed === undefined || ["ask", "block"].includes(action);
  byId("handed-on").textContent = changed ?? "";
}

function currentEvent() {
  // Half of a surrogate pair is no UTF-8. Its stand-in takes the same room.
  const value = text.value.toWellFormed();
  if (kind.value === "command") return { kind: "tool_call", tool: "exec", args: { command: value } };
  if (kind.value === "outbound") return { kind: "outbound", text: value };
  return { kind: "inbound", source: kind.value, text: value };
}

async function ask() {
  try {
    const response = await fetch("playground", {
      method: "POST",
      headers: { "content-type": "application/json", "x-api-key": token.value.trim() },
      body: JSON.stringify({ rules: rules.value.toWellFormed(), event: currentEvent() }),
    });
    if (response.status !== 401) return await response.json();
    byId("sign-in").hidden = false;
    return { error: "enter this server's token above" };
  } catch (error) {
    return { error: `the server was not reached (${error.message})` };
  }
}

let edits = 0;
let isAsking = false;
let timer;

/** One request at a time. The answer to anything but the latest edit is dropped, since its spans would be wrong. */
async function refresh() {
  if (isAsking) return;
  isAsking = true;
  let outcome, asked;
  do {
    clearTimeout(timer);
    asked = edits;
    outcome = await ask();
  } while (asked !== edits);
  isAsking = false;
  showDiagnostics(outcome.diagnostics ?? []);
  if (outcome.error) byId("summary").textContent = "";
  showVerdict(outcome.verdict ?? { reason: `Not judged: ${outcome.error ?? "the rules have errors"}.` });
  document.body.ariaBusy = "false";
}

function edited({ target } = {}) {
  if (target !== text) paintRules();
  if (target !== rules) paintText();
  edits += 1;
  document.body.ariaBusy = "true";
  clearTimeout(timer);
  timer = setTimeout(refresh, PAUSE_MS);
}

document.addEventListener("input", edited);
edited();
