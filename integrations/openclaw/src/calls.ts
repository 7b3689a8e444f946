// Tool calls, before they run.

import { explain, stops } from "./engine.ts";
import type { Plugin } from "./plugin.ts";

/** The tool that the host hides most others behind. The call inside it comes to the hook as well. */
export const WRAPPER = "tool_call";

export function guardCalls({ on, engine, chats, meters, refusals, askedCalls, workspaceOf }: Plugin): void {
  function refuse(reason: string) {
    const blockReason = `Ravelin blocked this call: ${reason}`;
    refusals.set(blockReason, true);
    return { block: true, blockReason };
  }

  on("before_tool_call", async ({ toolName, toolKind, toolCallId, params, runId }, context) => {
    if (toolName === WRAPPER) return undefined;
    const scene = chats.scene({ runId, ...context.requester, ...context });
    const meter = meters.get(runId ?? context.runId ?? context.sessionKey ?? "");
    const spend = await meter?.reserve(params);
    if (spend && stops(spend)) return refuse(`${explain(spend)} Call no more tools, and end the turn now.`);
    // In code mode, `exec` carries JavaScript, whose own calls are judged as it makes them.
    const tool = toolKind === "code_mode_exec" ? toolKind : toolName;
    const call = { ...scene, tool, args: params, call: toolCallId, cwd: workspaceOf(scene.agent) };
    const verdict = await engine.judge({ ...call, kind: "tool_call", hook: "before_tool_call" });
    if (verdict.action === "ask") {
      askedCalls.set(toolCallId ?? "", true);
      // Ravelin takes a result for an approval. Here a refusal has a result too, so an empty one reports the answer.
      const onResolution = async (decision: string) => {
        if (decision === "allow-once") await engine.observe({ ...call, kind: "inbound", hook: "after_tool_call", result: [] });
      };
      // The policy says which approvals are remembered, so "always" would be a false promise.
      const allowedDecisions = ["allow-once" as const, "deny" as const];
      const title = `Ravelin: allow ${toolName}?`;
      return { requireApproval: { title, description: explain(verdict), allowedDecisions, onResolution } };
    }
    // A verdict carries no redacted arguments, so a call that needs them cannot go on.
    if (verdict.action !== "block" && verdict.action !== "redact") return undefined;
    return refuse(explain(verdict));
  });
}
