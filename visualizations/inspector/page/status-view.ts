// The top of the page: whether the host answers, its warnings, and a banner for what the reader must not miss.
import { byId, h, setChildren, setText } from "./dom.ts";
import { count } from "./format.ts";
import type { Live } from "./live.ts";

const CONNECTION = {
  connecting: { tone: "quiet", label: "Connecting", banner: "" },
  connected: { tone: "good", label: "Connected", banner: "" },
  silent: {
    tone: "warn",
    label: "Not responding",
    banner: "The host has gone silent. It may be stopped, or at a breakpoint. This is what it last sent.",
  },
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

export function showStatus({ connection, greeting, warnings }: Live, problem: string, recordingName?: string): void {
  const { tone, label, banner } = CONNECTION[connection.status];
  byId("connection").className = `pill ${tone}`;
  setText(byId("connection"), label);
  const news = problem || (recordingName ? `Replaying ${recordingName}` : banner);
  Object.assign(byId("banner"), { hidden: !news, className: problem ? "bad" : recordingName ? "busy" : tone });
  setText(byId("banner-text"), news);
  byId("dismiss").hidden = !problem && !recordingName;
  setText(byId("dismiss"), problem ? "Dismiss" : "Back to live");
  byId("stately").hidden = !greeting?.hosted;
  byId("warning-count").hidden = warnings.length === 0;
  setText(byId("warning-count"), count(warnings.length, "warning"));
  setChildren(
    byId("warnings"),
    warnings.map((text) => h("p", text)),
  );
}
