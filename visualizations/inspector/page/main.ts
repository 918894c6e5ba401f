// The page shows one story: the watched session's, or a recording's. Any change draws it again, once a frame at most.
import type { SessionName } from "../protocol.ts";
import { chartView } from "./chart-view.ts";
import { ask } from "./commands.ts";
import { bindControls, currentTab, onClick, showTab } from "./controls.ts";
import { conversationView } from "./conversation-view.ts";
import { byId, download, onPick } from "./dom.ts";
import { HostedWindow } from "./hosted.ts";
import { Live } from "./live.ts";
import { Player } from "./player.ts";
import { playgroundView } from "./playground.ts";
import { showProfiles } from "./profiles-view.ts";
import { type Recording, readRecording, recordingJson } from "./recording.ts";
import { closeRequest, openRequest } from "./request-view.ts";
import { runsView } from "./runs-view.ts";
import { sessionsView } from "./sessions-view.ts";
import { showStatus } from "./status-view.ts";
import { streamView } from "./stream-view.ts";
import { showSummary } from "./summary-view.ts";
import { timelineView } from "./timeline-view.ts";

const TICK_MS = 500;

let recording: (Recording & { readonly name: string }) | undefined;
let problem = "";
let isDue = false;

function changed(): void {
  if (!isDue) requestAnimationFrame(render);
  isDue = true;
}

function report(error: Error): void {
  problem = error.message;
  changed();
}

const live = new Live(() => {
  // Not left to the next frame: a window behind Stately's gets none.
  hosted.relay(onShow().story);
  changed();
});
const onShow = () => recording ?? { story: live.story, profiles: live.profiles, savedAt: live.connection.now() };
const hosted = new HostedWindow(() => hosted.relay(onShow().story));
const player = new Player(() => onShow().story, changed);
const views = {
  sessions: sessionsView(live, pick, changed),
  timeline: timelineView(player),
  playground: playgroundView(live, report, () => player.move((story) => story.follow())),
  chart: chartView(changed),
  runs: runsView((index) => player.move((story) => story.seek(index))),
  stream: streamView(),
  conversation: conversationView(changed),
};

function render(): void {
  isDue = false;
  const { story, profiles, savedAt: now } = onShow();
  const canAsk = !recording && live.greeting?.hasRequests === true;
  showStatus(live, problem, recording?.name);
  views.sessions();
  views.timeline(story, recording !== undefined, canAsk);
  views.playground(recording !== undefined);
  showSummary(story, recording ? undefined : live.row);
  showProfiles(profiles, story?.latest("call_start")?.profileId, now);
  const tab = currentTab();
  if (tab === "chart" || tab === "stream") views[tab](story);
  if (tab === "runs") views.runs(story, now, canAsk);
  if (tab === "conversation") views.conversation(story, canAsk);
}

function replay(next: typeof recording): void {
  player.stop();
  closeRequest();
  recording = next;
  problem = "";
}

function pick({ agentId, key }: SessionName): void {
  history.replaceState(null, "", `#${new URLSearchParams({ agent: agentId, session: key })}`);
  followAddress();
}

function followAddress(): void {
  const { agent: agentId = "main", session: key } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (key === undefined) return;
  replay(undefined);
  live.watch({ agentId, key });
}

async function openFile(file: File | undefined): Promise<void> {
  if (!file) return;
  replay({ ...(await readRecording(file)), name: file.name });
  player.rewind();
}

const fileNameOf = ({ key }: SessionName) => key.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 60);

async function saveAsTest(session: SessionName, runId: string): Promise<void> {
  const saved = await ask({ type: "save", session, runId });
  download(`${fileNameOf(session)}-${runId.slice(0, 8)}.run.json`, `${JSON.stringify(saved, null, 2)}\n`);
}

async function showRequest(session: SessionName, id: string): Promise<void> {
  showTab("conversation");
  changed();
  await openRequest(session, id);
}

const picker = byId<HTMLInputElement>("file");
picker.addEventListener("change", async () => {
  await openFile(picker.files?.[0]).catch(report);
  picker.value = "";
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  openFile(event.dataTransfer?.files[0]).catch(report);
});
addEventListener("hashchange", followAddress);
onClick("open", () => picker.click());
onClick("dismiss", () => replay(problem ? recording : undefined));
onClick("stately", () => live.greeting?.hosted && hosted.open(live.greeting.hosted));
onClick("save", () => {
  const { story, ...rest } = onShow();
  if (story) download(`${fileNameOf(story.session)}.recording.json`, recordingJson({ story, ...rest }));
});
onPick(document.body, "save", (runId) => live.story && saveAsTest(live.story.session, runId).catch(report));
onPick(document.body, "request", (id) => live.story && showRequest(live.story.session, id).catch(report));
bindControls(player, changed);
setInterval(changed, TICK_MS);
followAddress();
changed();
