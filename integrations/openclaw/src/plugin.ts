// What the parts of the plugin share.

import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";

import { Chats } from "./chats.ts";
import { type Config, DEFAULT_TIMEOUT_MS, type Hook } from "./config.ts";
import { Engine, type Verdict } from "./engine.ts";
import type { Meter } from "./meter.ts";
import { Recent } from "./recent.ts";

/** A turn waits for the observers, then for its verdicts, then for the alerts. */
const MOST_WAITS_IN_A_HOOK = 4;
const SLACK_MS = 5000;

/** What was decided about a turn while its prompt was built. */
export interface Admission {
  /** The prompt, before anything was prepended. */
  text: string;
  owner: boolean | undefined;
  prompt: Verdict;
  spend: Verdict;
}

interface Shared {
  engine: Engine;
  chats: Chats;
  /** By run. */
  admissions: Recent<Admission>;
  /** By run, and by session for its latest run. */
  meters: Recent<Meter>;
  /** The refusals that models were given, which come back as tool results. */
  refusals: Recent<true>;
  /** The tool calls that a person was asked about. */
  askedCalls: Recent<true>;
  /** The tool calls whose results have been judged. */
  judgedResults: Recent<true>;
}

export interface Plugin extends Shared {
  api: OpenClawPluginApi;
  config: Config;
  /** Like `api.on`, for the hooks that the config turns on. */
  on: OpenClawPluginApi["on"];
  isOn: (hook: Hook) => boolean;
  workspaceOf: (agentId: string | undefined) => string;
}

/** The host loads the plugin more than once in a process, and sends each copy some of the hooks. */
const copies = globalThis as Record<symbol, Map<string, Shared> | undefined>;
const SHARED = Symbol.for("ravelin.openclaw.3");

function sharedFor(config: Config, api: OpenClawPluginApi): Shared {
  const byConfig = (copies[SHARED] ??= new Map<string, Shared>());
  const key = JSON.stringify(config);
  const shared = byConfig.get(key) ?? {
    engine: new Engine(config, api.logger),
    chats: new Chats(),
    admissions: new Recent(),
    meters: new Recent(),
    refusals: new Recent(),
    askedCalls: new Recent(),
    judgedResults: new Recent(),
  };
  byConfig.set(key, shared);
  return shared;
}

export function pluginOf(api: OpenClawPluginApi): Plugin {
  const config: Config = api.pluginConfig ?? {};
  const isOn = (hook: string) => config.hooks?.some((listed) => listed === hook) ?? true;
  // The host must never give up first: it would send a reply that was not judged.
  const timeoutMs = MOST_WAITS_IN_A_HOOK * (config.timeoutMs ?? DEFAULT_TIMEOUT_MS) + SLACK_MS;
  return {
    ...sharedFor(config, api),
    api,
    config,
    isOn,
    on(hook, handler) {
      if (isOn(hook)) api.on(hook, handler, { timeoutMs });
    },
    workspaceOf: (agentId = "main") => api.runtime.agent.resolveAgentWorkspaceDir(api.config, agentId),
  };
}
