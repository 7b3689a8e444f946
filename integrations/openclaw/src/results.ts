// Tool results, before the model reads them.

import { WRAPPER } from "./calls.ts";
import type { Clues } from "./chats.ts";
import { type Verdict, explain, stops, warning } from "./engine.ts";
import type { Plugin } from "./plugin.ts";

/** How the host numbers a call made inside another, whose result is part of the outer one's. */
const INNER_CALL = "tool_search_code:";

type Part = { type: "text"; text: string } | { type: "image"; data: string; mimeType: string };

interface Finished {
  toolName: string;
  toolCallId?: string;
  args: unknown;
  result: unknown;
}

export function guardResults(plugin: Plugin): void {
  const { api, on, isOn, engine, chats, meters, refusals, askedCalls, judgedResults, workspaceOf } = plugin;
  if (!isOn("after_tool_call")) return;

  async function judge(finished: Finished, result: unknown[], clues: Clues): Promise<Verdict> {
    meters.get(clues.runId ?? clues.sessionKey ?? "")?.give(result);
    if (result.length === 1 && refusals.has(String(result[0]))) return { action: "allow", findings: [] };
    const scene = chats.scene(clues);
    const id = askedCalls.has(finished.toolCallId ?? "") ? undefined : finished.toolCallId;
    const call = { ...callOf(finished), call: id, cwd: workspaceOf(scene.agent) };
    return engine.observe({ ...scene, ...call, kind: "inbound", hook: "after_tool_call", result });
  }

  api.registerAgentToolResultMiddleware(
    async (finished, context) => {
      const { toolCallId, result } = finished;
      judgedResults.set(toolCallId, true);
      const parts = unwrap(finished);
      const verdict = await judge(finished, parts.map(textOf), context);
      const hidesText = stops(verdict) || verdict.result !== undefined;
      if (verdict.action === "allow" && !hidesText) return undefined;
      const details = hidesText ? withoutText(result.details) : result.details;
      return { result: { ...result, content: revise(hidesText ? parts : partsOf(result), verdict), details } };
    },
    { runtimes: ["openclaw", "codex"] },
  );

  // For the results that passed no middleware, and so can only be reported.
  on("after_tool_call", async ({ toolName, toolCallId = "", params, result, error = "", runId }, context) => {
    if (judgedResults.delete(toolCallId) || toolCallId.startsWith(INNER_CALL)) return;
    const finished = { toolName, toolCallId, args: params, result };
    const parts = unwrap(finished);
    await judge(finished, parts.length > 0 ? parts.map(textOf) : [result ?? error], { runId, ...context });
  });
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null ? { ...value } : {};
}

function partsOf(result: unknown): Part[] {
  const { content } = fieldsOf(result);
  if (typeof result === "string") return [{ type: "text", text: result }];
  return Array.isArray(content) ? (content as Part[]) : [];
}

/** The wrapper may be given a tool's id, and its details have the name that the policy knows. */
function callOf({ toolName, args, result }: Finished): { tool: string; args: Record<string, unknown> } {
  const { name } = fieldsOf(fieldsOf(fieldsOf(result).details).tool);
  if (toolName !== WRAPPER || typeof name !== "string") return { tool: toolName, args: fieldsOf(args) };
  return { tool: name, args: fieldsOf(fieldsOf(args).args) };
}

/** The wrapper's text is the inner result as JSON, whose escapes would come between the words that a rule looks for. */
function unwrap({ toolName, result }: Finished): Part[] {
  const inner = toolName === WRAPPER ? partsOf(fieldsOf(fieldsOf(result).details).result) : [];
  return inner.length > 0 ? inner : partsOf(result);
}

function textOf(part: Part): string | null {
  return part.type === "text" ? part.text : null;
}

function revise(parts: Part[], verdict: Verdict): Part[] {
  const note = (text: string): Part => ({ type: "text", text });
  if (stops(verdict)) return [note(`Ravelin withheld this result: ${explain(verdict)}`)];
  const revised = parts.map((part, index) => {
    const text = verdict.result?.[index];
    return typeof text === "string" ? { ...part, text } : part;
  });
  return [note(verdict.action === "allow" ? "Ravelin cut this result short." : warning(verdict)), ...revised];
}

/** A result's details repeat its text, and are kept in the transcript. */
function withoutText(details: unknown): Record<string, unknown> {
  const isKept = ([name, value]: [string, unknown]) =>
    name === "status" || ["number", "boolean"].includes(typeof value);
  return Object.fromEntries(Object.entries(fieldsOf(details)).filter(isKept));
}
