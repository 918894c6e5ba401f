import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

const program = `
  const { PLATFORMS } = await import("./test/runtime/channels/platforms/all.ts");
  for (const Platform of Object.values(PLATFORMS)) {
    const server = await new Platform().start();
    const channel = server.createChannel();
    const message = await new Promise((resolve) =>
      channel.start({ onMessage: async (heard) => resolve(heard) }).then(() => server.userSends({ text: "hi" })));
    await channel.send(message.chat, { text: "hello" });
    await server.createChannel(server.wrongCredentials).start({}).catch(() => {});
    await channel.stop();
    await server.close();
  }
  // Fires only if something else keeps the process alive.
  setTimeout(() => process.exit(3), 10_000).unref();
`;

test("the channels and their SDKs print nothing, and once stopped let the process end", async () => {
  const output = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program]);
  expect(output).toEqual({ stdout: "", stderr: "" });
});
