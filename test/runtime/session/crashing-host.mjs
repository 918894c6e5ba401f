// A host that sends batches of messages while a trap is set, and ends with its input. It notes what it learns in a log
// that outlives it, and that other hosts on the same state folder share.
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime, defineTool } from "pi-reactor";
import { hookWrites } from "./crash-points.mjs";

const { config, stateDir, log, trap, sessions } = JSON.parse(process.argv[2]);
const logFile = fs.openSync(log, "a");
const note = (fact) => fs.writeSync(logFile, `${JSON.stringify({ ...fact, pid: process.pid })}\n`);
const facts = () => fs.readFileSync(log, "utf8").split("\n").slice(0, -1).map(JSON.parse);
const latestBatch = () => Math.max(0, ...facts().map(({ batch = 0 }) => batch));

let batch = latestBatch();
let passes = 0;

function point(here) {
  try {
    const { place, skip, fromBatch, signal } = JSON.parse(fs.readFileSync(trap, "utf8"));
    if (place !== here || batch < fromBatch || passes++ < skip) return;
    fs.unlinkSync(trap);
    passes = 0;
    note({ stopped: place });
    process.kill(process.pid, signal);
  } catch (error) {
    if (error.code !== "ENOENT") throw error;
  }
}

async function act(name, fact, work = () => new Promise(setImmediate)) {
  point(`entering ${name}`);
  note(fact);
  await work();
  point(`leaving ${name}`);
}

hookWrites(point, (key) => note({ starting: key }));

const input = { type: "object", properties: { invoice: { type: "string" } } };
const toolFor = (name, place, needsApproval) =>
  defineTool({
    name,
    description: "Moves money.",
    input,
    needsApproval,
    execute: ({ invoice }) => act(place, { paid: invoice }).then(() => "Done."),
  });
const decide = ({ id, args }) => runtime.decide(id, { approved: args.invoice.endsWith("1") });

const runtime = await createRuntime({
  config,
  stateDir,
  tools: [toolFor("pay", "a tool", false), toolFor("refund", "an approved tool", true)],
  approveToolCall: () => act("approveToolCall", {}).then(() => true),
  onBlockReply: ({ id, text }) => act("onBlockReply", { offered: id, text }),
  onResult: ({ context, status, error }) => act("onResult", { ended: context, status, error }),
  // The first message's calls are decided at once. The second's are found later, by whichever host looks.
  onApproval: (approval) =>
    act("onApproval", { asked: approval.args.invoice, id: approval.id, context: approval.context }, async () => {
      if (/^<decided-\d+a>/.test(approval.context)) await decide(approval);
    }),
});
runtime.events$.subscribe(({ type }) => type.startsWith("call_") && point(type));

/** As a chat platform does, it sends again whatever was not acknowledged. */
function send(key, message) {
  const queueMode = ["collect", "steer"].includes(key) ? key : "followup";
  const options = { messageId: message, context: message, queueMode, chunking: { minChars: 5, maxChars: 100 } };
  // A refusal is a host's cue to try again.
  return runtime
    .session(key)
    .send(message, options)
    .accepted.then(
      () => note({ accepted: message }),
      () => {},
    );
}

/** Sends, decides and wants every session, so that it takes over from a host that stands still. */
async function finishBatch() {
  const messages = sessions.flatMap((key) => ["a", "b"].map((letter) => [key, `<${key}-${batch}${letter}>`]));
  for (; ; await sleep(30)) {
    const known = facts();
    const unsent = messages.filter(([, message]) => !known.some(({ accepted }) => accepted === message));
    const isOver = ([key, message]) =>
      key === "undecided"
        ? new Set(known.filter(({ context }) => context === message).map(({ id }) => id)).size === 2
        : known.some(({ ended }) => ended === message);
    if (unsent.length === 0 && messages.every(isOver)) return;
    await Promise.all([...unsent.map((message) => send(...message)), runtime.resume()]);
    const waiting = (await runtime.approvals()).filter(({ sessionKey }) => sessionKey === "decided");
    await Promise.all(waiting.filter(({ id }) => known.some((fact) => fact.id === id)).map(decide));
  }
}

process.stdin.resume();
await runtime.resume();
for (;;) {
  await finishBatch();
  if (latestBatch() > batch) batch += 1;
  else if (fs.existsSync(trap)) note({ batch: ++batch });
  else if (process.stdin.readableEnded) break;
  else await sleep(30);
}
await runtime.resume();
await runtime.close();
