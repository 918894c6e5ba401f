// Whether cost grows faster than the job: each piece of work at a usual size and at ten times that, through a runtime.
import { COMMANDS } from "./growth/commands.ts";
import { FEATURES } from "./growth/features.ts";
import { FILES } from "./growth/files.ts";
import { GATEWAY } from "./growth/gateway.ts";
import { SESSIONS } from "./growth/sessions.ts";
import { openStage } from "./growth/stage.ts";
import { WEB } from "./growth/web.ts";
import type { Work } from "./growth/work.ts";
import { atMost, type Bench, figure, median, SMOKE } from "./harness.ts";

/** The median after one round of warming up. */
async function typical(rounds: number, measure: () => Promise<number>) {
  const samples: number[] = [];
  for (let round = 0; round <= rounds; round++) samples.push(await measure());
  return median(samples.slice(1));
}

export const growth = (bench: Bench) => compareSizes(bench, [...FILES, ...COMMANDS, ...WEB, ...GATEWAY, ...SESSIONS]);
export const features = (bench: Bench) => compareSizes(bench, FEATURES);

async function compareSizes({ print }: Bench, works: Work[]) {
  for (const [name, size, measure, allowed = 12] of works) {
    const stage = await openStage();
    try {
      if (SMOKE) {
        print(name, `${figure(size)}: ${figure(await measure(stage, size))} ms`);
        continue;
      }
      const usual = await typical(5, () => measure(stage, size));
      const large = await typical(3, () => measure(stage, size * 10));
      const figures = `${figure(size)}: ${figure(usual)} ms, ${figure(size * 10)}: ${figure(large)} ms`;
      print(name, `${figures} (${figure(large / usual)}×)`, atMost(large / usual, allowed));
    } catch (error) {
      print(name, `not measured: ${(error as Error).message}`);
    } finally {
      await stage.close();
    }
  }
}

export async function exec({ print }: Bench) {
  const stage = await openStage();
  const ms = await typical(41, () => stage.tool("exec", { command: "true" })).finally(stage.close);
  print("A sandboxed exec of `true`, ms", figure(ms), atMost(ms, 20, "ms"));
}
