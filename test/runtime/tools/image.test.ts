import { expect, test, vi } from "vitest";
import { webSchema } from "../../../runtime/config/web.ts";
import { imageTool } from "../../../runtime/tools/image.ts";
import { caller } from "../../support/call-tool.ts";
import { startSite } from "../../support/site.ts";
import { sharedRig } from "./scratch-toolbox.ts";
import { plant } from "./toolbox-rig.ts";

const data = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const png = Buffer.from(data, "base64");
const tool = (fetch = {}) => caller(imageTool(webSchema.parse({ fetch }).fetch));

test("asks about a workspace file, whose bytes decide its type", async () => {
  const askVision = vi.fn(async () => "A dot.");
  const { root, toolbox } = sharedRig();
  plant(root, { "a.jpg": png, "b.png": "words" });
  const real = await toolbox.workspace("chat");
  const workspace = { stat: real.stat.bind(real), readFile: real.readFile.bind(real) };
  expect((await tool()({ image: "a.jpg", prompt: "What?" }, { askVision, workspace })).text).toBe("A dot.");
  await expect(tool()({ image: "b.png" }, { askVision, workspace })).rejects.toThrow("not a PNG");
  expect(askVision.mock.calls).toEqual([
    ["What?", [{ type: "image", data, mimeType: "image/png" }], expect.anything()],
  ]);
});

test("fetches a URL only as web_fetch may", async () => {
  const { url: image, requests } = await startSite((_, response) => response.end(png));
  const ssrfPolicy = { allowPrivateNetwork: true };
  await expect(tool()({ image })).rejects.toThrow("private address");
  await expect(tool({ ssrfPolicy, enabled: false })({ image })).rejects.toThrow("turned off");
  expect(requests).toEqual([]);
  expect((await tool({ ssrfPolicy })({ image }, { askVision: async (_, [part]) => part!.data })).text).toBe(data);
});
