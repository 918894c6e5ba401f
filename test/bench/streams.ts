import { from, type Observable, of } from "rxjs";
import { type AgentEvent, toReplies, toReplyEvents } from "../../streams/index.ts";
import { atMost, type Bench, figure, SMOKE } from "./harness.ts";

const MEGABYTE = SMOKE ? 100_000 : 1_000_000;
const ANSWER =
  "## Tides\n\nThe ferry leaves at 07:40, if `tide < 2` holds. Most days it does. 明天有小雨。\n\n" +
  "- Bring a coat\n- Buy [a ticket](https://example.com)\n\n```js\nconst tide = await level();\n```\n\n";

/** Each input is its opening, and then its unit over and over. */
const INPUTS: [name: string, opening: string, unit: string][] = [
  ["Markdown", "", ANSWER],
  ["one line of words", "", "word after word "],
  ["one word", "", "x"],
  ["one line of emoji", "", "👨‍👩‍👧‍👦"],
  ["one fence", "```js\n", "const a = 1;\n"],
  ["one line in a fence", "```js\n", "x"],
  ["one table", "", "| a | b |\n"],
  ["one think block", "<think>", "Let me see. "],
  ["unclosed <think> in prose", "", "a <think> tag "],
  ["run of [[", "", "[["],
  ["unclosed [[media:", "[[media:", "x"],
  ["run of <", "", "<"],
  ["run of backticks", "", "`"],
  ["tags in code spans", "", "`<think>` "],
  ["short lines", "", "a\n"],
  ["blank lines in a fence", "```\n", "\n"],
  ["run of line feeds", "a", "\n"],
  ["run of spaces", "a", " "],
  ["run of combining marks", "a", "\u0301"],
  ["directives in long code spans", "", `\`${"[[voice]]".repeat(800)}\` `],
];

export async function streams({ print }: Bench) {
  const rows = measureInputs();
  const worst = (by: "ms" | "growth") => rows.reduce((one, other) => (other[by] > one[by] ? other : one));
  for (const { name, ms } of [rows[0], worst("ms")]) {
    print(`toReplies on 1 MB in 4-character deltas, CPU ms (${name})`, figure(ms), atMost(ms, 250, "ms"));
  }
  const { name, growth } = worst("growth");
  print(`The same over 100 KB, at worst (${name})`, `${figure(growth)}×`, atMost(growth, 12));
}

/** CPU time for 1 MB in 4-character deltas, and how many times that of 100 KB it is. Linear cost makes that 10. */
function measureInputs(): { name: string; ms: number; growth: number }[] {
  return INPUTS.flatMap(([name, opening, unit]) => {
    const deltas = (size: number) => (opening + unit.repeat(size / unit.length)).match(/.{1,4}/gs) ?? [];
    const [small, large] = [deltas(MEGABYTE / 10), deltas(MEGABYTE)];
    const measure = <T>(name: string, prepare: (deltas: string[]) => Observable<T>) => {
      const [tenth, whole] = [prepare(small), prepare(large)];
      // Ten small runs are timed as one, so that both figures bear the same share of garbage collection.
      const rounds = [1, 2, 3].map(() => [cpuMs(tenth, 10) / 10, cpuMs(whole, 1)] as const);
      const ms = Math.min(...rounds.map(([, ms]) => ms));
      return { name, ms, growth: ms / Math.min(...rounds.map(([ms]) => ms)) };
    };
    return [
      measure(name, (deltas) => from(deltas).pipe(toReplies())),
      measure(`${name}, as one delta`, (deltas) => of(deltas.join("")).pipe(toReplies())),
      measure(`${name}, with partials`, (deltas) => from(asMessage(deltas)).pipe(toReplyEvents())),
    ];
  });
}

function asMessage(deltas: string[]): AgentEvent[] {
  const updates = deltas.map((delta): AgentEvent => ({ type: "message_update", kind: "text", delta }));
  return [{ type: "message_start" }, ...updates, { type: "message_end", ending: "stop" }];
}

function cpuMs(stream: Observable<unknown>, times: number): number {
  const before = process.cpuUsage();
  for (let run = 0; run < times; run++) stream.subscribe();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}
