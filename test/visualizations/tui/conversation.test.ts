import { expect, test } from "vitest";
import { Conversation } from "../../../visualizations/tui/conversation.ts";

const shown = (conversation: Conversation) =>
  conversation
    .render(40)
    .map((line) => line.trim())
    .filter(Boolean);

test("text neither vanishes nor doubles between being cut into a reply and that reply's arrival", () => {
  const conversation = new Conversation();
  conversation.showPartial("First.");
  conversation.showPartial("Thi");
  expect(shown(conversation)).toEqual(["First.", "Thi"]);
  conversation.showReply({ text: "First." });
  conversation.showReply({ text: "Second." });
  expect(shown(conversation)).toEqual(["First.", "Second.", "Thi"]);
  conversation.showReply({ text: "Third.", mediaUrls: ["https://example.com/a.png"] });
  expect(shown(conversation)).toEqual(["First.", "Second.", "Third.", "Attachment: https://example.com/a.png"]);
});

test("a draft whose call broke off is withdrawn, and comes back only if the run ends there", () => {
  const conversation = new Conversation();
  conversation.showPartial("Half an ans");
  conversation.showPartial("");
  expect(shown(conversation)).toEqual([]);
  conversation.endRun(true);
  expect(shown(conversation)).toEqual(["Half an ans"]);
});

test("no kind of entry passes a control character on, folded or not", () => {
  const conversation = new Conversation();
  const text = "a\u001b[2J\u009b1m\r\u0007\u202eb";
  for (const kind of ["user", "answer", "note", "error", "reasoning"] as const) conversation.add({ kind, text });
  conversation.startTool({ phase: "start", toolCallId: "1", name: "x", summary: text });
  conversation.endTool("1", text, false);
  const folded = shown(conversation);
  conversation.toggleFolds();
  expect([...folded, ...shown(conversation)].join("")).not.toMatch(/[\p{Cc}\u202e]/u);
  expect(folded).toHaveLength(6);
});

test("Markdown too deep to parse is shown as text", () => {
  const conversation = new Conversation();
  conversation.showReply({ text: `${"> ".repeat(7000)}deep` });
  expect(shown(conversation).at(-1)).toContain("deep");
});
