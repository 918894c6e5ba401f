import type { BrowserSettings } from "../../config/browser.ts";
import { hasBrowser } from "../browser/find-browser.ts";
import { type BuiltinTool, type ToolScope, textResult } from "../tool.ts";
import type { Canvas, startCanvasServer } from "./canvas-server.ts";

const MAX_HTML_BYTES = 2_000_000;
/** Past this, the canvas that has gone longest without an update is closed. */
const MAX_CANVASES = 100;

interface Params {
  readonly action: "present" | "snapshot" | "hide";
  readonly html?: string;
  readonly path?: string;
}

/** `snapshot` is offered only where there is a browser. */
export function canvasTool(browser: BrowserSettings): BuiltinTool<Params> {
  const canvases = new Map<string, Canvas>();
  const canSnapshot = hasBrowser(browser);
  let server: ReturnType<typeof startCanvasServer> | undefined;

  function hide(sessionKey: string) {
    canvases.get(sessionKey)?.close();
    canvases.delete(sessionKey);
  }

  async function present(html: string, sessionKey: string) {
    server ??= import("./canvas-server.ts").then((module) => module.startCanvasServer());
    const { add } = await server;
    const canvas = canvases.get(sessionKey) ?? add();
    canvases.delete(sessionKey);
    const [oldest] = canvases.keys();
    if (oldest !== undefined && canvases.size >= MAX_CANVASES) hide(oldest);
    canvases.set(sessionKey, canvas);
    canvas.show(html);
    return textResult(`Showing at ${canvas.url}`, { url: canvas.url });
  }

  return {
    name: "canvas",
    description:
      "Show the user an HTML page at a private URL. present again to update it live. " +
      "Inline all scripts, styles and images: it has no network.",
    parameters: {
      type: "object",
      required: ["action"],
      properties: {
        action: { type: "string", enum: canSnapshot ? ["present", "snapshot", "hide"] : ["present", "hide"] },
        html: { type: "string" },
        path: { type: "string", description: "A workspace file, in place of html" },
      },
    },

    async execute(_id, params, signal, _onUpdate, scope) {
      const { sessionKey } = scope.origin;
      if (params.action === "present") return present(await htmlOf(params, scope), sessionKey);
      const canvas = canvases.get(sessionKey);
      if (!canvas) throw new Error("No canvas is showing. Use present first.");
      if (params.action === "hide") {
        hide(sessionKey);
        return textResult("Hidden.");
      }
      const { snapshotCanvas } = await import("./canvas-snapshot.ts");
      return snapshotCanvas(canvas, browser, { sandboxed: scope.workspace.sandboxed, signal });
    },

    async close(sessionKey) {
      if (sessionKey !== undefined) return hide(sessionKey);
      const started = server;
      server = undefined;
      const running = await started;
      for (const key of canvases.keys()) hide(key);
      await running?.close();
    },
  };
}

async function htmlOf({ html, path }: Params, { workspace }: ToolScope): Promise<string> {
  if (path && !html) return new TextDecoder().decode(await workspace.readFile(path, MAX_HTML_BYTES));
  if (path || !html) throw new Error("present needs either html or path.");
  if (Buffer.byteLength(html) > MAX_HTML_BYTES) throw new Error(`A canvas may have ${MAX_HTML_BYTES} bytes.`);
  return html;
}
