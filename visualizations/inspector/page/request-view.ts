// One model call's request: what changed since the last, its tokens by part, each part, and the whole as it was sent.
import type { RequestPart, SessionName, ShownRequest } from "../protocol.ts";
import { ask } from "./commands.ts";
import { byId, h } from "./dom.ts";
import { count, joined, number } from "./format.ts";

const GROUPS = [
  { kind: "tool", title: "Tools", tone: "tool" },
  { kind: "system", title: "System prompt", tone: "busy" },
  { kind: "message", title: "Messages", tone: "good" },
] as const;

const PREVIEW_CHARS = 120;

const tokensOf = (parts: readonly RequestPart[]) => parts.reduce((sum, { tokens }) => sum + tokens, 0);

/** It covers the conversation until it is closed. */
export async function openRequest(session: SessionName, id: string): Promise<void> {
  const request = await ask({ type: "request", session, id });
  byId("request-body").replaceChildren(...drawRequest(request));
  byId("request").hidden = false;
  byId("request-body").scrollTop = 0;
  byId("close-request").focus();
}

export function closeRequest(): void {
  byId("request").hidden = true;
}

function drawRequest({ url, headers, body, parts, change, news }: ShownRequest): HTMLElement[] {
  const groups = GROUPS.map((group) => ({ ...group, own: parts.filter(({ kind }) => kind === group.kind) }));
  const shares = groups.map(({ tone, own }) => {
    const share = h(`i.${tone}`);
    share.style.flexGrow = String(tokensOf(own));
    return share;
  });
  const markOf = (part: RequestPart) => {
    const past = change ? parts.indexOf(part) - change.kept : -1;
    if (past < 0) return undefined;
    return change?.broken ? past === 0 && h("span.pill.warn", "changed") : h("span.pill.good", "new");
  };
  const drawPart = (part: RequestPart) => {
    const preview = part.kind === "tool" ? "" : part.text.slice(0, PREVIEW_CHARS);
    const size = h("span.total", number(part.tokens));
    return fold([h("strong", part.name), h("span.preview", preview), markOf(part), size], () => part.text);
  };
  const { lead, before, after } = change?.broken ?? {};
  const excerpt = (text: string | undefined) => h("dd", h("pre", lead, h("mark", text || "(nothing)")));
  const head = [`POST ${url}`, ...Object.entries(headers).map((header) => header.join(": "))].join("\n");
  return [
    h(
      `div.change.${change?.broken ? "warn" : change ? "good" : "quiet"}`,
      h("p", news ?? "There is no earlier request to compare it with."),
      change?.broken && h("dl", h("dt", "Was"), excerpt(before), h("dt", "Now"), excerpt(after)),
    ),
    h("div.shares", ...shares),
    ...groups.map(({ title, tone, own }) =>
      h(
        `article.card.${tone}`,
        h(
          "header",
          h("i.dot"),
          h("h3", title),
          h("span.total", joined(count(own.length, "part"), `about ${count(tokensOf(own), "token")}`)),
        ),
        ...own.map(drawPart),
      ),
    ),
    h(
      "article.card",
      h("header", h("h3", "On the wire"), h("span.total", count(new Blob([body]).size, "byte"))),
      fold([h("strong", "settings")], () => parts[0]?.text ?? ""),
      fold([h("strong", "headers")], () => head),
      fold([h("strong", "body")], () => JSON.stringify(JSON.parse(body), null, 2)),
    ),
  ];
}

/** A request can be megabytes, so a part is put in the page only once it is opened. */
function fold(summary: readonly (HTMLElement | false | undefined)[], text: () => string): HTMLElement {
  const details = h("details", h("summary", ...summary));
  details.addEventListener("toggle", () => details.append(h("pre", text())), { once: true });
  return details;
}
