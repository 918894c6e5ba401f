import { randomBytes } from "node:crypto";
import type { InspectedRuntime } from "./inspected-runtime.ts";
import { Recorder } from "./recorder.ts";
import { serve } from "./server.ts";
import { Viewer } from "./viewer.ts";

export type { InspectedRuntime };

export interface InspectorOptions {
  /** On 127.0.0.1. A free one by default. */
  readonly port?: number;
  /** Random by default. With a fixed port and token, an open page finds its way back after a restart. */
  readonly token?: string;
  /** Adds a button that shows a session's charts in Stately's hosted view, or in a copy of it at this address. */
  readonly stately?: boolean | string;
}

export interface Inspector {
  /** The page's address. It holds the token, so whoever has it can read the conversations. */
  readonly url: string;
  /** Stops serving and recording. */
  close(): Promise<void>;
}

const STATELY_URL = "https://stately.ai/inspect";

/** Records what a runtime's sessions do from now on, and serves a page that shows it. */
export async function startInspector(runtime: InspectedRuntime, options: InspectorOptions = {}): Promise<Inspector> {
  const { port = 0, token = randomBytes(24).toString("base64url"), stately } = options;
  if (!Number.isInteger(port) || port < 0 || port > 65_535) {
    throw new RangeError(`The inspector's port is a whole number from 0 to 65535, not ${port}.`);
  }
  if (!/^[\w-]{16,256}$/.test(token)) {
    throw new RangeError("The inspector's token is 16 to 256 letters, digits, hyphens or underscores.");
  }
  const hostedUrl = stately === true ? STATELY_URL : stately;
  if (hostedUrl && !(/^https?:/.test(hostedUrl) && URL.canParse(hostedUrl))) {
    throw new RangeError(`The inspector's "stately" option is true or a web address, not ${hostedUrl}.`);
  }

  const recorder = new Recorder(runtime);
  try {
    const hosted = hostedUrl ? { url: hostedUrl, actors: recorder.chart.announcements() } : undefined;
    const server = await serve(port, token, (socket) => new Viewer(socket, runtime, recorder, hosted));
    return {
      url: server.url,
      close() {
        recorder.stop();
        return server.close();
      },
    };
  } catch (error) {
    recorder.stop();
    throw error;
  }
}
