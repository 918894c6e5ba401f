import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { download } from "../../../runtime/channels/attachments.ts";

async function serve(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test("a download reaches no private address but the API's own, by name or by a redirect", async () => {
  const reached = vi.fn<RequestListener>((_, response) => response.end("private"));
  const other = await serve(reached);
  const api = await serve(({ url }, response) => {
    if (url === "/file") response.end("hello");
    else response.writeHead(302, { location: url === "/moved" ? "/file" : other }).end();
  });
  expect(String((await download(`${api}/moved`, api)).body)).toBe("hello");
  for (const url of [
    `${api}/away`,
    other.replace("http:", "https:"),
    other.replace("http://127.0.0.1", "https://localhost"),
  ]) {
    await expect(download(url, api)).rejects.toMatchObject({
      code: "channel_refused",
      message: expect.stringContaining("private address"),
    });
  }
  expect(reached).not.toHaveBeenCalled();
});
