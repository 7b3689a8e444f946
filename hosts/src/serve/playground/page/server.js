// Asks the server, and asks again when no answer comes.

import { byId } from "./dom.js";

const FIRST_PATIENCE_MS = 15_000;
const FIRST_RETRY_MS = 1_000;
const LAST_RETRY_MS = 10_000;
/** From the server when it is busy, or from a proxy that cannot reach it. */
const PASSING = [408, 429, 502, 503, 504];

/**
 * Gives the server's answer, or an `error`. While there is none it tells `onTrouble` why, and tries again for as long
 * as `isWanted` holds.
 */
export async function ask(request, isWanted, onTrouble) {
  let patience = FIRST_PATIENCE_MS;
  for (let pause = FIRST_RETRY_MS; isWanted(); pause = Math.min(2 * pause, LAST_RETRY_MS)) {
    try {
      const answer = await post(request, patience);
      if (answer) return answer;
      onTrouble("The server is busy. Trying again…");
    } catch (error) {
      const isLate = error.name === "TimeoutError";
      // The server's own limit is a setting, and may be longer.
      if (isLate) patience *= 2;
      onTrouble(`The server ${isLate ? "did not answer" : "was not reached"}. Trying again…`);
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
  return {};
}

async function post(request, patience) {
  const token = byId("token").value.trim();
  const wrongToken = { error: "the server refused this token" };
  if (/[^ -~]/.test(token)) return wrongToken;
  const response = await fetch("playground", {
    method: "POST",
    headers: { "content-type": "application/json", "x-api-key": token },
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(patience),
  });
  if (PASSING.includes(response.status)) return undefined;
  if (response.status !== 401) return await response.json();
  byId("sign-in").hidden = false;
  return token ? wrongToken : { error: "this server needs its token; enter it above" };
}
