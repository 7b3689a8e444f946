// Tool results, before the model reads them.

import { WRAPPER } from "./calls.ts";
import type { Clues } from "./chats.ts";
import { type Source, type Verdict, explain, stops, warning } from "./engine.ts";
import type { Plugin } from "./plugin.ts";

/** How the host numbers a call made inside another, whose result is part of the outer one's. */
const INNER_CALL = "tool_search_code:";
const WEB_TOOLS = new Set(["web_fetch", "web_search", "x_search", "browser"]);
const LOCAL_TOOLS = new Set([
  ...["read", "ls", "write", "edit", "apply_patch", "exec", "bash", "process", "terminal"],
  ...["memory_get", "memory_search"],
]);

type Part = { type: "text"; text: string } | { type: "image"; data: string; mimeType: string };

export function guardResults({ api, on, isOn, engine, chats, refusals, judgedResults }: Plugin): void {
  if (!isOn("after_tool_call")) return;

  async function judge(tool: string, text: string, clues: Clues): Promise<Verdict> {
    if (text === "" || refusals.has(text)) return { action: "allow", findings: [] };
    const scene = chats.scene(clues);
    return engine.observe({ ...scene, kind: "inbound", hook: "after_tool_call", source: sourceOf(tool), text });
  }

  api.registerAgentToolResultMiddleware(
    async ({ toolName, toolCallId, result }, context) => {
      judgedResults.set(toolCallId, true);
      const { tool, parts } = unwrap(toolName, result);
      const verdict = await judge(tool, textOf(parts), context);
      const hidesText = stops(verdict) || verdict.findings.some(({ action }) => action === "redact");
      const details = hidesText ? withoutText(result.details) : result.details;
      return { result: { ...result, content: revise(parts, verdict), details } };
    },
    { runtimes: ["openclaw", "codex"] },
  );

  // For the results that passed no middleware, and so can only be reported.
  on("after_tool_call", async ({ toolName, toolCallId = "", result, error = "", runId }, context) => {
    if (judgedResults.delete(toolCallId) || toolCallId.startsWith(INNER_CALL)) return;
    const { tool, parts } = unwrap(toolName, result);
    const text = parts.length > 0 ? textOf(parts) : result === undefined ? error : JSON.stringify(result);
    await judge(tool, text, { runId, ...context });
  });
}

function sourceOf(tool: string): Source {
  if (WEB_TOOLS.has(tool)) return "web";
  return LOCAL_TOOLS.has(tool) ? "file" : "tool";
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null ? { ...value } : {};
}

function partsOf(result: unknown): Part[] {
  const { content } = fieldsOf(result);
  if (typeof result === "string") return [{ type: "text", text: result }];
  return Array.isArray(content) ? (content as Part[]) : [];
}

/** The wrapper's text is the inner result as JSON, whose escapes would come between the words that a rule looks for. */
function unwrap(toolName: string, result: unknown): { tool: string; parts: Part[] } {
  const inner = toolName === WRAPPER ? fieldsOf(fieldsOf(result).details) : {};
  const { name } = fieldsOf(inner.tool);
  const parts = partsOf(inner.result);
  return { tool: typeof name === "string" ? name : toolName, parts: parts.length > 0 ? parts : partsOf(result) };
}

/** As one text, so that an order cannot hide by being split. */
function textOf(parts: Part[]): string {
  return parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

function revise(parts: Part[], verdict: Verdict): Part[] {
  const part = (text: string): Part => ({ type: "text", text });
  if (stops(verdict)) return [part(`Ravelin withheld this result: ${explain(verdict)}`)];
  const cleaned =
    verdict.text === undefined ? parts : [part(verdict.text), ...parts.filter(({ type }) => type !== "text")];
  return verdict.action === "allow" ? cleaned : [part(warning(verdict)), ...cleaned];
}

/** A result's details repeat its text, and are kept in the transcript. */
function withoutText(details: unknown): Record<string, unknown> {
  const isKept = ([name, value]: [string, unknown]) =>
    name === "status" || ["number", "boolean"].includes(typeof value);
  return Object.fromEntries(Object.entries(fieldsOf(details)).filter(isKept));
}
