// Who is talking, and where. No one hook says all of it, so what each says is kept for the others.

import { Recent } from "./recent.ts";

/** The fields that every Ravelin event may have. */
export interface Scene {
  agent?: string;
  session?: string;
  room?: string;
  sender?: string;
  owner?: boolean;
}

/** What a hook knows of its conversation. */
export interface Clues {
  agentId?: string;
  sessionKey?: string;
  runId?: string;
  channel?: string;
  chatId?: string;
  senderId?: string;
  senderIsOwner?: boolean;
}

const AGENT_IN_KEY = /^agent:([^:]+):/;
const ROOM_IN_KEY = /:(?:group|channel|room):(.+?)(?::(?:topic|thread):.*)?$/;

export class Chats {
  readonly #groups = new Recent<true>();
  readonly #owners = new Recent<boolean>();
  readonly #runs = new Recent<Scene>();

  /** A group that shares the main session cannot be told by its session's key. */
  noteGroup(channel: string | undefined, chatId: string): void {
    this.#groups.set(qualified(channel, chatId), true);
  }

  /** As `scene`, and the run's later hooks get what they are not told themselves. */
  beginRun(clues: Clues, listedOwners: readonly (string | number)[] = []): Scene {
    const scene = this.scene({ ...clues, runId: undefined }, listedOwners);
    if (clues.runId) this.#runs.set(clues.runId, scene);
    return scene;
  }

  /** `listedOwners` is the host's `commands.ownerAllowFrom`, for the hooks that come before the host has said. */
  scene(clues: Clues, listedOwners: readonly (string | number)[] = []): Scene {
    const { channel, senderId, senderIsOwner, sessionKey } = clues;
    const run = this.#runs.get(clues.runId ?? "");
    const sender = senderId ? qualified(channel, senderId) : run?.sender;
    if (sender && senderIsOwner !== undefined) this.#owners.set(sender, senderIsOwner);
    const isListed = senderId && listedOwners.some((entry) => [sender, senderId].includes(String(entry)));
    const known = sender === undefined ? run?.owner : this.#owners.get(sender);
    return {
      agent: clues.agentId ?? AGENT_IN_KEY.exec(sessionKey ?? "")?.[1],
      session: sessionKey ?? run?.session,
      room: run?.room ?? this.#room(clues),
      sender,
      owner: senderIsOwner ?? known ?? (isListed ? true : undefined),
    };
  }

  #room({ channel, chatId, sessionKey = "" }: Clues): string | undefined {
    const inKey = ROOM_IN_KEY.exec(sessionKey)?.[1];
    if (!chatId) return inKey;
    // The chat's own id is the better name: a session's key may have lost its letter case.
    return inKey !== undefined || this.#groups.has(qualified(channel, chatId)) ? bare(channel, chatId) : undefined;
  }
}

/** Hooks spell one id in several ways, such as `-100`, `telegram:-100` and `telegram:group:-100:topic:4`. */
function bare(channel: string | undefined, id: string): string {
  const own = channel && id.startsWith(`${channel}:`) ? id.slice(channel.length + 1) : id;
  return own.replace(/^(?:group|channel|room|user):|:(?:topic|thread):.*$/g, "");
}

/** Ids are unique only within a channel. */
function qualified(channel: string | undefined, id: string): string {
  return channel ? `${channel}:${bare(channel, id)}` : id;
}
