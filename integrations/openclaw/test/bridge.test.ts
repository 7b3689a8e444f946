// The child: its life, and what happens when it gives no answer.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { test } from "node:test";

import { launchOf } from "../src/config.ts";
import { Host, until } from "./host.ts";

const isJudging = async (host: Host) => (await host.exec("wreck")).blockReason?.includes("t.wreck") === true;

test("both copies of the plugin share one child, and each answer finds its question", async (t) => {
  const host = new Host(t);
  host.start();
  const texts = Array.from({ length: 100 }, (_, n) => `${n}\u2028é hunter2`);
  const answers = await Promise.all(texts.map((text) => host.send(text)));
  assert.deepEqual(
    answers.map(({ content }) => content),
    texts.map((text) => text.replace("hunter2", "[REDACTED]")),
  );
  assert.equal(host.children().length, 1);
});

test("a child that dies is replaced, and the scanners carry on", async (t) => {
  const host = new Host(t, { scan: { filesSeconds: 1 } });
  host.start();
  assert.ok(await isJudging(host));
  host.signal("SIGKILL");
  host.write("workspace/SOUL.md", "bad seed");
  await until(() => host.ravelin("alerts").includes("t.seed"));
  assert.ok(await isJudging(host));
  assert.equal(host.children().length, 2);
});

test("a child that hangs times out, and is replaced", async (t) => {
  const host = new Host(t, { timeoutMs: 300 });
  await until(() => isJudging(host));
  const before = host.children().length;
  host.signal("SIGSTOP");
  assert.match((await host.exec("ls")).blockReason ?? "", /gave no answer/);
  assert.match(host.log.at(-1) ?? "", /no answer in 300 ms/);
  await until(() => isJudging(host));
  assert.ok(host.children().length > before);
});

for (const [fault, config] of [
  ["no binary", { command: "/nonexistent/ravelin" }],
  ["no policy", { policy: "/nonexistent/policy" }],
] as const) {
  const result = { content: [{ type: "text", text: "page" }], details: {} };
  const read = (host: Host) => host.fire("middleware", { toolName: "web_fetch", toolCallId: "1", result });

  test(`with ${fault}, everything is stopped by default`, async (t) => {
    const host = new Host(t, config);
    assert.equal((await host.turn("Hello")).outcome, "block");
    assert.equal((await host.exec("ls")).block, true);
    assert.match((await host.send("Hello")).content ?? "", /^Ravelin withheld/);
    assert.match((await read(host)).result?.content[0]?.text ?? "", /^Ravelin withheld/);
    await until(() => host.log.some((line) => line.includes("/nonexistent/")));
  });

  test(`with ${fault}, failing open lets everything pass`, async (t) => {
    const host = new Host(t, { ...config, failMode: "open" });
    assert.equal((await host.turn("Hello")).outcome, "pass");
    assert.deepEqual([await host.exec("wreck"), await host.send("heron"), await read(host)], [{}, {}, {}]);
    assert.match(host.log.join("\n"), /failing open/);
  });
}

test("an event that cannot be judged is stopped even when failing open", async (t) => {
  const host = new Host(t, { failMode: "open" });
  const nested = (depth: number): unknown => JSON.parse(`${"[".repeat(depth)}${"]".repeat(depth)}`);
  assert.match((await host.send("a".repeat(17 << 20))).content ?? "", /size limit/);
  for (const params of [{ deep: nested(200) }, { deep: nested(100_000) }, { big: 1n }]) {
    assert.equal((await host.fire("before_tool_call", { toolName: "x", params })).block, true);
  }
  assert.equal((await host.send("\ud800 \\ud800 😀 hunter2")).content, "\ufffd \\ud800 😀 [REDACTED]");
  assert.equal(host.children().length, 1);
});

test("a scan that is stuck does not hold up a verdict", async (t) => {
  const judge = createServer().listen(0, "127.0.0.1");
  await once(judge, "listening");
  t.after(() => {
    judge.close().closeAllConnections();
  });
  const rules = `hooks { timeout 10m }\nrule asked on file { when judge "Is odd" warn low "Odd" }`;
  const host = new Host(t, {}, rules);
  const endpoint = `http://127.0.0.1:${(judge.address() as AddressInfo).port}`;
  host.write(".config/ravelin/config.toml", `[judge]\nendpoint = "${endpoint}"\nmodel = "m"`);
  host.start();
  await once(judge, "request");
  assert.ok(await isJudging(host));
});

test("the config reaches the child, and the state's URL is not among its arguments", () => {
  const state = "redis://:password@127.0.0.1";
  const telemetry = { enabled: true, endpoint: "http://127.0.0.1:4317", protocol: "grpc" } as const;
  const { args, env } = launchOf({ policy: "/p", config: "/c", profile: "strict", state, telemetry });
  assert.deepEqual(args, ["bridge", "--policy=/p", "--config=/c", "--profile=strict"]);
  assert.deepEqual(
    [env.RAVELIN_STATE, env.RAVELIN_TELEMETRY, env.OTEL_EXPORTER_OTLP_ENDPOINT, env.OTEL_EXPORTER_OTLP_PROTOCOL],
    [state, "on", telemetry.endpoint, "grpc"],
  );
});
