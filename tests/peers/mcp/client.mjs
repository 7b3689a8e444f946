// Talks to the command or the URL in its arguments with the official SDK of an era, and prints what it was told.
// Its user refuses the first question and approves the second.
const [era, command, ...args] = process.argv.slice(2);
const [{ Client }, { StdioClientTransport }] = await Promise.all(
  era === "2025"
    ? [import("@modelcontextprotocol/sdk/client/index.js"), import("@modelcontextprotocol/sdk/client/stdio.js")]
    : [import("@modelcontextprotocol/client"), import("@modelcontextprotocol/client/stdio")],
);

const { StreamableHTTPClientTransport } = await import(
  era === "2025" ? "@modelcontextprotocol/sdk/client/streamableHttp.js" : "@modelcontextprotocol/client"
);
const { ElicitRequestSchema } = await import("@modelcontextprotocol/sdk/types.js");

const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: "auto" } };
const client = new Client({ name: "peer", version: "1.0.0" }, options);
const answers = [{ action: "decline" }, { action: "accept", content: { approve: true } }];
client.setRequestHandler(era === "2025" ? ElicitRequestSchema : "elicitation/create", () => answers.shift());
await client.connect(
  command.startsWith("http:")
    ? new StreamableHTTPClientTransport(new URL(command), { requestInit: { headers: { authorization: args[0] } } })
    : new StdioClientTransport({ command, args, env: process.env }),
);
const call = (name, values = {}) => client.callTool({ name, arguments: values });
const { tools } = await client.listTools();
const [allowed, blocked, echo] = await Promise.all([
  call("exec", { command: "echo hello" }),
  call("exec", { command: "echo forbidden" }),
  call("echo", { note: "café" }),
]);
const told = {
  version: client.getNegotiatedProtocolVersion?.(),
  tools: tools.map((tool) => tool.name),
  allowed,
  blocked,
  echo,
  refused: await call("exec", { command: "echo doubtful" }),
  approved: await call("exec", { command: "echo doubtful" }),
  page: await call("page"),
  resource: await client.readResource({ uri: "note://readme" }),
  prompt: await client.getPrompt({ name: "start" }),
};
await client.close();
console.log(JSON.stringify(told));
