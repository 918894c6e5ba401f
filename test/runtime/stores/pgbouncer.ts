import { spawn } from "node:child_process";
import { chmodSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { onTestFinished, type TestContext, vi } from "vitest";
import { freePort } from "../../support/free-port.ts";
import type { TestPostgres } from "../../support/postgres.ts";
import { needs } from "../../support/programs.ts";
import { scratch } from "../../support/scratch.ts";

const PROGRAM = "/usr/sbin/pgbouncer";

/** Debian's PgBouncer in front of `server`, until the test ends. Gives the URL for each of its modes. */
export async function startPgBouncer(context: TestContext, server: TestPostgres) {
  needs(context, existsSync(PROGRAM), "PgBouncer (apt install pgbouncer)");
  const [folder, port] = [scratch(), await freePort()];
  const target = `host=127.0.0.1 port=${server.port} dbname=postgres user=test password=${new URL(server.url).password}`;
  const databases = ["session", "transaction"].map((mode) => `${mode} = ${target} pool_mode=${mode}`);
  const settings = ["listen_addr = 127.0.0.1", `listen_port = ${port}`, "unix_socket_dir =", "auth_type = any"];
  const file = join(folder, "pgbouncer.ini");
  writeFileSync(file, ["[databases]", ...databases, "[pgbouncer]", ...settings].join("\n"));
  chmodSync(folder, 0o755);
  // It refuses to run as root.
  const child = spawn(PROGRAM, [...(process.getuid?.() === 0 ? ["-u", "postgres"] : []), file], { stdio: "ignore" });
  onTestFinished(() => void child.kill("SIGKILL"));

  const urlFor = (mode: "session" | "transaction") => `postgres://test@127.0.0.1:${port}/${mode}`;
  await vi.waitFor(async () => {
    const client = new pg.Client(urlFor("session"));
    await client.connect();
    await client.end();
  }, 20_000);
  return urlFor;
}
