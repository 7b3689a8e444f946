// The scanners of identity files and skills: in the background, and as tools.

import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import type { AnyAgentTool, OpenClawPluginToolContext } from "openclaw/plugin-sdk/plugin-entry";

import { expandHome } from "./config.ts";
import { describe } from "./engine.ts";
import type { Plugin } from "./plugin.ts";

const SCAN_TIMEOUT_MS = 600_000;
const PAUSE_AFTER_FAILURE_MS = 5000;
/** Node takes a longer delay for none at all. */
const LONGEST_PAUSE_MS = 2 ** 31 - 1;

interface Cycle {
  errors: string[];
  pause_ms: number;
}

export function runScanners(plugin: Plugin): void {
  let stopping = new AbortController();
  plugin.api.registerService({
    id: "ravelin-scanners",
    start() {
      stopping = new AbortController();
      void watch(plugin, stopping.signal);
    },
    stop() {
      stopping.abort();
      plugin.engine.bridge.close();
    },
  });
}

/** The loop is here and not in the child, so that it carries on with the next child. */
async function watch({ api, config, engine, workspaceOf }: Plugin, signal: AbortSignal): Promise<void> {
  const { files = true, skills = true, ...scan } = config.scan ?? {};
  if (!files && !skills) {
    // The first verdict should not have to wait for the policy to load.
    await engine.bridge.call({ method: "ping" }).catch(() => undefined);
    return;
  }
  const agents = Object.keys(api.config.agents?.entries ?? {});
  const plan = {
    files,
    skills,
    files_seconds: scan.filesSeconds,
    skills_seconds: scan.skillsSeconds,
    workspaces: scan.workspaces?.map(expandHome) ?? (agents.length > 0 ? agents : ["main"]).map(workspaceOf),
    skill_folders: scan.skillFolders?.map(expandHome) ?? [],
  };
  let told = new Set<string>();
  while (!signal.aborted) {
    const { errors, pause_ms } = await engine.bridge
      .call<Cycle>({ method: "cycle", plan }, SCAN_TIMEOUT_MS)
      .catch((error: unknown) => ({ errors: [describe(error)], pause_ms: PAUSE_AFTER_FAILURE_MS }));
    for (const error of errors.filter((error) => !told.has(error))) api.logger.warn(`ravelin: scanning: ${error}`);
    told = new Set(errors);
    await sleep(Math.min(pause_ms, LONGEST_PAUSE_MS), undefined, { signal, ref: false }).catch(() => undefined);
  }
}

export function offerTools({ api, engine, chats, workspaceOf }: Plugin): void {
  function offer(
    { name, description, parameters }: { name: string; description: string; parameters: object },
    requestOf: (workspace: string, params: Record<string, unknown>) => object,
  ): void {
    const toolFor = (context: OpenClawPluginToolContext): AnyAgentTool | null => {
      const { agentId, sessionKey, messageChannel: channel, senderIsOwner, deliveryContext } = context;
      // A report says as much as an alert does.
      const { room } = chats.scene({ sessionKey, channel, chatId: deliveryContext?.to });
      if (room !== undefined || senderIsOwner === false) return null;
      return {
        name,
        label: name,
        description,
        parameters,
        async execute(_id, params) {
          const request = requestOf(context.workspaceDir ?? workspaceOf(agentId), params as Record<string, unknown>);
          const report = await engine.bridge.call(request, SCAN_TIMEOUT_MS);
          return { content: [{ type: "text", text: JSON.stringify(report) }], details: {} };
        },
      };
    };
    api.registerTool(toolFor, { name });
  }

  offer(
    {
      name: "scan_workspace_files",
      description: "Check the workspace's identity files, such as SOUL.md, for tampering.",
      parameters: { type: "object", properties: {} },
    },
    (workspace) => ({ method: "scan_files", path: workspace }),
  );
  offer(
    {
      name: "scan_skill",
      description: "Judge a skill as safe, suspicious or malicious, without running it.",
      parameters: {
        type: "object",
        properties: { skillPath: { type: "string", description: "The folder that holds its SKILL.md" } },
        required: ["skillPath"],
      },
    },
    (workspace, { skillPath }) => ({ method: "scan_skill", path: resolve(workspace, expandHome(String(skillPath))) }),
  );
}
