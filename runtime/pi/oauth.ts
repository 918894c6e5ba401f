import type { AuthEvent, AuthPrompt, OAuthAuth } from "@earendil-works/pi-ai";
import type { LoginDialogue, OAuth } from "../auth/oauth.ts";

let loading: Promise<Map<string, OAuthAuth>> | undefined;

function flows(): Promise<Map<string, OAuthAuth>> {
  loading ??= import("@earendil-works/pi-ai/providers/all").then(
    (all) => new Map(all.builtinProviders().flatMap(({ id, auth }) => (auth.oauth ? [[id, auth.oauth]] : []))),
  );
  return loading;
}

async function flowOf(provider: string): Promise<OAuthAuth> {
  const flow = (await flows()).get(provider);
  if (!flow) throw new Error(`there is no OAuth flow for "${provider}"`);
  return flow;
}

export const oauth: OAuth = {
  providers: async () => [...(await flows()).keys()],

  async login(provider, dialogue) {
    const tokens = await (await flowOf(provider)).login(
      {
        signal: new AbortController().signal,
        prompt: (prompt) => answer(prompt, dialogue),
        notify: (event) => tell(event, dialogue),
      },
      { getDeviceId: dialogue.deviceId },
    );
    return { ...tokens, provider };
  },

  async refresh(profile, signal) {
    const tokens = await (await flowOf(profile.provider)).refresh(profile, signal);
    if (!tokens.access || !Number.isFinite(tokens.expires)) throw new Error("the answer held no token");
    return { ...profile, ...tokens, refresh: tokens.refresh || profile.refresh };
  },

  baseUrl: async (profile) => (await (await flows()).get(profile.provider)?.toAuth(profile))?.baseUrl,
};

async function answer(prompt: AuthPrompt, dialogue: LoginDialogue): Promise<string> {
  // On a server, the browser is elsewhere and cannot reach the flow's loopback address.
  const paste = "If the browser is on another machine, paste the address it ends at:";
  if (prompt.type !== "select") return dialogue.ask(prompt.type === "manual_code" ? paste : prompt.message);
  const { message, options, default: usual = options[0]?.id } = prompt;
  dialogue.progress(message);
  for (const [index, { label }] of options.entries()) dialogue.progress(`  ${index + 1}. ${label}`);
  const preset = String(options.findIndex(({ id }) => id === usual) + 1);
  for (;;) {
    const chosen = options[Number((await dialogue.ask(`Number [${preset}]:`)).trim() || preset) - 1];
    if (chosen) return chosen.id;
  }
}

function tell(event: AuthEvent, dialogue: LoginDialogue): void {
  // The instructions that come with an address say that a browser is about to open, and we open none.
  if (event.type === "auth_url") dialogue.open(event.url);
  else if (event.type === "device_code") dialogue.open(event.verificationUri, `Enter the code ${event.userCode}.`);
  else dialogue.progress(event.message);
}
