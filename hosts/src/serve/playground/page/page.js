// Joins the rules, the run of events, the store and the server.

import { byId, element, prose } from "./dom.js";
import { EXAMPLES } from "./examples.js";
import { editor, paintRules, showChanges, showFaults } from "./rules.js";
import { ask } from "./server.js";
import { Step } from "./step.js";
import { MOST_STEPS, drafts, fromFragment, keep, restore, toFragment } from "./store.js";

const PAUSE_MS = 200;

/** The rules as they were before any edit. */
let base;
let steps = [];
let edits = 0;
let isAsking = false;
let timer;

const work = () => ({ base, rules: editor.text, steps });
const tell = (name, message) => byId(name).replaceChildren(prose(message));

function open(opened) {
  editor.input.value = opened.rules;
  base = opened.base ?? editor.text;
  paintRules();
  setSteps(opened.steps.map(newStep));
  schedule();
}

/** Puts other work on the page. What was there stays among the drafts. */
function replace(opened) {
  open(opened);
  keep(work(), false);
  tell("notice", "");
  listChoices();
}

function newStep(fields) {
  const step = new Step(fields);
  step.part("repeat").addEventListener("click", () => insert(steps.indexOf(step) + 1, step.toJSON()));
  step.part("remove").addEventListener("click", () => {
    setSteps(steps.filter((other) => other !== step));
    byId("add").focus();
    edited();
  });
  return step;
}

function setSteps(all) {
  steps = all;
  byId("steps").replaceChildren(...steps.map(({ root }) => root));
  steps.forEach((step, at) => (step.part("number").textContent = at + 1));
}

function insert(at, fields) {
  if (steps.length >= MOST_STEPS) return tell("notice", `A run has at most ${MOST_STEPS} steps.`);
  setSteps(steps.toSpliced(at, 0, newStep(fields)));
  steps[at].editor.reveal();
  edited();
}

function edited() {
  tell("notice", keep(work(), true) ? "" : "This browser does not keep your work. Use Share to save it as a link.");
  byId("link").hidden = true;
  schedule();
}

function schedule() {
  edits += 1;
  document.body.ariaBusy = "true";
  if (!isAsking) tell("progress", "Judging…");
  clearTimeout(timer);
  timer = setTimeout(refresh, PAUSE_MS);
}

/** One request at a time. The answer to anything but the latest edit is dropped, since its spans would be wrong. */
async function refresh() {
  if (isAsking) return;
  isAsking = true;
  for (let judged; judged !== edits; ) {
    clearTimeout(timer);
    const asked = (judged = edits);
    await judge(() => asked === edits);
  }
  isAsking = false;
}

async function judge(isLatest) {
  const rules = editor.text;
  tell("progress", "Judging…");
  const request = { rules, events: steps.map((step) => step.event()) };
  const { error, ...tried } = await ask(request, isLatest, (trouble) => tell("progress", trouble));
  if (!isLatest()) return;
  showFaults(error ? { diagnostics: [], failures: [] } : tried);
  if (error) tell("summary", "");
  steps.forEach((step, at) => step.show(tried.steps?.[at] ?? { error: error ?? "the rules have errors" }));
  const isComparable = tried.steps && rules !== base;
  const why = tried.steps ? "Edit the rules to see what they stop or start catching." : "Not compared.";
  showChanges({}, isComparable ? "Comparing…" : why);
  document.body.ariaBusy = "false";
  if (!isComparable) return;
  const diff = await ask({ rules, base }, isLatest, (trouble) => showChanges({}, trouble));
  if (isLatest()) showChanges(diff, diff.error && `Not compared: ${diff.error}.`);
}

/** What the menu offers, by the value of its option. */
let choices = [];

function listChoices() {
  const earlier = drafts().map(({ time, work }) => ({ ...work, title: new Date(time).toLocaleString() }));
  choices = [...EXAMPLES, ...earlier];
  const group = (label, some) => {
    const options = some.map((choice) => new Option(choice.title, choices.indexOf(choice)));
    return some.length ? [Object.assign(element("optgroup", "", ...options), { label })] : [];
  };
  byId("open").replaceChildren(new Option("Open…", ""), ...group("Examples", EXAMPLES), ...group("Your work", earlier));
}

async function followLink() {
  if (!location.hash) return;
  const fragment = location.hash;
  // A reload must show the edits that follow, and not the link again.
  history.replaceState(null, "", location.pathname);
  try {
    replace(await fromFragment(fragment));
  } catch (error) {
    tell("notice", `The link was not opened: ${error.message}.`);
  }
}

async function share() {
  const link = Object.assign(byId("link"), { hidden: false });
  link.value = new URL(await toFragment(work()), location.href);
  link.select();
  // There is no clipboard on plain HTTP beyond loopback, and a browser may refuse it anywhere.
  const isCopied = await navigator.clipboard?.writeText(link.value).then(() => true, () => false);
  tell("notice", `${isCopied ? "Copied" : "Copy this link"}. It holds the rules and every step, so leave secrets out.`);
}

editor.input.addEventListener("input", () => paintRules());
document.querySelector("main").addEventListener("input", edited);
byId("token").addEventListener("input", schedule);
byId("add").addEventListener("click", () => insert(steps.length, { kind: "command", text: "" }));
byId("open").addEventListener("change", ({ target }) => target.value && replace(choices[target.value]));
byId("share").addEventListener("click", share);
byId("show-help").addEventListener("click", () => byId("help").showModal());
addEventListener("hashchange", followLink);

open(restore() ?? EXAMPLES[0]);
listChoices();
await followLink();
