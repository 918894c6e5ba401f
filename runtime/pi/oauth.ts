import { getModels, type KnownProvider } from "@mariozechner/pi-ai";
import type { OAuth } from "../auth/oauth.ts";

const flows = () => import("@mariozechner/pi-ai/oauth");

async function flowOf(provider: string) {
  const flow = (await flows()).getOAuthProvider(provider);
  if (!flow) throw new Error(`there is no OAuth flow for "${provider}"`);
  return flow;
}

export const oauth: OAuth = {
  providers: async () => (await flows()).getOAuthProviders().map(({ id }) => id),

  async login(provider, dialogue) {
    const flow = await flowOf(provider);
    const tokens = await flow.login({
      // The flows with a callback only say that a browser is about to open, and we open none.
      onAuth: ({ url, instructions }) => dialogue.open(url, flow.usesCallbackServer ? undefined : instructions),
      onPrompt: ({ message }) => dialogue.ask(message),
      onProgress: (message) => dialogue.progress(message),
      // On a server, the browser is elsewhere and cannot reach the flow's loopback address.
      onManualCodeInput: () => dialogue.ask("If the browser is on another machine, paste the address it ends at:"),
    });
    return { type: "oauth", provider, ...tokens };
  },

  async refresh(profile) {
    const tokens = await (await flowOf(profile.provider)).refreshToken(profile);
    if (!tokens.access || !Number.isFinite(tokens.expires)) throw new Error("the answer held no token");
    return { ...profile, ...tokens, refresh: tokens.refresh || profile.refresh };
  },

  async baseUrl(profile) {
    const flow = (await flows()).getOAuthProvider(profile.provider);
    return flow?.modifyModels?.(getModels(profile.provider as KnownProvider).slice(0, 1), profile)[0]?.baseUrl;
  },
};
