import type { SessionRow } from "../protocol.ts";
import { toneOfState } from "./describe.ts";
import { byId, emptyState, h, setChildren, setText } from "./dom.ts";
import { age, joined, number } from "./format.ts";
import type { Live } from "./live.ts";
import { VirtualList } from "./virtual-list.ts";

const KEY_TAIL_CHARS = 8;

const isActive = (row: SessionRow) => row.state !== "idle" || row.waiting > 0;
const endedBadly = (row: SessionRow) => !isActive(row) && row.status === "failed";
const FILTERS = { all: () => true, active: isActive, failed: (row: SessionRow) => row.hasFailed };

const wordsOf = (row: SessionRow) =>
  joined(
    endedBadly(row) ? "failed" : row.state,
    row.waiting > 0 && `${row.waiting} queued`,
    row.hasFailed && !endedBadly(row) && "failed earlier",
  );

/** Every session, the most recently active first. */
export function sessionsView(live: Live, pick: (row: SessionRow) => void, changed: () => void): () => void {
  const box = byId("session-list");
  const search = byId<HTMLInputElement>("search");
  let shown: SessionRow[] = [];
  let ranks = new Map<number, number>();

  const list = new VirtualList<SessionRow>(box, {
    rowHeight: 48,
    pick: (index) => shown[index] && pick(shown[index]),
    draw: (row) =>
      h(
        `div.session.${endedBadly(row) ? "bad" : toneOfState(row.state)}`,
        h("i.dot"),
        // Keys differ most at their ends, so a long one loses its middle.
        h(
          "span.key",
          h("span", [...row.key].slice(0, -KEY_TAIL_CHARS).join("")),
          [...row.key].slice(-KEY_TAIL_CHARS).join(""),
        ),
        h("time", age(live.connection.now() - row.updatedAt)),
        h("span.status", wordsOf(row)),
        h("span.agent", row.agentId === "main" ? "" : row.agentId),
      ),
  });

  byId("finder").addEventListener("input", () => {
    box.scrollTop = 0;
    changed();
  });
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    render();
    if (shown[0]) pick(shown[0]);
    box.focus();
  });

  function render(): void {
    const rows = [...live.rows.values()];
    // Rows keep their places while someone is reaching for one.
    if (!box.matches(":hover, :focus-visible")) ranks.clear();
    const rank = (row: SessionRow) => ranks.get(row.id) ?? ranks.size;
    rows.sort((a, b) => rank(a) - rank(b) || b.updatedAt - a.updatedAt);
    ranks = new Map(rows.map((row, index) => [row.id, index]));

    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = rows.filter((row) =>
      words.every((word) => `${row.agentId}/${row.key} ${wordsOf(row)}`.toLowerCase().includes(word)),
    );
    for (const [name, filter] of Object.entries(FILTERS)) {
      const passing = found.filter(filter);
      setText(byId(`count-${name}`), number(passing.length));
      if (byId<HTMLInputElement>(`filter-${name}`).checked) shown = passing;
    }
    const selected = shown.findIndex(({ id }) => id === live.row?.id);
    list.show(shown, selected);

    const empty =
      rows.length === 0
        ? emptyState("No sessions yet", "One appears here with its first message.")
        : emptyState("No session matches", "Search by key, agent or state.");
    setChildren(byId("no-sessions"), shown.length === 0 ? [empty] : []);
  }
  return render;
}
