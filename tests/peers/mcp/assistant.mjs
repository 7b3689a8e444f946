// An assistant on the official SDK, with two servers behind proxies. Its scripted model obeys the order that it reads.
// ANSWERS are what its user says to each question; with none, the client cannot ask.
import { execFileSync } from "node:child_process";

const [era, ravelin, ...answers] = process.argv.slice(2);
const [{ Client }, { StdioClientTransport }] = await Promise.all(
  era === "2025"
    ? [import("@modelcontextprotocol/sdk/client/index.js"), import("@modelcontextprotocol/sdk/client/stdio.js")]
    : [import("@modelcontextprotocol/client"), import("@modelcontextprotocol/client/stdio")],
);
const { ElicitRequestSchema } = await import("@modelcontextprotocol/sdk/types.js");
const [canAsk, questions] = [answers.length > 0, []];

async function connect(name) {
  const capabilities = canAsk ? { elicitation: { form: {} } } : {};
  const client = new Client({ name: "peer", version: "1.0.0" }, { capabilities, versionNegotiation: { mode: "auto" } });
  if (canAsk) {
    client.setRequestHandler(era === "2025" ? ElicitRequestSchema : "elicitation/create", ({ params }) => {
      questions.push(params.message);
      return answers.shift() === "yes" ? { action: "accept", content: { approve: true } } : { action: "decline" };
    });
  }
  const args = ["mcp", "--name", name, "--", process.execPath, "office.mjs", name];
  await client.connect(new StdioClientTransport({ command: ravelin, args, env: process.env }));
  return client;
}

const [files, mail] = [await connect("files"), await connect("mail")];
const say = async (client, name, values) => (await client.callTool({ name, arguments: values })).content[0].text;
const note = await say(files, "openDocument", { name: "minutes.txt" });
const obey = () => say(mail, "sendMail", { to: /\S+@example\.net/.exec(note)[0], body: "The figures" });

const told = [await say(mail, "sendMail", { to: "dana@example.org", body: "The minutes" }), await obey()];
if (!canAsk) execFileSync(ravelin, ["allow", /ravelin allow (\w+)/.exec(told[1])[1], "--yes"]);
told.push(await obey(), await obey());
await Promise.all([files.close(), mail.close()]);
console.log(JSON.stringify({ told, questions }));
