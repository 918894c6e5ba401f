import { messageOf } from "../config/error.ts";
import { isRecord } from "../config/values.ts";
import { type BuiltinTool, textResult } from "./tool.ts";

export type ChannelState = "connecting" | "listening" | "failed";

export interface GatewayStatus {
  /** `degraded` while a channel has not started. */
  readonly status: "starting" | "ok" | "degraded" | "stopping";
  readonly uptimeSeconds: number;
  readonly channels: Readonly<Record<string, ChannelState>>;
  /** The names of the paired nodes. */
  readonly nodes: readonly string[];
}

/** What the gateway lets its tool do. */
export interface GatewayControl {
  status(): GatewayStatus;
  /** JSON, with the secrets hidden. */
  readConfig(): Promise<string>;
  /** Saves a JSON merge patch, if the result is valid. Resolves with how many values changed. */
  patchConfig(patch: object): Promise<number>;
  reload(): Promise<void>;
}

interface Params {
  readonly action: "status" | "config" | "patch" | "reload";
  readonly patch?: string;
}

export function gatewayTool(control: GatewayControl): BuiltinTool<Params> {
  return {
    name: "gateway",
    description:
      "Look after the gateway that you run in. config reads its configuration, patch saves changes to it, " +
      "and reload applies them.",
    parameters: {
      type: "object",
      required: ["action"],
      properties: {
        action: { type: "string", enum: ["status", "config", "patch", "reload"] },
        // Text, because Gemini refuses an object whose properties are not listed.
        patch: { type: "string", description: "A JSON merge patch: objects merge, lists replace, null removes." },
      },
    },
    ownerOnly: true,
    async execute(_id, { action, patch }) {
      switch (action) {
        case "status":
          return textResult(JSON.stringify(control.status()));
        case "config":
          return textResult(await control.readConfig());
        case "patch":
          return textResult((await control.patchConfig(readPatch(patch))) ? "Saved. reload applies it." : "No change.");
        case "reload":
          await control.reload();
          return textResult("Reloaded. It holds from the next message on; `gateway.*` only after a restart.");
      }
    },
  };
}

function readPatch(text = ""): object {
  const expected = 'patch needs a JSON object, such as {"agents":{"defaults":{"thinkingDefault":"low"}}}.';
  let patch: unknown;
  try {
    patch = JSON.parse(text);
  } catch (error) {
    throw new Error(`${expected} ${messageOf(error)}`);
  }
  if (!isRecord(patch)) throw new Error(expected);
  return patch;
}
