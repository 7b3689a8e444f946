// An editor is a transparent textarea over a painted copy of its text.

import { element, prose } from "./dom.js";

/** From the mildest. Where marks overlap, the strictest shows. */
const TONES = ["shadow", "note", "warning", "warn", "redact", "ask", "block", "error"];

/** The server counts bytes of UTF-8, and a string counts units of UTF-16. Gives a function from one span to the other. */
export function spanReader(source) {
  const encoder = new TextEncoder();
  const indexes = [];
  let index = 0;
  for (const character of source) {
    encoder.encode(character).forEach(() => indexes.push(index));
    index += character.length;
  }
  return (span) => span.map((byte) => indexes[byte] ?? source.length);
}

export class Editor {
  constructor(root) {
    this.input = root.querySelector("textarea");
    this.copy = root.querySelector(".paint");
  }

  /** Half of a surrogate pair is no UTF-8. Its stand-in takes the same room. */
  get text() {
    return this.input.value.toWellFormed();
  }

  /** Each layer is a range with a `colour` or a `tone`, or a place with an `aside`. */
  paint(layers = []) {
    const source = this.input.value;
    const starting = Map.groupBy(layers, ({ range }) => range[0]);
    const cuts = [...new Set([0, source.length, ...layers.flatMap(({ range }) => range)])].sort((a, b) => a - b);
    const painted = document.createDocumentFragment();
    let open = [];
    cuts.forEach((start, number) => {
      const fresh = starting.get(start) ?? [];
      const aside = fresh.find((layer) => layer.aside);
      if (aside) painted.append(prose(aside.aside, "span", `aside ${aside.tone}`));
      open = [...open, ...fresh].filter(({ range }) => range[1] > start);
      const colour = open.find((layer) => layer.colour)?.colour ?? "";
      const tone = TONES.findLast((known) => open.some((layer) => layer.tone === known));
      const piece = element("span", colour, source.slice(start, cuts[number + 1]));
      piece.dataset.start = start;
      painted.append(tone ? element("mark", tone, piece) : piece);
    });
    // A textarea shows a last line that is empty, and a `pre` does not.
    this.copy.replaceChildren(painted, "\n");
  }

  /** Selects a range, and scrolls to it if it was painted. */
  reveal(range) {
    this.input.focus({ preventScroll: true });
    if (range) this.input.setSelectionRange(...range);
    const piece = range && this.copy.querySelector(`[data-start="${range[0]}"]`);
    (piece ?? this.input).scrollIntoView({ block: piece ? "center" : "nearest", inline: "nearest" });
  }
}
