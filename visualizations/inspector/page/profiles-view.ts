import type { Profile } from "../protocol.ts";
import { byId, emptyState, h, setChildren, setText } from "./dom.ts";
import { countdown, joined } from "./format.ts";

const coolingAt = (now: number, { cooldowns }: Profile) => cooldowns.filter(({ until }) => until > now);

/** The agent's auth profiles as they are now, whatever the cursor. `used` is the one that the session last called with. */
export function showProfiles(profiles: readonly Profile[], used: string | undefined, now: number): void {
  const cooling = profiles.filter((profile) => coolingAt(now, profile).length > 0);
  setText(byId("cooling-count"), cooling.length > 0 ? String(cooling.length) : "");

  const cards = profiles.map((profile) => {
    const cooldowns = coolingAt(now, profile).map(({ model, reason, until }) =>
      h(
        `div.cooldown.${reason === "rate_limit" ? "warn" : "bad"}`,
        h("span.pill", reason),
        h("span", model ?? "every model"),
        h("span.note", "back in"),
        h("time", countdown(until - now)),
      ),
    );
    return h(
      "article.card.profile",
      h(
        "div",
        h("h3", profile.id, profile.id === used && h("span.pill.busy", "last used")),
        h("p.note", joined(profile.provider, profile.type.replace("api_key", "API key"), `from ${profile.source}`)),
      ),
      h("div.cooldowns", ...(cooldowns.length > 0 ? cooldowns : [h("span.pill.good", "ready")])),
    );
  });
  const hint = "Set a provider's key in the environment, or add one with pi-reactor auth add.";
  setChildren(byId("profiles"), cards.length > 0 ? cards : [emptyState("No auth profiles", hint)]);
}
