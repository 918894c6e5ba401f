// The configuration as the `gateway` tool reads and changes it: as it was written, with no variable expanded.
import { readFileSync } from "node:fs";
import { chmod, readFile, realpath, stat } from "node:fs/promises";
import { KeyedMutex } from "../../async/keyed-mutex.ts";
import { defaultAgentOf } from "../../config/agent-settings.ts";
import { ReactorError } from "../../config/error.ts";
import { loadConfig, parseConfig } from "../../config/load.ts";
import type { ConfigInput } from "../../config/schema.ts";
import { replaceFile, writing } from "../../stores/files/disk.ts";
import type { GatewayControl } from "../../tools/gateway.ts";
import { modelOf } from "../model-of.ts";
import type { Runtimes } from "../runtimes.ts";
import { setValue } from "./json5-edit.ts";
import { changesOf, refuseNewGroups, refuseNewVariables } from "./patch.ts";
import { withoutSecrets } from "./secrets.ts";

/** Each change reads the whole file, and nothing else runs meanwhile. */
const MAX_CHANGES = 100;

export function configEditor(
  source: ConfigInput | string | undefined,
  stateDir: string,
  runtimes: Runtimes,
): Pick<GatewayControl, "readConfig" | "patchConfig"> {
  const patches = new KeyedMutex();

  async function open() {
    const { file, ignored, config } = await loadConfig(source, stateDir);
    const { parse } = (await import("json5")).default;
    const text = file && (await readFile(file, "utf8"));
    const written: unknown = file ? parse(text?.trim() || "{}") : (source ?? {});
    return { file, ignored, config, text, written, parse };
  }

  async function patchConfig(patch: object): Promise<number> {
    const { file, ignored, config, text = "", written, parse } = await open();
    if (!file) throw new ReactorError("invalid_patch", "This gateway's configuration is not in a file.");
    const changes = changesOf(patch, written);
    if (changes.length === 0) return 0;
    if (changes.length > MAX_CHANGES) {
      throw new ReactorError(
        "invalid_patch",
        `A patch may change ${MAX_CHANGES} values at a time. Nothing was changed.`,
      );
    }
    const start = text.trim() ? text : "{}\n";
    const patched = changes.reduce((draft, { path, value }) => setValue(draft, path, value, parse), start);

    refuseNewVariables(written, parse(patched));
    const loaded = parseConfig(parse(patched), file);
    refuseNewGroups(config, loaded.config);
    const unknown = loaded.ignored.filter((key) => !ignored.includes(key));
    if (unknown.length > 0) throw new ReactorError("invalid_patch", `There is no setting ${unknown.join(", ")}.`);
    // With a model that cannot answer, nobody could ask for the patch to be undone.
    await modelOf(runtimes.current, defaultAgentOf(loaded.config) ?? "main", undefined, loaded.config);
    await save(await realpath(file), text, patched);
    return changes.length;
  }

  return {
    async readConfig() {
      const { written, ignored } = await open();
      return runtimes.current.redact(JSON.stringify(withoutSecrets(written, ignored), null, 1));
    },
    patchConfig: (patch) => patches.run("file", () => patchConfig(patch)),
  };
}

/** A crash leaves the old text or the new, and the old is kept beside it. */
async function save(file: string, before: string, after: string): Promise<void> {
  const { mode } = await stat(file);
  await replaceFile(`${file}.bak`, writing([before]), () => {});
  const fill = (draft: string) => writing([after])(draft).then(() => chmod(draft, mode));
  await replaceFile(file, fill, () => {
    if (readFileSync(file, "utf8") === before) return;
    throw new ReactorError("invalid_patch", "Somebody else has just changed the file. Nothing was changed.");
  });
}
