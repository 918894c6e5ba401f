// Sends messages, stops runs, decides approvals, and makes a scripted provider fail. It stays in sight under every view.
import type { Command, Fault } from "../protocol.ts";
import { ask } from "./commands.ts";
import { byId, h, onPick, setChildren, setText, withData } from "./dom.ts";
import type { Live } from "./live.ts";
import { isSameSession } from "./story.ts";

const NEW_SESSION = { agentId: "main", key: "playground" };

export function playgroundView(live: Live, report: (error: Error) => void, sent: () => void) {
  const input = byId<HTMLTextAreaElement>("message");
  const form = byId<HTMLFormElement>("composer");
  const session = () => live.story?.session ?? NEW_SESSION;
  const tell = (command: Command) => ask(command).then(() => true, report);
  const faults: string[] = [];
  const showFaults = () =>
    setText(
      byId("faults-label"),
      faults.length > 0 ? `Next: ${faults.join(", then ")}. Send a message.` : "Each fails the next model call.",
    );

  showFaults();
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const text = input.value;
    if (!text.trim()) return;
    input.value = "";
    live.watch(session());
    sent();
    faults.length = 0;
    showFaults();
    if (!(await tell({ type: "send", session: session(), text }))) input.value ||= text;
  });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Escape") input.blur();
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  byId("stop").addEventListener("click", () => tell({ type: "stop", session: session() }));
  onPick(byId("approvals"), "approve", (id) => tell({ type: "decide", id, approved: true }));
  onPick(byId("approvals"), "refuse", (id) => tell({ type: "decide", id, approved: false }));
  onPick(byId("faults"), "fault", async (fault) => {
    input.value ||= "What should we pack?";
    input.focus();
    if (await tell({ type: "fail", fault: fault as Fault })) faults.push(fault.replace("_", " "));
    showFaults();
  });

  return (isRecording: boolean): void => {
    const { greeting, row, approvals, connection } = live;
    byId("playground").hidden = isRecording || !greeting?.hasPlayground;
    byId("faults").hidden = !greeting?.hasFaults;
    byId<HTMLFieldSetElement>("playground").disabled = connection.status !== "connected";
    byId<HTMLButtonElement>("stop").disabled = !row || (row.state === "idle" && row.waiting === 0);
    input.placeholder = `Message to ${session().key}`;
    const cards = approvals
      .filter((approval) => isSameSession(approval, row))
      .map(({ id, tool, args }) =>
        h(
          "div.approval.warn",
          h("strong", tool),
          h("pre", JSON.stringify(args)),
          withData(h("button", "Approve"), { approve: id }),
          withData(h("button", "Refuse"), { refuse: id }),
        ),
      );
    // A button is never reused for another call: a press that began on one must not approve the next.
    const ids = approvals.map(({ id }) => id).join();
    if (ids !== byId("approvals").dataset.ids) withData(byId("approvals"), { ids }).replaceChildren();
    setChildren(byId("approvals"), cards);
  };
}
