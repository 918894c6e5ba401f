import type { AgentOptions } from "../api.ts";
import type { ProfilePool } from "../auth/pool.ts";
import { Redactor } from "../auth/redactor.ts";
import type { Config } from "../config/schema.ts";
import type { Toolbox } from "../tools/toolbox.ts";

/**
 * What one agent keeps when its options change, as they may with every message: the commands and servers that it has
 * started, the logins that it has refreshed, and the secrets that it has been given.
 */
export class Holdings {
  readonly redactor: Redactor;
  readonly #toolboxes = new Map<string | undefined, Toolbox>();
  #keys?: { readonly given: string; readonly pool: ProfilePool };

  constructor(config: Config) {
    this.redactor = new Redactor(config);
  }

  pool(auth: AgentOptions["auth"], create: () => ProfilePool): ProfilePool {
    const given = JSON.stringify(auth ?? {});
    if (this.#keys?.given !== given) this.#keys = { given, pool: create() };
    return this.#keys.pool;
  }

  toolbox(workspace: string | undefined, create: () => Toolbox): Toolbox {
    const toolbox = this.#toolboxes.get(workspace) ?? create();
    this.#toolboxes.set(workspace, toolbox);
    return toolbox;
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#toolboxes.values(), (toolbox) => toolbox.close()));
  }
}
