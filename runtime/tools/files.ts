// read, write and edit, held inside the workspace.
import { imageHeader } from "../sandbox/image-header.ts";
import { fitImage, type ResizeImage } from "../sandbox/images.ts";
import { parseOrKeep, renamed } from "./arguments.ts";
import type { OwnTool } from "./guard.ts";
import { type Edit, replaceText } from "./replace-text.ts";
import { changesDone, decodeText, existingPath, inTurn, MAX_FILE_BYTES } from "./text-files.ts";
import { isBinary, pageOf, pageOfFile } from "./text-page.ts";
import { textResult } from "./tool.ts";

/** What the tools take from pi, which only runtime/pi may import. */
export interface FileTools {
  readonly resizeImage: ResizeImage;
  /** Throws, in words for the model, unless the arguments fit the schema. */
  checkArguments(name: string, schema: object, args: unknown): void;
}

interface ReadParams {
  path: string;
  offset?: number;
  limit?: number;
}

const MAX_LISTED = 500;

const string = { type: "string" };

/** Claude Code's names, and those of the editor tool in Anthropic's API. Claude uses them out of habit. */
const OUR_NAMES = {
  file_path: "path",
  file_text: "content",
  old_string: "oldText",
  old_str: "oldText",
  old_text: "oldText",
  new_string: "newText",
  new_str: "newText",
};

const withOurNames = (args: unknown) => renamed(args, OUR_NAMES);

export function readTool({ resizeImage }: FileTools): OwnTool<ReadParams> {
  return {
    name: "read",
    description: "Read a text file (2000 lines or 50 KB at a time), view an image, or list a folder.",
    parameters: {
      type: "object",
      properties: {
        path: string,
        offset: { type: "integer", minimum: 0, description: "First line, from 1" },
        limit: { type: "integer", minimum: 0, description: "Number of lines" },
      },
      required: ["path"],
    },
    prepareArguments: withOurNames,
    async execute(_id, params, signal, _onUpdate, { workspace, model }) {
      await changesDone(workspace, signal);
      const path = await existingPath(workspace, params.path);
      const stats = await workspace.stat(path);
      if (!stats && (await workspace.resolve(path)) === workspace.root) return textResult("(empty folder)");
      if (stats?.isDirectory()) {
        const names = (await workspace.list(path)).map((entry) => entry.name + (entry.isDirectory() ? "/" : ""));
        return textResult(pageOf(names.sort().join("\n"), { limit: MAX_LISTED, ...params }) || "(empty folder)");
      }

      const bytes = await workspace.readFile(path, MAX_FILE_BYTES);
      if (imageHeader(bytes)) {
        if (!model.input.includes("image")) return textResult(`${path} is an image, and this model cannot see images.`);
        // Verified, because a damaged image in the history would fail every later request.
        const image = await fitImage(bytes, resizeImage, { verify: true });
        return { content: [{ type: "text", text: `Image ${path}` }, image] };
      }
      if (isBinary(bytes)) throw new Error(`${path} is a binary file, not text.`);
      return textResult(pageOfFile(bytes, params));
    },
  };
}

export const writeTool: OwnTool<{ path: string; content: string }> = {
  name: "write",
  description: "Create or overwrite a file. Missing folders are created.",
  parameters: { type: "object", properties: { path: string, content: string }, required: ["path", "content"] },
  prepareArguments: withOurNames,
  execute: (_id, { path, content }, signal, _onUpdate, scope) =>
    inTurn(scope.workspace, signal, async () => {
      await scope.workspace.writeFile(path, content, scope);
      return textResult(`Wrote ${Buffer.byteLength(content)} bytes to ${path}.`);
    }),
};

export const editTool: OwnTool<{ path: string; edits: Edit[] }> = {
  name: "edit",
  description:
    "Replace exact text in a file. Each oldText must occur once in the original, unless replaceAll. All edits apply or none.",
  parameters: {
    type: "object",
    properties: {
      path: string,
      edits: {
        type: "array",
        minItems: 1,
        items: {
          type: "object",
          properties: { oldText: string, newText: string, replaceAll: { type: "boolean" } },
          required: ["oldText", "newText"],
        },
      },
    },
    required: ["path", "edits"],
  },
  /** Models also send one edit at the top level, or the list as a JSON string. */
  prepareArguments(args) {
    const { path, edits = [], ...single } = withOurNames(args);
    const listed: unknown[] = [typeof edits === "string" ? parseOrKeep(edits) : edits].flat();
    return { path, edits: [...listed.map(withOurNames), ...("oldText" in single ? [single] : [])] };
  },
  execute: (_id, { path: written, edits }, signal, _onUpdate, scope) =>
    inTurn(scope.workspace, signal, async () => {
      const path = await existingPath(scope.workspace, written);
      const before = decodeText(await scope.workspace.readFile(path, MAX_FILE_BYTES), path);
      const { text, count } = replaceText(before, edits, path);
      await scope.workspace.writeFile(path, text, scope);
      return textResult(`Made ${count} ${count === 1 ? "replacement" : "replacements"} in ${path}.`);
    }),
};
