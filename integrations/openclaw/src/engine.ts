// What the plugin asks of Ravelin, and what stands in for a verdict that does not come.

import type { PluginLogger } from "openclaw/plugin-sdk/plugin-entry";

import { Bridge, Refused } from "./bridge.ts";
import type { Scene } from "./chats.ts";
import { type Config, DEFAULT_TIMEOUT_MS, type Hook, launchOf } from "./config.ts";

export type Source = "user" | "tool" | "group" | "web" | "webhook";

interface Call {
  tool: string;
  args: Record<string, unknown>;
  cwd?: string;
  call?: string;
}

export type Event = Scene & { hook: Exclude<Hook, "before_agent_run"> } & (
    | { kind: "inbound"; text: string; source: Source }
    | ({ kind: "inbound"; result: unknown[] } & Call)
    | { kind: "outbound"; text: string; to?: string }
    | ({ kind: "tool_call" } & Call)
  );

export interface ModelCall extends Scene {
  model: string;
  caller: string;
  input_tokens: number;
  output_tokens?: number;
  cached_tokens?: number;
  prompt?: string;
  run?: string;
}

export interface Verdict {
  /** Of a reservation. */
  id?: string;
  action: "allow" | "warn" | "redact" | "ask" | "block";
  reason?: string;
  text?: string;
  result?: unknown[];
  findings: { rule: string; action: string; message: string; fix?: string; shadow?: boolean }[];
}

export function stops({ action }: Verdict): boolean {
  return action === "ask" || action === "block";
}

/** The reason, with the rule that gave it and that rule's advice. It holds none of the event's text. */
export function explain({ action, reason = "No reason was given", findings }: Verdict): string {
  const decisive = findings.find((finding) => finding.message === reason && finding.action === action);
  return decisive ? `${reason} (${decisive.rule}).${decisive.fix ? ` ${decisive.fix}.` : ""}` : `${reason}.`;
}

export function warning(verdict: Verdict): string {
  return `[Ravelin warning] ${explain(verdict)}`;
}

export function describe(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export class Engine {
  readonly bridge: Bridge;
  readonly #isOpen: boolean;
  readonly #log: PluginLogger;
  readonly #observations = new Set<Promise<unknown>>();

  constructor(config: Config, log: PluginLogger) {
    this.bridge = new Bridge(launchOf(config), config.timeoutMs ?? DEFAULT_TIMEOUT_MS, log);
    this.#isOpen = config.failMode === "open";
    this.#log = log;
  }

  judge(event: Event): Promise<Verdict> {
    return this.#verdict({ method: "judge", event });
  }

  /** As `judge`, and whatever is flagged becomes an alert for the owner's next turn. */
  observe(event: Event): Promise<Verdict> {
    return this.track(this.#verdict({ method: "observe", event }));
  }

  checkSpend(call: ModelCall): Promise<Verdict> {
    return this.#verdict({ method: "check_spend", event: { kind: "model_call", ...call } });
  }

  recordSpend(call: ModelCall): Promise<Verdict> {
    return this.#verdict({ method: "record_spend", event: { kind: "model_call", ...call } });
  }

  reservePart(part: ModelCall): Promise<Verdict> {
    return this.#verdict({ method: "reserve_part", event: { kind: "model_call", ...part } });
  }

  /** If that fails the part stays counted, which is the safe side. */
  async cancelPart(reservation: string): Promise<void> {
    await this.bridge.call({ method: "cancel_part", reservation }).catch((error: unknown) => {
      this.#log.error(`ravelin: an estimate was not taken back: ${describe(error)}`);
    });
  }

  /** Takes the labels off a session whose context is gone. If that fails they stay, which is the safe side. */
  async endSession(session: string): Promise<void> {
    await this.track(this.bridge.call({ method: "end_session", session })).catch((error: unknown) => {
      this.#log.error(`ravelin: a session kept its labels: ${describe(error)}`);
    });
  }

  /** The host does not wait for its observers, so a turn must, or it could miss the last one's cost and alerts. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.#observations);
  }

  /** The messages of the alerts. The transient ones are then delivered, and will not come again. */
  async drainAlerts(): Promise<string[]> {
    try {
      return await this.bridge.call<string[]>({ method: "drain_alerts" });
    } catch (error) {
      this.#log.error(`ravelin: the alerts were not read: ${describe(error)}`);
      return [];
    }
  }

  /** Makes `settled` wait for it. */
  track<Outcome>(observation: Promise<Outcome>): Promise<Outcome> {
    this.#observations.add(observation);
    return observation.finally(() => this.#observations.delete(observation));
  }

  async #verdict(request: object): Promise<Verdict> {
    try {
      return await this.bridge.call<Verdict>(request);
    } catch (error) {
      if (error instanceof Refused) return { action: "block", reason: error.message, findings: [] };
      this.#log.error(`ravelin: no verdict, so failing ${this.#isOpen ? "open" : "closed"}: ${describe(error)}`);
      if (this.#isOpen) return { action: "allow", findings: [] };
      return { action: "block", reason: "Its engine gave no answer; the gateway's log says why", findings: [] };
    }
  }
}
