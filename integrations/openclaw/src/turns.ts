// A turn: its prompt, its alerts and what it costs.

import { readFileSync } from "node:fs";

import type { Clues, Scene } from "./chats.ts";
import { type Source, explain, stops, warning } from "./engine.ts";
import { Meter, estimate } from "./meter.ts";
import type { Admission, Plugin } from "./plugin.ts";

const ALERTS_HEADING = "[Ravelin alerts] Pass these on to your owner.";
const WEBHOOK_SESSION = /^(?:agent:[^:]+:)?hook:/;
const UNATTENDED_SESSION = /^(?:agent:[^:]+:)?(?:hook|cron|subagent|acp):/;

interface Run extends Clues {
  trigger?: string;
  modelId?: string;
  inputProvenance?: { kind: string };
}

export function guardTurns(plugin: Plugin): void {
  const { api, on, isOn, engine, chats, admissions, meters } = plugin;
  // The host shows a model only the description of a skill, and a workspace's skill can take its name.
  const skill = readFileSync(new URL("../skills/ravelin/SKILL.md", import.meta.url), "utf8");
  const appendSystemContext = skill.replace(/^---.*?\n---/s, "").trim();

  const judgePrompt = (text: string, run: Run, scene: Scene) =>
    engine.judge({ ...scene, kind: "inbound", hook: "before_prompt_build", source: sourceOf(run, scene), text });

  async function admit(text: string, run: Run, scene: Scene): Promise<Admission> {
    await engine.settled();
    const turn = { ...scene, model: run.modelId ?? "unknown", caller: callerOf(run), run: run.runId };
    // A message that is written names only its session.
    const meter = new Meter(engine, turn, text);
    for (const key of isOn("llm_output") ? [run.runId, run.sessionKey] : []) if (key) meters.set(key, meter);
    const [prompt, spend] = await Promise.all([
      judgePrompt(text, run, scene),
      engine.checkSpend({ ...turn, input_tokens: Math.max(1, estimate(text)) }),
    ]);
    return { text, owner: scene.owner, prompt, spend };
  }

  on("before_prompt_build", async (event, run) => {
    const scene = chats.beginRun(run, api.config.commands?.ownerAllowFrom);
    const admission = await admit(event.currentUserMessage ?? event.prompt, run, scene);
    if (run.runId) admissions.set(run.runId, admission);

    const { prompt, spend } = admission;
    const lines: string[] = [];
    // A turn that is about to be refused would take the alerts with it.
    if (isWithOwner(run, scene) && !stops(prompt) && !stops(spend)) {
      const alerts = await engine.drainAlerts();
      if (spend.action !== "allow") alerts.push(`Ravelin: ${explain(spend)}`);
      if (alerts.length > 0) lines.push(ALERTS_HEADING, ...alerts.map((alert) => `- ${alert}`));
    }
    // Some of the host's runtimes have no gate, and there the model must be told.
    if (stops(spend)) lines.push(warning(spend));
    if (prompt.action !== "allow") lines.push(warning(prompt));
    return { appendSystemContext, prependContext: lines.join("\n") || undefined };
  });

  on("before_agent_run", async ({ prompt: text, senderId, senderIsOwner }, run) => {
    const scene = chats.beginRun({ ...run, senderId: senderId ?? run.senderId, senderIsOwner });
    const earlier = admissions.get(run.runId ?? "");
    admissions.delete(run.runId ?? "");
    const admission = earlier ?? (await admit(text, run, scene));
    // Only now has the host said who the owner is. A turn with no sender has nobody to be wrong about.
    const isMisjudged = scene.sender !== undefined && admission.owner !== scene.owner && !stops(admission.prompt);
    const prompt = isMisjudged ? await judgePrompt(admission.text, run, scene) : admission.prompt;

    const refusal = [prompt, admission.spend].find(stops);
    if (!refusal) return { outcome: "pass" };
    return { outcome: "block", reason: explain(refusal), message: `Ravelin refused this turn: ${explain(refusal)}` };
  });

  if (isOn("llm_output")) {
    api.on("llm_input", ({ runId, systemPrompt, historyMessages, tools }) => {
      meters.get(runId)?.give([systemPrompt, historyMessages, tools]);
    });
    api.on("before_message_write", ({ message }, { sessionKey = "" }) => {
      if (message.role === "assistant") meters.get(sessionKey)?.report(message.usage);
    });
  }

  on("llm_output", async ({ model, usage, prompt, runId, assistantTexts }, run) => {
    const scene = chats.scene({ ...run, runId });
    const text = assistantTexts.join("\n\n");
    const turn = { ...scene, model, caller: callerOf(run), run: runId, prompt };
    await Promise.all([
      engine.track((meters.get(runId) ?? new Meter(engine, turn, "")).settle(turn, usage)),
      text === "" ? undefined : engine.observe({ ...scene, kind: "outbound", hook: "llm_output", text }),
    ]);
  });
}

function callerOf({ trigger }: Run): string {
  return trigger ?? "unknown";
}

function sourceOf({ sessionKey = "", inputProvenance }: Run, { room }: Scene): Source {
  if (room !== undefined) return "group";
  if (WEBHOOK_SESSION.test(sessionKey)) return "webhook";
  return inputProvenance?.kind === "inter_session" ? "tool" : "user";
}

/** Whether the reply goes to the owner alone. That of a scheduled or delegated turn may go anywhere. */
function isWithOwner({ trigger, sessionKey = "", inputProvenance }: Run, { room, sender, owner }: Scene): boolean {
  const isTyped = trigger === "user" && (inputProvenance?.kind ?? "external_user") === "external_user";
  if (!isTyped || room !== undefined || UNATTENDED_SESSION.test(sessionKey)) return false;
  // The command line and the control page name no sender.
  return sender === undefined || owner === true;
}
