import { randomBytes, randomUUID } from "node:crypto";
import { obey, type Playground } from "./commands.ts";
import type { InspectedRuntime } from "./inspected-runtime.ts";
import { Listing } from "./listing.ts";
import { Recorder } from "./recorder.ts";
import { redactedJson } from "./secrets.ts";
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
  /** Shows users' messages and each model call's request, and lets a run be saved as a test. On with a playground. */
  readonly requests?: boolean;
  /** Lets the page send messages, stop runs and decide approvals. With a scripted `provider` it can fail calls too. */
  readonly playground?: Playground;
}

export interface Inspector {
  /** The page's address. It holds the token, so whoever has it can do all that the page can. */
  readonly url: string;
  /** Carries on with a runtime that takes the place of the last, at the same address and with the events so far. */
  follow(runtime: InspectedRuntime): void;
  /** Stops serving and recording. */
  close(): Promise<void>;
}

const STATELY_URL = "https://stately.ai/inspect";

/** Records what a runtime's sessions do from now on, and serves a page that shows it. */
export async function startInspector(runtime: InspectedRuntime, options: InspectorOptions = {}): Promise<Inspector> {
  const { port = 0, token = randomBytes(24).toString("base64url"), stately } = options;
  const { playground = false, requests = playground !== false } = options;
  if (typeof requests !== "boolean") throw new TypeError(`The inspector's "requests" option is true or false.`);
  if (typeof playground !== "boolean" && typeof playground?.provider?.queue !== "function") {
    throw new TypeError(
      `The inspector's "playground" option is true, false or { provider }, with a scripted provider.`,
    );
  }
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

  const recorder = new Recorder(requests);
  const listing = new Listing(recorder);
  const { redact } = recorder.runtimes;
  recorder.follow(runtime);
  try {
    const greeting = {
      instance: randomUUID(),
      hasRequests: requests,
      hasPlayground: playground !== false,
      hasFaults: typeof playground === "object",
      hosted: hostedUrl ? { url: hostedUrl, actors: recorder.chart.announcements() } : undefined,
    };
    const server = await serve(port, token, {
      onViewer: (socket) => new Viewer(socket, recorder, listing, greeting),
      onCommand: async (command) => redactedJson((await obey(command, recorder, playground)) ?? null, redact),
      redact,
    });
    return {
      url: server.url,
      follow: (next) => recorder.follow(next),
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
