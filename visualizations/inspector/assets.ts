import { readdir, readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, extname, join } from "node:path";
import { CHARTS } from "../charts.ts";

export interface Asset {
  readonly type: string;
  readonly body: string;
}

const TYPES: Readonly<Record<string, string>> = {
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};

/** The page at `/`, and its files under `base`. Only what is in this map is ever served. */
export async function loadAssets(base: string): Promise<Map<string, Asset>> {
  const root = dirname(createRequire(import.meta.url).resolve("pi-reactor/package.json"));
  const read = (...path: string[]) => readFile(join(root, ...path), "utf8");
  const assets = new Map<string, Asset>();
  for (const folder of ["visualizations/inspector/static", "dist/visualizations/inspector/page"]) {
    for (const name of await readdir(join(root, folder))) {
      const type = TYPES[extname(name)];
      if (type) assets.set(base + name, { type, body: await read(folder, name) });
    }
  }
  // The page colours the diagrams itself.
  const diagrams = await Promise.all(CHARTS.map(({ id }) => read(`visualizations/${id}.svg`)));
  const charts = diagrams.join("").replace(/<style>.*?<\/style>/gs, "");
  const page = await read("visualizations/inspector/static/index.html");
  const body = page.replaceAll('="./', `="${base}`).replace("<!-- charts -->", () => charts);
  return assets.set("/", { type: "text/html", body });
}
