// One session's tabs, and what the model can do with them.
import { stripVTControlCharacters } from "node:util";
import type { BrowserContext, Page } from "playwright-core";
import { messageOf } from "../../config/error.ts";
import { parseWebUrl } from "../../net/address-guard.ts";
import { type ToolResult, textResult } from "../tool.ts";
import { untrusted, untrustedExcerpt } from "../web/untrusted.ts";
import type { BrowserParams } from "./browser-params.ts";

const MAX_TABS = 8;
const MAX_SNAPSHOT_CHARS = 20_000;
/** Chromium cannot send a tree of about 150 levels, and Playwright then tries again until its time is up. */
const MAX_SNAPSHOT_DEPTH = 120;
const MAX_NOTES = 5;
const MAX_WAIT_MS = 10_000;

export class Tabs {
  readonly #pages = new Map<number, Page>();
  /** What happened out of the model's sight, for its next result. */
  readonly #notes = new Set<string>();
  #opened = 0;
  #current?: Page;

  get count() {
    return this.#pages.size;
  }

  note(text: string) {
    if (this.#notes.size < MAX_NOTES) this.#notes.add(text.slice(0, 300));
  }

  /** Takes in a new tab, be it ours or a pop-up. */
  adopt(page: Page) {
    if (this.count >= MAX_TABS) {
      this.note("A pop-up was closed: too many tabs.");
      page.close().catch(() => {});
      return;
    }
    const id = ++this.#opened;
    this.#pages.set(id, page);
    if (this.#current) this.note(`Tab ${id} opened.`);
    page.once("crash", () => page.close().catch(() => {}));
    page.once("close", () => {
      this.#pages.delete(id);
      if (this.#current === page) this.#current = [...this.#pages.values()].at(-1);
    });
    page.on("dialog", (dialog) => {
      this.note(`Accepted a dialog: ${dialog.message()}`);
      dialog.accept().catch(() => {});
    });
  }

  async perform(context: BrowserContext, params: BrowserParams): Promise<ToolResult> {
    try {
      return await this.#perform(context, params);
    } catch (error) {
      const reason = stripVTControlCharacters(messageOf(error)).split("\n")[0]?.slice(0, 500);
      if (reason?.includes("ERR_PROXY_CONNECTION_FAILED")) {
        throw new Error(
          "The bridged browser cannot reach this machine's address guard. " +
            "Isolate its network, then set browser.ssrfPolicy.allowPrivateNetwork.",
        );
      }
      throw new Error([reason, ...this.#takeNotes()].join("\n"));
    }
  }

  async #perform(context: BrowserContext, params: BrowserParams): Promise<ToolResult> {
    switch (params.action) {
      case "open":
        return this.#snapshot(await this.#open(context, params));
      case "snapshot":
        return this.#snapshot(this.#select(params.tab), params.offset);
      case "act": {
        const page = this.#select(params.tab);
        await act(page, params);
        if (page.isClosed()) return this.#list();
        await page.waitForLoadState("domcontentloaded");
        return this.#snapshot(page);
      }
      case "screenshot":
        return screenshot(this.#select(params.tab));
      case "close":
        await this.#select(params.tab).close();
        return this.#list();
      case "tabs":
        return this.#list();
    }
  }

  async #open(context: BrowserContext, { url, tab, newTab }: BrowserParams): Promise<Page> {
    const { href } = parseWebUrl(url ?? "");
    if (newTab && this.count >= MAX_TABS) throw new Error(`${MAX_TABS} tabs are open. Close one first.`);
    const page = newTab || !this.count ? await context.newPage() : this.#select(tab);
    this.#current = page;
    await page.goto(href, { waitUntil: "domcontentloaded" });
    // Most pages finish at once, and one slow image must not fail the rest.
    await page.waitForLoadState("load", { timeout: 3000 }).catch(() => {});
    return page;
  }

  #select(tab: number | undefined): Page {
    const page = tab ? this.#pages.get(tab) : this.#current;
    if (!page) throw new Error(tab ? `There is no tab ${tab}.` : "No page is open. Use open first.");
    this.#current = page;
    return page;
  }

  async #snapshot(page: Page, offset = 0) {
    const tree = await page.ariaSnapshot({ mode: "ai", depth: MAX_SNAPSHOT_DEPTH });
    if (tree.includes(`\n${"  ".repeat(MAX_SNAPSHOT_DEPTH)}`)) {
      this.note(`What is nested more than ${MAX_SNAPSHOT_DEPTH} levels deep is left out.`);
    }
    const text = [await this.#describe(page), ...this.#takeNotes(), tree].join("\n");
    return textResult(untrustedExcerpt(text, offset, MAX_SNAPSHOT_CHARS), { url: page.url() });
  }

  async #list() {
    const lines = await Promise.all([...this.#pages.values()].map((page) => this.#describe(page)));
    return textResult(lines.length ? untrusted(lines.join("\n")) : "No tabs are open.");
  }

  async #describe(page: Page) {
    const id = [...this.#pages].find(([, other]) => other === page)?.[0];
    const title = (await page.title().catch(() => "")).slice(0, 200);
    return `Tab ${id}${page === this.#current ? " (current)" : ""}: ${title} <${page.url().slice(0, 500)}>`;
  }

  #takeNotes() {
    const notes = [...this.#notes];
    this.#notes.clear();
    return notes;
  }
}

async function act(page: Page, { kind, ref, text, submit }: BrowserParams): Promise<unknown> {
  const input = () => {
    if (text === undefined) throw new Error(`${kind} needs text.`);
    return text;
  };
  async function target() {
    if (!ref || !/^\w+$/.test(ref)) throw new Error(`${kind} needs a ref from the snapshot, such as e12.`);
    const element = page.locator(`aria-ref=${ref}`);
    if (await element.count().catch(() => 0)) return element;
    throw new Error(`${ref} is not on the page. Take a new snapshot.`);
  }

  switch (kind) {
    case "click":
      return (await target()).click();
    case "hover":
      return (await target()).hover();
    case "type":
      await (await target()).fill(input());
      return submit && (await target()).press("Enter");
    case "select":
      return (await target()).selectOption(input());
    case "press":
      return ref ? (await target()).press(input()) : page.keyboard.press(input());
    case "scroll":
      return (await target()).scrollIntoViewIfNeeded();
    case "wait":
      return page.getByText(input()).filter({ visible: true }).first().waitFor({ timeout: MAX_WAIT_MS });
    case "back":
      return page.goBack({ waitUntil: "domcontentloaded" });
    case undefined:
      throw new Error("act needs a kind.");
  }
}

/** The viewport only, so its size is bounded whatever the page's. */
export async function screenshot(page: Page): Promise<ToolResult> {
  const data = (await page.screenshot({ type: "jpeg", quality: 80 })).toString("base64");
  return { content: [{ type: "image", data, mimeType: "image/jpeg" }] };
}
