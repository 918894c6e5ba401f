// What ties a session's life to its subagents': their results come up, and its abort and deletion go down.
import type { Session } from "../api.ts";
import { messageOf } from "../config/error.ts";
import type { RunRequest, RunResult } from "../stores/run.ts";
import type { SessionAddress } from "../stores/stores.ts";
import { announcementOf } from "../tools/sessions/announcement.ts";
import { descendantPrefix, descendsFrom } from "../tools/sessions/family.ts";
import type { Tenant } from "../tools/sessions/session-tools.ts";
import type { AgentServices } from "./agent-services.ts";
import { requestOf } from "./request.ts";
import type { FaceHost } from "./session-face.ts";

export class Subagents {
  readonly #deleting = new Set<SessionAddress>();
  private readonly host: FaceHost;
  private readonly servicesOf: (agentId: string) => AgentServices;
  private readonly sessionOf: (agentId: string, key: string) => Session;

  constructor(
    host: FaceHost,
    servicesOf: (agentId: string) => AgentServices,
    sessionOf: (agentId: string, key: string) => Session,
  ) {
    this.host = host;
    this.servicesOf = servicesOf;
    this.sessionOf = sessionOf;
  }

  tenant(agentId: string): Tenant {
    return {
      summary: (key) => this.host.stores.summary(agentId, key),
      descendants: (key) => this.host.stores.list(agentId, descendantPrefix(key)),
      busyDescendants: (key) => this.#busy({ agentId, key }),
      toolNames: async (scope) => (await this.servicesOf(agentId).toolbox.select(scope)).map(({ name }) => name),
      session: (key) => this.sessionOf(agentId, key),
    };
  }

  /** Comes before the result is stored, so a crash in between announces again, under the same message id. */
  async afterRun(request: RunRequest, result: RunResult): Promise<void> {
    const { agentId, sessionKey } = result;
    try {
      if (result.meta.aborted) await this.abort({ agentId, key: sessionKey });
      const announcement = announcementOf(request, result);
      if (!announcement) return;
      // A report would bring the deleted session back, and would wait for a deletion that is waiting for this run.
      if ([...this.#deleting].some((root) => root.agentId === agentId && descendsFrom(sessionKey, root.key))) return;
      const agent = this.servicesOf(agentId);
      const parent = { agentId, key: announcement.key };
      const told = requestOf(parent, agent.isCustom, announcement.prompt, announcement.options);
      // Straight to the driver: a runtime that is closing takes no new messages, but must not lose this one.
      await this.host.drivers.open(parent, agent).send(told, { agent }).accepted;
    } catch (error) {
      this.host.bus.warn(`The parent of ${JSON.stringify(sessionKey)} was not told its result: ${messageOf(error)}`);
    }
  }

  async abort(parent: SessionAddress): Promise<void> {
    const { agentId } = parent;
    const agent = this.servicesOf(agentId);
    await Promise.all((await this.#busy(parent)).map((key) => this.host.drivers.open({ agentId, key }, agent).abort()));
  }

  async delete(parent: SessionAddress): Promise<void> {
    const { agentId } = parent;
    const agent = this.servicesOf(agentId);
    const deletion = { ...parent };
    this.#deleting.add(deletion);
    try {
      // One that is waiting for its lane has no transcript yet, so it may not be listed.
      const busy = await this.#busy(parent);
      const stored = await this.host.stores.list(agentId, descendantPrefix(parent.key));
      const children = new Set([...busy, ...stored.map(({ key }) => key)]);
      await Promise.all([...children].map((key) => this.host.drivers.open({ agentId, key }, agent).delete()));
    } finally {
      this.#deleting.delete(deletion);
    }
  }

  async #busy({ agentId, key: parent }: SessionAddress): Promise<string[]> {
    const busy = await this.host.drivers.busy();
    return busy.flatMap((other) => (other.agentId === agentId && descendsFrom(other.key, parent) ? other.key : []));
  }
}
