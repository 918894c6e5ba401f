import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startBot, transcriptFiles } from "../../support/bot.ts";
import { scratch } from "../../support/scratch.ts";

export const isSummary = (request: any) => request.system.startsWith("You summarise");

/** Writes entries as a transcript in pi's format. */
export function writeTranscript(bodies: object[], file = join(scratch(), "session.jsonl"), header: object = {}) {
  const timestamp = "2026-03-01T10:15:00.000Z";
  const entries = bodies.map((body, at) => ({ id: `e${at}`, parentId: at ? `e${at - 1}` : null, timestamp, ...body }));
  const lines = [{ type: "session", version: 3, id: "s1", timestamp, cwd: "/", ...header }, ...entries];
  writeFileSync(file, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  return file;
}

/** A bot whose session already holds `history`. Unless told otherwise it answers "Fine." and summarises as "GIST". */
export async function botWith(history: object[], { summary = "GIST", ...options }: any = {}) {
  const bot = await startBot({ config: { tools: { profile: "minimal" } }, ...options });
  await bot.session.send("Hello").result;
  await bot.runtime.close();
  const file = writeTranscript(history, transcriptFiles(bot.stateDir)[0], { sessionKey: "chat" });
  const { provider } = bot;
  provider.respond((request) => {
    if (!isSummary(request)) return "Fine.";
    return typeof summary === "function" ? summary(request) : summary;
  });
  const runtime = await bot.restart();
  const requests = () => provider.requests.slice(1);
  const summaries = () => requests().filter(isSummary);
  return { ...bot, runtime, session: runtime.session("chat"), file, requests, summaries };
}

export const outcomes = ({ meta }: any) => meta.calls.map((call: any) => `${call.purpose} ${call.outcome}`);
