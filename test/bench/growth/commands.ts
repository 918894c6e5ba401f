// The tools that run commands, here and on a paired node.
import { serveAsNode } from "../../../dist/runtime/tools/nodes/node-client.js";
import { type Stage, TOKEN } from "./stage.ts";
import type { Work } from "./work.ts";

/** The id of a background command that has printed its lines and ended. */
async function finishedJob({ call }: Stage, count: number) {
  const { text } = await call("exec", { command: `sleep 0.1; seq ${count}`, background: true });
  const sessionId = /sessionId (\w+)/.exec(text)?.[1];
  await call("process", { action: "poll", sessionId, timeout: 60_000 });
  return sessionId;
}

function pairNode({ gateway, ended: signal }: Stage) {
  const url = `${gateway.url.replace("http", "ws")}/nodes`;
  return new Promise((log, reject) => {
    serveAsNode({ url, token: TOKEN, name: "laptop", commands: ["seq *"], signal, notify() {}, log }).catch(reject);
  });
}

export const COMMANDS: Work[] = [
  ["exec, lines of output", 100_000, ({ tool }, n) => tool("exec", { command: `seq ${n}` })],
  [
    "process log, lines of output",
    5000,
    async (stage, n) => {
      const sessionId = await stage.once(n, () => finishedJob(stage, n));
      return (await stage.call("process", { action: "log", sessionId })).ms;
    },
  ],
  [
    "nodes invoke, lines of output",
    100_000,
    async (stage, n) => {
      await stage.once("node", () => pairNode(stage));
      return stage.tool("nodes", { action: "invoke", node: "laptop", command: ["seq", String(n)] });
    },
  ],
];
