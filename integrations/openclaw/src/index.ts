// Ravelin for OpenClaw. It only translates: every decision is the policy's.

import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";

import { guardCalls } from "./calls.ts";
import { guardMessages } from "./messages.ts";
import { pluginOf } from "./plugin.ts";
import { guardResults } from "./results.ts";
import { offerTools, runScanners } from "./scanners.ts";
import { followSessions } from "./sessions.ts";
import { guardTurns } from "./turns.ts";

export default {
  id: "ravelin",
  name: "Ravelin",
  register(api: OpenClawPluginApi): void {
    const plugin = pluginOf(api);
    guardTurns(plugin);
    guardCalls(plugin);
    guardResults(plugin);
    guardMessages(plugin);
    followSessions(plugin);
    runScanners(plugin);
    if (plugin.config.tools) offerTools(plugin);
  },
};
