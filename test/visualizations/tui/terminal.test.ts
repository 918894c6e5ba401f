import { expect, test, vi } from "vitest";
import { gate, NO_COMMANDS, startProvider, startRuntime } from "../../support/bot.ts";
import { cli, configFile } from "../../support/cli.ts";
import { scratch } from "../../support/scratch.ts";
import { KEY, startTerminal } from "../../support/terminal.ts";

async function startTui(steps: any[] = [], command = "tui") {
  const provider = await startProvider({ steps, respond: ({ prompt }) => `Echo of ${prompt}.` });
  const stateDir = scratch();
  const config = { ...provider.config({ models: ["big", "small"] }), ...NO_COMMANDS };
  const terminal = startTerminal([command, "--config", configFile(config), "--state-dir", stateDir]);
  await terminal.shows("● idle · scripted/big");
  return { provider, terminal, config, stateDir };
}

test("an answer streams as Markdown, with folded steps, and survives any resize with its wide characters", async () => {
  const wide = "日本語の長い文章。".repeat(8);
  const held = gate();
  const { terminal } = await startTui(
    [
      {
        reasoning: `${"Let me think this through. ".repeat(4)}The last thought.`,
        toolCalls: [{ name: "read", arguments: { path: "missing.txt" } }],
      },
      {
        text: `A **bold** [link](https://example.com/to)\u001b]0;owned\u0007\u001b[31;42m\u009b2J.\n\n${wide}`,
        hold: held.opened,
      },
    ],
    "start",
  );
  await terminal.enter("读一下 the file");
  await terminal.shows(/日本語の長い文章。\n.*● attempting · scripted\/big · scripted:\S+/s);
  // The first paragraph shows once it is stored, which may be after the draft that follows it.
  await terminal.shows(
    /› 读一下 the file\n\n▸ Reasoning: Let me.*…\n✗ read: missing.txt\n\n {2}A bold link \(https:\/\/example.com\/to\)/,
  );
  expect(terminal.text()).not.toMatch(/The last thought|no such file/);
  for (const sequence of ["\u001b]0;owned", "\u001b[31;42m", "\u009b", "\u001b]8;;https"]) {
    expect(terminal.raw()).not.toContain(sequence);
  }

  held.open();
  await terminal.shows(/● idle .* \d+% of 200k/);
  terminal.press(KEY.ctrlO);
  await terminal.shows(/The last thought.*no such file/s);

  terminal.press("漢字");
  for (const columns of [31, 3, 120]) {
    const before = terminal.raw().length;
    terminal.resize(columns);
    await vi.waitFor(() => expect(terminal.raw().slice(before)).toContain("\u001b[2J"), 50_000);
    await terminal.shows(new RegExp(`^─{${columns}}\n${columns > 3 ? "  漢字" : ""}.*\n─{${columns}}\n●`, "m"));
    expect(terminal.overflows()).toBe(false);
    if (columns > 3) expect(terminal.text().replace(/\s/g, "").split(wide)).toHaveLength(2);
  }

  terminal.press(KEY.ctrlC);
  terminal.press(KEY.ctrlD);
  expect(await terminal.ended).toBe(0);
  expect(terminal.raw().lastIndexOf("\u001b[?25h")).toBeGreaterThan(terminal.raw().lastIndexOf("\u001b[?25l"));
});

test("typing steers the run under way, Esc aborts one, and a signal leaves nothing to resume", async () => {
  const held = gate();
  const { terminal, provider, config, stateDir } = await startTui([
    { text: "Going left", hold: held.opened },
    "Going right.",
    { text: "A whole paragraph.\n\nHalf of the ne", end: "stall" },
    { text: "Never finished", end: "stall" },
  ]);
  await terminal.enter("Go");
  await terminal.shows("Going left");
  await terminal.enter("No, right");
  await terminal.shows("› No, right (waiting)");
  held.open();
  await terminal.shows(/› Go\n\n {2}Going left\n\n› No, right\n\n {2}Going right\.\n.*● idle/s);
  expect(provider.requests[1].prompt).toBe("No, right");

  await terminal.enter("Tell more");
  await terminal.shows("Half of the ne");
  await terminal.enter("/new");
  await terminal.shows("press Esc, before /new");
  terminal.press(KEY.escape);
  await terminal.shows(/A whole paragraph\..*Half of the ne\n\n! Aborted\..*● idle/s);

  await terminal.enter("Once more");
  await terminal.shows("Never finished");
  terminal.kill("SIGTERM");
  expect(await terminal.ended).toBe(0);
  expect(await (await startRuntime({ config, stateDir })).resume()).toEqual([]);
});

test("commands choose the model, the thinking level, the branch and the session, and compact", async () => {
  const { terminal, provider } = await startTui();
  const ask = async (text: string) => {
    await terminal.enter(text);
    await terminal.shows(new RegExp(`Echo of ${text}\\..*● idle`, "s"));
    return provider.requests.at(-1)!;
  };
  await ask("one");
  await terminal.enter("/model");
  await terminal.shows("→ scripted/big");
  terminal.press(`sm${KEY.enter}`);
  await terminal.shows("The model is now scripted/small");
  await terminal.enter("/think loud");
  await terminal.shows("The thinking levels are off,");
  await terminal.enter("/think low");
  await terminal.shows("think low · session tui");
  await terminal.enter("/model openai/gpt-4o");
  await terminal.shows("OPENAI_API_KEY");
  expect(await ask("two")).toMatchObject({ model: "small", body: { thinking: { type: "enabled" } } });

  await terminal.enter("/branch");
  await terminal.shows("→ one");
  terminal.press(KEY.enter);
  await terminal.shows("Carrying on from here");
  expect(terminal.text()).not.toContain("two");
  expect((await ask("three")).messages).toHaveLength(3);

  await terminal.enter("/sessions other");
  await terminal.shows("This is the session other");
  expect((await ask("/etc/hosts")).messages).toHaveLength(1);
  await terminal.enter("/sessions");
  await terminal.shows(/→ other.*\n {2}tui/);
  terminal.press(KEY.down + KEY.enter);
  await terminal.shows(/Echo of one.*Echo of three.*This is the session tui/s);

  provider.queue("A long answer. ".repeat(200), "Short.", "The summary.");
  await terminal.enter("four");
  await terminal.shows(/A long answer.*● idle/s);
  await terminal.enter("five");
  await terminal.shows(/Short\..*● idle/s);
  await terminal.enter("/compact");
  await terminal.shows(/Compacted the conversation.*● idle/s);
  await terminal.enter("/new");
  await terminal.shows("This is a new conversation");
  expect((await ask("six")).messages).toHaveLength(1);
  await terminal.enter("/quit");
  expect(await terminal.ended).toBe(0);
});

test("with no terminal it names the command for scripts", async () => {
  expect(await cli(["tui"])).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("pi-reactor run") });
});
