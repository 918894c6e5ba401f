// A server of the UI message stream in a process of its own, and turns as `useChat` sends them. The CPU time is the server's.
import { fork } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { createInterface } from "node:readline";

/** `module` exports `listener(setting)`, which gives one for `node:http`. */
export async function openServer(module, setting) {
  const server = fork(import.meta.filename, [module, JSON.stringify(setting)]);
  const [port] = await once(server, "message");
  return {
    async cpuUsage() {
      server.send("cpu");
      return (await once(server, "message"))[0];
    },
    session(id) {
      const messages = [];
      const add = (role, text) => messages.push({ id: `m${messages.length}`, role, parts: [{ type: "text", text }] });
      return async (prompt, onText) => {
        add("user", prompt);
        add("assistant", await turn(port, { id, messages, trigger: "submit-message" }, onText));
      };
    },
  };
}

async function turn(port, body, onText) {
  const headers = { "content-type": "application/json" };
  const sent = request(`http://127.0.0.1:${port}/api/chat`, { method: "POST", headers });
  const [response] = await once(sent.end(JSON.stringify(body)), "response");
  let text = "";
  for await (const line of createInterface(response)) {
    const chunk = line.startsWith("data: {") ? JSON.parse(line.slice(6)) : {};
    if (chunk.type === "error") throw new Error(chunk.errorText);
    if (chunk.type !== "text-delta") continue;
    text += chunk.delta;
    onText();
  }
  if (!text) throw new Error(`There was no answer (status ${response.statusCode}).`);
  return text;
}

async function serve() {
  const { listener } = await import(process.argv[2]);
  const server = createServer({ keepAliveTimeout: 600_000 }, await listener(JSON.parse(process.argv[3])));
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 2048 }), "listening");
  process.on("message", () => process.send(process.cpuUsage())).on("disconnect", () => process.exit());
  process.send(server.address().port);
}

// Not awaited, since the module that it loads imports this one.
if (import.meta.main) void serve();
