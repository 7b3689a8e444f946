// What a turn has used so far. The host gives its total only when the turn has ended.

import type { Engine, ModelCall, Verdict } from "./engine.ts";

const CHARACTERS_IN_A_TOKEN = 4;
const KINDS = ["input_tokens", "output_tokens", "cached_tokens"] as const;

type Tokens = Record<(typeof KINDS)[number], number>;
export type Turn = Omit<ModelCall, keyof Tokens>;

/** As the host reports it. */
export interface Usage {
  input?: number;
  output?: number;
  cacheRead?: number;
  cacheWrite?: number;
}

export function estimate(content: unknown): number {
  const text = typeof content === "string" ? content : JSON.stringify(content ?? "");
  return Math.ceil(text.length / CHARACTERS_IN_A_TOKEN);
}

function tokensOf({ input = 0, output = 0, cacheRead = 0, cacheWrite = 0 }: Usage = {}): Tokens {
  return {
    input_tokens: Math.ceil(input + cacheWrite),
    output_tokens: Math.ceil(output),
    cached_tokens: Math.ceil(cacheRead),
  };
}

function add(total: Tokens, more: Tokens, sign = 1): void {
  for (const kind of KINDS) total[kind] += sign * more[kind];
}

export class Meter {
  readonly #engine: Engine;
  readonly #turn: Turn;
  /** What has been used and is not yet counted, and what is. */
  #pending = tokensOf();
  #reserved = tokensOf();
  #reservations: string[] = [];
  /** The tokens that the model has read, and those that it will read next. */
  #read = 0;
  #unread: number;
  #hasReports = false;
  /** The calls of one step come at once, and each must see what the one before it reserved. */
  #last: Promise<unknown> = Promise.resolve();

  constructor(engine: Engine, turn: Turn, prompt: string) {
    this.#engine = engine;
    this.#turn = turn;
    this.#unread = estimate(prompt);
  }

  /** Notes something that the model is about to be given. */
  give(content: unknown): void {
    this.#unread += estimate(content);
  }

  /** Notes the usage of one of the model's messages. From then on, nothing is estimated. */
  report(usage: Usage | undefined): void {
    const tokens = tokensOf(usage);
    this.#hasReports ||= KINDS.some((kind) => tokens[kind] > 0);
    add(this.#pending, tokens);
  }

  /** Counts the turn up to a call with these arguments. What does not fit stays pending, and so stops later calls too. */
  reserve(args: unknown): Promise<Verdict | undefined> {
    if (!this.#hasReports) {
      // Each step reads the whole context again. The calls of one step have no result between them.
      const cacheRead = this.#unread > 0 ? this.#read : 0;
      add(this.#pending, tokensOf({ input: this.#unread, output: estimate(args), cacheRead }));
      this.#read += this.#unread + estimate(args);
      this.#unread = 0;
    }
    return this.#inOrder(async () => {
      const part = { ...this.#pending };
      if (KINDS.every((kind) => part[kind] === 0)) return undefined;
      const verdict = await this.#engine.reservePart({ ...this.#turn, ...part });
      if (verdict.id !== undefined) {
        this.#reservations.push(verdict.id);
        add(this.#reserved, part);
        add(this.#pending, part, -1);
      }
      return verdict;
    });
  }

  /** Counts the turn as one call, and puts its real usage in place of what was reserved. */
  settle(turn: Turn, usage: Usage | undefined): Promise<unknown> {
    return this.#inOrder(async () => {
      const [total, reserved, pending, reservations] = [tokensOf(usage), this.#reserved, this.#pending, this.#reservations];
      [this.#reserved, this.#pending, this.#reservations] = [tokensOf(), tokensOf(), []];
      // With no total from the host, the estimates are all that is known.
      if (KINDS.every((kind) => total[kind] === 0)) return this.#engine.recordSpend({ ...turn, ...pending });
      // Parts that stay keep their own times, so a long turn is not counted as a burst at its end.
      if (turn.model === this.#turn.model && KINDS.every((kind) => reserved[kind] <= total[kind])) {
        add(total, reserved, -1);
      } else {
        await Promise.all(reservations.map((reservation) => this.#engine.cancelPart(reservation)));
      }
      return this.#engine.recordSpend({ ...turn, ...total });
    });
  }

  #inOrder<Outcome>(step: () => Promise<Outcome>): Promise<Outcome> {
    const outcome = this.#last.then(step);
    this.#last = outcome;
    return outcome;
  }
}
