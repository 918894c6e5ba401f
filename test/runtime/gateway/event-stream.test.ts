import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { Subject } from "rxjs";
import { expect, onTestFinished, test } from "vitest";
import { type ServerEvent, streamEvents } from "../../../runtime/gateway/http/event-stream.ts";

const MB = 2 ** 20;

test("clients that never read share one bound, and one that reads loses nothing", async () => {
  const events = new Subject<ServerEvent>();
  const responses: ServerResponse[] = [];
  const server = createServer((_request, response) => {
    responses.push(response);
    streamEvents(response, events);
    response.flushHeaders();
  });
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  for (let count = 0; count < 30; count++) {
    const socket = connect(port, "127.0.0.1").on("error", () => {});
    socket.pause().write("GET / HTTP/1.1\r\nHost: gateway\r\n\r\n");
    onTestFinished(() => void socket.destroy());
  }
  const reader = (await fetch(`http://127.0.0.1:${port}`)).body!.getReader();
  await expect.poll(() => responses.length).toBe(31);

  let [received, mostUnsent] = [0, 0];
  for (let sent = 1; sent <= 12; sent++) {
    events.next(["reply", "x".repeat(MB)]);
    const unsent = responses.filter(({ destroyed }) => !destroyed).map(({ writableLength }) => writableLength);
    mostUnsent = Math.max(
      mostUnsent,
      unsent.reduce((sum, bytes) => sum + bytes),
    );
    while (received < sent * MB) received += (await reader.read()).value!.length;
  }
  expect(mostUnsent).toBeGreaterThan(32 * MB);
  expect(mostUnsent).toBeLessThan(66 * MB);
});
