import { spawn } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { scratch } from "../../support/scratch.ts";
import { hasBubblewrap, rig } from "../tools/scratch-toolbox.ts";
import { plant } from "../tools/toolbox-rig.ts";
import { commandSuite, isolationSuite } from "./suite.ts";

commandSuite({ backend: "bubblewrap" }, hasBubblewrap, "bubblewrap");
isolationSuite({ backend: "bubblewrap" });

test.each([false, true])("a command has a user name and localhost, with network: %s", async (network) => {
  const { call } = rig({ defaults: { sandbox: { network } } });
  const command = "id -un; id -gn; wc -l < /etc/passwd; grep -qw localhost /etc/hosts && ! [ -w /etc/passwd ]";
  expect(await call("exec", { command })).toBe("sandbox\nsandbox\n1");
});

test("with network, the certificates can be read through the links that Fedora and Arch have", async () => {
  const [etc, folder] = [scratch(), scratch()];
  plant(etc, { "pki/ca-trust/extracted/all.pem": "fedora ", "ca-certificates/extracted/all.pem": "arch" });
  for (const path of ["pki/tls/certs", "ssl/certs"]) mkdirSync(join(etc, path), { recursive: true });
  symlinkSync("/etc/pki/ca-trust/extracted/all.pem", join(etc, "pki/tls/certs/ca-bundle.crt"));
  symlinkSync("../../ca-certificates/extracted/all.pem", join(etc, "ssl/certs/ca-certificates.crt"));
  const workspace = join(folder, "workspace");
  const command = "cat /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/certs/ca-certificates.crt > draft; mv draft seen";
  const defaults = JSON.stringify({ workspace, sandbox: { backend: "bubblewrap", network: true } });
  const args = [join(import.meta.dirname, "orphan-host.ts"), folder, defaults, command];
  const host = spawn("bwrap", [
    "--die-with-parent",
    "--dev-bind",
    "/",
    "/",
    "--bind",
    etc,
    "/etc",
    process.execPath,
    ...args,
  ]);
  onTestFinished(() => void host.kill("SIGKILL"));
  await expect.poll(() => readFileSync(join(workspace, "seen"), "utf8"), { timeout: 30_000 }).toBe("fedora arch");
});
