import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { messageOf, ReactorError } from "../../config/error.ts";
import { readBody } from "../../net/request-body.ts";
import { isSameSecret } from "../../net/same-secret.ts";

interface WebhookSettings {
  readonly webhookHost: string;
  readonly webhookPort: number;
  readonly webhookPath: string;
  readonly appSecret: string;
  readonly verifyToken: string;
}

type Answer = readonly [status: number, text: string];

/** The most that Meta sends in one notification. */
const MAX_BODY_BYTES = 3 * 2 ** 20;

/** Serves Meta's webhook. `receive` gets only what Meta signed. Resolves with the way to close the server. */
export async function serveWebhook(settings: WebhookSettings, receive: (json: unknown) => Promise<Answer>) {
  const { webhookHost, webhookPort, webhookPath, appSecret, verifyToken } = settings;

  async function answer(request: IncomingMessage): Promise<Answer> {
    const { pathname, searchParams: query } = new URL(request.url ?? "/", "http://webhook");
    if (pathname !== webhookPath) return [404, "Nothing is served at this path."];
    if (request.method === "GET") {
      const verified =
        query.get("hub.mode") === "subscribe" && isSameSecret(query.get("hub.verify_token") ?? "", verifyToken);
      return verified ? [200, query.get("hub.challenge") ?? ""] : [403, "The verify token is wrong."];
    }
    if (request.method !== "POST") return [405, "Only GET and POST are served."];

    const body = await readBody(request, MAX_BODY_BYTES);
    if (!body) return [413, `The body is over the limit of ${MAX_BODY_BYTES} bytes.`];
    const signature = `sha256=${createHmac("sha256", appSecret).update(body).digest("hex")}`;
    if (!isSameSecret(String(request.headers["x-hub-signature-256"]), signature)) {
      return [401, "X-Hub-Signature-256 is missing, or was not made with the app secret."];
    }
    return receive(JSON.parse(body.toString()));
  }

  const server = createServer({ requestTimeout: 30_000, headersTimeout: 10_000 }, async (request, response) => {
    const [status, text] = await answer(request).catch((): Answer => [400, "The request is malformed."]);
    response.writeHead(status, { "content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff" });
    response.end(text);
  });
  try {
    await once(server.listen(webhookPort, webhookHost), "listening");
  } catch (error) {
    const remedy = "Set channels.whatsapp.webhookPort or webhookHost.";
    throw new ReactorError(
      "channel_unavailable",
      `The WhatsApp webhook cannot listen (${messageOf(error)}). ${remedy}`,
    );
  }
  return async () => {
    const closed = once(server.close(), "close");
    server.closeAllConnections();
    await closed;
  };
}
