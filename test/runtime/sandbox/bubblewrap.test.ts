import { expect, test } from "vitest";
import { hasBubblewrap, rig } from "../tools/scratch-toolbox.ts";
import { commandSuite, isolationSuite } from "./suite.ts";

commandSuite({ backend: "bubblewrap" }, hasBubblewrap, "bubblewrap");
isolationSuite({ backend: "bubblewrap" });

test.each([false, true])("a command has a user name and localhost, with network: %s", async (network) => {
  const { call } = rig({ defaults: { sandbox: { network } } });
  const command = "id -un; id -gn; wc -l < /etc/passwd; grep -qw localhost /etc/hosts && ! [ -w /etc/passwd ]";
  expect(await call("exec", { command })).toBe("sandbox\nsandbox\n1");
});
