import { onTestFinished } from "vitest";
import { type GatewayOptions, startGateway } from "../../../runtime/gateway/index.ts";
import type { Channel, ChannelListener, Chat, InboundMessage, OutboundReply } from "../../../runtime/index.ts";
import type { ScriptedProviderOptions } from "../../../runtime/testing/index.ts";
import { startProvider } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { until } from "../channels/platforms/harness.ts";

export const TOKEN = "the-gateway-token";

/** A scripted provider with the models `main` and `spare`, and a configuration for it with `more` laid over. */
export async function configured(script: ScriptedProviderOptions, { defaults, ...more }: any = {}) {
  const provider = await startProvider(script);
  const base = provider.config({ models: [{ id: "main", reasoning: true, input: ["text", "image"] }, "spare"] });
  const config: any = {
    ...base,
    gateway: { port: 0, auth: { token: TOKEN } },
    agents: { defaults: { ...base.agents.defaults, ...defaults } },
    ...more,
  };
  return { provider, config };
}

export async function open(options: GatewayOptions) {
  const notices: string[] = [];
  const gateway = await startGateway({
    stateDir: options.stateDir ?? scratch(),
    onNotice: (text) => notices.push(text),
    ...options,
  });
  onTestFinished(() => gateway.close({ timeoutMs: 0 }));
  return { gateway, notices };
}

/** A host's own channel, in memory. */
export class Desk implements Channel {
  readonly id = "desk";
  readonly sent: (OutboundReply & { chat: Chat })[] = [];
  typed = 0;
  listener?: ChannelListener;
  /** Runs before each send, and may throw. */
  beforeSend?: (reply: OutboundReply) => unknown;
  #count = 0;

  async start(listener: ChannelListener) {
    this.listener = listener;
  }

  async stop() {
    this.listener = undefined;
  }

  async send(chat: Chat, reply: OutboundReply) {
    await this.beforeSend?.(reply);
    this.sent.push({ ...reply, chat });
    return { messageIds: [] };
  }

  async typing() {
    this.typed++;
  }

  get texts() {
    return this.sent.map(({ text }) => text);
  }

  /** Resolves when the message would be acknowledged. */
  hear(text: string, more: Partial<InboundMessage> = {}) {
    const { senderId = "ada" } = more;
    const chat = { channel: this.id, to: senderId };
    return this.listener!.onMessage({ id: `m${++this.#count}`, chat, senderId, text, ...more });
  }

  /** The next thing that the bot says. */
  async ask(text: string, more?: Partial<InboundMessage>) {
    const before = this.sent.length;
    await this.hear(text, more);
    await until(() => this.sent.length > before);
    return this.sent[before].text;
  }
}

/** Ada owns the bot, and Bob may talk to it. */
export const DESK = { desk: { allowFrom: ["bob"], owners: ["ada"] } };

export async function startDesk(script: ScriptedProviderOptions = {}, more: object = {}, options: GatewayOptions = {}) {
  const { provider, config } = await configured(script, { channels: DESK, ...more });
  const desk = new Desk();
  const stateDir = scratch();
  const restart = () => open({ config, stateDir, channels: [desk], ...options });
  return { ...(await restart()), provider, desk, stateDir, restart };
}

export function call(url: string, path: string, body?: unknown, init: RequestInit = {}) {
  const sent =
    body === undefined ? {} : { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body) };
  return fetch(url + path, { headers: { authorization: `Bearer ${TOKEN}` }, ...sent, ...init });
}

export async function* eventsOf(response: Response) {
  let rest = "";
  for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
    const blocks = (rest + text).split("\n\n");
    rest = blocks.pop()!;
    for (const block of blocks) {
      const [, event, data] = /^event: (.*)\ndata: (.*)$/s.exec(block) ?? [];
      if (event) yield { event, data: JSON.parse(data) };
    }
  }
}

export async function allEvents(response: Response) {
  const events = [];
  for await (const event of eventsOf(response)) events.push(event);
  return events;
}

/** Paragraphs that are each a block of their own under the default chunking. */
export const paragraphs = (...names: string[]) =>
  names.map((name) => `${name} ${`and more of ${name} `.repeat(60).slice(0, 850).trim()}.`);
