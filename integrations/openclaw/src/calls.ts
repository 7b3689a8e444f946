// Tool calls, before they run.

import { explain } from "./engine.ts";
import type { Plugin } from "./plugin.ts";

/** The tool that the host hides most others behind. The call inside it comes to the hook as well. */
export const WRAPPER = "tool_call";

export function guardCalls({ on, engine, chats, refusals, workspaceOf }: Plugin): void {
  on("before_tool_call", async ({ toolName, toolKind, toolCallId, params, runId }, context) => {
    if (toolName === WRAPPER) return undefined;
    const scene = chats.scene({ runId, ...context.requester, ...context });
    const verdict = await engine.judge({
      ...scene,
      kind: "tool_call",
      hook: "before_tool_call",
      // In code mode, `exec` carries JavaScript, whose own calls are judged as it makes them.
      tool: toolKind === "code_mode_exec" ? toolKind : toolName,
      args: params,
      call: toolCallId,
      cwd: workspaceOf(scene.agent),
    });
    if (verdict.action === "ask") {
      const title = `Ravelin: allow ${toolName}?`;
      // Ravelin does not learn of an approval, so "always" would be a false promise.
      const allowedDecisions = ["allow-once" as const, "deny" as const];
      return { requireApproval: { title, description: explain(verdict), allowedDecisions } };
    }
    // A verdict carries no redacted arguments, so a call that needs them cannot go on.
    if (verdict.action !== "block" && verdict.action !== "redact") return undefined;
    const blockReason = `Ravelin blocked this call: ${explain(verdict)}`;
    refusals.set(blockReason, true);
    return { block: true, blockReason };
  });
}
