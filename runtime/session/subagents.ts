// What ties a session's life to its subagents': their results come up, and its abort and deletion go down.
import type { Session } from "../api.ts";
import { messageOf } from "../config/error.ts";
import type { RunRequest, RunResult } from "../stores/run.ts";
import type { SessionAddress } from "../stores/stores.ts";
import { announcementOf } from "../tools/sessions/announcement.ts";
import type { Tenant } from "../tools/sessions/session-tools.ts";
import type { AgentServices } from "./agents/agent-services.ts";
import { requestOf } from "./run/request.ts";
import type { HandleHost } from "./session-handle.ts";

export class Subagents {
  readonly #deleting = new Set<SessionAddress>();
  private readonly host: HandleHost;
  private readonly servicesOf: (agentId: string) => AgentServices;
  private readonly sessionOf: (agentId: string, key: string) => Session;

  constructor(
    host: HandleHost,
    servicesOf: (agentId: string) => AgentServices,
    sessionOf: (agentId: string, key: string) => Session,
  ) {
    this.host = host;
    this.servicesOf = servicesOf;
    this.sessionOf = sessionOf;
  }

  tenant(agentId: string): Tenant {
    const { family } = this.host.stores;
    return {
      summary: (key) => this.host.stores.summary(agentId, key),
      async addChild(parent, key, signal) {
        await family.add(agentId, parent, key);
        // A deletion that began meanwhile may have missed it.
        if (signal.aborted) await family.remove(agentId, [key]);
        signal.throwIfAborted();
      },
      ancestors: (key) => family.ancestors(agentId, key),
      descendants: (key) => family.descendants(agentId, key),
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
      const ancestors = await this.host.stores.family.ancestors(agentId, sessionKey);
      if (ancestors.length === 0) return;
      if ([...this.#deleting].some((root) => root.agentId === agentId && ancestors.includes(root.key))) return;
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
    const { drivers, stores } = this.host;
    const busy = await this.#busy(parent);
    const abortUnlessOver = async (key: string) => {
      if (busy.includes(key) || (await stores.approvals.waiting({ agentId, key })).length > 0)
        await drivers.open({ agentId, key }, agent).abort();
    };
    await Promise.all((await stores.family.descendants(agentId, parent.key)).map(abortUnlessOver));
  }

  /** For a session that is deleted: its subagents go, and so does its own place in a family. */
  async delete(address: SessionAddress): Promise<void> {
    await this.deleteDescendants(address);
    await this.host.stores.family.remove(address.agentId, [address.key]);
  }

  async deleteDescendants({ agentId, key: parent }: SessionAddress): Promise<void> {
    const { family } = this.host.stores;
    const deletion = { agentId, key: parent };
    const deleted = new Set<string>();
    this.#deleting.add(deletion);
    try {
      // Until it is stopped, a subagent may spawn another.
      for (;;) {
        const keys = (await family.descendants(agentId, parent)).filter((key) => !deleted.has(key));
        if (keys.length === 0) break;
        await Promise.all(
          keys.map((key) =>
            this.host.drivers.open({ agentId, key }, this.servicesOf(agentId)).change({ kind: "delete" }),
          ),
        );
        for (const key of keys) deleted.add(key);
      }
      // Last, so that after a crash they can all be found again.
      if (deleted.size > 0) await family.remove(agentId, [...deleted]);
    } finally {
      this.#deleting.delete(deletion);
    }
  }

  async #busy({ agentId, key: parent }: SessionAddress): Promise<string[]> {
    const descendants = new Set(await this.host.stores.family.descendants(agentId, parent));
    const busy = descendants.size > 0 ? await this.host.drivers.busy() : [];
    return busy.flatMap((other) => (other.agentId === agentId && descendants.has(other.key) ? other.key : []));
  }
}
