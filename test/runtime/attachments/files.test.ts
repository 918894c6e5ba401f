import { globSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { safeName } from "../../../runtime/attachments/deliver-files.ts";
import { collect, gate, startBot } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { pdf } from "./pdf.ts";

const file = (name: string, data: string | Buffer) => ({ name, data: Buffer.from(data), mimeType: "text/plain" });

async function sendFiles(files: ReturnType<typeof file>[], options: Parameters<typeof startBot>[0] = {}) {
  const bot = await startBot(options);
  const run = bot.session.send("Look", { files, disableTools: true });
  const notices = collect(run.notices$);
  expect((await run.result).status).toBe("answered");
  const told = notices.filter(({ kind }) => kind === "unread_file").map(({ text }) => text);
  return { ...bot, told, seen: bot.provider.requests[0].messages[0].text };
}

test("a file lands in the workspace, and a model with no tools gets its text, then and later", async () => {
  const workspace = scratch();
  const { seen, told, session, provider } = await sendFiles([file("../costs 2027.csv", "item,eur\nrope,12\n")], {
    defaults: { workspace },
  });
  const [path = ""] = globSync("attachments/*/costs_2027.csv", { cwd: workspace });
  expect(readFileSync(join(workspace, path), "utf8")).toBe("item,eur\nrope,12\n");
  expect([seen.includes(path), seen.includes("rope,12"), told]).toEqual([true, true, []]);
  await session.send("And again?").result;
  expect(provider.requests[1].messages[0].text).toBe(seen);
  expect((await session.history())[0]).toMatchObject({ text: "Look", files: ["../costs 2027.csv"] });
});

test.each([
  ["UTF-8 with a mark", Buffer.from("\ufeffcafé;12\r\n")],
  ["UTF-16", Buffer.from("\ufeffcafé;12\r\n", "utf16le")],
  ["Windows-1252", Buffer.from("café;12\r\n", "latin1")],
  ["PDF", pdf("Menu", "café;12")],
])("the text of a file in %s is read", async (_, bytes) => {
  expect((await sendFiles([file("menu", bytes)])).seen).toContain("\ncafé;12");
});

test("the sender and the model are told of each file that cannot be read", async () => {
  const files = [
    file("a.zip", "PK\x03\x04\0\0"),
    file("b.pdf", "%PDF-1.7 oops"),
    file("c.pdf", pdf("")),
    file("d", ""),
  ];
  const { seen, told } = await sendFiles(files);
  expect(told).toEqual([
    "I could not read the text of `a.zip`: it is neither text nor a PDF.",
    "I could not read the text of `b.pdf`: it is damaged.",
    "I could not read the text of `c.pdf`: it has no text in it, as with a scan.",
    "I could not read the text of `d`: it is empty.",
  ]);
  expect(seen.match(/It is in the workspace at \S+ Its text is not shown/g)).toHaveLength(4);
});

test("a long file is cut to the model's window, and leaves a short one whole", async () => {
  const files = [file("long.log", "disk ok, fan ok\n".repeat(100_000)), file("short.txt", "fan FAILED")];
  const { seen, told } = await sendFiles(files, {
    models: [{ id: "small", contextWindow: 8000 }],
    contextWindow: 8000,
  });
  expect(seen).toMatch(/Only its first \d+ characters follow.*fan FAILED/s);
  expect(told).toEqual(["`long.log` is long, so I was shown only its beginning."]);
});

test("no link is followed, inside the workspace or out of it", async () => {
  for (const isInside of [true, false]) {
    const workspace = scratch();
    const target = isInside ? join(workspace, "notes") : scratch();
    mkdirSync(target, { recursive: true });
    symlinkSync(target, join(workspace, "attachments"));
    await sendFiles([file("a.txt", "A")], { defaults: { workspace } });
    expect([readdirSync(target), globSync("attachments-*/a.txt", { cwd: workspace }).length]).toEqual([[], 1]);
  }
});

test("a read-only workspace stays as it is, and the model still gets the text", async () => {
  const workspace = scratch();
  const { seen } = await sendFiles([file("a.txt", "Tide at six")], {
    defaults: { workspace, sandbox: { workspaceAccess: "ro" } },
  });
  expect([readdirSync(workspace), seen]).toEqual([[], expect.stringMatching(/could not be saved.*Tide at six/s)]);
});

test("any names become safe, short and distinct", () => {
  const name = fc.oneof(
    fc.string({ unit: "binary", maxLength: 300 }),
    fc.constantFrom("..", "-rf", ".env", "A.txt", "a.TXT", "C:\\x"),
  );
  return fc.assert(
    fc.property(fc.array(name), (names) => {
      const taken = new Set<string>();
      const safe = names.map((given) => safeName(given, taken));
      expect(new Set(safe.map((each) => each.toLowerCase())).size).toBe(names.length);
      expect(safe.filter((each) => /^[.-]|[/\\\s$`'"\p{C}]/u.test(each) || Buffer.byteLength(each) > 255)).toEqual([]);
    }),
    { seed: 20 },
  );
});

test("a file that was accepted is read after a restart, as it was when it was sent", async () => {
  const held = gate();
  const { session, runtime, provider, restart } = await startBot({ respond: () => held.opened.then(() => "Fine.") });
  session.send("First");
  const sent = file("tides.txt", "High at six");
  await session.send("", { files: [sent] }).accepted;
  sent.data.fill(0);
  await runtime.close({ timeoutMs: 0 });
  held.open();
  await Promise.all((await (await restart()).resume()).map(({ result }) => result));
  expect(provider.requests.at(-1)?.messages.at(-1)?.text).toContain("High at six");
});

const large = Buffer.alloc(20 * 1024 * 1024);

test.each<[string, any]>([
  ["must be an array", "a.txt"],
  ["files[0].name", [{ data: "" }]],
  ["files[0].data must be base64 or", [{ name: "a", data: 7 }]],
  ["not text, a URL or a path", [{ name: "a", data: "item,eur" }]],
  ["can carry 20 files", Array(21).fill(file("a", "A"))],
  ["limit of 20 MB", [{ name: "a", data: Buffer.alloc(large.length + 1) }]],
  ["50 MB in all", Array(3).fill({ name: "a", data: large })],
])("files are refused with %j", async (words, files) => {
  const { session } = await startBot();
  const { error } = await session.send("Look", { files }).result;
  expect(error).toMatchObject({ code: "invalid_file", message: expect.stringContaining(words) });
});

test("transformInput masks what a file says, on every disk and in every request, and leaves other files alone", async () => {
  const [workspace, clean] = [scratch(), pdf("Nothing to hide")];
  const names: unknown[] = [];
  const { seen, stateDir } = await sendFiles(
    [
      file("notes.txt", Buffer.from("\ufeffPay with CARD-4111", "utf16le")),
      file("long.txt", `${"word ".repeat(50_000)}CARD-4111`),
      file("bill.pdf", pdf("Paid by CARD-4111")),
      file("terms.pdf", clean),
    ],
    {
      defaults: { workspace },
      transformInput(message) {
        names.push(message.fileName);
        return { ...message, text: message.text.replaceAll("CARD-4111", "[card]") };
      },
    },
  );
  expect(names).toEqual([undefined, "notes.txt", "long.txt", "bill.pdf", "terms.pdf"]);
  expect(seen).toMatch(/Pay with \[card].*Paid by \[card].*Nothing to hide/s);
  const saved = (name: string) => readFileSync(globSync(`${workspace}/attachments/*/${name}`)[0] ?? "");
  expect([String(saved("notes.txt")), saved("terms.pdf")]).toEqual(["Pay with [card]", clean]);
  expect(String(saved("bill.pdf.txt"))).toContain("Paid by [card]");
  const stored = globSync([`${workspace}/**`, `${stateDir}/**`], { withFileTypes: true }).filter((at) => at.isFile());
  expect(stored.filter((at) => readFileSync(join(at.parentPath, at.name)).includes("CARD-4111"))).toEqual([]);
});

test("a file whose text transformInput refuses has its message refused", async () => {
  const { session, provider } = await startBot({
    transformInput: (message) => (message.text.includes("secret") ? Promise.reject(new Error("No.")) : message),
  });
  const { error } = await session.send("Look", { files: [file("a.txt", "a secret")] }).result;
  expect([error?.code, provider.requests]).toEqual(["rejected", []]);
});
