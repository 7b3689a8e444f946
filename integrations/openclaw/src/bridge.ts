// The `ravelin bridge` child: started when first needed, and again after it dies or hangs.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { Socket } from "node:net";
import type { Readable } from "node:stream";

import type { PluginLogger } from "openclaw/plugin-sdk/plugin-entry";

import type { Launch } from "./config.ts";

const PROTOCOL = 1;
/** So that a broken policy does not cost a process for every event. */
const PAUSE_AFTER_FAILED_START_MS = 1000;
/** In time-outs. A child that is only slow, as while it compiles a policy, must not be taken for hung. */
const PATIENCE = 10;
const MOST_UNREAD_BYTES = 64 << 20;

/** The request itself is at fault, so no `failMode` lets it through. */
export class Refused extends Error {}

interface Reply {
  id: number;
  result?: unknown;
  refused?: string;
  error?: string;
}

export class Bridge {
  readonly #launch: Launch;
  readonly #timeoutMs: number;
  readonly #log: PluginLogger;
  #child: Child | undefined;

  constructor(launch: Launch, timeoutMs: number, log: PluginLogger) {
    this.#launch = launch;
    this.#timeoutMs = timeoutMs;
    this.#log = log;
  }

  async call<Result>(request: object, timeoutMs = this.#timeoutMs): Promise<Result> {
    if (!this.#child || this.#child.isDueForRestart()) {
      this.#child = new Child(this.#launch, this.#timeoutMs * PATIENCE, this.#log);
    }
    return (await this.#child.send(request, timeoutMs)) as Result;
  }

  /** Lets the child finish what it was asked. A later call starts another. */
  close(): void {
    this.#child?.close();
    this.#child = undefined;
  }
}

class Child {
  readonly #process: ChildProcessWithoutNullStreams;
  readonly #patienceMs: number;
  readonly #waiting = new Map<number, (reply: Reply | Error) => void>();
  #lastId = 0;
  #hasAnswered = false;
  #isProbing = false;
  #end: { error: Error; time: number } | undefined;

  constructor({ command, args, env }: Launch, patienceMs: number, log: PluginLogger) {
    this.#patienceMs = patienceMs;
    const child = (this.#process = spawn(command, [...args, `--protocol=${PROTOCOL}`], { env, windowsHide: true }));
    child.on("error", (error) => {
      this.#fail(error);
    });
    child.on("exit", (code, signal) => {
      // A clean exit follows `close`, and its last replies may still be in the pipe.
      if (code !== 0) this.#fail(new Error(`the bridge ended with ${signal ?? `status ${code ?? "unknown"}`}`));
    });
    child.on("close", () => {
      this.#fail(new Error("the bridge ended"));
    });
    // A failed write means that the child has gone, which `exit` reports.
    child.stdin.on("error", () => child.kill("SIGKILL"));
    eachLine(child.stdout, (line) => {
      this.#receive(line);
    });
    eachLine(child.stderr, (line) => {
      log.warn(`ravelin: ${line}`);
    });
    // Only the timer of a waiting request keeps the host running.
    child.unref();
    for (const pipe of child.stdio) if (pipe instanceof Socket) pipe.unref();
  }

  isDueForRestart(): boolean {
    if (!this.#end) return false;
    return this.#hasAnswered || performance.now() - this.#end.time > PAUSE_AFTER_FAILED_START_MS;
  }

  async send(request: object, timeoutMs: number): Promise<unknown> {
    const id = ++this.#lastId;
    const line = encode({ id, ...request });
    if (this.#end) throw this.#end.error;
    if (this.#process.stdin.writableLength > MOST_UNREAD_BYTES) throw new Refused("Too much is waiting to be judged");

    const { promise, resolve } = Promise.withResolvers<Reply | Error>();
    const timer = setTimeout(() => {
      resolve(new Error(`the bridge gave no answer in ${timeoutMs} ms`));
      void this.#probe();
    }, timeoutMs);
    this.#waiting.set(id, resolve);
    this.#process.stdin.write(line);
    const reply = await promise;
    clearTimeout(timer);
    this.#waiting.delete(id);

    if (reply instanceof Error) throw reply;
    if (reply.refused !== undefined) throw new Refused(reply.refused);
    if (reply.result === undefined) throw new Error(reply.error);
    return reply.result;
  }

  close(): void {
    this.#process.stdin.end();
  }

  #receive(line: string): void {
    try {
      const reply = JSON.parse(line) as Reply;
      this.#hasAnswered = true;
      this.#waiting.get(reply.id)?.(reply);
    } catch {
      this.#fail(new Error("the bridge printed something that is no reply"));
    }
  }

  async #probe(): Promise<void> {
    if (this.#isProbing) return;
    this.#isProbing = true;
    await this.send({ method: "ping" }, this.#patienceMs).catch(() => {
      this.#fail(new Error("the bridge hung"));
    });
    this.#isProbing = false;
  }

  #fail(error: Error): void {
    this.#end ??= { error, time: performance.now() };
    this.#process.kill("SIGKILL");
    for (const resolve of this.#waiting.values()) resolve(error);
  }
}

function encode(request: object): string {
  try {
    // Half a surrogate pair is no Unicode text. The first branch steps over an escaped backslash.
    return `${JSON.stringify(request).replace(/(\\\\)|\\ud[89a-f]../g, (_, slash?: string) => slash ?? "\\ufffd")}\n`;
  } catch {
    throw new Refused("The event cannot be written as JSON");
  }
}

/** Node's `readline` would also end a line at U+2028, which JSON leaves as it is. */
function eachLine(stream: Readable, take: (line: string) => void): void {
  let start = "";
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    const [first = "", ...others] = chunk.split("\n");
    start += first;
    for (const next of others) {
      take(start);
      start = next;
    }
  });
}
