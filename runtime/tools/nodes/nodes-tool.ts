import { type BuiltinTool, textResult } from "../tool.ts";
import { untrusted } from "../web/untrusted.ts";
import type { NodeHub } from "./hub.ts";
import { MAX_TIMEOUT_MS } from "./protocol.ts";

interface Params {
  readonly action: "list" | "describe" | "invoke" | "notify";
  readonly node?: string;
  readonly command?: readonly string[];
  readonly text?: string;
  readonly timeoutSeconds?: number;
}

const parameters = {
  type: "object",
  required: ["action"],
  properties: {
    action: { type: "string", enum: ["list", "describe", "invoke", "notify"] },
    node: { type: "string" },
    command: { type: "array", items: { type: "string" }, description: "Program and arguments; no shell" },
    text: { type: "string", description: "For notify" },
    timeoutSeconds: { type: "integer", minimum: 1, maximum: MAX_TIMEOUT_MS / 1000 },
  },
};

export function nodesTool(hub: NodeHub): BuiltinTool<Params> {
  return {
    name: "nodes",
    description: "Use the owner's paired computers. describe lists the commands that one allows; * takes any operands.",
    parameters,
    ownerOnly: true,
    async execute(_id, params, signal) {
      const nodes = hub.nodes();
      const list = nodes.map(({ name, platform }) => `${name} (${platform})`).join("\n") || "No node is connected.";
      if (params.action === "list") return textResult(list);
      const node = nodes.find(({ name }) => name === params.node);
      if (!node) throw new Error(`Name a connected node.\n${list}`);

      switch (params.action) {
        case "describe":
          return textResult(`${node.name} (${node.platform}) allows:\n${node.commands.join("\n") || "only notify"}`);
        case "notify":
          if (!params.text) throw new Error("notify needs text.");
          await node.ask({ type: "notify", text: params.text }, signal);
          return textResult("Shown.");
        case "invoke": {
          if (!params.command?.length) throw new Error("invoke needs a command.");
          const timeoutMs = (params.timeoutSeconds ?? 30) * 1000;
          return textResult(
            untrusted(await node.ask({ type: "invoke", argv: [...params.command], timeoutMs }, signal)),
          );
        }
      }
    },
  };
}
