// The page shows one story: the watched session's, or a recording's. Any change draws it again, once a frame at most.
import type { SessionRow } from "../protocol.ts";
import { chartView } from "./chart-view.ts";
import { bindControls, currentTab, onClick } from "./controls.ts";
import { byId, download, h, setChildren, setText } from "./dom.ts";
import { count } from "./format.ts";
import { HostedWindow } from "./hosted.ts";
import { Live } from "./live.ts";
import { Player } from "./player.ts";
import { showProfiles } from "./profiles-view.ts";
import { type Recording, readRecording, recordingJson } from "./recording.ts";
import { runsView } from "./runs-view.ts";
import { sessionsView } from "./sessions-view.ts";
import { streamView } from "./stream-view.ts";
import { showSummary } from "./summary-view.ts";
import { timelineView } from "./timeline-view.ts";

const TICK_MS = 500;

const CONNECTION = {
  connecting: { tone: "quiet", label: "Connecting", banner: "" },
  connected: { tone: "good", label: "Connected", banner: "" },
  reconnecting: {
    tone: "warn",
    label: "Reconnecting",
    banner: "The inspector is not answering. This is what it last sent.",
  },
  refused: {
    tone: "bad",
    label: "Disconnected",
    banner: "The inspector restarted with another token. Open its new address.",
  },
};

let recording: (Recording & { readonly name: string }) | undefined;
let problem = "";
let isDue = false;

function changed(): void {
  if (!isDue) requestAnimationFrame(render);
  isDue = true;
}

const { agent: agentId = "main", session: key } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const live = new Live(key === undefined ? undefined : { agentId, key }, () => {
  // Not left to the next frame: a window behind Stately's gets none.
  hosted.relay(onShow().story);
  changed();
});
const onShow = () => recording ?? { story: live.story, profiles: live.profiles, savedAt: live.now() };
const hosted = new HostedWindow(() => hosted.relay(onShow().story));
const player = new Player(() => onShow().story, changed);
const views = {
  sessions: sessionsView(live, watch, changed),
  timeline: timelineView(player),
  chart: chartView(changed),
  runs: runsView((index) => player.move((story) => story.seek(index))),
  stream: streamView(),
};

function render(): void {
  isDue = false;
  const { story, profiles, savedAt: now } = onShow();
  const { tone, label, banner } = CONNECTION[live.status];
  byId("connection").className = `pill ${tone}`;
  setText(byId("connection"), label);
  const news = problem || (recording ? `Replaying ${recording.name}` : banner);
  Object.assign(byId("banner"), { hidden: !news, className: problem ? "bad" : recording ? "busy" : tone });
  setText(byId("banner-text"), news);
  byId("dismiss").hidden = !problem && !recording;
  setText(byId("dismiss"), problem ? "Dismiss" : "Back to live");
  byId("stately").hidden = !live.hosted;
  byId("warning-count").hidden = live.warnings.length === 0;
  setText(byId("warning-count"), count(live.warnings.length, "warning"));
  setChildren(
    byId("warnings"),
    live.warnings.map((text) => h("p", text)),
  );

  views.sessions();
  views.timeline(story, recording !== undefined);
  showSummary(story);
  showProfiles(profiles, story?.latest("call_start")?.profileId, now);
  const tab = currentTab();
  if (tab && tab !== "profiles") views[tab](story, now);
}

function replay(next: typeof recording): void {
  player.stop();
  recording = next;
  problem = "";
}

function watch(row: SessionRow): void {
  replay(undefined);
  history.replaceState(null, "", `#${new URLSearchParams({ agent: row.agentId, session: row.key })}`);
  live.watch(row);
}

async function openFile(file: File | undefined): Promise<void> {
  try {
    if (!file) return;
    replay({ ...(await readRecording(file)), name: file.name });
    player.rewind();
  } catch (error) {
    problem = (error as Error).message;
    changed();
  }
}

const picker = byId<HTMLInputElement>("file");
picker.addEventListener("change", async () => {
  await openFile(picker.files?.[0]);
  picker.value = "";
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  void openFile(event.dataTransfer?.files[0]);
});
onClick("open", () => picker.click());
onClick("dismiss", () => replay(problem ? recording : undefined));
onClick("stately", () => live.hosted && hosted.open(live.hosted));
onClick("save", () => {
  const { story, ...rest } = onShow();
  if (!story) return;
  const name = story.session.key.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 60);
  download(`${name}.recording.json`, recordingJson({ story, ...rest }));
});
bindControls(player, changed);
setInterval(changed, TICK_MS);
changed();
