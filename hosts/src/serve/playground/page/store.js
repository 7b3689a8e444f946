// Keeps work in the browser, and packs it into links. Work is `{ base, rules, steps }`: see docs/formats.md.

import { KINDS } from "./kinds.js";

const VERSION = "1";
const KEY = `ravelin.playground.${VERSION}`;
const DRAFTS_KEPT = 20;
/** A short link can unpack to a great deal. The server takes a quarter of this. */
const MOST_LINK_BYTES = 1 << 20;
export const MOST_STEPS = 100;

function checked(work) {
  const isText = (value) => typeof value === "string";
  const isStep = (step) => Object.hasOwn(KINDS, step?.kind) && isText(step.text) && isText(step.tool ?? "");
  const { base, rules, steps } = work;
  if (isText(base) && isText(rules) && steps.length <= MOST_STEPS && steps.every(isStep)) return { base, rules, steps };
  throw new Error("it is not a playground's work");
}

/** A browser may refuse storage altogether, and anything else on this origin may have written to it. */
function read(storage, key) {
  try {
    const { id, time, work } = JSON.parse(globalThis[storage].getItem(key));
    return { id, time, work: checked(work) };
  } catch {
    return undefined;
  }
}

/** What was edited in this browser, the latest first. */
export function drafts() {
  try {
    const found = Object.keys(localStorage).filter((key) => key.startsWith(`${KEY}.`));
    return found.flatMap((key) => read("localStorage", key) ?? []).sort((a, b) => b.time - a.time);
  } catch {
    return [];
  }
}

/** Each tab edits a draft of its own, so that no tab, link or example overwrites another's work. */
let id;

/** What this tab showed before a reload, or else the latest draft. */
export function restore() {
  const own = read("sessionStorage", KEY);
  id = own?.id;
  return (own ?? drafts()[0])?.work;
}

/** Work that was only opened becomes a draft at its first edit. Says whether the browser took it. */
export function keep(work, isEdited) {
  id = isEdited ? (id ?? crypto.getRandomValues(new Uint32Array(2)).join("-")) : undefined;
  try {
    const entry = JSON.stringify({ id, time: Date.now(), work });
    sessionStorage.setItem(KEY, entry);
    if (id) localStorage.setItem(`${KEY}.${id}`, entry);
    drafts().slice(DRAFTS_KEPT).forEach((old) => localStorage.removeItem(`${KEY}.${old.id}`));
    return true;
  } catch {
    return false;
  }
}

export async function toFragment(work) {
  const packed = new Blob([JSON.stringify(work)]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(packed).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return `#${VERSION}.${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

/** Throws what is wrong with the link. */
export async function fromFragment(fragment) {
  const [, version, base64] = /^#(\d+)\.(.*)/.exec(fragment) ?? [];
  if (version && version !== VERSION) throw new Error("it was made by a later version of Ravelin");
  let size = 0;
  const bounded = new TransformStream({
    transform: (chunk, out) => ((size += chunk.length) > MOST_LINK_BYTES ? out.error() : out.enqueue(chunk)),
  });
  try {
    const bytes = Uint8Array.from(atob(base64.replaceAll("-", "+").replaceAll("_", "/")), (it) => it.charCodeAt(0));
    const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")).pipeThrough(bounded);
    return checked(await new Response(unpacked).json());
  } catch (cause) {
    throw new Error(size > MOST_LINK_BYTES ? "it holds more than 1 MiB" : "it is cut short or damaged", { cause });
  }
}
