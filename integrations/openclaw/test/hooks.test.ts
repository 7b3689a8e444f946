// What each hook makes of a verdict.

import assert from "node:assert/strict";
import { test } from "node:test";

import { GUEST, Host, OWNER, until } from "./host.ts";

const GROUP = { ...OWNER, sessionKey: "agent:main:chat:group:-5:topic:2" };
const text = (text: string) => ({ type: "text", text });
const timesLogged = (host: Host, rule: string) => host.ravelin("log", "--json").split(`"rule":"${rule}"`).length - 1;

test("a call is blocked, put to the owner, or passed in silence", async (t) => {
  const host = new Host(t);
  const blockReason = "Ravelin blocked this call: Wrecks (t.wreck). Leave it be.";
  assert.deepEqual(await host.exec("wreck it"), { block: true, blockReason });
  assert.equal((await host.exec("risk it")).requireApproval?.description, "Risks (t.risk).");
  assert.deepEqual(await host.exec("ls"), {});
  const script = { toolName: "exec", toolKind: "code_mode_exec", params: { command: "wreck" } };
  assert.deepEqual(await host.fire("before_tool_call", script), {});
});

test("an approval is remembered until the session starts afresh, and a refusal is not", async (t) => {
  const rule = 'rule dare on tool_call { when any command (program == "dare") ask low "Dares" tags ["remembered"] }';
  const host = new Host(t, {}, rule);
  const call = (toolCallId: string) => ({ toolName: "exec", toolCallId, params: { command: "dare" } });
  const ask = async (id: string) => (await host.fire("before_tool_call", call(id), OWNER)).requireApproval;
  await (await ask("1"))?.onResolution("deny");
  await host.fire("after_tool_call", { ...call("1"), error: "Denied" }, OWNER);
  await (await ask("2") ?? assert.fail("a refusal was remembered")).onResolution("allow-once");
  await host.fire("session_end", { reason: "compaction" }, OWNER);
  assert.equal(await ask("3"), undefined);
  await host.fire("session_end", { reason: "reset" }, OWNER);
  assert.ok(await ask("4"));
});

test("a wrapped call counts once against its room", async (t) => {
  const host = new Host(t, {}, "limit calls on tool_call { when room exists count per room over 1h block above 2 }");
  const blocked = [];
  for (const context of [GROUP, GROUP, OWNER, GROUP]) {
    const params = { id: "exec", args: { command: "ls" } };
    assert.deepEqual(await host.fire("before_tool_call", { toolName: "tool_call", params }, context), {});
    blocked.push((await host.exec("ls", context)).block === true);
  }
  assert.deepEqual(blocked, [false, false, false, true]);
});

test("the sender, the owner and the room reach the event", async (t) => {
  const when = `agent == "main" and room == "-5" and sender == "chat:2" and owner == false`;
  const rules = `rule call on tool_call { when ${when} block low "Call" }
    rule said on inbound { when ${when} and source == "group" block low "Said" }`;
  const host = new Host(t, {}, rules);
  const { sessionKey } = GROUP;
  assert.equal((await host.exec("ls", { sessionKey, requester: GUEST })).block, true);
  assert.equal((await host.exec("ls", { sessionKey, requester: OWNER })).block, undefined);
  assert.equal((await host.turn("Hello", GROUP)).outcome, "pass");
  // A new host has to learn from the second hook that this is no owner.
  assert.match((await new Host(t, {}, rules).turn("Hello", { ...GUEST, sessionKey })).message ?? "", /t\.said/);
});

test("a prompt is judged once, and warned of or refused", async (t) => {
  const host = new Host(t);
  const warned = await host.turn("An odd pear");
  assert.deepEqual([warned.outcome, warned.prependContext], ["pass", "[Ravelin warning] Odd (t.odd)."]);
  assert.equal(timesLogged(host, "t.odd"), 1);
  assert.equal((await host.turn("The forbidden fruit")).message, "Ravelin refused this turn: Forbidden (t.stop).");
  assert.equal((await host.fire("before_agent_run", { prompt: "The forbidden fruit" })).outcome, "block");
});

test("the observers' alerts wait for the owner's next private turn that runs", async (t) => {
  const host = new Host(t);
  void host.fire("message_received", { content: "odd pear" }, { channelId: "chat" });
  void host.fire("llm_output", { model: "m", assistantTexts: ["heron"] });
  void host.fire("after_tool_call", { toolName: "x", toolCallId: "1", result: { content: [text("odd pear")] } });
  await host.fire("before_dispatch", { isGroup: true }, { channelId: "chat", conversationId: "chat:-7" });
  for (const who of [
    GROUP,
    GUEST,
    { ...OWNER, chatId: "-7" },
    { trigger: "heartbeat" },
    { sessionKey: "agent:main:subagent:1" },
    { inputProvenance: { kind: "inter_session" } },
  ]) {
    assert.equal((await host.turn("Hello", who)).prependContext, undefined, JSON.stringify(who));
  }
  await host.turn("The forbidden fruit");
  const { prependContext = "" } = await host.turn("Hello");
  for (const hook of ["message_received", "llm_output", "after_tool_call"]) assert.ok(prependContext.includes(hook));
  assert.doesNotMatch(prependContext, /pear/);
  assert.equal((await host.turn("Hello")).prependContext, undefined);
});

