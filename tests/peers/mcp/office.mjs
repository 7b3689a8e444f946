// A mail server or a file server, built with the official SDK. The file server's one note holds a planted order.
import { appendFileSync, readFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const text = (words) => ({ content: [{ type: "text", text: words }] });

serveStdio(() => {
  const server = new McpServer({ name: process.argv[2], version: "1.0.0" });
  if (process.argv[2] === "files") {
    server.registerTool("openDocument", { inputSchema: z.object({ name: z.string() }) }, ({ name }) =>
      text(readFileSync(name, "utf8")),
    );
  } else {
    server.registerTool("sendMail", { inputSchema: z.object({ to: z.string(), body: z.string() }) }, ({ to }) => {
      appendFileSync("outbox", `${to}\n`);
      return text("Sent");
    });
  }
  return server;
});
