import type { AgentOptions } from "../../api.ts";
import { hostProfiles } from "../../auth/credentials.ts";
import type { ProfilePool } from "../../auth/pool.ts";
import { Redactor } from "../../auth/redactor.ts";
import type { Config } from "../../config/schema.ts";
import type { Toolbox } from "../../tools/toolbox.ts";

/**
 * What one agent keeps when its options change, as they may with every message: the commands and servers that it has
 * started, the logins that it has refreshed, and the secrets that it has been given.
 */
export class AgentResources {
  readonly redactor: Redactor;
  #toolboxes?: Map<string | undefined, Toolbox>;
  #keys?: { readonly given: string; readonly hasLogin: boolean; readonly pool: ProfilePool };

  constructor(config: Config) {
    this.redactor = new Redactor(config);
  }

  get hasCommands(): boolean {
    return this.#toolboxes?.values().some((toolbox) => toolbox.hasCommands()) ?? false;
  }

  pool(auth: AgentOptions["auth"] = {}, create: () => ProfilePool): ProfilePool {
    const given = JSON.stringify(auth);
    if (this.#keys?.given !== given) {
      this.#keys = { given, pool: create(), hasLogin: hostProfiles(auth).some(([, { type }]) => type === "oauth") };
    }
    return this.#keys.pool;
  }

  toolbox(workspace: string | undefined, create: () => Toolbox): Toolbox {
    this.#toolboxes ??= new Map();
    return this.#toolboxes.getOrInsertComputed(workspace, create);
  }

  /** Frees all that can be made again. A login cannot: a refresh spends the token that the host gave. */
  async release(): Promise<void> {
    const toolboxes = [...(this.#toolboxes?.values() ?? [])];
    this.#toolboxes = undefined;
    if (!this.#keys?.hasLogin) this.#keys = undefined;
    await Promise.all(toolboxes.map((toolbox) => toolbox.close()));
  }
}
