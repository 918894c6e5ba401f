import type { Config } from "../../config/schema.ts";
import { browserTool } from "../../tools/browser/browser-tool.ts";
import { canvasTool } from "../../tools/canvas/canvas-tool.ts";
import { imageTool } from "../../tools/image.ts";
import type { BuiltinTool } from "../../tools/tool.ts";
import { webFetchTool } from "../../tools/web/fetch-tool.ts";
import { webSearchTool } from "../../tools/web/search-tool.ts";

/** The built-in tools that need nothing of a runtime. One that is not configured is left out. */
export function standaloneTools({ tools, browser }: Config): BuiltinTool[] {
  const { fetch, search } = tools.web;
  const made = [
    webFetchTool(fetch),
    webSearchTool(search),
    imageTool(fetch),
    browserTool(browser),
    canvasTool(browser),
  ];
  return made.filter((tool) => tool !== undefined);
}
