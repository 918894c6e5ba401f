// The tools of the configured MCP servers. A broken server costs only its own.
import { createHash } from "node:crypto";
import { waitUpTo } from "../../async/timeout.ts";
import { messageOf } from "../../config/error.ts";
import type { McpServerConfig } from "../../config/mcp.ts";
import type { Tool } from "../tool.ts";
import { type Connection, connect, type RemoteTool } from "./connection.ts";

/** The first run waits this long for slow servers. Their tools join a later run. */
const FIRST_WAIT_MS = 10_000;
const RETRY_AFTER_MS = 60_000;

interface Listeners {
  warn(text: string): void;
  onToolsChanged(): void;
}

export function createMcpServers(configured: Readonly<Record<string, McpServerConfig>>, listeners: Listeners) {
  const servers = Object.entries(configured)
    .filter(([, config]) => config.enabled)
    .map(([name, config]) => new McpServer(name, config, listeners));
  let firstWait: Promise<void> | undefined;

  return {
    /** Connects on the first call. Later calls give a server that failed another try, without waiting for it. */
    ready(): Promise<void> | undefined {
      if (servers.length === 0) return undefined;
      const attempts = servers.map((server) => server.loadIfDue());
      firstWait ??= waitUpTo(FIRST_WAIT_MS, Promise.all(attempts));
      return firstWait;
    },
    tools: () => servers.flatMap((server) => server.tools),
    close: () => Promise.all(servers.map((server) => server.close())),
  };
}

class McpServer {
  tools: readonly Tool[] = [];
  #connection?: Promise<Connection>;
  #dueAt = 0;
  #warned = false;
  readonly #closing = new AbortController();
  private readonly name: string;
  private readonly config: McpServerConfig;
  private readonly listeners: Listeners;

  constructor(name: string, config: McpServerConfig, listeners: Listeners) {
    this.name = name;
    this.config = config;
    this.listeners = listeners;
  }

  loadIfDue(): Promise<void> | undefined {
    return Date.now() >= this.#dueAt ? this.#load() : undefined;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#connection?.then((connection) => connection.close()).catch(() => {});
  }

  async #load(): Promise<void> {
    this.#dueAt = Number.POSITIVE_INFINITY;
    try {
      const remote = await (await this.#connect()).listTools();
      // In a fixed order, for the sake of the prompt cache.
      this.tools = remote.map((tool) => this.#adopt(tool)).sort((a, b) => (a.name < b.name ? -1 : 1));
      this.#warned = false;
      this.listeners.onToolsChanged();
    } catch (error) {
      if (this.#closing.signal.aborted) return;
      this.#dueAt = Date.now() + RETRY_AFTER_MS;
      if (!this.#warned) this.listeners.warn(`The MCP server "${this.name}" is not available: ${messageOf(error)}`);
      this.#warned = true;
    }
  }

  /** A server that has died is started again by the next call. The call that it died in is not repeated. */
  #connect(): Promise<Connection> {
    const forget = () => {
      this.#connection = undefined;
    };
    if (!this.#connection) {
      const onToolsChanged = () => void this.#load();
      this.#connection = connect(this.config, { signal: this.#closing.signal, onToolsChanged, onClose: forget });
      this.#connection.catch(forget);
    }
    return this.#connection;
  }

  #adopt({ name, description = "", inputSchema }: RemoteTool): Tool {
    return {
      name: toolName(`${this.name}__${name}`),
      description,
      parameters: inputSchema,
      execute: async (_id, params, signal) => (await this.#connect()).call(name, params, signal),
    };
  }
}

/** MCP allows names that providers do not. One that had to change ends in a digest, so that no two become one. */
function toolName(wanted: string): string {
  const name = wanted.replace(/[^\w-]/g, "_").replace(/^(?=[\d-])/, "_");
  if (name === wanted && name.length <= 64) return name;
  return `${name.slice(0, 57)}_${createHash("sha256").update(wanted).digest("hex").slice(0, 6)}`;
}
