// A throwaway PostgreSQL server from Debian's package, on loopback.
import { execFile, execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { freePort } from "./free-port.ts";

export interface TestPostgres {
  /** Has a password in it, which the server asks for. */
  readonly url: string;
  readonly port: number;
  query(sql: string, values?: unknown[]): Promise<any[]>;
  /** `immediate` is a crash: the next start recovers from the log. */
  stop(mode?: "fast" | "immediate"): Promise<void>;
  start(): Promise<void>;
  restart(mode?: "fast" | "immediate"): Promise<void>;
  /** Stops it for good and removes its files. */
  close(): Promise<void>;
}

const VERSIONS = "/usr/lib/postgresql";
export const programs = (existsSync(VERSIONS) ? readdirSync(VERSIONS) : [])
  .sort((a, b) => Number(b) - Number(a))
  .map((version) => join(VERSIONS, version, "bin"))
  .find((folder) => existsSync(join(folder, "initdb")));

/** A name that keeps one test's tables apart from the next one's. */
export function newSchema(): string {
  return `test_${randomBytes(6).toString("hex")}`;
}

/** `more` is added to the server's command line. */
export async function startPostgres(more = ""): Promise<TestPostgres> {
  const folder = mkdtempSync(join(tmpdir(), "pi-reactor-postgres-"));
  // The server refuses to run as root.
  const idOf = (flag: string) => Number(execFileSync("id", [flag, "postgres"]));
  const user = process.getuid?.() === 0 ? { uid: idOf("-u"), gid: idOf("-g") } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const run = async (program: string, ...args: string[]) => {
    await promisify(execFile)(join(programs ?? "", program), ["-D", "data", ...args], { cwd: folder, ...user });
  };

  const password = randomBytes(12).toString("hex");
  writeFileSync(join(folder, "password"), password, { mode: 0o644 });
  await run("initdb", "-U", "test", "--pwfile=password", "--auth=password", "-E", "UTF8", "--no-locale", "--no-sync");

  const port = await freePort();
  const url = `postgres://test:${password}@127.0.0.1:${port}/postgres`;
  const settings = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' ${more}`;
  const start = () => run("pg_ctl", "start", "-w", "-l", "log", "-o", settings);
  const stop = (mode = "fast") => run("pg_ctl", "stop", "-w", "-m", mode);
  await start();

  return {
    url,
    port,
    start,
    stop,
    restart: (mode) => stop(mode).then(start),
    async query(sql, values) {
      const client = new pg.Client(url).on("error", () => {});
      await client.connect();
      return (await client.query(sql, values).finally(() => client.end())).rows;
    },
    async close() {
      if (existsSync(join(folder, "data", "postmaster.pid"))) await stop("immediate");
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
