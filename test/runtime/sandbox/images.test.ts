import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { resizeImage } from "../../../runtime/pi/resize-image.ts";
import { imageHeader } from "../../../runtime/sandbox/image-header.ts";
import { checkImages, promptImages } from "../../../runtime/sandbox/images.ts";
import { sharedRig } from "../tools/scratch-toolbox.ts";
import { plant } from "../tools/toolbox-rig.ts";
import { png } from "./png.ts";

async function setUp() {
  const rig = sharedRig();
  const workspace = await rig.toolbox.workspace("chat");
  const seen = async (prompt: string, passed: Buffer[] = [], input: ("text" | "image")[] = ["image"]) => {
    const images = passed.map((bytes) => ({ data: bytes.toString("base64"), mimeType: "image/jpeg" }));
    const parts = await promptImages({ prompt, images, model: { input }, workspace, resize: resizeImage });
    return parts.map((part) =>
      part.type === "text" ? part.text : `${part.mimeType} ${imageHeader(Buffer.from(part.data, "base64"))?.width}`,
    );
  };
  return { ...rig, seen };
}

test("images are typed by their content, and large ones are resized", async () => {
  const { seen } = await setUp();
  expect(await seen("", [png(3, 3), png(4000, 20)])).toEqual(["image/png 3", "image/png 2000"]);
});

test("what is no image, is damaged or would not fit in memory becomes a note", async () => {
  const { seen } = await setUp();
  const bomb = png(1, 1).fill(0x01, 16, 24);
  expect(await seen("", [Buffer.from("hello"), png(4000, 20).subarray(0, 40), bomb])).toEqual([
    expect.stringContaining("not a PNG"),
    expect.stringContaining("damaged"),
    expect.stringContaining("too large"),
  ]);
});

test.each([
  "What is in a.png?",
  "See ./a.png, and /workspace/a.png.",
  "![alt](a.png)",
  "file:///workspace/a.png",
  'Open "shots/My Shot (1).PNG"',
  "look at shots/My Shot (1).PNG now",
  "请看a.png里有什么",
])("one image is found in: %s", async (prompt) => {
  const { seen, root } = await setUp();
  plant(root, { "a.png": png(5, 5), "shots/My Shot (1).PNG": png(5, 5) });
  expect(await seen(prompt)).toEqual(["image/png 5"]);
});

test("no name reaches an image outside the workspace, or the wrong one inside", async () => {
  const { seen, root, folder } = await setUp();
  plant(folder, { "a.png": png(9, 9), "shared/a.png": png(5, 5) });
  symlinkSync(join(folder, "a.png"), join(root, "link.png"));
  expect(await seen(`../a.png ${folder}/a.png ~/a.png link.png https://example.com/?q=a.png a.png.bak`)).toEqual([]);
});

test("a model without vision gets a note", async () => {
  const { seen } = await setUp();
  expect(await seen("", [png(1, 1)], ["text"])).toEqual([expect.stringContaining("cannot see images")]);
  expect(await seen("hello", [], ["text"])).toEqual([]);
});

test("read shows an image, but never a damaged one", async () => {
  const { result, root } = await setUp();
  plant(root, { "a.png": png(5, 5), "cut.png": png(5, 5).subarray(0, 40) });
  expect((await result("read", { path: "a.png" })).content[1]).toMatchObject({ type: "image", mimeType: "image/png" });
  expect((await result("read", { path: "cut.png" })).content).toMatchObject([
    { text: expect.stringContaining("damaged") },
  ]);
});

test.each([
  ["gif", "474946383961 2c01 c800"],
  ["jpeg", "ffd8 ffe00004 0000 ffc40002 ffc20011 08 00c8 012c"],
  ["webp", "52494646 00000000 57454250 56503858 0a000000 00000000 2b0100 c70000"],
  ["webp", "52494646 00000000 57454250 56503820 00000000 000000 9d012a 2c01 c800"],
  ["webp", "52494646 00000000 57454250 5650384c 00000000 2f 2bc13100"],
])("the size of a %s is read from its header", (format, hex) => {
  const bytes = Buffer.from(hex.replaceAll(" ", ""), "hex");
  expect(imageHeader(bytes)).toEqual({ mimeType: `image/${format}`, width: 300, height: 200 });
  expect(imageHeader(bytes.subarray(0, -1))).toBeUndefined();
});

test("images past the limits are refused by name", () => {
  const image = (data: string) => ({ data, mimeType: "image/png" });
  expect(() => checkImages([image("AAAA\r\nAA==")])).not.toThrow();
  expect(() => checkImages(Array(21).fill(image("AAAA")))).toThrow("20 images");
  expect(() => checkImages([image("AAAA"), image("A".repeat(30_000_000))])).toThrow("images[1] is over");
  expect(() => checkImages([image("data:image/png;base64,AAAA")])).toThrow("plain base64");
  expect(() => checkImages([null as never])).toThrow("base64 string");
});
