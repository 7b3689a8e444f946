// One event of the run, with its verdict.

import { MOST_SHOWN, byId, element, fill, prose, row } from "./dom.js";
import { Editor, spanReader } from "./editor.js";
import { KINDS, fieldOf } from "./kinds.js";

const LONGEST_QUOTE = 200;

export class Step {
  /** Why the step is no event, if it is none. */
  #fault;

  constructor({ kind, tool = "", text }) {
    this.root = byId("step").content.firstElementChild.cloneNode(true);
    this.editor = new Editor(this.root);
    for (const [label, kinds] of Map.groupBy(Object.entries(KINDS), ([, { group }]) => group)) {
      const options = kinds.map(([name, { title }]) => new Option(title, name));
      this.part("kind").append(Object.assign(element("optgroup", "", ...options), { label }));
    }
    [this.part("kind").value, this.part("tool").value, this.editor.input.value] = [kind, tool, text];
    this.root.addEventListener("input", () => this.#refresh());
    this.#refresh();
  }

  part(name) {
    return this.root.querySelector(`.${name}`);
  }

  #refresh() {
    const { hasTool, hint = "Paste text here" } = KINDS[this.part("kind").value];
    this.part("tool").hidden = !hasTool;
    this.editor.input.placeholder = hint;
    this.editor.paint();
  }

  toJSON() {
    return { kind: this.part("kind").value, tool: this.part("tool").value.toWellFormed(), text: this.editor.text };
  }

  /** The event as JSON, or nothing if the step is none. */
  event() {
    const { kind, tool, text } = this.toJSON();
    try {
      this.#fault = undefined;
      if (KINDS[kind].hasTool && !tool.trim()) throw new Error("give the tool's name");
      return KINDS[kind].event(text, tool.trim());
    } catch (error) {
      this.#fault = error.message;
      return "";
    }
  }

  /** Takes the server's account of the step, or an `error` that says why there is none. */
  show({ error, verdict = {}, kind, is_judged: isJudged, parts = [], unasked = [], labels = [], limits = [] }) {
    const { action, reason, findings = [], excused = [], text, result } = verdict;
    const unjudged = !isJudged && !findings.length && `no loaded rule judges \`${kind}\` events`;
    const why = this.#fault ?? error ?? unjudged;
    this.part("verdict").className = `verdict bar ${why ? "" : action}`;
    this.part("action").textContent = why ? "not judged" : action;
    this.part("reason").replaceChildren(prose(why || reason));

    const output = text ?? (result instanceof Object ? JSON.stringify(result, null, 2) : result);
    this.part("changed").hidden = output === undefined || ["ask", "block"].includes(action);
    this.part("handed-on").textContent = output ?? "";

    this.#showFindings([...findings, ...excused.map((finding) => ({ ...finding, isExcused: true }))]);
    const remarks = [
      ...unasked.map(({ rule, policy }) => `No judge was asked whether this “${policy}”. A yes could make \`${rule}\` fire.`),
      ...limits.map(({ rule, total, highest }) => `The limit \`${rule}\` stands at ${total} of ${highest}.`),
      ...labels.map(({ name, cause }) => `The session has the label \`${name}\`, from ${cause}.`),
    ];
    fill(this.part("remarks"), remarks.map((remark) => prose(remark, "li", "remark")));
    this.part("parsed").hidden = !parts.length;
    this.part("parts").replaceChildren(...parts.flatMap(describePart));
  }

  #showFindings(findings) {
    const place = this.#placer();
    const shown = findings.slice(0, MOST_SHOWN).map((finding) => {
      const { rule, action, message, fix, shadow, isExcused } = finding;
      const { range, quote } = place(finding);
      const badge = isExcused ? "excused" : shadow ? "shadow" : action;
      const details = [badge !== action && `It would ${action}, and changes nothing here.`, quote, fix];
      return { tone: badge === action ? action : "shadow", badge, message, label: rule, details, range };
    });
    this.editor.paint(shown.filter(({ range }) => range));
    fill(this.part("findings"), shown.map((it) => row(it, () => this.editor.reveal(it.range))), findings.length);
  }

  /** Gives a function from a finding to its range in the box, or else to a quote of its match. */
  #placer() {
    const [event, box, fields] = [this.event(), this.editor.text, new Map()];
    return ({ field, span }) => {
      if (!field || !span) return {};
      if (!fields.has(field)) {
        const value = fieldOf(event, field);
        fields.set(field, value === undefined ? [] : [value, spanReader(value)]);
      }
      const [value, rangeOf] = fields.get(field);
      if (value === undefined) return {};
      const range = rangeOf(span);
      if (value === box) return { range };
      // The box holds JSON. The place is certain only if the value is written there once, with the usual escapes.
      const [written, quote] = [JSON.stringify(value), value.slice(...range).slice(0, LONGEST_QUOTE)];
      const start = box.indexOf(written);
      if (start < 0 || start !== box.lastIndexOf(written)) return { quote: `In \`${field}\`: ${quote}` };
      return { range: range.map((end) => start + JSON.stringify(value.slice(0, end)).length - 1) };
    };
  }
}

function describePart({ kind, fields }) {
  const pairs = fields.map(([name, value]) => element("span", "", element("b", "", name), ` ${JSON.stringify(value)}`));
  return [element("dt", "", kind), element("dd", "", ...pairs)];
}
