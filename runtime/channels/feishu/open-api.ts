import type { Client } from "@larksuiteoapi/node-sdk";
import { LRUCache } from "lru-cache";
import { messageOf } from "../../config/error.ts";
import { loadOptional } from "../../config/optional-package.ts";
import { type Call, createCall, kindOfStatus, lazily, REQUEST_TIMEOUT_MS, type Trouble } from "../calls.ts";
import { silentLogger } from "../silent-logger.ts";

type Request = Parameters<Client["request"]>[0] & { $return_headers?: boolean };

export interface App {
  readonly appId: string;
  readonly appSecret: string;
  readonly apiRoot: string;
}

export interface OpenApi {
  sdk(): Promise<{ lark: typeof import("@larksuiteoapi/node-sdk") }>;
  readonly call: Call;
  request<Result>(method: string, path: string, rest?: Request): Promise<Result>;
}

/** As axios throws it. */
interface Failed {
  readonly response?: {
    readonly status: number;
    readonly headers?: Readonly<Record<string, string>>;
    readonly data?: { readonly code?: number; readonly msg?: string };
  };
}

/** The app's limit, and that for one chat. */
const RATE_LIMITS = new Set([99991400, 230020]);
const STALE_TOKEN = new Set([99991661, 99991663]);

/** Calls Feishu's open API as the app. The SDK fetches and renews the access token. */
export function createOpenApi({ appId, appSecret, apiRoot }: App): OpenApi {
  const credentials = "channels.feishu.appId and appSecret";
  const call = createCall({ name: "Feishu", credentials, secrets: [appSecret], explain });
  // The SDK's own cache is shared by the whole process, and cannot be told that a token was revoked.
  const tokens = new LRUCache<object | string, string>({ max: 10 });

  const sdk = lazily(async () => {
    const lark = await loadOptional(
      "@larksuiteoapi/node-sdk",
      "The Feishu channel",
      () => import("@larksuiteoapi/node-sdk"),
    );
    const client = new lark.Client({
      appId,
      appSecret,
      domain: apiRoot,
      logger: silentLogger,
      cache: {
        get: async (key) => tokens.get(key),
        set: async (key, token, expiresAt = 0) =>
          !!tokens.set(key, token, { ttl: Math.max(1, expiresAt - Date.now()) }),
      },
    });
    return { lark, client };
  });

  async function request<Result>(method: string, path: string, rest: Request = {}): Promise<Result> {
    const { client } = await sdk();
    const attempt = async () => {
      const body = await client.request({ method, url: `open-apis/${path}`, timeout: REQUEST_TIMEOUT_MS, ...rest });
      // Some refusals come with status 200.
      if (body.code) throw Object.assign(new Error(), { response: { status: 400, data: body } });
      return body;
    };
    return call(() =>
      attempt().catch((error: Failed) => {
        if (!STALE_TOKEN.has(error.response?.data?.code ?? 0)) throw error;
        tokens.clear();
        return attempt();
      }),
    );
  }

  return { sdk, call, request };
}

function explain(error: unknown): Trouble | undefined {
  const { response } = error as Failed;
  if (messageOf(error).startsWith("failed to get tenant_access_token"))
    return { kind: "auth", detail: messageOf(error) };
  if (!response) return;
  const { code = 0, msg } = response.data ?? {};
  const detail = code ? `${msg} (${code})` : `status ${response.status}`;
  const retryAfterMs = Number(response.headers?.["x-ogw-ratelimit-reset"]) * 1000;
  if (RATE_LIMITS.has(code)) return { kind: "rate_limited", detail, retryAfterMs };
  return { kind: STALE_TOKEN.has(code) ? "auth" : kindOfStatus(response.status), detail, retryAfterMs };
}
