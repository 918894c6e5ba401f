// Approvals, hooks, files, editing and typed output, as a host calls them. The times include the scripted provider's.
import { filter, firstValueFrom, map } from "rxjs";
import { z } from "zod";
import { type AgentOptions, defineTool, type Run, type Session } from "../../../dist/runtime/index.js";
import type { Stage } from "./stage.ts";
import { FLAT, line, lines, timed, times, type Work } from "./work.ts";

let made = 0;

const refund = defineTool({
  name: "refund",
  description: "Refund an order.",
  input: z.object({ note: z.string() }),
  needsApproval: true,
  execute: () => "Refunded.",
});

const masked = (text: string) => text.replaceAll("garden", "[place]");
const MASKS_INPUT: AgentOptions = { transformInput: (message) => ({ ...message, text: masked(message.text) }) };
const MASKS_REPLIES: AgentOptions = {
  transformReplies: () => map((reply) => ({ ...reply, text: masked(reply.text) })),
};
const ASKS: AgentOptions = { tools: [refund] };

const newSession = ({ runtime }: Stage, options: AgentOptions = {}) =>
  runtime.agent("desk", options).session(`chat-${made++}`);

async function answered(run: Run) {
  const { status, error } = await run.result;
  if (status !== "answered") throw new Error(error?.message ?? status);
}

async function ask(stage: Stage, note = line(0), session = newSession(stage, ASKS)) {
  stage.provider.queue({ toolCalls: [{ name: "refund", arguments: { note } }] });
  const run = session.send("Refund it.");
  const parked = firstValueFrom(session.state$.pipe(filter((state) => state === "awaitingApproval")));
  const [{ id }] = await Promise.all([firstValueFrom(run.approvals$), parked]);
  return id;
}

const askAndApprove = (stage: Stage, note?: string) =>
  timed(async () => answered(await stage.runtime.decide(await ask(stage, note), { approved: true })));

function waiting(stage: Stage, approvals: number) {
  return stage.once(approvals, async () => {
    for (let count = (await stage.runtime.approvals()).length; count < approvals; count++) await ask(stage);
  });
}

/** Times a turn whose answer is `text`. */
function answering(stage: Stage, text: string, send: () => Run) {
  stage.provider.queue({ text });
  return timed(() => answered(send()));
}

function streamed(options?: AgentOptions): Work[2] {
  return (stage, count) =>
    answering(stage, lines(count), () => {
      const run = newSession(stage, options).send("Go.");
      run.text$.subscribe();
      return run;
    });
}

function sending(stage: Stage, files: { name: string; data: Uint8Array }[]) {
  return timed(() => answered(newSession(stage).send("Read them.", { files })));
}

/** Times `work` on a warm session of that many messages. `last` is the id of the user's last one. */
function onHistory(work: (session: Session, last: string) => Promise<unknown>): Work[2] {
  return async ({ seed }, messages) => {
    const session = seed(messages);
    await session.prewarm();
    return timed(() => work(session, `e${messages - 2}`));
  };
}

async function exportRuns(stage: Stage, runs: number) {
  const session = await stage.once(runs, async () => {
    const session = newSession(stage);
    for (let sent = 0; sent < runs; sent++) await answered(session.send(line(sent)));
    return session;
  });
  return timed(() => session.export());
}

const output = z.object({ notes: z.array(z.object({ n: z.number(), text: z.string() })) });
const notes = (count: number) => JSON.stringify({ notes: times(count, (n) => ({ n, text: line(n) })) });

export const FEATURES: Work[] = [
  ["An approval, its decision and the answer, lines of arguments", 200, (stage, n) => askAndApprove(stage, lines(n))],
  ["The same, others that wait", 50, (stage, n) => waiting(stage, n).then(() => askAndApprove(stage)), FLAT],
  ["approvals(), the same", 50, (stage, n) => waiting(stage, n).then(() => timed(() => stage.runtime.approvals()))],
  ["text$, lines", 500, streamed()],
  ["transformReplies, lines", 500, streamed(MASKS_REPLIES)],
  ["transformInput, lines", 2000, (stage, n) => timed(() => answered(newSession(stage, MASKS_INPUT).send(lines(n))))],
  ["A file, lines", 2000, (stage, n) => sending(stage, [{ name: "notes.txt", data: Buffer.from(lines(n)) }])],
  [
    "Files of one name",
    2,
    (stage, n) =>
      sending(
        stage,
        times(n, (at) => ({ name: "notes.txt", data: Buffer.from(line(at)) })),
      ),
  ],
  ["append(), earlier messages", 1000, onHistory((session) => session.append({ role: "user", text: line(0) })), FLAT],
  ["edit(), the same", 1000, onHistory((session, last) => answered(session.edit(last, line(0))))],
  ["regenerate(), the same", 1000, onHistory((session) => answered(session.regenerate()))],
  ["export(), the same", 1000, onHistory((session) => session.export())],
  ["export(), runs", 20, exportRuns],
  [
    "Typed output, items",
    200,
    (stage, n) => answering(stage, notes(n), () => newSession(stage).send("Go.", { output })),
  ],
];
