import { readFileSync } from "node:fs";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { describe, expect, test } from "vitest";
import { compactEmbeddedPiSessionDirect, runEmbeddedPiAgent } from "../../../runtime/index.ts";
import { startProvider } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";
import { writeTranscript } from "./chat.ts";
import { assistant, call, result, turns, user } from "./samples.ts";

const message = (message: object) => ({ type: "message", message });

describe.each(["anthropic-messages", "openai-completions", "openai-responses"] as const)("to %s", (api) => {
  /** The text of the request that follows this transcript, which a strict provider must have accepted. */
  async function sentAfter(bodies: object[], header?: object) {
    const provider = await startProvider();
    const sessionFile = writeTranscript(bodies, undefined, header);
    await runEmbeddedPiAgent({ sessionFile, workspaceDir: scratch(), config: provider.config({ api }), prompt: "NOW" });
    expect(provider.requests).toHaveLength(1);
    return provider.requests[0].messages.map(({ text }) => text).join("\n");
  }

  test("every kind of pi's entries says what it says in pi", async () => {
    const sent = await sentAfter([
      user("HIDDEN by the summary"),
      assistant("HIDDEN too"),
      message({ role: "user", content: "KEPT" }),
      { type: "model_change", provider: "openai", modelId: "HIDDEN" },
      { type: "thinking_level_change", thinkingLevel: "high" },
      { type: "compaction", summary: "GIST", firstKeptEntryId: "e2", tokensBefore: 9, details: null },
      message({ role: "bashExecution", command: "ls", output: "LISTING", exitCode: 2 }),
      message({ role: "bashExecution", command: "HIDDEN", output: "", excludeFromContext: true }),
      { type: "branch_summary", fromId: "e1", summary: "BRANCH" },
      { type: "custom", customType: "state", data: "HIDDEN" },
      { type: "custom_message", customType: "note", content: "NOTE", display: false },
      { type: "label", targetId: "e2", label: "HIDDEN" },
      { type: "session_info", name: "HIDDEN" },
      { type: "from_a_later_version", text: "HIDDEN" },
      assistant("HIDDEN", { stopReason: "error", errorMessage: "429" }),
    ]);
    expect(sent).toMatch(/GIST.*KEPT.*LISTING.*exit code 2.*BRANCH.*NOTE.*NOW/s);
    expect(sent).not.toContain("HIDDEN");
  });

  test("version 1 has no ids, counts entries, and has hook messages", async () => {
    const bodies = [
      ...turns(2),
      { type: "compaction", summary: "GIST", firstKeptEntryIndex: 3, tokensBefore: 9 },
      message({ role: "hookMessage", customType: "hook", content: "HOOKED" }),
    ].map((body) => ({ ...body, id: undefined, parentId: undefined }));
    const sent = await sentAfter(bodies, { version: undefined });
    expect(sent).toMatch(/GIST.*ask 1.*answer 1.*HOOKED.*NOW/s);
    expect(sent).not.toContain("ask 0");
  });

  test("OpenClaw's own notes are left out, and its spellings of a call understood", async () => {
    const sent = await sentAfter([
      user("HIDDEN by the summary"),
      { type: "compaction", summary: "GIST", firstKeptEntryId: "e1", tokensBefore: 9, fromHook: true },
      { type: "custom", customType: "openclaw.cache-ttl", data: { timestamp: 1 } },
      assistant("GREETING"),
      user("Tell Ada"),
      assistant(call("call_1|fc_1", "message"), { stopReason: "toolUse" }),
      assistant("HIDDEN", { provider: "openclaw", model: "delivery-mirror" }),
      result("call_1|fc_1", "SENT"),
      assistant({ type: "toolUse", id: "toolu_1", name: "read", input: { path: "a" } }),
      result("toolu_1", "READ"),
      message({ role: "assistant", content: "PLAIN" }),
      assistant("HIDDEN", { provider: "openclaw", model: "gateway-injected" }),
      assistant([], { stopReason: "aborted" }),
      assistant(call("orphan")),
    ]);
    expect(sent).toMatch(/GIST.*GREETING.*Tell Ada.*SENT.*READ.*PLAIN.*outcome of this call is unknown.*NOW/s);
    expect(sent).not.toContain("HIDDEN");
  });
});

test("what pi dropped or replaced reaches neither the model nor a summary", async () => {
  const provider = await startProvider({ respond: "Gist." });
  const sessionFile = writeTranscript([user("HIDDEN card"), assistant("HIDDEN echo"), user("KEPT"), ...turns(8, 100)]);
  const pi = SessionManager.open(sessionFile);
  pi.appendContextEdit("e0", { content: "HIDDEN by the next edit" });
  pi.appendContextEdit("e0", { content: "MASKED card" });
  pi.appendContextEdit("e1", null);
  const params = { sessionFile, workspaceDir: scratch(), config: provider.config() };
  await runEmbeddedPiAgent({ ...params, prompt: "NOW" });
  await compactEmbeddedPiSessionDirect(params);

  expect(provider.requests).toHaveLength(2);
  for (const { body } of provider.requests) {
    expect(JSON.stringify(body)).toMatch(/MASKED card.*KEPT/);
    expect(JSON.stringify(body)).not.toContain("HIDDEN");
  }
  expect(readFileSync(sessionFile, "utf8")).toContain("HIDDEN echo");
});

test("we build on pi's compaction, and pi reads ours", async () => {
  const provider = await startProvider({ steps: ["NEWER"] });
  const details = { readFiles: ["old.txt"], modifiedFiles: [] };
  const earlier = { type: "compaction", summary: "OLDER", firstKeptEntryId: "e2", tokensBefore: 9, details };
  const sessionFile = writeTranscript([...turns(2), earlier, ...turns(8, 100)]);
  await compactEmbeddedPiSessionDirect({ sessionFile, workspaceDir: scratch(), config: provider.config() });

  expect(provider.requests[0].prompt).toContain("OLDER");
  const before = readFileSync(sessionFile, "utf8");
  const [summary, ...kept] = SessionManager.open(sessionFile).buildSessionContext().messages;
  expect(summary).toMatchObject({ role: "compactionSummary", summary: expect.stringMatching(/NEWER.*old\.txt/s) });
  expect(kept).toHaveLength(6);
  expect(readFileSync(sessionFile, "utf8")).toBe(before);
});
