// A session keeps its key when its context is dropped, so its labels are taken off then.

import type { Plugin } from "./plugin.ts";

/** A compaction or a restart leaves the model what it has read. */
const FRESH_STARTS = ["new", "reset", "idle", "daily", "deleted"];

export function followSessions({ api, engine }: Plugin): void {
  api.on("session_end", async ({ reason = "", sessionKey }, context) => {
    const session = sessionKey ?? context.sessionKey;
    if (session && FRESH_STARTS.includes(reason)) await engine.endSession(session);
  });
}
