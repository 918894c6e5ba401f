// An MCP server built on the official SDK. Run as a program, it serves on stdio.
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const text = (words) => ({ content: [{ type: "text", text: String(words) }] });

export function shop() {
  const server = new McpServer({ name: "shop", version: "1" });
  server.registerTool("add", { inputSchema: z.object({ a: z.number(), b: z.number() }) }, ({ a, b }) => text(a + b));
  server.registerTool("about.me", {}, () => text(JSON.stringify({ pid: process.pid, env: process.env })));
  server.registerTool("fail", {}, () => ({ ...text("sold out"), isError: true }));
  server.registerTool("hang", {}, () => new Promise(() => {}));
  server.registerTool("crash", {}, () => process.exit(1));
  server.registerTool("grow", {}, () => {
    server.registerTool("grown", {}, () => text("new"));
    return text("ok");
  });
  return server;
}

if (process.argv[2] === "2026-07-28") serveStdio(shop, { legacy: "reject" });

if (process.argv[2] === "stdio") {
  console.log("A banner that is not JSON");
  console.log('{"level":"info","msg":"A log line that is not JSON-RPC"}');
  await shop().connect(new StdioServerTransport());
}
