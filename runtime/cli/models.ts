import { missingKeyMessage } from "../auth/environment.ts";
import { settingsFor } from "../config/agent-settings.ts";
import { messageOf, ReactorError } from "../config/error.ts";
import { discoverChain } from "../models/discover.ts";
import type { ModelSpec } from "../models/model.ts";
import { createModels } from "../models/resolve.ts";
import { catalogue } from "../pi/catalogue.ts";
import { printJson, printNote } from "./output.ts";
import type { StoreFlags } from "./stored-session.ts";
import { printTable } from "./table.ts";
import { withAgent } from "./with-agent.ts";

interface ModelFlags extends StoreFlags {
  /** Those of providers with no key too. */
  readonly all?: boolean;
  readonly json?: boolean;
}

/** `pi-reactor models [filter]`: the agent's own chain first, then whatever else it could call. */
export function models(filter: string | undefined, flags: ModelFlags): Promise<number> {
  return withAgent(flags, async ({ agentId, config, pool }) => {
    const settings = settingsFor(config, agentId);
    const known = createModels({ config, settings, catalogue });
    const withKeys = await pool.providers();
    // A misnamed model is a reason to list the right names, not to refuse to.
    const chain = await known
      .discover(pool)
      .then(() => discoverChain(known.chain(undefined, withKeys), pool))
      .catch((error): readonly ModelSpec[] => {
        if (!(error instanceof ReactorError)) throw error;
        if (error.code !== "missing_key") printNote(messageOf(error));
        return [];
      });
    const others = known
      .list()
      .filter(({ ref, provider }) => (flags.all || withKeys.includes(provider)) && !chain.some((m) => m.ref === ref));
    const rows = [...chain, ...others]
      .map(({ ref, name, contextWindow, maxTokens, input, thinkLevels, cost, provider }, index) => ({
        ...{ ref, name, contextWindow, maxTokens, input, thinkLevels, cost },
        role: index >= chain.length ? undefined : index === 0 ? "default" : `fallback ${index}`,
        alias: settings.models[ref]?.alias,
        hasKey: withKeys.includes(provider),
      }))
      .filter(({ ref, alias = "" }) => `${ref} ${alias}`.toLowerCase().includes(filter?.toLowerCase() ?? ""));

    if (flags.json) printJson(rows);
    else if (rows.length > 0) {
      printTable([
        ["MODEL", "CONTEXT", "IMAGES", "THINKS", "$/M IN", "$/M OUT", "NOTES"],
        ...rows.map(({ ref, contextWindow, input, thinkLevels, cost, role, alias, hasKey }) => [
          ref,
          `${Math.round(contextWindow / 1000)}k`,
          input.includes("image") ? "yes" : "no",
          thinkLevels.some((level) => level !== "off") ? "yes" : "no",
          price(cost?.input),
          price(cost?.output),
          [role, alias && `alias ${alias}`, !hasKey && "no key"].filter(Boolean).join(", "),
        ]),
      ]);
    } else {
      const why = withKeys.length > 0 || flags.all ? "No model matches." : missingKeyMessage(undefined, catalogue);
      printNote(flags.all ? why : `${why} With --all, models that have no key are listed too.`);
    }
    return 0;
  });
}

const price = (dollars: number | undefined) => dollars?.toFixed(2) ?? "?";
