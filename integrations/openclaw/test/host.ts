// A stand-in for OpenClaw's plugin API, with a scratch home and a small policy. $RAVELIN is the real binary.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";

import type { Config } from "../src/config.ts";
import plugin from "../src/index.ts";

const RAVELIN = process.env.RAVELIN ?? assert.fail("set RAVELIN to the binary");
const PATIENCE_MS = 120_000;
const RULES = `pack t "1.0.0" language 1
import std.bindings
rule wreck on tool_call { when any command (program == "wreck") block low "Wrecks" fix "Leave it be" }
rule risk on tool_call { when any command (program == "risk") ask low "Risks" }
rule secret on outbound { when text matches /hunter[0-9]/ redact low "Password" }
rule leak on inbound { when text matches /hunter[0-9]/ redact low "Password" }
rule heron on outbound { when text contains "heron" block low "Names the project" }
rule odd on inbound { when text contains "odd pear" warn low "Odd" }
rule stop on inbound { when text contains "forbidden fruit" block low "Forbidden" }
rule seed on file { when text contains "bad seed" block high "Seed" }
`;

type Handler = (event: object, context: object) => unknown;

/** Every field that a hook of the plugin returns. */
export interface Answer {
  block?: boolean;
  blockReason?: string;
  requireApproval?: { description: string; onResolution: (decision: string) => Promise<void> };
  content?: string;
  prependContext?: string;
  outcome?: string;
  message?: string;
  result?: { content: { type: string; text?: string }[]; details: object };
}

interface Tool {
  execute: (id: string, params: object) => Promise<{ content: { text: string }[] }>;
}

export const OWNER = { channel: "chat", senderId: "1", senderIsOwner: true, sessionKey: "agent:main:main" };
export const GUEST = { ...OWNER, senderId: "2", senderIsOwner: false };

export class Host {
  readonly home = mkdtempSync(join(tmpdir(), "ravelin-"));
  readonly hooks = new Map<string, Handler>();
  readonly tools = new Map<string, (context: object) => Tool | null>();
  readonly log: string[] = [];
  readonly #services: { start: () => void; stop: () => void }[] = [];
  #runs = 0;

  constructor(test: TestContext, config: Config = {}, rules = "") {
    for (const pack of ["files", "skills"]) {
      cpSync(new URL(`../../../rules/packs/${pack}/lists.rvl`, import.meta.url), this.path(`policy/${pack}.rvl`));
    }
    this.write("policy/t.rvl", RULES + rules);
    this.write("workspace/SOUL.md", "Be brief.");
    // It notes the id of each child, and keeps the real home out of reach.
    const script = `#!/bin/sh\necho $$ >> '${this.path("pids")}'\nexec env -i HOME='${this.home}' '${RAVELIN}' "$@"\n`;
    writeFileSync(this.path("ravelin"), script, { mode: 0o755 });

    const note = (line: string) => this.log.push(line);
    const api = {
      pluginConfig: { command: this.path("ravelin"), policy: this.path("policy"), timeoutMs: PATIENCE_MS, ...config },
      config: { commands: { ownerAllowFrom: ["chat:1"] } },
      logger: { info: note, warn: note, error: note },
      runtime: { agent: { resolveAgentWorkspaceDir: () => this.path("workspace") } },
      on: (name: string, handler: Handler) => this.hooks.set(name, handler),
      registerAgentToolResultMiddleware: (handler: Handler) => this.hooks.set("middleware", handler),
      registerTool: (factory: () => Tool, { name }: { name: string }) => this.tools.set(name, factory),
      registerService: (service: { start: () => void; stop: () => void }) => this.#services.push(service),
    };
    // As in the gateway, the first copy's service runs and the second gets the hooks.
    plugin.register(api as unknown as OpenClawPluginApi);
    plugin.register(api as unknown as OpenClawPluginApi);
    test.after(() => {
      this.stop();
      rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
    });
  }

  path(name: string): string {
    return join(this.home, name);
  }

  write(name: string, text: string): void {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), text);
  }

  start(): void {
    this.#services[0]?.start();
  }

  stop(): void {
    this.#services[0]?.stop();
  }

  children(): number[] {
    return readFileSync(this.path("pids"), "utf8").trim().split("\n").map(Number);
  }

  signal(signal: NodeJS.Signals): void {
    process.kill(this.children().at(-1) ?? assert.fail("no child"), signal);
  }

  ravelin(...args: string[]): string {
    return execFileSync(RAVELIN, args, { env: { HOME: this.home }, encoding: "utf8" });
  }

  async fire(hook: string, event: object, context: object = {}): Promise<Answer> {
    const handler = this.hooks.get(hook) ?? assert.fail(`${hook} is not registered`);
    return (await handler(event, context)) ?? {};
  }

  exec(command: string, context: object = {}): Promise<Answer> {
    return this.fire("before_tool_call", { toolName: "exec", params: { command } }, context);
  }

  send(content: string): Promise<Answer> {
    return this.fire("message_sending", { content, to: "chat:1" }, { channelId: "chat" });
  }

  /** Both hooks that open a turn. Only the second is told who the owner is. */
  async turn(prompt: string, { senderIsOwner, ...who }: Record<string, unknown> = OWNER): Promise<Answer> {
    const context = { runId: `run${++this.#runs}`, trigger: "user", modelId: "m", ...who };
    const built = await this.fire("before_prompt_build", { prompt }, context);
    const event = { prompt: `${built.prependContext ?? ""}\n${prompt}`, senderId: who.senderId, senderIsOwner };
    return { ...built, ...(await this.fire("before_agent_run", event, context)) };
  }
}

export async function until(condition: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  while (!(await condition())) {
    assert.ok(performance.now() < deadline, `it never held that ${condition.toString()}`);
    await sleep(50);
  }
}
