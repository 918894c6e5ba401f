// The program in docs/support-desk.md, as it stands there. docs.test.ts checks its types.
import { globSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { startProvider } from "../support/bot.ts";
import { startNode } from "../support/cli.ts";
import { hostProject } from "../support/host-project.ts";
import { scratch } from "../support/scratch.ts";

const page = readFileSync(new URL("../../docs/support-desk.md", import.meta.url), "utf8");
const program = /```ts\n(.*?)```/s.exec(page)![1];
const CARD = "4111 1111 1111 1111";

test("it has no cast", () => expect(program).not.toMatch(/\bas\b|\bany\b|\w!|@ts-/));

test("it masks, sorts, refunds once after kill -9, and hands over to a person", async () => {
  const provider = await startProvider({
    respond({ system, prompt, toolResults: [result] }) {
      if (system.includes("needsPerson")) return `{"topic":"complaint","needsPerson":${prompt.includes("person")}}`;
      if (result) return `Back on ${CARD}: ${result.text}`;
      const refund = { name: "refund", arguments: { order: "17", cents: 8000 } };
      return prompt.startsWith("Refund") ? { toolCalls: [refund] } : `You said ${prompt}`;
    },
  });
  const [cwd, stateDir] = [hostProject(), scratch()];
  writeFileSync(join(cwd, "desk.ts"), program);
  const env = { ANTHROPIC_API_KEY: "sk-docs", ANTHROPIC_BASE_URL: provider.url, PI_REACTOR_STATE_DIR: stateDir };
  function open() {
    const desk = startNode(["desk.ts"], { cwd, env });
    function type(line: string, answer: RegExp) {
      desk.child.stdin.write(`${line}\n`);
      return vi.waitUntil(() => answer.exec(desk.output.stdout), 50_000);
    }
    return { ...desk, type };
  }

  const first = open();
  const [, id] = await first.type(`customer bikes ann Refund 17 to ${CARD}`, /to staff: (\w+) refund .* ann/);
  await first.type("customer bikes ann Hello?", /to bikes\/ann: You said Hello\?/);
  first.child.kill("SIGKILL");
  expect((await first.ended).stdout).not.toContain("paid");

  const { type, child, ended } = open();
  await type("waiting", new RegExp(`waits: ${id} refund`));
  await type(`approve ${id}\napprove ${id}`, /to bikes\/ann: Back on \[card\]: .*8000/s);

  await type("customer books ann A person, please", /to staff: books\/ann \(complaint\).*colleague/s);
  const before = provider.requests.length;
  await type("staff books ann I am Dana", /to books\/ann: I am Dana/);
  await type("customer books ann At last", /to staff: books\/ann \(again\): At last/);
  expect(provider.requests).toHaveLength(before);
  await type("release books ann\ncustomer books ann Thanks", /to books\/ann: You said Thanks/);
  const { system, messages } = provider.requests.at(-1)!;
  expect(system).toContain("book shop");
  expect(messages.find(({ text }) => text.includes("I am Dana"))!.role).toBe("assistant");
  expect(JSON.stringify(messages)).not.toContain("Refund");

  child.stdin.end();
  const { code, stdout, stderr } = await ended;
  expect([code, stderr]).toEqual([0, ""]);
  expect(stdout.match(/^paid.*/gm)).toEqual(["paid: 8000 cents from bikes to ann for order 17"]);
  const files = globSync(join(stateDir, "**")).filter((path) => statSync(path).isFile());
  const kept = [...files.map((file) => readFileSync(file, "latin1")), JSON.stringify(provider.requests), stdout];
  expect(kept.filter((text) => text.includes(CARD))).toEqual([]);
});
