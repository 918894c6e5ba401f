// Prints the bytes of heap that each of many agents keeps after it has answered one message.
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "../../../runtime/index.ts";

const [config = "", stateDir] = process.argv.slice(2);
const runtime = await createRuntime({ config: JSON.parse(config), stateDir });

async function heapAfter(from: number, to: number) {
  for (let id = from; id < to; id++) {
    const options = { systemPrompt: `You work for ${id}.`, auth: { scripted: `sk-tenant-${id}-0123456789` } };
    const { error } = await runtime.agent(`tenant-${id}`, options).session("chat").send("Hi").result;
    if (error) throw new Error(error.message);
  }
  // Time for the sweep, and for what is freed only after a collection.
  for (let round = 0; round < 4; round++) {
    await sleep(400);
    gc!();
  }
  return process.memoryUsage().heapUsed;
}

// The first ones also pay for loading and compiling.
const [warm, count] = [200, Number(process.env.AGENTS ?? 600)];
const before = await heapAfter(0, warm);
console.log(Math.round(((await heapAfter(warm, warm + count)) - before) / count));
await runtime.close();
