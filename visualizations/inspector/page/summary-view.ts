// The answer at a glance: what the session is doing, with which model and key, and what last went wrong.
import type { SessionRow } from "../protocol.ts";
import { describe, toneOfState } from "./describe.ts";
import { byId, h, setChildren } from "./dom.ts";
import type { Story } from "./story.ts";

const NEWS = ["ended", "notice", "tool_start", "tool_end", "approval", "restarted"];

/** `row` knows the state of a session that has no events. */
export function showSummary(story: Story | undefined, row: SessionRow | undefined): void {
  if (!story) {
    const hint = h("p.news.quiet", "Send a message to any session, or open a recording.");
    setChildren(byId("summary"), [h("div.name", h("h2", "No session yet")), hint]);
    return;
  }
  const state = story.latest("state")?.state ?? (story.steps.length === 0 && row ? row.state : "idle");
  const call = story.latest("call_start");
  const fact = (label: string, value: string) => h("span.fact", h("span.note", label), value);
  const name = h(
    "div.name",
    h("h2", story.session.key),
    h(`span.pill.${toneOfState(state)}`, state),
    h(
      "span.facts",
      story.session.agentId !== "main" && fact("agent", story.session.agentId),
      call && fact("model", call.model),
      call && fact("profile", call.profileId),
    ),
  );
  setChildren(byId("summary"), [name, newsOf(story)]);
}

function newsOf(story: Story): HTMLElement {
  const run = story.currentRun();
  const news = run.findLast(
    (step) => NEWS.includes(step.type) || ((step.type === "call_end" || step.type === "offered") && step.error),
  );
  if (news) {
    const { title, detail, tone, body } = describe(news);
    return h(`p.news.${tone}`, h("strong", title), news.type === "ended" ? body : detail);
  }
  if (run.length > 0)
    return h(
      "p.news.quiet",
      story.isFollowing ? "Nothing has gone wrong in this run." : "Nothing has gone wrong up to this event.",
    );
  return h(
    "p.news.quiet",
    story.isTruncated ? "Its events were dropped to save memory." : "No run since the inspector started.",
  );
}