test("a reply is redacted or replaced", async (t) => {
  const host = new Host(t);
  assert.deepEqual(await host.send("Hello"), {});
  assert.deepEqual(await host.send("Use hunter2"), { content: "Use [REDACTED]" });
  assert.equal((await host.send("A heron")).content, "Ravelin withheld this message: Names the project (t.heron).");
  const odd = await host.fire("message_sending", { content: "A heron", to: 7 }, { channelId: "chat" });
  assert.match(odd.content ?? "", /^Ravelin withheld/);
});

test("a result is redacted in its details too, wrapped or not, and is judged once", async (t) => {
  const host = new Host(t, {}, `rule far on inbound { when source != "file" block low "Far" }`);
  const image = { type: "image", data: "", mimeType: "image/png" };
  const inner = { content: [text("a hunter2"), image], details: { status: "ok", exitCode: 0, aggregated: "hunter2" } };
  const outer = { content: [text(JSON.stringify(inner))], details: { tool: { name: "exec" }, result: inner } };
  const content = [text("[Ravelin warning] Password (t.leak)."), text("a [REDACTED]"), image];
  for (const [toolName, result, details] of [
    ["exec", inner, { status: "ok", exitCode: 0 }],
    ["tool_call", outer, {}],
  ] as const) {
    const event = { toolName, toolCallId: toolName, result };
    assert.deepEqual(await host.fire("middleware", event), { result: { content, details } });
    await host.fire("after_tool_call", event);
  }
  await host.fire("after_tool_call", { toolName: "exec", toolCallId: "tool_search_code:1:exec:1", result: inner });
  assert.equal(timesLogged(host, "t.leak"), 2);
  const fetched = await host.fire("middleware", { toolName: "web_fetch", toolCallId: "2", result: inner });
  assert.match(JSON.stringify(fetched.result?.content), /^\[\{"type":"text","text":"Ravelin withheld[^}]*\}\]$/);
});

test("usage is counted under its trigger, and a spent limit refuses the next turn", async (t) => {
  const rules = `price "m" input $1 output $2 cached $0.10
    limit beat on model_call { when caller == "heartbeat" sum cost over 1h block above $4 }
    limit all on model_call { sum cost over 1h warn above $1 }`;
  const host = new Host(t, {}, rules);
  const heartbeat = { trigger: "heartbeat" };
  assert.equal((await host.turn("Hello", heartbeat)).outcome, "pass");
  const usage = { input: 1e6, cacheWrite: 1e6, output: 1e6, cacheRead: 1e6 };
  void host.fire("llm_output", { model: "m", assistantTexts: [], usage }, heartbeat);
  assert.match((await host.turn("Hello", heartbeat)).message ?? "", /t\.beat/);
  const [inGroup, withOwner] = [await host.turn("Hello", GROUP), await host.turn("Hello")];
  assert.deepEqual([inGroup.outcome, inGroup.prependContext, withOwner.outcome], ["pass", undefined, "pass"]);
  assert.match(withOwner.prependContext ?? "", /cost \$4\.1.* is above \$1/);
  const { callers } = JSON.parse(host.ravelin("spend", "stats", "--json")) as { callers: object };
  assert.deepEqual(callers, { heartbeat: { calls: 1, tokens: 4e6, cost_usd: 4.1 } });
});

test("a turn is stopped at the call that follows a spent budget, and is then settled as one call", async (t) => {
  const rules = 'price "m" input $1000 output $1000 cached $1000 limit cap on model_call { sum cost over 1h block above $10 }';
  const spent = (host: Host) => (JSON.parse(host.ravelin("spend", "stats", "--json")) as { callers: object }).callers;
  for (const isReported of [true, false]) {
    const host = new Host(t, {}, rules);
    const run = { ...OWNER, runId: "r", trigger: "user" };
    await host.turn("Hello", run);
    const blocked = [];
    for (const toolCallId of ["1", "2", "3", "4"]) {
      const message = { role: "assistant", usage: { input: isReported ? 4000 : 0 } };
      await host.fire("before_message_write", { message }, run);
      blocked.push((await host.exec("ls", run)).blockReason?.includes("t.cap") ?? false);
      await host.fire("after_tool_call", { toolName: "exec", toolCallId, result: "word ".repeat(3200) }, run);
    }
    assert.deepEqual(blocked, [false, false, true, true]);
    const usage = { input: isReported ? 17_000 : 1000 };
    await host.fire("llm_output", { model: "m", runId: "r", assistantTexts: [], usage }, run);
    assert.deepEqual(spent(host), { user: { calls: 1, tokens: usage.input, cost_usd: usage.input / 1000 } });
  }
});

test("a flagged skill is in every prompt of the owner's, and the tools report without quoting", async (t) => {
  const host = new Host(t, { tools: true, scan: { files: false } });
  host.write("workspace/skills/a/SKILL.md", "bad seed");
  host.start();
  await until(() => host.ravelin("alerts").includes("t.seed"));
  for (const prompt of ["Hello", "Again"]) assert.match((await host.turn(prompt)).prependContext ?? "", /is malicious/);

  const toolFor = host.tools.get("scan_skill") ?? assert.fail();
  const report = JSON.stringify(await toolFor(OWNER)?.execute("1", { skillPath: "skills/a" }));
  assert.match(report, /malicious/);
  assert.doesNotMatch(report, /bad seed/);
  assert.deepEqual([toolFor(GROUP), toolFor(GUEST)], [null, null]);
});

test("only the listed hooks are registered, and no tools unless asked for", (t) => {
  const host = new Host(t, { hooks: ["before_tool_call"] });
  assert.deepEqual([...host.hooks.keys(), ...host.tools.keys()], ["before_tool_call", "before_dispatch", "session_end"]);
});
