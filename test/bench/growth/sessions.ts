// Long transcripts and crowded stores, and the tools that look at sessions.
import { setTimeout as sleep } from "node:timers/promises";
import type { Session } from "../../../dist/runtime/index.js";
import type { Stage } from "./stage.ts";
import { FLAT, timed, type Work } from "./work.ts";

const PAGE = { limit: 50 };

async function compact(session: Session) {
  const { compacted, reason } = await session.compact();
  if (!compacted) throw new Error(reason);
}

async function pageThrough(session: Session) {
  for (let page = await session.history(PAGE); page.length > 0; ) {
    page = await session.history({ ...PAGE, before: page[0].id });
  }
}

/** Times `work` on a session of that many messages, which `prepare` has had first. */
function onSeeded(work: (session: Session) => Promise<unknown>, prepare?: typeof work): Work[2] {
  return async ({ seed }, messages) => {
    const session = seed(messages);
    await prepare?.(session);
    return timed(() => work(session));
  };
}

const latest = (session: Session) => session.history(PAGE);
/** A file that has only just changed is checked again for each page. */
const latestAtRest = (session: Session) => sleep(100).then(() => latest(session));

function crowd({ once, runtime, seed }: Stage, sessions: number) {
  return once(sessions, async () => {
    for (let made = (await runtime.sessions()).length; made < sessions; made++) seed(2);
  });
}

/** Waits for the subagent's report too, or one of their runs would take the next tool call for its own. */
async function spawn({ call, runtime }: Stage) {
  const parent = runtime.session("tools");
  const { ms, text } = await call("sessions_spawn", { task: "Look at the garden." });
  const sessionKey = /Started (\S+)\./.exec(text)?.[1] as string;
  while ([parent, runtime.session(sessionKey)].some((session) => session.activeRuns().length > 0)) await sleep(5);
  return { ms, sessionKey };
}

/** Times a tool that is given a subagent's key. */
function inCrowd(name: string, params = (_sessionKey: string) => ({})): Work[2] {
  return async (stage, sessions) => {
    await crowd(stage, sessions);
    const { sessionKey } = await stage.once("subagent", () => spawn(stage));
    return stage.tool(name, params(sessionKey));
  };
}

export const SESSIONS: Work[] = [
  ["history(), the first page of a cold session, messages", 2000, onSeeded(latest)],
  [
    "history(), its next page",
    2000,
    onSeeded((session) => session.history({ ...PAGE, before: "e1000" }), latestAtRest),
    FLAT,
  ],
  ["history(), the first page of a warm session", 2000, onSeeded(latest, (session) => session.prewarm()), FLAT],
  ["history(), every page", 500, onSeeded(pageThrough)],
  [
    "sessions_history, messages",
    2000,
    async ({ call, seed }, n) => (await call("sessions_history", {}, seed(n))).ms,
    FLAT,
  ],
  [
    "sessions_history of a subagent, other sessions",
    1000,
    inCrowd("sessions_history", (sessionKey) => ({ sessionKey })),
    FLAT,
  ],
  ["sessions_send, the same", 1000, inCrowd("sessions_send", (sessionKey) => ({ sessionKey, message: "And?" })), FLAT],
  ["sessions_list, the same", 1000, inCrowd("sessions_list"), FLAT],
  ["session_status, the same", 1000, inCrowd("session_status"), FLAT],
  ["sessions_spawn, the same", 1000, (stage, n) => crowd(stage, n).then(async () => (await spawn(stage)).ms), FLAT],
  ["Compaction, messages", 2000, onSeeded(compact)],
  ["Opening a transcript, MB", 10, (stage, n) => onSeeded((session) => session.prewarm())(stage, n * 2050)],
  ["Listing, sessions", 1000, (stage, n) => crowd(stage, n).then(() => timed(() => stage.runtime.sessions()))],
];
