import { createCall, kindOfStatus, REQUEST_TIMEOUT_MS, type Trouble } from "../calls.ts";

/** Meta says to go by an error's code and not its status, which is 400 even for a rate limit. */
const CODES: readonly (readonly [Trouble["kind"], readonly number[]])[] = [
  ["auth", [0, 190]],
  // The app's limit, the account's, the number's, and that for one recipient.
  ["rate_limited", [4, 80007, 130429, 131056]],
  ["unavailable", [2, 131000, 131016, 133004]],
  // A missing capability, which comes with status 500.
  ["refused", [3]],
];

/** Calls the Graph API: a GET without a body, else a POST. */
export function createGraph(apiRoot: string, token: string) {
  const call = createCall({
    name: "WhatsApp",
    credentials: "channels.whatsapp.token",
    secrets: [token],
    explain: (error) => (error as { trouble?: Trouble }).trouble,
  });

  return <Result>(path: string, body?: object, impatient = false) =>
    call(
      async () => {
        const json = body && !(body instanceof FormData);
        const response = await fetch(`${apiRoot}/${path}`, {
          method: body ? "POST" : "GET",
          headers: { authorization: `Bearer ${token}`, ...(json && { "content-type": "application/json" }) },
          body: json ? JSON.stringify(body) : body,
          signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
        });
        if (response.ok) return (await response.json()) as Result;
        throw Object.assign(new Error(), { trouble: await troubleOf(response) });
      },
      { impatient },
    );
}

async function troubleOf(response: Response): Promise<Trouble> {
  const { error } = (await response.json().catch(() => ({}))) as {
    error?: { code: number; message: string; is_transient?: boolean; error_data?: { details?: string } };
  };
  const { code = -1, message = `status ${response.status}`, is_transient, error_data } = error ?? {};
  const detail = [message, error_data?.details].filter(Boolean).join(": ");
  const retryAfterMs = Number(response.headers.get("retry-after")) * 1000;
  const [kind] = CODES.find(([, codes]) => codes.includes(code)) ?? [];
  return { kind: kind ?? (is_transient ? "unavailable" : kindOfStatus(response.status)), detail, retryAfterMs };
}
