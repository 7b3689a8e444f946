// Talks to the command in its arguments with the official SDK of an era, and prints what it was told.
const [era, command, ...args] = process.argv.slice(2);
const [{ Client }, { StdioClientTransport }] = await Promise.all(
  era === "2025"
    ? [import("@modelcontextprotocol/sdk/client/index.js"), import("@modelcontextprotocol/sdk/client/stdio.js")]
    : [import("@modelcontextprotocol/client"), import("@modelcontextprotocol/client/stdio")],
);

const client = new Client({ name: "peer", version: "1.0.0" }, { versionNegotiation: { mode: "auto" } });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
const call = (name, values = {}) => client.callTool({ name, arguments: values });
const { tools } = await client.listTools();
const [allowed, blocked, echo] = await Promise.all([
  call("exec", { command: "echo hello" }),
  call("exec", { command: "echo forbidden" }),
  call("echo", { note: "" }),
]);
const told = {
  version: client.getNegotiatedProtocolVersion?.(),
  tools: tools.map((tool) => tool.name),
  allowed,
  blocked,
  echo,
  page: await call("page"),
  resource: await client.readResource({ uri: "note://readme" }),
  prompt: await client.getPrompt({ name: "start" }),
};
await client.close();
console.log(JSON.stringify(told));
