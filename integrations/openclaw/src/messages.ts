// Messages on a chat channel, in both directions.

import { describe, explain, stops } from "./engine.ts";
import type { Plugin } from "./plugin.ts";

export function guardMessages({ api, on, engine, chats }: Plugin): void {
  // The only hook that is told of a group. It judges nothing, so no config turns it off.
  api.on("before_dispatch", ({ isGroup }, { channelId, conversationId }) => {
    if (isGroup && conversationId) chats.noteGroup(channelId, conversationId);
  });

  on("message_received", async ({ content: text, senderId }, { channelId: channel, conversationId, sessionKey }) => {
    const clues = { channel, chatId: conversationId, sessionKey, senderId };
    const scene = chats.scene(clues, api.config.commands?.ownerAllowFrom);
    const source = scene.room === undefined ? "user" : "group";
    await engine.observe({ ...scene, kind: "inbound", hook: "message_received", source, text });
  });

  on("message_sending", async ({ content: text, to }, { channelId: channel, sessionKey }) => {
    try {
      const scene = chats.scene({ channel, chatId: to, sessionKey });
      const verdict = await engine.judge({ ...scene, kind: "outbound", hook: "message_sending", to, text });
      // Cancelling would make the host post a notice of its own that the delivery failed.
      if (stops(verdict)) return { content: `Ravelin withheld this message: ${explain(verdict)}` };
      return verdict.text === undefined ? undefined : { content: verdict.text };
    } catch (error) {
      // If this hook threw, the host would send the message as it is.
      api.logger.error(`ravelin: a message was not judged: ${describe(error)}`);
      return { content: "Ravelin withheld this message: It could not be judged." };
    }
  });
}
