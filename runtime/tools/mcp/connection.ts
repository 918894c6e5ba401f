// One connection to one MCP server. The SDK's types stay inside this file, as it is an optional package.
import type { CallToolResult, Client, ClientOptions, Transport } from "@modelcontextprotocol/client";
import { MAX_TIMER_MS, timeout, waitUpTo } from "../../async/timeout.ts";
import { messageOf } from "../../config/error.ts";
import type { McpServerConfig } from "../../config/mcp.ts";
import { loadOptional } from "../../config/optional-package.ts";
import { expandHome } from "../../config/state-dir.ts";
import { environmentWithoutSecrets } from "../../sandbox/host.ts";
import { type ProcessTree, startPiped } from "../../sandbox/process-tree.ts";
import type { ToolResult } from "../tool.ts";

type Sdk = typeof import("@modelcontextprotocol/client");

const GOODBYE_MS = 1000;

export interface RemoteTool {
  readonly name: string;
  readonly description?: string;
  readonly inputSchema: object;
}

export interface Connection {
  listTools(): Promise<readonly RemoteTool[]>;
  call(name: string, args: unknown, signal: AbortSignal): Promise<ToolResult & { isError?: boolean }>;
  close(): Promise<void>;
}

interface ConnectionEvents {
  /** Gives up connecting. */
  readonly signal: AbortSignal;
  onToolsChanged(): void;
  onClose(): void;
}

export async function connect(server: McpServerConfig, events: ConnectionEvents): Promise<Connection> {
  const sdk = await loadOptional("@modelcontextprotocol/client", "MCP", () => import("@modelcontextprotocol/client"));
  const ms = server.connectionTimeoutMs;
  let lastWords = "";

  async function open(transport: Transport, options?: ClientOptions): Promise<Client> {
    const { signal } = events;
    signal.throwIfAborted();
    const client = new sdk.Client({ name: "pi-reactor", version: "1" }, options);
    client.setNotificationHandler("notifications/tools/list_changed", events.onToolsChanged);
    try {
      // The SDK's time limit starts only once the transport is open.
      await timeout(client.connect(transport, { timeout: ms, signal }), { ms, signal, ref: true });
      return client;
    } catch (error) {
      await transport.close();
      throw new Error(`${messageOf(error)} ${lastWords}`.trim(), { cause: error });
    }
  }

  /** The server is there, and said no. It may know another way to connect. */
  const wasRefused = ({ cause }: Error) =>
    cause instanceof sdk.ProtocolError || (cause instanceof sdk.SdkHttpError && [400, 404, 405].includes(cause.status));

  /** The handshake goes first, because some older servers exit on any other request. From 2026-07-28 on there is none. */
  function openEither(transport: () => Transport, modern?: ClientOptions): Promise<Client> {
    return open(transport()).catch((error) =>
      wasRefused(error)
        ? open(transport(), { ...modern, versionNegotiation: { mode: "auto" } })
        : Promise.reject(error),
    );
  }

  function openUrl(url: URL): Promise<Client> {
    const options = { requestInit: { headers: server.headers } };
    const sse = () => open(new sdk.SSEClientTransport(url, options));
    if (server.transport === "sse") return sse();
    return openEither(
      () => new sdk.StreamableHTTPClientTransport(url, { ...options, fetch: withoutStandingStream }),
    ).catch((error) => (server.transport === undefined && wasRefused(error) ? sse() : Promise.reject(error)));
  }

  const client = await (server.url === undefined
    ? openEither(() => stdio(sdk, server, (text) => (lastWords = (lastWords + text).slice(-500))), {
        // A server of the newer protocol reports changes only to those who subscribe.
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: events.onToolsChanged } },
      })
    : openUrl(new URL(server.url)));
  client.onclose = events.onClose;

  return {
    // With no cursor the SDK fetches every page.
    listTools: async () =>
      client.getServerCapabilities()?.tools ? (await client.listTools(undefined, { timeout: ms })).tools : [],
    async call(name, args, signal) {
      try {
        const params = { name, arguments: args as Record<string, unknown> };
        // The guard has the real time limit. This only lifts the SDK's own of a minute.
        return toResult(await client.callTool(params, { signal, timeout: MAX_TIMER_MS }));
      } catch (error) {
        // A server that has restarted no longer knows our session. The next call opens another.
        if (error instanceof sdk.SdkHttpError && [400, 404].includes(error.status)) await client.close();
        throw error;
      }
    },
    async close() {
      const { transport } = client;
      if (transport instanceof sdk.StreamableHTTPClientTransport) {
        await waitUpTo(
          GOODBYE_MS,
          transport.terminateSession().catch(() => {}),
        );
      }
      await client.close();
    },
  };
}

/** The optional stream for unprompted messages would keep an idle host from exiting. 405 says that there is none. */
function withoutStandingStream(url: string | URL, init?: RequestInit): Promise<Response> {
  const opensStream = init?.method === "GET" && !new Headers(init.headers).has("last-event-id");
  return opensStream ? Promise.resolve(new Response(null, { status: 405 })) : fetch(url, init);
}

/** The SDK's own transport keeps the host alive, and kills only the launcher of a server run through npx or uvx. */
function stdio(sdk: Sdk, { command = "", args, env, cwd }: McpServerConfig, onLog: (text: string) => void): Transport {
  const input = new sdk.ReadBuffer();
  let starting: Promise<ProcessTree> | undefined;

  function receive(text: string) {
    try {
      input.append(Buffer.from(text));
    } catch {
      // A message over the SDK's size limit. Closing fails the call that waits for it.
      void transport.close();
    }
    for (;;) {
      try {
        const message = input.readMessage();
        if (!message) return;
        transport.onmessage?.(message);
      } catch {
        // Servers log to their standard output by mistake. The line is skipped.
      }
    }
  }

  const transport: Transport = {
    async start() {
      const launch = {
        file: expandHome(command),
        args,
        cwd: cwd && expandHome(cwd),
        env: { ...environmentWithoutSecrets(), ...env },
      };
      starting = startPiped(launch, receive, onLog);
      void (await starting).ended.then(() => transport.onclose?.());
    },
    send: async (message) => (await starting)?.write(sdk.serializeMessage(message)),
    async close() {
      const tree = await starting?.catch(() => undefined);
      if (!tree) return;
      tree.endInput();
      await waitUpTo(GOODBYE_MS, tree.ended);
      await tree.kill();
    },
  };
  return transport;
}

function toResult({ content = [], structuredContent, isError }: CallToolResult): ToolResult & { isError?: boolean } {
  const text = (words: string) => ({ type: "text", text: words }) as const;
  const parts = content.map((part) => {
    if (part.type === "text" || part.type === "image") return part;
    if (part.type === "resource_link") return text(`${part.name}: ${part.uri}`);
    if (part.type === "resource" && "text" in part.resource) return text(part.resource.text);
    return text(`[Binary ${part.type} content left out.]`);
  });
  const onlyStructured = parts.length === 0 && structuredContent !== undefined;
  return {
    content: onlyStructured ? [text(JSON.stringify(structuredContent))] : parts,
    details: structuredContent,
    isError,
  };
}
